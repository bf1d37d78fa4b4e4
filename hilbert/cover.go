package hilbert

import (
	"cmp"
	"slices"

	"github.com/octrail/octrail/geo"
)

// Range is the values from From up to, and without, To.
type Range struct{ From, To uint64 }

// All returns the range of every value.
func All() Range { return Range{To: 1 << (2 * order)} }

// Contains reports whether a value is in the range.
func (r Range) Contains(value uint64) bool { return r.From <= value && value < r.To }

// Overlaps reports whether two ranges have a value in common.
func (r Range) Overlaps(other Range) bool { return max(r.From, other.From) < min(r.To, other.To) }

// Region is a part of the world: a valid geo.Box, say, or a query.Selection.
type Region interface {
	Relate(geo.Box) geo.Relation
}

// Cover returns ranges that hold the value of every position in a region, in order
// and apart. There are at most maxRanges, or one if that is less, and none only if
// the region is empty. More ranges hold less that is outside the region, and take
// time in proportion.
func Cover(region Region, maxRanges int) []Range {
	maxRanges = max(maxRanges, 1)
	squares := []square{{level: order}}
	// Splitting further than the ranges can follow finds the widest gaps between them.
	for level, partial := order, 1; level > 0 && partial > 0 && partial/4 <= maxRanges; level-- {
		squares, partial = split(squares, region)
	}
	var ranges []Range
	for _, s := range squares {
		if len(ranges) == 0 || ranges[len(ranges)-1].To != s.value {
			ranges = append(ranges, Range{From: s.value})
		}
		ranges[len(ranges)-1].To = s.value + 1<<(2*s.level)
	}
	return closeGaps(ranges, maxRanges)
}

// square is an aligned square of cells, which the curve fills before it leaves.
type square struct {
	x, y   uint32 // of the south-west cell
	value  uint64 // the first
	level  uint8  // the side is 2^level cells
	turn   orientation
	inside bool // wholly within the region
}

// box returns the positions in a square. No position lies off the world, so cells
// there are counted with the nearest that are on it, which saves following its edge.
func (s square) box() geo.Box {
	units := func(cell uint32, side, limit int64) (first, last int32) {
		start := int64(cell)<<cellShift - limit
		return int32(min(start, limit)), int32(min(start+side-1, limit))
	}
	var b geo.Box
	b.West, b.East = units(s.x, 1<<(s.level+cellShift), geo.MaxLon)
	b.South, b.North = units(s.y, 1<<(s.level+cellShift), geo.MaxLat)
	return b
}

// split replaces each square that is partly in a region by those of its quadrants that
// meet it, in the curve's order, and counts the squares that are partly in it then.
func split(squares []square, region Region) (finer []square, partial int) {
	finer = make([]square, 0, 2*len(squares))
	for _, s := range squares {
		if s.inside {
			finer = append(finer, s)
			continue
		}
		for nth := range uint32(4) {
			q := s.quadrant(nth)
			switch region.Relate(q.box()) {
			case geo.Outside:
				continue
			case geo.Partly:
				partial++
			case geo.Inside:
				q.inside = true
			}
			finer = append(finer, q)
		}
	}
	return finer, partial
}

func (s square) quadrant(nth uint32) square {
	x, y, turn := s.turn.quadrant(nth)
	level := s.level - 1
	return square{x: s.x | x<<level, y: s.y | y<<level, value: s.value | uint64(nth)<<(2*level), level: level, turn: turn}
}

// closeGaps joins ranges across their narrowest gaps until maxRanges are left.
func closeGaps(ranges []Range, maxRanges int) []Range {
	if len(ranges) <= maxRanges {
		return ranges
	}
	gaps := make([]Range, len(ranges)-1)
	for i := range gaps {
		gaps[i] = Range{From: ranges[i].To, To: ranges[i+1].From}
	}
	slices.SortStableFunc(gaps, func(a, b Range) int { return cmp.Compare(b.To-b.From, a.To-a.From) })
	gaps = gaps[:maxRanges-1]
	slices.SortFunc(gaps, func(a, b Range) int { return cmp.Compare(a.From, b.From) })
	joined, from := make([]Range, 0, maxRanges), ranges[0].From
	for _, gap := range gaps {
		joined, from = append(joined, Range{From: from, To: gap.From}), gap.To
	}
	return append(joined, Range{From: from, To: ranges[len(ranges)-1].To})
}
