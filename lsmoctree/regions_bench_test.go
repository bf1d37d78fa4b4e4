package lsmoctree

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// BenchmarkCountInARegion counts two million points, which thin out from a centre,
// in a ring of 10,000 vertices that is indexed each time, in a circle and in the box around both.
func BenchmarkCountInARegion(b *testing.B) {
	const radius, spread = 1e6, 8e5
	e := NewEngine(Options{FS: memfs.New()})
	defer e.Close()
	tree := must(must(e.Open(liveDir, "")).CreateTree(treeID, testShape()))
	r := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		batch := new(point.Batch)
		for range 10_000 {
			batch.AppendFixed("a", r.Int64N(3000)*second, int32(r.NormFloat64()*spread), int32(r.NormFloat64()*spread))
		}
		must(tree.Write(batch))
	}
	if err := tree.Compact(b.Context()); err != nil {
		b.Fatal(err)
	}
	ring := make(geo.Ring, 10_000)
	for i := range ring {
		sin, cos := math.Sincos(2 * math.Pi * float64(i) / float64(len(ring)))
		ring[i] = geo.Position{Lon: int32(radius * cos), Lat: int32(radius * sin)}
	}
	count := func(name string, selection func() query.Selection) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(tree.Count(b.Context(), selection(), nil))
			}
		})
	}
	count("box", func() query.Selection {
		return query.Selection{Box: &geo.Box{West: -radius, South: -radius, East: radius, North: radius}}
	})
	count("circle", func() query.Selection {
		return query.Selection{Circle: &geo.Circle{Metres: geo.Distance(geo.Position{}, ring[0])}}
	})
	count("polygon", func() query.Selection {
		return query.Selection{Within: must(geo.NewRegions(geo.Region{Polygons: []geo.Polygon{{ring}}}))}
	})
}
