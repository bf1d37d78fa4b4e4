package tile

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/encoding/mvt"
	"github.com/paulmach/orb/geojson"
	"github.com/paulmach/orb/maptile"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/node/internal/coordinator"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// plainStore answers from the twin.
type plainStore struct {
	twin.Store
	afterCount func()
}

func (s *plainStore) CountBy(_ context.Context, _ string, sel query.Selection, g query.Grouping, _ coordinator.ReadOptions, emit func(query.Bucket) error) (coordinator.Outcome, error) {
	for _, b := range s.Store.CountBy(sel, g) {
		if err := emit(b); err != nil {
			return coordinator.Outcome{}, err
		}
	}
	if s.afterCount != nil {
		s.afterCount()
	}
	return coordinator.Outcome{}, sel.Validate()
}

func (s *plainStore) Query(_ context.Context, q coordinator.Query, _ func([]string), emit func(*point.Batch) error) (coordinator.Outcome, error) {
	b, points := new(point.Batch), s.Select(q.Selection)
	for _, p := range points[:min(len(points), int(q.Limit))] {
		if err := b.Append(p); err != nil {
			return coordinator.Outcome{}, err
		}
	}
	return coordinator.Outcome{}, emit(b)
}

// draw returns a tile's layer as another reader sees it, or an empty one.
func draw(t *testing.T, s Store, tile geo.Tile, sel query.Selection) *mvt.Layer {
	t.Helper()
	data, _, err := Draw(t.Context(), s, Request{Selection: sel, Tile: tile})
	if err != nil || len(data) > 500_000 {
		t.Fatalf("%v has %d bytes, and %v", tile, len(data), err)
	}
	layers, err := mvt.Unmarshal(data)
	if err != nil || len(layers) != min(len(data), 1) {
		t.Fatalf("%v has %d layers, and %v", tile, len(layers), err)
	}
	return append(layers, new(mvt.Layer))[0]
}

func scatter(r *rand.Rand, count int, box geo.Box) *point.Batch {
	b := new(point.Batch)
	between := func(least, most int32) int32 { return int32(int64(least) + r.Int64N(int64(most)-int64(least)+1)) }
	for i := range count {
		b.AppendFixed(fmt.Sprint(i), r.Int64N(1e15), between(box.West, box.East), between(box.South, box.North))
	}
	return b
}

func TestFewPointsAreDrawnWhereTheyAreWithTheirIDsAndTimes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for zoom := 1; zoom <= maxZoom; zoom += 3 {
		var s plainStore
		tile := geo.TileAt(zoom, geo.Position{Lon: -740_000_000, Lat: 407_000_000})
		box := tile.Box()
		box.North = min(box.North, 850_000_000)
		s.Write(scatter(r, 100, box))
		s.Write(scatter(r, 100, geo.Box{West: box.East + 1, East: box.East + 9, South: box.South, North: box.North}))
		want := make(map[any]point.Point)
		for _, p := range s.Select(query.Selection{Box: &box}) {
			want[p.ID] = p
		}
		layer := draw(t, &s, tile, query.Selection{})
		if layer.Name != "points" || len(layer.Features) != len(want) {
			t.Fatalf("zoom %d: the layer %q has %d features, want %d points", zoom, layer.Name, len(layer.Features), len(want))
		}
		for _, f := range layer.Features {
			p, got := want[f.Properties["id"]], f.Point()
			at := maptile.Fraction(orb.Point{p.Lon, p.Lat}, maptile.Zoom(zoom))
			off := math.Hypot((at.X()-float64(tile.X))*4096-got.X(), (at.Y()-float64(tile.Y))*4096-got.Y())
			if f.Properties["time"] != p.Time.Format(time.RFC3339Nano) || off > 1.5*max(1, math.Exp2(float64(zoom-18))) {
				t.Fatalf("zoom %d: %v is drawn as %v, %.1f units off", zoom, p, f.Properties, off)
			}
		}
	}
}

func TestEverySelectedPointIsInOneCellOfOneTile(t *testing.T) {
	var s plainStore
	s.Write(scatter(rand.New(rand.NewPCG(2, 0)), 16_000, geo.World()))
	across := geo.Box{West: 1_000_000_000, South: -geo.MaxLat, East: 800_000_000, North: geo.MaxLat} // meets the eastern tiles twice
	for _, sel := range []query.Selection{{}, {Box: &across}} {
		want, got := make(map[orb.Point]float64), make(map[orb.Point]float64)
		for _, p := range s.Select(sel) {
			at := maptile.Fraction(orb.Point{p.Lon, min(max(p.Lat, -85.05), 85.05)}, 1+cellBits)
			want[orb.Point{32*math.Floor(at.X()) + 16, 32*math.Floor(at.Y()) + 16}]++
		}
		for i := range int32(4) {
			for _, f := range draw(t, &s, geo.Tile{Zoom: 1, X: i % 2, Y: i / 2}, sel).Features {
				got[orb.Point{f.Point().X() + float64(i%2*4096), f.Point().Y() + float64(i/2*4096)}] += f.Properties.MustFloat64("count")
			}
		}
		if !maps.Equal(got, want) {
			t.Errorf("in %v, the %d cells are not the %d wanted", sel.Box, len(got), len(want))
		}
	}
	if layer := draw(t, &s, geo.Tile{Zoom: 1}, query.Selection{Box: &geo.Box{West: 1, East: 2}}); len(layer.Features) > 0 {
		t.Errorf("a tile outside the box has %d features", len(layer.Features))
	}
}

func TestTheMostPointsWithTheLongestIDsFitAndOneMoreMakesCells(t *testing.T) {
	var s plainStore
	b := scatter(rand.New(rand.NewPCG(3, 0)), maxPoints, geo.World())
	for i, id := range b.IDs {
		b.IDs[i] = id + strings.Repeat("x", point.MaxIDBytes-len(id))
	}
	s.Write(b)
	if layer := draw(t, &s, geo.Tile{}, query.Selection{}); layer.Name != "points" || len(layer.Features) != maxPoints {
		t.Errorf("the layer %q has %d features", layer.Name, len(layer.Features))
	}
	s.afterCount = func() { s.Write(scatter(rand.New(rand.NewPCG(4, 0)), 1, geo.World())) }
	if layer := draw(t, &s, geo.Tile{}, query.Selection{}); layer.Name != "cells" {
		t.Errorf("with a point that came after the count, the layer is %q", layer.Name)
	}
}

func BenchmarkCells(b *testing.B) {
	d := new(drawing)
	for i := range 1 << (2 * cellBits) {
		d.cells[i>>cellBits][i&(1<<cellBits-1)] = int64(1 + i%500)
	}
	b.Run("layer", func(b *testing.B) {
		for b.Loop() {
			d.drawCells()
		}
	})
	b.Run("orb", func(b *testing.B) {
		for b.Loop() {
			layer := &mvt.Layer{Name: "cells", Version: 2, Extent: 1 << extentBits}
			for x := range d.cells {
				for y, count := range &d.cells[x] {
					layer.Features = append(layer.Features, &geojson.Feature{Geometry: orb.Point{float64(x), float64(y)}, Properties: geojson.Properties{"count": count}})
				}
			}
			if _, err := mvt.Marshal(mvt.Layers{layer}); err != nil {
				b.Fatal(err)
			}
		}
	})
}
