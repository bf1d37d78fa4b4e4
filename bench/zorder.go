package main

import (
	"cmp"
	"slices"

	"github.com/octrail/octrail/geo"
)

// A cell of the Z-order grid is about 23 m × 23 m × 67 s. These are the
// proportions of the queries, a kilometre to the hour, which lets few ranges of
// the curve cover one closely.
const (
	zBits         = 21 // for each axis
	positionShift = 11
	timeShift     = 26
)

// zCell is a longitude, a latitude and a time of day on the grid.
type zCell [3]uint32

func cellOf(lon, lat int32, microsOfDay int64) zCell {
	return zCell{
		uint32((int64(lon) + geo.MaxLon) >> positionShift),
		uint32((int64(lat) + geo.MaxLat) >> positionShift),
		uint32(microsOfDay >> timeShift),
	}
}

// z interleaves the bits of the three axes.
func (c zCell) z() uint64 { return spread(c[0])<<2 | spread(c[1])<<1 | spread(c[2]) }

// spread moves bit i to bit 3i.
func spread(n uint32) uint64 {
	x := uint64(n)
	x = (x | x<<32) & 0x001f00000000ffff
	x = (x | x<<16) & 0x001f0000ff0000ff
	x = (x | x<<8) & 0x100f00f00f00f00f
	x = (x | x<<4) & 0x10c30c30c30c30c3
	return (x | x<<2) & 0x1249249249249249
}

// zRange is half-open.
type zRange struct{ from, to uint64 }

// zRanges covers the cells from low to high, inclusive, with ascending ranges.
// It halves the cubes on the border until there are more than maxBorder of them.
func zRanges(low, high zCell, maxBorder int) []zRange {
	var ranges []zRange
	cover := func(corner zCell, level int) {
		ranges = append(ranges, zRange{corner.z(), corner.z() + 1<<(3*level)})
	}
	border, level := []zCell{{}}, zBits
	for len(border) > 0 && len(border) <= maxBorder { // no cube of level 0 is on the border
		level--
		parents := border
		border = nil
		for _, parent := range parents {
			for octant := range uint32(8) {
				corner, meets, inside := parent, true, true
				for axis := range corner {
					corner[axis] += (octant >> axis & 1) << level
					last := corner[axis] + 1<<level - 1
					meets = meets && corner[axis] <= high[axis] && last >= low[axis]
					inside = inside && corner[axis] >= low[axis] && last <= high[axis]
				}
				if inside {
					cover(corner, level)
				} else if meets {
					border = append(border, corner)
				}
			}
		}
	}
	for _, corner := range border {
		cover(corner, level)
	}
	return joinAdjacent(ranges)
}

func joinAdjacent(ranges []zRange) []zRange {
	slices.SortFunc(ranges, func(a, b zRange) int { return cmp.Compare(a.from, b.from) })
	joined := ranges[:0]
	for _, r := range ranges {
		if n := len(joined); n > 0 && joined[n-1].to == r.from {
			joined[n-1].to = r.to
		} else {
			joined = append(joined, r)
		}
	}
	return joined
}
