package hilbert

import "github.com/octrail/octrail/geo"

const (
	order     = 26 // the grid is 2^order cells wide
	cellShift = 32 - order
)

// orientation says how a square's piece of the curve is turned from the whole
// curve, which begins in the south-west, goes north, and ends in the south-east.
type orientation uint8

const (
	transposed orientation = 1 << iota // x and y are exchanged
	reversed                           // x and y both run backwards
)

// quadrant returns the quadrant that the curve visits nth of the four, as a bit
// of x and a bit of y, and how the curve is turned there.
func (o orientation) quadrant(nth uint32) (x, y uint32, inner orientation) {
	x, y = nth>>1, (nth>>1^nth)&1
	if o&transposed != 0 {
		x, y = y, x
	}
	if o&reversed != 0 {
		x, y = x^1, y^1
	}
	return x, y, o ^ [4]orientation{transposed, 0, 0, transposed | reversed}[nth]
}

// steps takes the curve down four levels at once. It maps orientation<<8 | four
// bits of x<<4 | four bits of y to the orientation there<<8 | eight bits of value.
var steps = func() (table [4 << 8]uint16) {
	for start := range orientation(4) {
		for value := range uint32(1 << 8) {
			var x, y uint32
			o := start
			for shift := 6; shift >= 0; shift -= 2 {
				var xBit, yBit uint32
				xBit, yBit, o = o.quadrant(value >> shift & 3)
				x, y = x<<1|xBit, y<<1|yBit
			}
			table[uint32(start)<<8|x<<4|y] = uint16(o)<<8 | uint16(value)
		}
	}
	return table
}()

func column(lon int32) uint32 { return uint32(lon+geo.MaxLon) >> cellShift }
func row(lat int32) uint32    { return uint32(lat+geo.MaxLat) >> cellShift }

// Value returns the place on the curve of a fixed-point position.
func Value(lon, lat int32) uint64 {
	x, y := column(lon), row(lat)
	var value uint64
	var turn uint32
	// Seven steps are 28 levels. The two extra ones hold zeros, and each transposes
	// the curve, so together they change nothing.
	for shift := 24; shift >= 0; shift -= 4 {
		step := steps[turn|(x>>shift&15)<<4|y>>shift&15]
		value, turn = value<<8|uint64(step&0xff), uint32(step&0x300)
	}
	return value
}

// Position returns the south-west corner of the cell at a value in All. It
// reports false if the cell lies off the world, which does not fill the grid.
func Position(value uint64) (lon, lat int32, ok bool) {
	var x, y uint32
	var o orientation
	for shift := 2 * (order - 1); shift >= 0; shift -= 2 {
		var xBit, yBit uint32
		xBit, yBit, o = o.quadrant(uint32(value>>shift) & 3)
		x, y = x<<1|xBit, y<<1|yBit
	}
	if !All().Contains(value) || x > column(geo.MaxLon) || y > row(geo.MaxLat) {
		return 0, 0, false
	}
	return int32(x<<cellShift) - geo.MaxLon, int32(y<<cellShift) - geo.MaxLat, true
}
