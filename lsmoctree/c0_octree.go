package lsmoctree

import (
	"math/bits"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/gather"
	"github.com/octrail/octrail/internal/kernel"
	"github.com/octrail/octrail/point"
)

// c0Octree is the octree of a C0 as its writer has it, changed in place. A batch's
// rows are dealt to its leaves, and then it publishes new octants for the paths that changed.
type c0Octree struct {
	rows       c0Rows
	leafPoints int

	// These are by a cell's number. The root's is 0.
	cells    []cell
	children [][8]uint32 // a leaf's are all itself, so that a step down needs no branch
	arriving []uint32    // 0 between batches

	// For a batch: each row's digits below its cube, its leaf, and those leaves once each.
	paths, leaves, touched []uint32

	// For splitting a leaf.
	splitter splitter
	gathered point.Batch
	places   []uint32
}

// cell is the writer's side of an octant.
type cell struct {
	parent    uint32
	changed   bool // since it was published; then its parent has too
	published *octant

	// Of a leaf.
	repeats bool
	rows    []uint32
	bounds  bounds
}

// cellBytes is about what a cell takes in memory.
const cellBytes = 136

func newC0Octree(shape Shape, leafPoints int) c0Octree {
	t := c0Octree{splitter: splitter{shape: shape}, leafPoints: leafPoints}
	t.newLeaf(0)
	return t
}

func (t *c0Octree) bytes() int64 { return t.rows.bytes() + int64(len(t.cells))*(cellBytes+octantBytes) }

func (t *c0Octree) newLeaf(parent uint32) uint32 {
	c := uint32(len(t.cells))
	t.cells = append(t.cells, cell{parent: parent, bounds: noBounds()})
	t.children, t.arriving = append(t.children, [8]uint32{c, c, c, c, c, c, c, c}), append(t.arriving, 0)
	return c
}

func (t *c0Octree) isLeaf(c uint32) bool { return t.children[c][0] == c }

// add takes a batch that uses the C0's dictionary, and returns the new root. Late
// lists the rows that may repeat an earlier point.
func (t *c0Octree) add(b *point.Batch, late []uint32) *octant {
	t.findLeaves(b)
	for _, row := range late {
		t.cells[t.leaves[row]].repeats = true
	}
	first := uint32(t.rows.count)
	t.store(b)
	for _, c := range t.touched {
		leaf, end := &t.cells[c], t.arriving[c]
		t.rows.include(&leaf.bounds, first, end)
		leaf.rows, t.arriving[c], first = gather.Range(leaf.rows, int(first), int(end-first)), 0, end
		for ; !t.cells[c].changed; c = t.cells[c].parent {
			t.cells[c].changed = true
		}
	}
	t.gathered.IDs = b.IDs
	return t.publish(0, 0)
}

// quickLevels below a cube hold nearly all leaves. Every row goes down them all, since
// stopping at its leaf would be a branch that is taken at random. They are the bits of a byte.
const quickLevels = 8

const _ = uint(spaceLevels - maxCubeLevel - quickLevels) // none of them splits by hash

// thirds moves each bit of a byte to three times its place.
var thirds = func() (table [1 << quickLevels]uint32) {
	for n := range table {
		for bit := range quickLevels {
			table[n] |= uint32(n) >> bit & 1 << (3 * bit)
		}
	}
	return table
}()

// findLeaves sets t.leaves. Its digits are those of Shape.digits.
func (t *c0Octree) findLeaves(b *point.Batch) {
	// This is the pre-partition: it takes a row straight to its cube, past the levels that split only space.
	var cubes [64]struct{ key, cell uint32 }

	t.leaves, t.paths = resize(t.leaves, b.Len()), resize(t.paths, b.Len())
	shape, children, leaves, paths := t.splitter.shape, t.children, t.leaves, t.paths[:len(t.leaves)]
	cubeLevel, timeShift := uint(shape.CubeLevel)&31, uint(bits.LeadingZeros64(uint64(shape.To-shape.From-1)))&63
	lons, lats, times := b.Lon[:len(leaves)], b.Lat[:len(leaves)], b.Time[:len(leaves)]
	for row := range leaves {
		x, y := uint64(uint32(lons[row]+geo.MaxLon))<<cubeLevel, uint64(uint32(lats[row]+geo.MaxLat))<<cubeLevel
		cube, key := &cubes[x>>32%8+y>>32%8*8], uint32(1<<31|x>>32<<maxCubeLevel|y>>32)
		if cube.key != key {
			cube.key, cube.cell = key, t.descend(0, 0, shape.CubeLevel, b, row)
		}
		leaves[row] = cube.cell
		paths[row] = thirds[uint8(x>>24)] | thirds[uint8(y>>24)]<<1 | thirds[uint64(times[row]-shape.From)<<timeShift>>56]<<2
	}
	for level := quickLevels - 2; level >= 0; level -= 2 {
		stepTwice(leaves, paths, children, uint(3*level))
	}
	for row, c := range leaves {
		if children[c][0] != c {
			leaves[row] = t.descend(c, shape.CubeLevel+quickLevels, maxLevel, b, row)
		}
	}
}

// stepTwice takes each row down two levels. Rows do not wait for each other, as the levels of one do.
func stepTwice(cells, paths []uint32, children [][8]uint32, shift uint) {
	for row, path := range paths[:len(cells)] {
		path >>= shift & 31
		cells[row] = children[children[cells[row]][path>>3&7]][path&7]
	}
}

// descend follows a row from a cell to its leaf, or to the last level if that comes first.
func (t *c0Octree) descend(c uint32, level, last int, b *point.Batch, row int) uint32 {
	var digit [1]uint8
	for ; !t.isLeaf(c) && level < last; level++ {
		t.splitter.shape.digits(digit[:], level, b, []uint32{uint32(row)})
		c = t.children[c][digit[0]&7]
	}
	return c
}

// store adds a batch to t.rows by a counting sort on t.leaves. It sets t.touched
// to the leaves in that order, and t.arriving to where each one's rows end.
func (t *c0Octree) store(b *point.Batch) {
	leaves, arriving, touched, n := t.leaves, t.arriving, resize(t.touched, b.Len()), 0
	for _, c := range leaves {
		count := arriving[c]
		touched[n], arriving[c] = c, count+1
		n += int((count - 1) >> 31)
	}
	t.touched = touched[:n]
	first := uint32(t.rows.count)
	next := first
	for _, c := range t.touched {
		arriving[c], next = next, next+arriving[c]
		kernel.PrefetchAll(t.cells[c : c+1])
	}
	t.rows.grow(b.Len())
	rows, times, lons, lats, ids := t.rows, b.Time[:len(leaves)], b.Lon[:len(leaves)], b.Lat[:len(leaves)], b.ID[:len(leaves)]
	for row, c := range leaves {
		to := rows.at(arriving[c])
		to.time, to.lon, to.lat, to.id, to.arrival = times[row], lons[row], lats[row], ids[row], first+uint32(row)
		arriving[c]++
	}
}

// publish splits the leaves that have grown too large, and returns a cell's octant, or nil if it has no point.
func (t *c0Octree) publish(c uint32, level int) *octant {
	if !t.cells[c].changed {
		return t.cells[c].published
	}
	if len(t.cells[c].rows) > t.leafPoints && level < maxLevel {
		t.split(c, level)
	}
	var published *octant
	if leaf := &t.cells[c]; t.isLeaf(c) {
		published = &octant{bounds: leaf.bounds, count: int64(len(leaf.rows)), rows: leaf.rows, repeats: leaf.repeats}
	} else {
		var children [8]*octant
		for digit, child := range t.children[c] {
			children[digit] = t.publish(child, level+1)
		}
		published = newParent(children)
	}
	t.cells[c].changed, t.cells[c].published = false, published
	return published
}

func (t *c0Octree) split(c uint32, level int) {
	leaf := t.cells[c]
	t.rows.gather(&t.gathered, leaf.rows)
	t.places, t.cells[c].rows = gather.Range(t.places[:0], 0, len(leaf.rows)), nil
	t.deal(c, level, &leaf, t.places)
}

// deal gives a cell some rows of a leaf that has been gathered, and splits it as often as they need.
func (t *c0Octree) deal(c uint32, level int, from *cell, places []uint32) {
	if t.cells[c].changed = true; len(places) <= t.leafPoints || level == maxLevel {
		leaf := &t.cells[c]
		leaf.rows = gather.Rows(make([]uint32, 0, 2*len(places)), from.rows, places)
		leaf.repeats, leaf.bounds = from.repeats, boundsOf(&t.gathered, places)
		return
	}
	for digit, places := range t.splitter.split(level, &t.gathered, places) {
		child := t.newLeaf(c)
		if t.children[c][digit] = child; len(places) > 0 {
			t.deal(child, level+1, from, places)
		}
	}
}
