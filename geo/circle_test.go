package geo_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/query"
)

const degreeMetres = 6_371_008.8 * math.Pi / 180

func TestDistanceIsRightAtThePolesTheAntimeridianAndTheAntipode(t *testing.T) {
	for pair, degrees := range map[[2]geo.Position]float64{
		{{0, 0}, {0, 1e7}}:                        1,
		{{1799e6, 0}, {-1799e6, 0}}:               0.2,
		{{geo.MaxLon, 5e8}, {-geo.MaxLon, 5e8}}:   0,
		{{7, geo.MaxLat}, {-1e9, geo.MaxLat}}:     0,
		{{0, 89e7}, {geo.MaxLon, 89e7}}:           2,
		{{0, 45e7}, {9e8, 45e7}}:                  60,
		{{0, 0}, {1, 0}}:                          1e-7,
		{{1e8, 3e8}, {1e8 - geo.MaxLon, 1 - 3e8}}: 180 - 1e-7,
	} {
		if got := geo.Distance(pair[0], pair[1]); math.Abs(got-degrees*degreeMetres) > 1e-8 {
			t.Errorf("%v: got %v m, want %v", pair, got, degrees*degreeMetres)
		}
	}
}

func TestCirclesAgreeWithMeasuringEveryPosition(t *testing.T) {
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed, 1))
		position := lattice(r)
		center := around(r, position(), 1)[0]
		opposite := geo.Position{Lon: center.Lon - int32(math.Copysign(geo.MaxLon, float64(center.Lon))), Lat: -center.Lat}
		border := around(r, []geo.Position{center, center, position(), opposite}[r.IntN(4)], 1)[0]
		c := geo.Circle{Center: center, Metres: geo.Distance(center, border)}
		for _, p := range []geo.Position{border, border, border, center, opposite, position()} {
			if err := agrees(c, query.Selection{Circle: &c}, append(around(r, p, 8), p)); err != nil {
				t.Fatalf("seed %d: %+v: %v", seed, c, err)
			}
		}
	}
}

func TestACircleSettlesBoxesClearOfItsBorder(t *testing.T) {
	polar := geo.Circle{Center: geo.Position{Lat: 89e7}, Metres: 3 * degreeMetres}
	pacific := geo.Circle{Center: geo.Position{Lon: 179e7}, Metres: 3 * degreeMetres}
	for _, c := range []struct {
		circle geo.Circle
		box    geo.Box
		want   geo.Relation
	}{
		{polar, geo.Box{West: -geo.MaxLon, South: 881e6, East: geo.MaxLon, North: geo.MaxLat}, geo.Inside},
		{polar, geo.Box{West: -geo.MaxLon, South: 879e6, East: geo.MaxLon, North: geo.MaxLat}, geo.Partly},
		{polar, geo.Box{West: 170e7, South: 0, East: geo.MaxLon, North: 879e6}, geo.Outside},
		{pacific, geo.Box{West: -geo.MaxLon, South: -1e7, East: -179e7, North: 1e7}, geo.Inside},
		{pacific, geo.Box{West: -1781e6, South: -5e8, East: 0, North: 5e8}, geo.Partly}, // no corner is in it
		{pacific, geo.Box{West: -1779e6, South: -5e8, East: 0, North: 5e8}, geo.Outside},
		{geo.Circle{Metres: 1e9}, geo.World(), geo.Inside},
	} {
		if got := c.circle.Relate(c.box); got != c.want {
			t.Errorf("%+v relates to %+v as %d, want %d", c.circle, c.box, got, c.want)
		}
		if corner := twin.InPlace(query.Selection{Circle: &c.circle}, c.box.East, c.box.South); corner != (c.want == geo.Inside) {
			t.Errorf("%+v holds the corner of %+v: %v", c.circle, c.box, corner)
		}
	}
}

func TestACircleNeedsAPlaceAndAFiniteRadius(t *testing.T) {
	for _, c := range []geo.Circle{{Metres: -1}, {Metres: math.NaN()}, {Metres: math.Inf(1)}, {Center: geo.Position{Lat: geo.MaxLat + 1}}} {
		if c.Validate() == nil {
			t.Errorf("%+v is valid", c)
		}
	}
}
