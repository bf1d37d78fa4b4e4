package geo

import (
	"math/rand/v2"
	"testing"
)

func TestKnownPlacesAreInTheirTiles(t *testing.T) {
	for p, want := range map[Position]Tile{
		{133777000, 525162700}: {17, 70406, 42987}, // the Brandenburg Gate
		{0, 0}:                 {1, 1, 1},
		{-1, 1}:                {1, 0, 0},
		{MaxLon, MaxLat}:       {MaxZoom, 1<<MaxZoom - 1, 0},
		{-MaxLon, -MaxLat}:     {MaxZoom, 0, 1<<MaxZoom - 1},
	} {
		if got := TileAt(want.Zoom, p); got != want || got.Validate() != nil {
			t.Errorf("%v is in %v, want %v", p, got, want)
		}
	}
}

func TestATilesBoxHoldsJustItsPositions(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		p := Position{int32(r.Int64N(2*MaxLon+1) - MaxLon), r.Int32N(2*MaxLat+1) - MaxLat}
		tile := TileAt(r.IntN(MaxZoom+1), p)
		b := tile.Box()
		is := func(lon, lat int32) bool { return TileAt(tile.Zoom, Position{lon, lat}) == tile }
		switch {
		case !b.Contains(p.Lon, p.Lat) || !is(b.West, b.South) || !is(b.East, b.North):
			t.Fatalf("%v, which holds %v, has the box %v", tile, p, b)
		case b.West > -MaxLon && is(b.West-1, p.Lat), b.East < MaxLon && is(b.East+1, p.Lat),
			b.South > -MaxLat && is(p.Lon, b.South-1), b.North < MaxLat && is(p.Lon, b.North+1):
			t.Fatalf("%v goes beyond its box %v", tile, b)
		}
	}
}
