package lsmoctree

import (
	"math/bits"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/gather"
	"github.com/octrail/octrail/point"
)

// c0Octree is the octree of a C0 as its writer has it, changed in place. Rows are
// dropped down it one by one, and after each batch it publishes new octants for
// the paths that changed.
type c0Octree struct {
	rows       c0Rows
	root       cell
	cells      int64
	leafPoints int

	// cubes is the pre-partition: it takes a row straight to its cube, past the
	// levels that split only space. It holds those of the rows last seen.
	cubes [16]struct {
		x, y uint32
		cell *cell
	}

	// For splitting a leaf.
	splitter splitter
	gathered point.Batch
	places   []uint32
}

// cell is the writer's side of an octant.
type cell struct {
	children *[8]*cell // nil in a leaf
	changed  bool      // since it was published; then its parent has too

	// Of a leaf.
	repeats bool
	rows    []uint32
	bounds  bounds

	parent    *cell
	published *octant
}

// cellBytes is about what a cell takes in memory, with its share of its parent's children.
const cellBytes = 112

func (t *c0Octree) bytes() int64 { return t.rows.bytes() + (t.cells+1)*(cellBytes+octantBytes) }

func (t *c0Octree) child(c *cell, digit uint8) *cell {
	if c.children[digit&7] == nil {
		c.children[digit&7] = &cell{parent: c}
		t.cells++
	}
	return c.children[digit&7]
}

// add takes a batch that uses the C0's dictionary, and returns the new root. Late
// marks the rows that may repeat an earlier point.
func (t *c0Octree) add(b *point.Batch, late []bool) *octant {
	shape, first := t.splitter.shape, t.rows.count
	t.rows.append(b)
	cubeLevel, timeShift := uint(shape.CubeLevel)&31, uint(bits.LeadingZeros64(uint64(shape.To-shape.From-1)))&63
	lons, lats, times, late := b.Lon, b.Lat[:len(b.Lon)], b.Time[:len(b.Lon)], late[:len(b.Lon)]
	for row, lon := range lons {
		lat, micros := lats[row], times[row]
		x, y := uint32(lon+geo.MaxLon), uint32(lat+geo.MaxLat)
		cubeX, cubeY := x>>1>>(31-cubeLevel), y>>1>>(31-cubeLevel)
		cube := &t.cubes[cubeX%4+cubeY%4*4]
		c, level := cube.cell, shape.CubeLevel
		if c == nil || cube.x != cubeX || cube.y != cubeY {
			if c, level = t.descend(&t.root, 0, shape.CubeLevel, b, row); level == shape.CubeLevel {
				cube.x, cube.y, cube.cell = cubeX, cubeY, c
			}
		}
		// These are the digits of Shape.digits, each in turn at the top of the three numbers.
		x, y = x<<cubeLevel, y<<cubeLevel
		for time := uint64(micros-shape.From) << timeShift; c.children != nil && level < spaceLevels; level++ {
			c = t.child(c, uint8(x>>31|y>>31<<1)|uint8(time>>63<<2))
			x, y, time = x<<1, y<<1, time<<1
		}
		if c.children != nil {
			c, _ = t.descend(c, level, maxLevel, b, row)
		}
		if len(c.rows) == 0 {
			c.bounds = noBounds()
		}
		c.bounds.include(micros, lon, lat)
		c.rows, c.repeats = append(c.rows, uint32(first+row)), c.repeats || late[row]
		for ; c != nil && !c.changed; c = c.parent {
			c.changed = true
		}
	}
	t.gathered.IDs = b.IDs
	return t.publish(&t.root, 0)
}

// descend follows a row from a cell to its leaf, or to the last level if that comes first.
func (t *c0Octree) descend(c *cell, level, last int, b *point.Batch, row int) (*cell, int) {
	var digit [1]uint8
	for ; c.children != nil && level < last; level++ {
		t.splitter.shape.digits(digit[:], level, b, []uint32{uint32(row)})
		c = t.child(c, digit[0])
	}
	return c, level
}

// publish splits the leaves that have grown too large, and returns a cell's octant.
func (t *c0Octree) publish(c *cell, level int) *octant {
	if !c.changed {
		return c.published
	}
	if len(c.rows) > t.leafPoints && level < maxLevel {
		t.split(c, level)
	}
	if c.changed = false; c.children == nil {
		c.published = &octant{bounds: c.bounds, count: int64(len(c.rows)), rows: c.rows, repeats: c.repeats}
		return c.published
	}
	var children [8]*octant
	for digit, child := range c.children {
		if child != nil {
			children[digit] = t.publish(child, level+1)
		}
	}
	c.published = newParent(children)
	return c.published
}

func (t *c0Octree) split(c *cell, level int) {
	t.rows.gather(&t.gathered, c.rows)
	t.places, c.children = gather.Range(t.places[:0], 0, len(c.rows)), new([8]*cell)
	for digit, places := range t.splitter.split(level, &t.gathered, t.places) {
		if len(places) > 0 {
			child := t.child(c, uint8(digit))
			child.changed, child.repeats, child.bounds = true, c.repeats, boundsOf(&t.gathered, places)
			child.rows = gather.Rows(make([]uint32, 0, 2*len(places)), c.rows, places)
		}
	}
	c.rows = nil
}
