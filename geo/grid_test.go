package geo

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// star returns the grid of a ring whose vertices lie at any distance up to a radius.
func star(tb testing.TB, r *rand.Rand, radius float64, vertices int) *grid {
	ring := make(Ring, vertices)
	for i := range ring {
		sin, cos := math.Sincos(2 * math.Pi * float64(i) / float64(vertices))
		reach := radius * (0.5 + r.Float64()/2)
		ring[i] = Position{int32(2 * reach * cos), int32(reach * sin)}
	}
	regions, err := NewRegions(Region{Polygons: []Polygon{{ring}}})
	if err != nil {
		tb.Fatal(err)
	}
	return regions.outlines[0].grid()
}

func scatter(r *rand.Rand, reach int64, count int) (lon, lat []int32) {
	for range count {
		lon, lat = append(lon, int32(r.Int64N(4*reach)-2*reach)), append(lat, int32(r.Int64N(2*reach)-reach))
	}
	return lon, lat
}

func TestKeepAgreesWithContainsForAnyNumberAndChoiceOfRows(t *testing.T) {
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 1))
		reach := int64(MaxLat) >> r.IntN(28)
		g := star(t, r, float64(reach>>r.IntN(2)), 3+r.IntN(40))
		lon, lat := scatter(r, reach, 1+r.IntN(3*batchRows/2))
		var rows, want []uint32
		for _, row := range r.Perm(len(lon))[:max(1, len(lon)>>r.IntN(2))] {
			if rows = append(rows, uint32(row)); g.outline.contains(Position{lon[row], lat[row]}) {
				want = append(want, uint32(row))
			}
		}
		if got := g.keep(rows, lon, lat); !slices.Equal(got, want) {
			t.Fatalf("seed %d: kept %d rows, want %d", seed, len(got), len(want))
		}
		plain, vectors := make([]uint8, len(lon)), make([]uint8, len(lon))
		g.lookUp(plain, lon, lat)
		if done := g.lookUpVectors(vectors, lon, lat); !slices.Equal(vectors[:done], plain[:done]) {
			t.Fatalf("seed %d: the vectors find other cells than the plain loop", seed)
		}
	}
}

func TestCrowdedCellsGetGridsUntilTheBudgetIsSpent(t *testing.T) {
	const budget = 100_000
	r := rand.New(rand.NewPCG(1, 1))
	g := star(t, r, 1e7, 5000)
	g.spareBytes.Store(budget)
	lon, lat := scatter(r, 1e7, 100_000)
	for i := range lon {
		g.outline.contains(Position{lon[i], lat[i]})
	}
	var made int64
	for _, c := range g.crowds {
		if finer := c.finer.Load(); finer != nil {
			made += finer.bytes()
		}
	}
	if made < budget/2 || made > 2*budget {
		t.Errorf("%d crowded cells have %d bytes of grids", len(g.crowds), made)
	}
}

func BenchmarkLookUp(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 1))
	g, states := star(b, r, 1e7, 100), make([]uint8, batchRows)
	lon, lat := scatter(r, 1e7, batchRows)
	b.Run("plain", func(b *testing.B) {
		for b.Loop() {
			g.lookUp(states, lon, lat)
		}
	})
	b.Run("vectors", func(b *testing.B) {
		for b.Loop() {
			g.lookUpVectors(states, lon, lat)
		}
	})
}
