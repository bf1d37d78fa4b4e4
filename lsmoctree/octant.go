package lsmoctree

import (
	"iter"
	"math"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

const (
	// leafPoints is where a leaf splits. Larger leaves compress better; smaller
	// ones make a small query decode less that it then throws away.
	leafPoints = 2048

	// leafAttrBytes is where a table's leaf splits for the weight of its
	// attributes, so that reading one takes bounded memory.
	leafAttrBytes = 1 << 20

	// octantBytes is about what an octant takes in memory, with its share of
	// its parent's children.
	octantBytes = 176
)

// octant is a cell of a run's octree that holds points. But for what is cached
// of its chunks, it never changes once a reader can reach it.
type octant struct {
	bounds

	// In a table: the numbers [firstLeaf, endLeaf) of the leaves in or under the octant.
	firstLeaf, endLeaf uint32

	children *[8]*octant // nil in a leaf; a child with no points is nil

	// Of a table's leaf. All up to the size of its points lies in one line of the
	// processor's cache, since most octants are passed over by that alone.
	points, attrs chunk

	count int64

	// In a C0: a leaf's rows, oldest first, and whether two rows in or under the
	// octant may be versions of one point, which count would then count twice.
	rows    []uint32
	repeats bool
}

// newParent returns the octant above some children, or nil if all are nil.
func newParent(children [8]*octant) *octant {
	var parent *octant
	for _, child := range children {
		if child == nil {
			continue
		}
		if parent == nil {
			parent = &octant{bounds: child.bounds, children: new(children), firstLeaf: child.firstLeaf}
		}
		parent.bounds = parent.union(child.bounds)
		parent.count += child.count
		parent.repeats = parent.repeats || child.repeats
		parent.endLeaf = child.endLeaf
	}
	return parent
}

func (o *octant) isLeaf() bool { return o.children == nil }

// leaves yields the leaves in or under the octant, in order, with their depth below it.
func (o *octant) leaves() iter.Seq2[*octant, int] {
	var visit func(o *octant, depth int, yield func(*octant, int) bool) bool
	visit = func(o *octant, depth int, yield func(*octant, int) bool) bool {
		if o.isLeaf() {
			return yield(o, depth)
		}
		for _, child := range o.children {
			if child != nil && !visit(child, depth+1, yield) {
				return false
			}
		}
		return true
	}
	return func(yield func(*octant, int) bool) { visit(o, 0, yield) }
}

func countPoints(octants []*octant) (points int64) {
	for _, o := range octants {
		points += o.count
	}
	return points
}

// bounds is the smallest box and closed time range around some points. It is
// usually far smaller than their octant, and is what searches prune by.
type bounds struct {
	box         geo.Box
	first, last int64
}

// noBounds becomes the bounds of whatever it includes.
func noBounds() bounds {
	return bounds{geo.Box{West: math.MaxInt32, South: math.MaxInt32, East: math.MinInt32, North: math.MinInt32}, math.MaxInt64, math.MinInt64}
}

// boundsOf works in registers.
func boundsOf(b *point.Batch, rows []uint32) bounds {
	var west, south, east, north int32 = math.MaxInt32, math.MaxInt32, math.MinInt32, math.MinInt32
	var first, last int64 = math.MaxInt64, math.MinInt64
	for _, row := range rows {
		lon, lat, time := b.Lon[row], b.Lat[row], b.Time[row]
		west, east = min(west, lon), max(east, lon)
		south, north = min(south, lat), max(north, lat)
		first, last = min(first, time), max(last, time)
	}
	return bounds{geo.Box{West: west, South: south, East: east, North: north}, first, last}
}

func (b bounds) union(other bounds) bounds {
	return bounds{
		box: geo.Box{
			West: min(b.box.West, other.box.West), South: min(b.box.South, other.box.South),
			East: max(b.box.East, other.box.East), North: max(b.box.North, other.box.North),
		},
		first: min(b.first, other.first),
		last:  max(b.last, other.last),
	}
}

func (b bounds) meets(other bounds) bool {
	return b.first <= other.last && other.first <= b.last && b.box.Relate(other.box) != geo.Outside
}
