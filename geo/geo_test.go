package geo_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/octrail/octrail/geo"
)

func TestDegreesAreRoundedToTheNearestUnit(t *testing.T) {
	for degrees, want := range map[float64]int32{
		0: 0, 4e-8: 0, -4e-8: 0, 6e-8: 1, -6e-8: -1,
		116.51172: 1165117200, -74.00000016: -740000002,
		180: geo.MaxLon, -180: -geo.MaxLon, 180.00000004: geo.MaxLon,
	} {
		if got, ok := geo.Lon(degrees); !ok || got != want {
			t.Errorf("Lon(%v) = %d, %v; want %d", degrees, got, ok, want)
		}
	}
}

func TestNothingIsClampedOrWrapped(t *testing.T) {
	// 429.4967296 degrees is 2^32 units, which an int32 would wrap to 0.
	for _, degrees := range []float64{180.0000001, -180.0000001, 360, 429.4967296, 1e300, math.Inf(1), math.Inf(-1), math.NaN()} {
		if got, ok := geo.Lon(degrees); ok {
			t.Errorf("Lon(%v) = %d", degrees, got)
		}
	}
	for degrees, want := range map[float64]bool{90: true, -90: true, 90.0000001: false, -90.0000001: false} {
		if _, ok := geo.Lat(degrees); ok != want {
			t.Errorf("Lat(%v) is accepted: %v", degrees, ok)
		}
	}
}

func TestSevenDecimalsComeBackAsTyped(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 50_000 {
		units := r.Int32N(geo.MaxLon + 1)
		text := fmt.Sprintf("%d.%07d", units/geo.UnitsPerDegree, units%geo.UnitsPerDegree)
		if r.IntN(2) == 0 {
			text, units = "-"+text, -units
		}
		typed, _ := strconv.ParseFloat(text, 64)
		if got, _ := geo.Lon(typed); got != units || geo.Degrees(units) != typed {
			t.Fatalf("%s is stored as %d, and %d is read as %v", text, got, units, geo.Degrees(units))
		}
	}
}

func TestABadBoxNamesItsEdges(t *testing.T) {
	for want, e := range map[string][4]float64{
		"west -181 and east 0":      {-181, 0, 0, 0},
		"east NaN":                  {0, 0, math.NaN(), 0},
		"north 91 must be latitude": {0, 0, 0, 91},
		"south 2 is above north 1":  {0, 2, 0, 1},
	} {
		if _, err := geo.NewBox(e[0], e[1], e[2], e[3]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("NewBox%v: %v, want %q", e, err, want)
		}
	}
	if (geo.Box{East: geo.MaxLon + 1}).Validate() == nil {
		t.Error("a box past the antimeridian is valid")
	}
	if got, err := geo.NewBox(-180, -90, 180, 90); err != nil || got != geo.World() {
		t.Errorf("the world is %v, %v", got, err)
	}
}

// Edges lie on the even places of these lists, so there is a probe between any two.
var (
	lons = []int32{-geo.MaxLon, -geo.MaxLon + 1, -geo.MaxLon + 2, -1, 0, 1, 2, geo.MaxLon - 1, geo.MaxLon}
	lats = []int32{-geo.MaxLat, -1, 0, 1, geo.MaxLat}
)

func everyBox() (boxes []geo.Box) {
	for w := 0; w < len(lons); w += 2 {
		for e := 0; e < len(lons); e += 2 {
			for s := 0; s < len(lats); s += 2 {
				for n := s; n < len(lats); n += 2 {
					boxes = append(boxes, geo.Box{West: lons[w], South: lats[s], East: lons[e], North: lats[n]})
				}
			}
		}
	}
	return boxes
}

func plainlyContains(b geo.Box, lon, lat int32) bool {
	if b.West > b.East {
		return plainlyContains(geo.Box{West: b.West, South: b.South, East: geo.MaxLon, North: b.North}, lon, lat) ||
			plainlyContains(geo.Box{West: -geo.MaxLon, South: b.South, East: b.East, North: b.North}, lon, lat)
	}
	return b.West <= lon && lon <= b.East && b.South <= lat && lat <= b.North
}

func TestContainsHoldsAtBordersCornersAndTheAntimeridian(t *testing.T) {
	for _, b := range everyBox() {
		for _, lon := range lons {
			for _, lat := range lats {
				if got := b.Contains(lon, lat); got != plainlyContains(b, lon, lat) {
					t.Fatalf("%+v contains %d,%d: %v", b, lon, lat, got)
				}
			}
		}
	}
}

func TestRelateAgreesWithProbingPositions(t *testing.T) {
	boxes := everyBox()
	for _, b := range boxes {
		for _, other := range boxes {
			if other.West > other.East {
				continue
			}
			seen := make(map[bool]bool)
			for _, lon := range lons {
				for _, lat := range lats {
					if plainlyContains(other, lon, lat) {
						seen[plainlyContains(b, lon, lat)] = true
					}
				}
			}
			want := geo.Partly
			if !seen[true] {
				want = geo.Outside
			} else if !seen[false] {
				want = geo.Inside
			}
			if got := b.Relate(other); got != want {
				t.Fatalf("%+v relates to %+v as %d, want %d", b, other, got, want)
			}
		}
	}
}
