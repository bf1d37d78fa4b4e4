package geo_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/query"
)

type region interface {
	Contains(lon, lat int32) bool
	Relate(geo.Box) geo.Relation
	Keep(rows []uint32, lon, lat []int32, bounds geo.Box) []uint32
}

// agrees asks a region about some positions, singly, together and as the box around them.
func agrees(r region, plain query.Selection, positions []geo.Position) error {
	var lons, lats []int32
	var rows, want []uint32
	for i, p := range positions {
		lons, lats, rows = append(lons, p.Lon), append(lats, p.Lat), append(rows, uint32(i))
		in := twin.InPlace(plain, p.Lon, p.Lat)
		if r.Contains(p.Lon, p.Lat) != in {
			return fmt.Errorf("contains %v: want %v", p, in)
		}
		if in {
			want = append(want, uint32(i))
		}
	}
	bounds := geo.Box{West: slices.Min(lons), South: slices.Min(lats), East: slices.Max(lons), North: slices.Max(lats)}
	if got := r.Relate(bounds); got == geo.Inside && len(want) < len(rows) || got == geo.Outside && len(want) > 0 {
		return fmt.Errorf("relates to %+v as %d, and holds %d of %d positions in it", bounds, got, len(want), len(rows))
	}
	if got := r.Keep(rows, lons, lats, bounds); !slices.Equal(got, want) {
		return fmt.Errorf("keeps %v of %v, want %v", got, positions, want)
	}
	return nil
}

func onWorld(lon, lat int64) geo.Position {
	return geo.Position{Lon: int32(min(max(lon, -geo.MaxLon), geo.MaxLon)), Lat: int32(min(max(lat, -geo.MaxLat), geo.MaxLat))}
}

// around draws positions within some reach of p, which is anything from none to the whole world.
func around(r *rand.Rand, p geo.Position, count int) (positions []geo.Position) {
	reach := int64(1)<<r.IntN(1+r.IntN(33)) - 1
	for range count {
		positions = append(positions, onWorld(int64(p.Lon)+r.Int64N(2*reach+1)-reach, int64(p.Lat)+r.Int64N(2*reach+1)-reach))
	}
	return positions
}

// lattice draws from evenly spaced positions, so that many lie in line and on the
// sides of cells. Some lattices run into the ends of the world.
func lattice(r *rand.Rand) func() geo.Position {
	step, side := []int64{1, 2, 3, 64, 1 << 20, 1e5, 9e8}[r.IntN(7)], []int64{3, 8, 200}[r.IntN(3)]
	lon, lat := geo.MaxLon*(r.Int64N(3)-1), geo.MaxLat*(r.Int64N(3)-1)
	return func() geo.Position {
		return onWorld(lon+step*(r.Int64N(2*side)-side), lat+step*(r.Int64N(2*side)-side))
	}
}

// wavy returns a ring that waves about a circle, with each vertex up to a share of the radius further in.
func wavy(r *rand.Rand, center geo.Position, radius float64, vertices int, jagged float64) geo.Ring {
	ring := make(geo.Ring, vertices)
	for i := range ring {
		angle := 2 * math.Pi * float64(i) / float64(vertices)
		reach := radius * (0.9 + 0.1*math.Sin(12*angle) - jagged*r.Float64())
		ring[i] = onWorld(int64(center.Lon)+int64(reach*math.Cos(angle)), int64(center.Lat)+int64(reach*math.Sin(angle)))
	}
	return ring
}

func regionsOf(tb testing.TB, polygons ...geo.Polygon) *geo.Regions {
	regions, err := geo.NewRegions(geo.Region{Polygons: polygons})
	if err != nil {
		tb.Fatal(err)
	}
	return regions
}

func TestPolygonsAgreeWithTestingEveryEdge(t *testing.T) {
	for name, draw := range map[string]func(*rand.Rand, func() geo.Position) *geo.Regions{
		"a few small rings": twin.RandomRegions,
		"one tangle": func(r *rand.Rand, position func() geo.Position) *geo.Regions {
			ring := make(geo.Ring, 4+r.IntN(120))
			for i := range ring {
				ring[i] = position()
			}
			return regionsOf(t, geo.Polygon{ring})
		},
		"detail far from other detail": func(r *rand.Rand, position func() geo.Position) *geo.Regions {
			var polygon geo.Polygon
			for range 3 {
				polygon = append(polygon, wavy(r, position(), math.Pow(10, 1+8*r.Float64()), 100, r.Float64()/2))
			}
			return regionsOf(t, polygon)
		},
		"many polygons": func(r *rand.Rand, position func() geo.Position) *geo.Regions {
			polygons := make([]geo.Polygon, 1+r.IntN(80))
			for i := range polygons {
				polygons[i] = geo.Polygon{around(r, position(), 4)}
			}
			return regionsOf(t, polygons...)
		},
	} {
		for seed := range uint64(100) {
			r := rand.New(rand.NewPCG(seed, 1))
			position := lattice(r)
			regions := draw(r, position)
			polygons := regions.List()[0].Polygons
			for range 100 {
				ring := polygons[r.IntN(len(polygons))][0]
				i := r.IntN(len(ring) - 1)
				a, b := ring[i], ring[i+1]
				middle := onWorld((int64(a.Lon)+int64(b.Lon))/2, (int64(a.Lat)+int64(b.Lat))/2)
				p := []geo.Position{a, middle, position()}[r.IntN(3)]
				if err := agrees(regions, query.Selection{Within: regions}, append(around(r, p, 6), p)); err != nil {
					t.Fatalf("%s, seed %d: %v", name, seed, err)
				}
			}
		}
	}
}

func TestOnlyABoxThatTheBorderTouchesIsLeftUnsettled(t *testing.T) {
	frame := regionsOf(t, geo.Polygon{
		{{-1e8, -1e8}, {1e8, -1e8}, {1e8, 1e8}, {-1e8, 1e8}},
		{{0, 0}, {5e7, 0}, {0, 5e7}},
	})
	for b, want := range map[geo.Box]geo.Relation{
		{West: -1e8 + 1, South: -1e8 + 1, East: 1e8 - 1, North: -1}: geo.Inside,
		{West: 25e6, South: 25e6 + 1, East: 5e7, North: 5e7}:        geo.Inside,
		{West: 1, South: 1, East: 25e6, North: 25e6 - 1}:            geo.Outside,
		{West: 1, South: 1, East: 25e6, North: 25e6}:                geo.Partly,
		{West: -1, South: -1, East: 6e7, North: 6e7}:                geo.Partly,
		{West: 1e8 + 1, South: 0, East: 2e8, North: 0}:              geo.Outside,
		geo.World(): geo.Partly,
	} {
		if got := frame.Relate(b); got != want {
			t.Errorf("%+v: got %d, want %d", b, got, want)
		}
	}
}

// The products here need 63 bits, which a float64 would round.
func TestAnEdgeAcrossTheWorldIsExactToAUnit(t *testing.T) {
	half := regionsOf(t, geo.Polygon{{{-geo.MaxLon, -geo.MaxLat}, {geo.MaxLon - 1, geo.MaxLat}, {geo.MaxLon, -geo.MaxLat}}})
	for p, want := range map[geo.Position]bool{
		{geo.MaxLon - 1, geo.MaxLat}: true, {geo.MaxLon, geo.MaxLat}: false,
		{geo.MaxLon - 3, geo.MaxLat - 1}: false, {geo.MaxLon - 2, geo.MaxLat - 1}: true,
		{-geo.MaxLon + 2, -geo.MaxLat + 1}: true, {-geo.MaxLon + 1, -geo.MaxLat + 1}: false,
	} {
		if half.Contains(p.Lon, p.Lat) != want {
			t.Errorf("contains %v: want %v", p, want)
		}
	}
}

func TestRegionsAreSharedWhileTheirIndexGrows(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	island := wavy(r, geo.Position{}, 1e5, 1000, 0.3)
	regions := regionsOf(t, geo.Polygon{island, wavy(r, geo.Position{Lon: 1e9}, 1e5, 10, 0)})
	var askers sync.WaitGroup
	for range 4 {
		askers.Go(func() {
			if err := agrees(regions, query.Selection{Within: regions}, island); err != nil {
				t.Error(err)
			}
		})
	}
	askers.Wait()
}

func TestRegionsThatCannotBeAreRefusedWithTheCause(t *testing.T) {
	for want, list := range map[string][]geo.Region{
		"no regions":                     nil,
		`region "a" has no polygons`:     {{Name: "a"}},
		"not UTF-8":                      {{Name: "\xff"}},
		"a polygon has no rings":         {{Polygons: []geo.Polygon{{}}}},
		"or more, and one has 2":         {{Polygons: []geo.Polygon{{{{0, 0}, {1, 1}, {0, 0}}}}}},
		"latitude 90.0000001 is not":     {{Polygons: []geo.Polygon{{{{0, 0}, {1, 1}, {0, geo.MaxLat + 1}}}}}},
		"longitude -180.0000001 is not ": {{Polygons: []geo.Polygon{{{{0, 0}, {1, 1}, {-geo.MaxLon - 1, 0}}}}}},
	} {
		if _, err := geo.NewRegions(list...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheVertexLimitCountsAllRegionsAndNoClosingVertex(t *testing.T) {
	ring := wavy(rand.New(rand.NewPCG(1, 1)), geo.Position{}, 1e8, geo.MaxVertices/2, 0)
	half := geo.Region{Polygons: []geo.Polygon{{append(ring, ring[0])}}}
	if regions, err := geo.NewRegions(half, half); err != nil || !regions.Contains(0, 0) {
		t.Errorf("at the limit: %v", err)
	}
	more := geo.Region{Polygons: []geo.Polygon{{append(ring, geo.Position{})}}}
	if _, err := geo.NewRegions(half, more); !errors.Is(err, geo.ErrTooManyVertices) {
		t.Errorf("one past it: %v", err)
	}
}

func BenchmarkPrepare(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 1))
	triangles := make([]geo.Polygon, geo.MaxVertices/3)
	for i := range triangles {
		triangles[i] = geo.Polygon{wavy(r, geo.Position{Lon: r.Int32N(1e8), Lat: r.Int32N(1e8)}, 1e5, 3, 0)}
	}
	for name, polygons := range map[string][]geo.Polygon{
		"10,000 smooth":  {{wavy(r, geo.Position{}, 1e6, 10_000, 0)}},
		"500,000 smooth": {{wavy(r, geo.Position{}, 1e6, geo.MaxVertices, 0)}},
		"500,000 spikes": {{wavy(r, geo.Position{}, 1e6, geo.MaxVertices, 0.7)}},
		"triangles":      triangles,
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				regionsOf(b, polygons...).Contains(0, 0)
			}
		})
	}
}
