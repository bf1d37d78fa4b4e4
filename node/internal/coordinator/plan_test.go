package coordinator

import (
	"testing"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/query"
)

func TestASmallRegionMeetsOneSubdomainOfEachShard(t *testing.T) {
	view := newFixture(t).catalog.View()
	circle := &geo.Circle{Center: geo.Position{Lon: 1e8, Lat: 1e8}, Metres: 100}
	triangle := must(geo.NewRegions(geo.Region{Polygons: []geo.Polygon{{{circle.Center, {Lon: 1e8 + 99, Lat: 1e8}, {Lon: 1e8, Lat: 1e8 + 99}}}}}))
	all := meet(view, "s", query.Selection{})
	for _, sel := range []query.Selection{{Circle: circle}, {Within: triangle}} {
		met := meet(view, "s", sel)
		if len(met) != len(all) || len(met[0].Subdomains) != 1 || len(all[0].Subdomains) == 1 {
			t.Errorf("%+v meets %+v", sel, met)
		}
	}
	if met := meet(view, "s", query.Selection{Circle: circle, Box: &geo.Box{}}); len(met) > 0 {
		t.Errorf("a circle and a box that lie apart meet %+v", met)
	}
}
