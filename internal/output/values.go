package output

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

// Time returns t in RFC 3339, in UTC, with only the fraction it needs.
func Time(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// Duration returns d without the empty units at its end: 24h, not 24h0m0s.
func Duration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// Box returns a box as --bbox takes it.
func Box(b geo.Box) string {
	return degrees(b.West) + "," + degrees(b.South) + "," + degrees(b.East) + "," + degrees(b.North)
}

func degrees(units int32) string { return string(appendDegrees(nil, units)) }

// calendar writes times as Time does, several times faster, by remembering the
// last date: neighbouring points nearly always share one.
type calendar struct {
	midnight int64  // microseconds
	date     []byte // "2006-01-02T"; empty before the first time
}

func (c *calendar) appendTime(dst []byte, micros int64) []byte {
	const day = 24 * 3600 * 1e6
	if len(c.date) == 0 || uint64(micros-c.midnight) >= day {
		c.midnight = micros - (micros%day+day)%day
		c.date = time.UnixMicro(c.midnight).UTC().AppendFormat(c.date[:0], "2006-01-02T")
	}
	sinceMidnight := uint64(micros - c.midnight)
	seconds := uint32(sinceMidnight / 1e6)
	h, m, s := byte(seconds/3600), byte(seconds/60%60), byte(seconds%60)
	dst = append(dst, c.date...)
	dst = append(dst, '0'+h/10, '0'+h%10, ':', '0'+m/10, '0'+m%10, ':', '0'+s/10, '0'+s%10)
	return append(appendFraction(dst, uint32(sinceMidnight%1e6)*10), 'Z')
}

// appendDegrees appends a fixed-point coordinate as its shortest exact decimal.
func appendDegrees(dst []byte, units int32) []byte {
	size := uint32(units)
	if units < 0 {
		dst, size = append(dst, '-'), -size
	}
	dst = strconv.AppendUint(dst, uint64(size/geo.UnitsPerDegree), 10)
	return appendFraction(dst, size%geo.UnitsPerDegree)
}

// appendFraction appends a number of ten-millionths as a point and its digits
// without trailing zeros, or nothing if it is 0.
func appendFraction(dst []byte, n uint32) []byte {
	if n == 0 {
		return dst
	}
	dst = append(dst, '.', '0'+byte(n/1e6), '0'+byte(n/1e5%10), '0'+byte(n/1e4%10),
		'0'+byte(n/1e3%10), '0'+byte(n/100%10), '0'+byte(n/10%10), '0'+byte(n%10))
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

// appendPlain appends a value that is not text as Value.String writes it.
func appendPlain(dst []byte, v point.Value) []byte {
	switch size := math.Abs(v.Float()); {
	case v.Kind() == point.KindInt:
		return strconv.AppendInt(dst, v.Int(), 10)
	case size >= 1e-7 && size < 1e21:
		return strconv.AppendFloat(dst, v.Float(), 'f', -1, 64)
	default:
		return append(dst, v.String()...)
	}
}
