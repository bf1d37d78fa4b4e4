package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

// peerTable holds the points as the columnar peers do best with them: as integers
// in the coarsest units that lose nothing, and with texts numbered.
type peerTable struct {
	rows            int
	id, t, lon, lat peerColumn
	attrs           []peerColumn // in order of name
	microsPer       int64        // unit of t
	positionsPer    int64        // unit of lon and lat, in 1e-7 degrees
}

type peerColumn struct {
	name      string // in SQL
	values    integers
	low, high int64
	texts     []string // of a text attribute, by number
	perOne    float64  // of a numeric attribute: 10 for tenths
}

// integers are little-endian, as DuckDB and ClickHouse take and give them.
type integers struct {
	width int // 2, 4 or 8 bytes; or 1, unsigned
	bytes []byte
}

func (v integers) at(row int) int64 {
	switch v.width {
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(v.bytes[4*row:])))
	case 8:
		return int64(binary.LittleEndian.Uint64(v.bytes[8*row:]))
	case 2:
		return int64(int16(binary.LittleEndian.Uint16(v.bytes[2*row:])))
	}
	return int64(v.bytes[row])
}

func (v integers) slice(first, rows int) []byte { return v.bytes[first*v.width:][:rows*v.width] }

func newPeerTable(points *point.Batch) (*peerTable, error) {
	rows := points.Len()
	t := &peerTable{rows: rows, microsPer: commonUnit(points.Time, 1e6)}
	t.positionsPer = commonUnit(points.Lat, commonUnit(points.Lon, geo.UnitsPerDegree/100))
	t.id = newPeerColumn("id", 4, rows, func(row int) int64 { return int64(points.ID[row]) })
	t.t = newPeerColumn("t", 4, rows, func(row int) int64 { return points.Time[row] / t.microsPer })
	t.lon = newPeerColumn("lon", 4, rows, func(row int) int64 { return int64(points.Lon[row]) / t.positionsPer })
	t.lat = newPeerColumn("lat", 4, rows, func(row int) int64 { return int64(points.Lat[row]) / t.positionsPer })
	var err error
	t.attrs, err = peerAttrs(points)
	return t, err
}

// commonUnit returns the greatest power of ten, up to unit, that divides all values.
func commonUnit[T int32 | int64](values []T, unit int64) int64 {
	for _, v := range values {
		for int64(v)%unit != 0 {
			unit /= 10
		}
	}
	return unit
}

// newPeerColumn is wider than asked if its values need that.
func newPeerColumn(name string, width, rows int, value func(row int) int64) peerColumn {
	c := peerColumn{name: name, low: math.MaxInt64, high: math.MinInt64}
	for row := range rows {
		n := value(row)
		c.low, c.high = min(c.low, n), max(c.high, n)
	}
	for width > 1 && width < 8 && max(c.high, -c.low) >= 1<<(8*width-1) {
		width *= 2
	}
	bytes := make([]byte, rows*width+8)
	for row := range rows {
		binary.LittleEndian.PutUint64(bytes[row*width:], uint64(value(row))) // the next overwrites the excess
	}
	c.values = integers{width, bytes[:rows*width]}
	return c
}

func peerAttrs(points *point.Batch) ([]peerColumn, error) {
	columns := make([]peerColumn, len(points.Attrs))
	for i := range columns {
		attr, name := &points.Attrs[i], fmt.Sprint("a", i)
		var ok bool
		if attr.Value(0).Kind() == point.KindText {
			columns[i], ok = textColumn(name, attr)
		} else {
			columns[i], ok = numberColumn(name, attr)
		}
		if !ok {
			return nil, fmt.Errorf("the peers take up to %d different texts, or numbers of up to 15 digits and 9 decimals, but %s has more", maxTexts, attr.Name)
		}
	}
	return columns, nil
}

const maxTexts = math.MaxInt16

// textColumn is as wide as an ENUM of its texts in DuckDB.
func textColumn(name string, attr *point.Column) (_ peerColumn, ok bool) {
	var d dictionary
	numbers := make([]uint32, attr.Len())
	for row := range numbers {
		numbers[row] = d.number(attr.Value(row).Text())
	}
	width := 1
	if len(d.texts) > math.MaxUint8 {
		width = 2
	}
	c := newPeerColumn(name, width, len(numbers), func(row int) int64 { return int64(numbers[row]) })
	c.texts = d.texts
	return c, len(d.texts) <= maxTexts
}

func numberColumn(name string, attr *point.Column) (_ peerColumn, ok bool) {
	numbers := make([]float64, attr.Len())
	for row := range numbers {
		numbers[row] = attr.Value(row).Float()
	}
	for perOne := 1.0; perOne <= 1e9; perOne *= 10 {
		if !slices.ContainsFunc(numbers, func(x float64) bool { return math.Round(x*perOne)/perOne != x || math.Abs(x*perOne) >= 1e15 }) {
			c := newPeerColumn(name, 2, len(numbers), func(row int) int64 { return int64(math.Round(numbers[row] * perOne)) })
			c.perOne = perOne
			return c, true
		}
	}
	return peerColumn{}, false
}

// value is the attribute that a stored integer stands for.
func (c *peerColumn) value(stored int64) point.Value {
	if c.texts != nil {
		return point.Text(c.texts[stored])
	}
	return point.Float(float64(stored) / c.perOne)
}

func (t *peerTable) columns() []peerColumn {
	return append([]peerColumn{t.id, t.t, t.lon, t.lat}, t.attrs...)
}

// addBlock reads some rows of a result, whose columns are those of the table.
func (t *peerTable) addBlock(r *reading, rows int, column func(i int) integers, attr func(attr, row int) point.Value) {
	times, lons, lats, unit := column(1), column(2), column(3), t.positionsPer
	for row := range rows {
		micros := times.at(row) * t.microsPer
		if r.of.class.kind == boxRows {
			r.add(micros)
		} else {
			r.addRow(micros, int32(lons.at(row)*unit), int32(lats.at(row)*unit))
		}
		if len(t.attrs) > 0 {
			r.addAttrs(micros, len(t.attrs), func(i int) point.Value { return attr(i, row) })
		}
	}
}
