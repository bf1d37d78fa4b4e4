package node

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func TestLatestInASmallRegionReadsOnlyAboutThoseWhoWereThere(t *testing.T) {
	t.Run("with attributes", func(t *testing.T) { testLatestInRegions(t, true) })
	t.Run("without", func(t *testing.T) { testLatestInRegions(t, false) })
}

func testLatestInRegions(t *testing.T, hasAttrs bool) {
	const objects, rounds, spacing = 5000, 20, 1e4
	n, r, model, b := startInMemory(t), rand.New(rand.NewPCG(1, 0)), new(twin.Store), new(point.Batch)
	for row := range objects * rounds { // each wanders about a place of its own
		object := int32(row % objects)
		b.AppendFixed(fmt.Sprint(object), 1e15+int64(row/objects)*1e6, object%70*spacing+r.Int32N(3*spacing), object/70*spacing+r.Int32N(3*spacing))
		if hasAttrs {
			b.AddAttr("row").Append(row, point.Int(int64(row%3)))
		}
	}
	check(t, n.write("s", b))
	model.Write(b)
	c := n.goClient(t)
	for _, indexed := range []bool{false, true} { // only a table has an id index
		if indexed {
			check(t, n.compact())
		}
		for i := range 10 {
			west, south, side := r.Int32N(60*spacing), r.Int32N(60*spacing), int32(3+i%2*5)*spacing // the larger has over 64 visitors
			sel := query.Selection{From: new(time.UnixMicro(1e15)), Box: &geo.Box{West: west, South: south, East: west + side, North: south + side}}
			if i%3 == 0 {
				sel.Where = []query.Filter{must(query.ParseFilter("row = 1"))}
			}
			result := must(c.Latest(n.ctx, "s", sel, query.Latest{}, client.ReadOptions{}))
			var got []point.Point
			for p, err := range result.Points() {
				check(t, err)
				got = append(got, p)
			}
			check(t, twin.Same(got, model.Latest(sel, query.Latest{})))
			if read := result.Stats().PointsRead; indexed && read > objects*rounds/4 {
				t.Errorf("%d points were read for %d objects in %v", read, len(got), sel.Box)
			}
		}
	}
}
