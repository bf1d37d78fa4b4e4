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

// Cover returns ranges that hold the value of every position in a valid box:
// at least one and otherwise at most maxRanges, in order and apart. More ranges
// hold less that is outside the box, and take time in proportion.
func Cover(box geo.Box, maxRanges int) []Range {
	maxRanges = max(maxRanges, 1)
	target := cellsOf(box)
	squares := []square{{level: order}}
	// Splitting further than the ranges can follow finds the widest gaps between them.
	for level, partial := order, 1; level > 0 && partial > 0 && partial/4 <= maxRanges; level-- {
		squares, partial = target.split(squares)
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
	inside bool // wholly within the box
}

// cells is a box whose edges are columns and rows of the grid.
type cells geo.Box

func cellsOf(box geo.Box) cells {
	const last = 1<<order - 1
	c := cells{West: int32(column(box.West)), South: int32(row(box.South)), East: int32(column(box.East)), North: int32(row(box.North))}
	if box.West > box.East && c.West == c.East { // all the way round, but for part of a cell
		c.West, c.East = 0, last
	}
	// No position lies off the world, so those cells may be counted in where that
	// saves following the world's edge.
	if box.East == geo.MaxLon {
		c.East = last
	}
	if box.North == geo.MaxLat {
		c.North = last
	}
	return c
}

// split replaces each square that is partly in c by those of its quadrants that
// meet c, in the curve's order, and counts the squares that are partly in c then.
func (c cells) split(squares []square) (finer []square, partial int) {
	finer = make([]square, 0, 2*len(squares))
	for _, s := range squares {
		if s.inside {
			finer = append(finer, s)
			continue
		}
		for nth := range uint32(4) {
			q := s.quadrant(nth)
			x, y, reach := int32(q.x), int32(q.y), int32(1)<<q.level-1
			switch geo.Box(c).Relate(geo.Box{West: x, South: y, East: x + reach, North: y + reach}) {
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
