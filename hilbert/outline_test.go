package hilbert

import (
	"math/rand/v2"
	"testing"

	"github.com/octrail/octrail/geo"
)

// winding counts the times that rings go anticlockwise round the middle of a position's unit square.
func winding(rings [][]geo.Position, lon, lat int32) (turns int) {
	for _, ring := range rings {
		for i, to := range ring[1:] {
			switch from := ring[i]; {
			case from.Lon <= lon:
			case from.Lat <= lat && lat < to.Lat:
				turns++
			case to.Lat <= lat && lat < from.Lat:
				turns--
			}
		}
	}
	return turns
}

func TestAnOutlineGoesOnceRoundThePositionsInItsRange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	near := func(at, reach, limit int64) int32 {
		return int32(max(-limit, min(at+random.Int64N(2*reach)-reach, limit-1)))
	}
	for range 300 {
		centre := [2]int64{int64(near(0, geo.MaxLon, geo.MaxLon)), int64(near(0, geo.MaxLat, geo.MaxLat))}
		reach := int64(1) << (7 + random.IntN(26))
		draw := func() (lon, lat int32) { return near(centre[0], reach, geo.MaxLon), near(centre[1], reach, geo.MaxLat) }
		a, b := Value(draw()), Value(draw())
		for _, r := range []Range{{min(a, b), max(a, b)}, {0, a}, {b, All().To}, All(), {a, a}} {
			rings := r.Outline()
			for range 40 {
				lon, lat := draw()
				want := 0
				if r.Contains(Value(lon, lat)) {
					want = 1
				}
				if got := winding(rings, lon, lat); got != want {
					t.Fatalf("the outline of %v goes round %d,%d %d times, want %d: %v", r, lon, lat, got, want, rings)
				}
			}
		}
	}
}
