package lsmoctree

import (
	"math"
	"math/bits"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// coder gives each bucket of a grouping a number, its code: that of an interval, the
// column and row of a cell or tile, a region's place in its list, or a place in values. What
// it returns is good until its next call.
type coder struct {
	query.Grouping
	size    int64
	regions *geo.Regions

	values     []point.Value
	valueCodes map[point.Value]int64

	codes  []int64
	rows   []uint32
	places []int
}

func newCoder(g query.Grouping, regions *geo.Regions) *coder {
	return &coder{Grouping: g, size: g.Size(), regions: regions, valueCodes: make(map[point.Value]int64)}
}

func (c *coder) columns() codec.Columns {
	switch {
	case c.By == query.ByTime:
		return codec.Time
	case c.isByPlace(), c.By == query.ByRegion && c.regions != nil:
		return codec.Lon | codec.Lat
	}
	return 0
}

// index returns the number of the interval, column or row in which a value lies.
func (c *coder) index(v int64) int64 {
	if v < 0 {
		v -= c.size - 1
	}
	return v / c.size
}

func (c *coder) isByPlace() bool { return c.By == query.ByCell || c.By == query.ByTile }

// cell returns the code of the cell or tile in which a position lies.
func (c *coder) cell(lon, lat int32) int64 {
	if c.By == query.ByTile {
		tile := geo.TileAt(c.Zoom, geo.Position{Lon: lon, Lat: lat})
		return int64(tile.X)<<32 + int64(tile.Y)
	}
	return c.index(int64(lon))<<32 + c.index(int64(lat))
}

func splitCell(code int64) (column, row int64) {
	row = int64(int32(code))
	return (code - row) >> 32, row
}

// northEast returns that corner of the cell or tile in which a position lies.
func (c *coder) northEast(lon, lat int32) geo.Position {
	if c.By == query.ByTile {
		box := geo.TileAt(c.Zoom, geo.Position{Lon: lon, Lat: lat}).Box()
		return geo.Position{Lon: box.East, Lat: box.North}
	}
	end := func(v int32) int32 { return int32(min((c.index(int64(v))+1)*c.size-1, math.MaxInt32)) }
	return geo.Position{Lon: end(lon), Lat: end(lat)}
}

// ofBounds returns the codes that every point within some bounds has, if they all have the same.
func (c *coder) ofBounds(b bounds) (codes []int64, alike bool) {
	var code int64
	switch {
	case c.By == query.ByID || c.By == query.ByAttr:
	case c.By == query.ByTime:
		code = c.index(b.first)
		alike = code == c.index(b.last)
	case c.isByPlace():
		code = c.cell(b.box.West, b.box.South)
		alike = code == c.cell(b.box.East, b.box.North)
	case c.By == query.ByRegion && c.regions != nil:
		c.places, alike = c.regions.LocateBox(c.places, b.box)
		c.codes = c.codes[:0]
		for _, place := range c.places {
			c.codes = append(c.codes, int64(place))
		}
		return c.codes, alike
	default:
		alike = true
	}
	c.codes = append(c.codes[:0], code)
	return c.codes, alike
}

// ofRows returns a code for each of some rows that lie within bounds. It returns the rows
// too, since one comes as many times as there are regions that hold it.
func (c *coder) ofRows(b *point.Batch, rows []uint32, within bounds) ([]uint32, []int64) {
	c.codes = resize(c.codes, len(rows))
	clear(c.codes)
	switch {
	case c.By == query.ByTime:
		addIndexes(c, b.Time, rows, within.first, within.last, 0)
	case c.By == query.ByCell:
		addIndexes(c, b.Lon, rows, within.box.West, within.box.East, 32)
		addIndexes(c, b.Lat, rows, within.box.South, within.box.North, 0)
	case c.By == query.ByTile:
		for i, row := range rows {
			c.codes[i] = c.cell(b.Lon[row], b.Lat[row])
		}
	case c.By == query.ByAttr:
		c.codeValues(b.Attr(c.Attr), rows)
	case c.By == query.ByRegion && c.regions != nil:
		c.codes, c.rows = c.codes[:0], c.rows[:0]
		for _, row := range rows {
			c.places = c.regions.Locate(c.places, b.Lon[row], b.Lat[row])
			for _, place := range c.places {
				c.codes, c.rows = append(c.codes, int64(place)), append(c.rows, row)
			}
		}
		return c.rows, c.codes
	}
	return rows, c.codes
}

// addIndexes adds to each row's code the index of its value, which is from least to most, shifted.
func addIndexes[T int32 | int64](c *coder, column []T, rows []uint32, least, most T, shift uint) {
	first, codes := c.index(int64(least)), c.codes[:len(rows)]
	edge, size := first*c.size, uint64(c.size)
	// Multiplying by the rounded-up reciprocal takes a fraction of a division's time. It is
	// exact while offset × size is below 2^64.
	if over, _ := bits.Mul64(uint64(int64(most)-edge), size); size == 1 || over > 0 {
		for i, row := range rows {
			codes[i] += (first + int64(uint64(int64(column[row])-edge)/size)) << shift
		}
		return
	}
	reciprocal := math.MaxUint64/size + 1
	for i, row := range rows {
		index, _ := bits.Mul64(uint64(int64(column[row])-edge), reciprocal)
		codes[i] += (first + int64(index)) << (shift & 63)
	}
}

func (c *coder) codeValues(column *point.Column, rows []uint32) {
	var v, previous point.Value
	for i, row := range rows {
		if column != nil {
			v = column.Value(int(row))
		}
		if i > 0 && v == previous {
			c.codes[i] = c.codes[i-1]
			continue
		}
		code, found := c.valueCodes[v]
		if !found {
			code, c.values = int64(len(c.values)), append(c.values, v)
			c.valueCodes[v] = code
		}
		c.codes[i], previous = code, v
	}
}

func (c *coder) forgetValues() {
	clear(c.valueCodes)
	c.values = c.values[:0]
}

func (c *coder) key(code int64) query.Key {
	switch {
	case c.By == query.ByTime:
		return query.Key{Time: time.UnixMicro(code * c.size).UTC()}
	case c.By == query.ByCell:
		column, row := splitCell(code)
		return query.Key{Lon: float64(column*c.size) / geo.UnitsPerDegree, Lat: float64(row*c.size) / geo.UnitsPerDegree}
	case c.By == query.ByTile:
		return query.Key{X: int32(code >> 32), Y: int32(code)}
	case c.By == query.ByAttr:
		return query.Key{Value: c.values[code]}
	case c.By == query.ByRegion && c.regions != nil:
		return query.Key{Value: point.Text(c.regions.List()[code].Name)}
	case c.By == query.ByRegion:
		return query.Key{Value: point.Text("")}
	}
	return query.Key{}
}
