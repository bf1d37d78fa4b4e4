package hilbert

import (
	"cmp"
	"maps"
	"slices"

	"github.com/octrail/octrail/geo"
)

// Outline returns the border of the part of the world whose values are in a range: a
// closed, anticlockwise ring for each piece. The curve has no jumps, so there are no
// holes, and there is more than one piece only where it leaves the world and comes back.
func (r Range) Outline() (rings [][]geo.Position) {
	// A corner that two or four squares share is not one of the whole.
	corners := make(map[geo.Position]bool)
	square{level: order}.tile(r, func(s square) {
		for _, corner := range s.corners() {
			if corners[corner] = !corners[corner]; !corners[corner] {
				delete(corners, corner)
			}
		}
	})
	// Along any meridian or parallel, an edge joins the first corner to the second, the third to the fourth, and so on.
	byLon := slices.SortedFunc(maps.Keys(corners), func(a, b geo.Position) int {
		return cmp.Or(cmp.Compare(a.Lon, b.Lon), cmp.Compare(a.Lat, b.Lat))
	})
	byLat := slices.SortedStableFunc(slices.Values(byLon), func(a, b geo.Position) int { return cmp.Compare(a.Lat, b.Lat) })
	edges := [2]map[geo.Position]geo.Position{paired(byLat), paired(byLon)}
	for _, start := range byLat { // so a ring begins at its south-west, and goes east
		var ring []geo.Position
		for at := start; corners[at]; at = edges[(len(ring)-1)%2][at] {
			delete(corners, at)
			ring = append(ring, at)
		}
		if ring != nil {
			rings = append(rings, append(ring, start))
		}
	}
	return rings
}

func paired(corners []geo.Position) map[geo.Position]geo.Position {
	other := make(map[geo.Position]geo.Position, len(corners))
	for pair := range slices.Chunk(corners, 2) {
		other[pair[0]], other[pair[1]] = pair[1], pair[0]
	}
	return other
}

// tile visits the largest squares within s that are wholly in a range.
func (s square) tile(r Range, visit func(square)) {
	switch own := (Range{s.value, s.value + 1<<(2*s.level)}); {
	case r.From <= own.From && own.To <= r.To:
		visit(s)
	case r.Overlaps(own):
		for nth := range uint32(4) {
			s.quadrant(nth).tile(r, visit)
		}
	}
}

// corners are moved onto the world, so those of a square that is off it fall on each other.
func (s square) corners() [4]geo.Position {
	units := func(cell uint32, limit int64) int32 { return int32(min(int64(cell)<<cellShift-limit, limit)) }
	west, east := units(s.x, geo.MaxLon), units(s.x+1<<s.level, geo.MaxLon)
	south, north := units(s.y, geo.MaxLat), units(s.y+1<<s.level, geo.MaxLat)
	return [4]geo.Position{{Lon: west, Lat: south}, {Lon: east, Lat: south}, {Lon: east, Lat: north}, {Lon: west, Lat: north}}
}
