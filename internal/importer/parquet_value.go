package importer

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	pq "github.com/parquet-go/parquet-go/format"
)

const (
	secondsPerDay = 24 * 3600
	julianEpoch   = 2_440_588 // the Julian day of 1 January 1970
	maxScale      = 76        // of the widest decimals, which have 256 bits
)

func logicalType(column *parquet.Column) pq.LogicalTypeValue {
	if t := column.Type().LogicalType(); t != nil {
		return t.Value
	}
	return nil
}

func isTimestamp(column *parquet.Column) bool {
	_, ok := logicalType(column).(*pq.TimestampType)
	return ok
}

// valueWriter returns what writes a column's values as the text that the mapping reads.
func valueWriter(column *parquet.Column, isWKB bool) func([]byte, parquet.Value) ([]byte, cellKind) {
	switch t := logicalType(column).(type) {
	case *pq.TimestampType:
		return func(to []byte, v parquet.Value) ([]byte, cellKind) {
			return appendTime(to, sinceEpoch(v.Int64(), t.Unit), t.IsAdjustedToUTC), quoted
		}
	case *pq.DateType:
		return func(to []byte, v parquet.Value) ([]byte, cellKind) {
			return time.Unix(int64(v.Int32())*secondsPerDay, 0).UTC().AppendFormat(to, time.DateOnly), quoted
		}
	case *pq.TimeType:
		return func(to []byte, v parquet.Value) ([]byte, cellKind) {
			return sinceEpoch(v.Int64(), t.Unit).UTC().AppendFormat(to, "15:04:05.999999999"), quoted
		}
	case *pq.DecimalType:
		return func(to []byte, v parquet.Value) ([]byte, cellKind) { return appendDecimal(to, v, int(t.Scale)) }
	case *pq.UUIDType:
		return func(to []byte, v parquet.Value) ([]byte, cellKind) {
			b := v.ByteArray()
			return fmt.Appendf(to, "%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:]), quoted
		}
	case *pq.IntType:
		if !t.IsSigned {
			return appendUnsigned
		}
	case *pq.GeometryType, *pq.GeographyType:
		isWKB = true
	}
	if t := column.Type().ConvertedType(); t != nil && *t == deprecated.Interval {
		return appendInterval
	}
	if isWKB && column.Type().Kind() == parquet.ByteArray {
		return appendWKB
	}
	return appendPhysical
}

func sinceEpoch(count int64, unit pq.TimeUnit) time.Time {
	switch unit.Value.(type) {
	case *pq.MilliSeconds:
		return time.UnixMilli(count)
	case *pq.MicroSeconds:
		return time.UnixMicro(count)
	}
	return time.Unix(0, count)
}

// appendTime leaves the zone off a time on a wall clock, for --tz to give it.
func appendTime(to []byte, t time.Time, isUTC bool) []byte {
	if to = t.UTC().AppendFormat(to, time.RFC3339Nano); isUTC {
		return to
	}
	return to[:len(to)-len("Z")]
}

// appendInterval writes months, days and milliseconds as a duration of ISO 8601.
func appendInterval(to []byte, v parquet.Value) ([]byte, cellKind) {
	b, part := v.ByteArray(), binary.LittleEndian.Uint32
	return fmt.Appendf(to, "P%dM%dDT%d.%03dS", part(b), part(b[4:]), part(b[8:])/1000, part(b[8:])%1000), quoted
}

func appendUnsigned(to []byte, v parquet.Value) ([]byte, cellKind) {
	if v.Kind() == parquet.Int32 {
		return strconv.AppendUint(to, uint64(v.Uint32()), 10), literal
	}
	return strconv.AppendUint(to, v.Uint64(), 10), literal
}

func appendPhysical(to []byte, v parquet.Value) ([]byte, cellKind) {
	switch v.Kind() {
	case parquet.Boolean:
		return strconv.AppendBool(to, v.Boolean()), literal
	case parquet.Int32:
		return strconv.AppendInt(to, int64(v.Int32()), 10), literal
	case parquet.Int64:
		return strconv.AppendInt(to, v.Int64(), 10), literal
	case parquet.Int96: // the timestamp of Hive and Spark: nanoseconds into a Julian day
		i := v.Int96()
		return appendTime(to, time.Unix((int64(i[2])-julianEpoch)*secondsPerDay, int64(i[1])<<32|int64(i[0])), false), quoted
	case parquet.Float:
		return appendFloat(to, float64(v.Float()), 32)
	case parquet.Double:
		return appendFloat(to, v.Double(), 64)
	}
	if b := v.ByteArray(); !utf8.Valid(b) {
		return hex.AppendEncode(to, b), quoted
	}
	return append(to, v.ByteArray()...), quoted
}

// appendFloat writes a float so that it is read as one, even if it is whole.
func appendFloat(to []byte, f float64, bits int) ([]byte, cellKind) {
	switch {
	case math.IsNaN(f):
		return to, absent
	case math.IsInf(f, 0):
		return strconv.AppendFloat(to, f, 'f', -1, bits), quoted
	}
	start := len(to)
	if to = strconv.AppendFloat(to, f, 'f', -1, bits); bytes.IndexByte(to[start:], '.') < 0 {
		to = append(to, ".0"...)
	}
	return to, literal
}

func appendDecimal(to []byte, v parquet.Value, scale int) ([]byte, cellKind) {
	var n big.Int
	switch v.Kind() {
	case parquet.Int32:
		n.SetInt64(int64(v.Int32()))
	case parquet.Int64:
		n.SetInt64(v.Int64())
	default:
		b := v.ByteArray() // big-endian two's complement
		if len(b) > maxScale {
			return appendPhysical(to, v)
		}
		if n.SetBytes(b); len(b) > 0 && b[0] >= 0x80 {
			n.Sub(&n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
		}
	}
	if scale <= 0 || scale > maxScale {
		if to = n.Append(to, 10); scale != 0 {
			to = fmt.Appendf(to, "e%d", -scale)
		}
		return to, literal
	}
	if n.Sign() < 0 {
		to = append(to, '-')
	}
	digits := fmt.Sprintf("%0*d", scale+1, n.Abs(&n))
	return fmt.Appendf(to, "%s.%s", digits[:len(digits)-scale], digits[len(digits)-scale:]), literal
}

// appendWKB writes a point of well-known binary as well-known text, and any other geometry in hexadecimal.
func appendWKB(to []byte, v parquet.Value) ([]byte, cellKind) {
	x, y, ok := wkbPoint(v.ByteArray())
	switch {
	case !ok:
		return appendPhysical(to, v)
	case math.IsNaN(x) && math.IsNaN(y): // POINT EMPTY
		return to, absent
	}
	to = append(strconv.AppendFloat(append(to, "POINT("...), x, 'f', -1, 64), ' ')
	return append(strconv.AppendFloat(to, y, 'f', -1, 64), ')'), quoted
}

// wkbPoint reads a point with any dimensions, in ISO's spelling or PostGIS's.
func wkbPoint(b []byte) (x, y float64, ok bool) {
	const headerBytes, sridBytes, pointBytes, hasSRID, typeBits = 5, 4, 16, 1 << 29, 1<<29 - 1
	if len(b) < headerBytes+pointBytes || b[0] > 1 {
		return 0, 0, false
	}
	var order binary.ByteOrder = binary.BigEndian
	if b[0] == 1 {
		order = binary.LittleEndian
	}
	kind := order.Uint32(b[1:])
	if b = b[headerBytes:]; kind&hasSRID != 0 {
		b = b[sridBytes:]
	}
	if kind&typeBits%1000 != 1 || len(b) < pointBytes {
		return 0, 0, false
	}
	return math.Float64frombits(order.Uint64(b)), math.Float64frombits(order.Uint64(b[8:])), true
}
