package hilbert

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/octrail/octrail/geo"
)

// plainValue moves the position into one quadrant's frame after another, a bit at a time.
func plainValue(lon, lat int32) (value uint64) {
	x, y := (int64(lon)+geo.MaxLon)/64, (int64(lat)+geo.MaxLat)/64
	for half := int64(1) << 25; half > 0; half /= 2 {
		value *= 4
		switch {
		case x < half && y < half:
			x, y = y, x
		case x < half:
			value, y = value+1, y-half
		case y >= half:
			value, x, y = value+2, x-half, y-half
		default:
			value, x, y = value+3, half-1-y, 2*half-1-x
		}
	}
	return value
}

// between favours the ends, where mistakes are.
func between(r *rand.Rand, low, high int32) int32 {
	offset := r.Int64N(int64(high)-int64(low)+1) >> (r.IntN(2) * r.IntN(33))
	if r.IntN(2) == 0 {
		return int32(int64(low) + offset)
	}
	return int32(int64(high) - offset)
}

func positionIn(r *rand.Rand, box geo.Box) (lon, lat int32) {
	west, east := box.West, box.East
	if west > east && r.IntN(2) == 0 {
		west = -geo.MaxLon
	} else if west > east {
		east = geo.MaxLon
	}
	return between(r, west, east), between(r, box.South, box.North)
}

func TestValueAgreesWithThePlainCurveAndPositionUndoesIt(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 100_000 {
		lon, lat := positionIn(r, geo.World())
		value := Value(lon, lat)
		if want := plainValue(lon, lat); value != want {
			t.Fatalf("Value(%d, %d) = %d, want %d", lon, lat, value, want)
		}
		if x, y, ok := Position(value); !ok || uint32(lon-x) >= 64 || uint32(lat-y) >= 64 {
			t.Fatalf("%d, %d comes back as %d, %d, %v", lon, lat, x, y, ok)
		}
	}
}

func TestNextValueIsANeighbouringCell(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 20_000 {
		// The last value of a square of any size, where the curve could jump.
		value := Value(positionIn(r, geo.World())) | (1<<(2*r.IntN(order)) - 1)
		x0, y0, ok0 := Position(value)
		x1, y1, ok1 := Position(value + 1)
		if distance := max(x1-x0, x0-x1) + max(y1-y0, y0-y1); ok0 && ok1 && distance != 64 {
			t.Fatalf("values %d and the next are %d units apart", value, distance)
		}
	}
}

func TestPositionRefusesValuesOffTheWorld(t *testing.T) {
	for _, value := range []uint64{All().To / 2, All().To - 1, All().To} {
		if lon, lat, ok := Position(value); ok {
			t.Errorf("Position(%d) = %d, %d", value, lon, lat)
		}
	}
}

func TestCoverHoldsEveryPositionOfTheBox(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	boxes := []geo.Box{
		geo.World(),
		{West: geo.MaxLon, South: geo.MaxLat, East: geo.MaxLon, North: geo.MaxLat},
		{West: -geo.MaxLon, South: -geo.MaxLat, East: -geo.MaxLon, North: -geo.MaxLat},
		{West: geo.MaxLon, South: -geo.MaxLat, East: -geo.MaxLon, North: geo.MaxLat},
		{West: 2, East: 1},
	}
	for range 2000 {
		west, south := positionIn(r, geo.World())
		east := between(r, west, geo.MaxLon)
		if r.IntN(3) == 0 {
			west, east = east, west
		}
		boxes = append(boxes, geo.Box{West: west, South: south, East: east, North: between(r, south, geo.MaxLat)})
	}
	for _, box := range boxes {
		maxRanges := r.IntN(40)
		ranges := Cover(box, maxRanges)
		if len(ranges) > max(maxRanges, 1) {
			t.Fatalf("%+v: %d ranges for a limit of %d", box, len(ranges), maxRanges)
		}
		for i, g := range ranges {
			if g.From >= g.To || g.To > All().To || i > 0 && g.From <= ranges[i-1].To {
				t.Fatalf("%+v: ranges are not in order and apart: %v", box, ranges)
			}
		}
		for range 100 {
			lon, lat := positionIn(r, box)
			if !slices.ContainsFunc(ranges, func(g Range) bool { return g.Contains(Value(lon, lat)) }) {
				t.Fatalf("%+v: %d, %d is in none of %d ranges", box, lon, lat, len(ranges))
			}
		}
	}
}

func TestCoverIsExactWithRangesEnoughAndCloseWithFew(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	covered := func(box geo.Box, maxRanges int) (values uint64) {
		for _, g := range Cover(box, maxRanges) {
			values += g.To - g.From
		}
		return values
	}
	for range 200 {
		west, south := positionIn(r, geo.Box{West: -1e9, South: -8e8, East: 1e9, North: 8e8})
		box := geo.Box{West: west, South: south, East: west + 2000 + r.Int32N(4000), North: south + 2000 + r.Int32N(4000)}
		cells := uint64(column(box.East)-column(west)+1) * uint64(row(box.North)-row(south)+1)
		if got := covered(box, 1000); got != cells {
			t.Fatalf("%+v has %d cells, and 1000 ranges hold %d", box, cells, got)
		}
		if got := covered(box, 16); got > 2*cells {
			t.Fatalf("%+v has %d cells, and 16 ranges hold %d", box, cells, got)
		}
	}
}

func TestRangesThatOnlyTouchDoNotOverlap(t *testing.T) {
	for other, want := range map[Range]bool{{0, 5}: false, {0, 6}: true, {6, 7}: true, {7, 7}: false, {9, 20}: true, {10, 20}: false} {
		if got := (Range{5, 10}).Overlaps(other); got != want {
			t.Errorf("[5, 10) overlaps %v = %v", other, got)
		}
	}
}

func ExampleValue() {
	lon, _ := geo.Lon(116.39)
	lat, _ := geo.Lat(39.91)
	fmt.Println(Value(lon, lat), Value(-geo.MaxLon, -geo.MaxLat), Cover(geo.World(), 8))
	// Output: 3929231702118776 0 [{0 4503599627370496}]
}

func BenchmarkValue(b *testing.B) {
	var lon int32
	for b.Loop() {
		lon = (lon + 7919) % geo.MaxLon
		Value(lon, lon/2)
	}
}
