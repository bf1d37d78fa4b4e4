package lsmoctree

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// field is 100 × 100 points, 1e5 units apart.
func field() *point.Batch {
	b := new(point.Batch)
	for n := range int32(100 * 100) {
		b.AppendFixed("a", 0, n%100*1e5, n/100*1e5)
	}
	return b
}

func diamond() *geo.Regions {
	return must(geo.NewRegions(geo.Region{Polygons: []geo.Polygon{{{{Lon: 5e6}, {Lon: 1e7, Lat: 5e6}, {Lon: 5e6, Lat: 1e7}, {Lat: 5e6}}}}}))
}

func TestOnlyLeavesOnARegionsBorderAreRead(t *testing.T) {
	h := newHarness(t, 16)
	h.write(field())
	h.compact()
	for _, s := range []query.Selection{{Within: diamond()}, {Circle: &geo.Circle{Center: geo.Position{Lon: 5e6, Lat: 5e6}, Metres: 45_000}}} {
		var stats query.Stats
		n := must(h.tree.Count(t.Context(), s, &stats))
		if n != h.twin.Count(s) || stats.PointsCounted < n*3/4 || stats.PointsRead > n/3 {
			t.Errorf("%+v: counted %d with %+v", s, n, stats)
		}
	}
}

func TestADeletesPolygonsAreStoredOnceForAllItsTrees(t *testing.T) {
	h := newHarness(t, 100)
	other := must(h.store.CreateTree(treeID+1, testShape()))
	must(other.Write(field()))
	h.ok(other.rollAll(t.Context()))
	h.write(field())
	h.roll()
	s := query.Selection{Within: diamond(), Circle: &geo.Circle{Metres: 90_000}}
	h.delete(s)
	h.ok(other.Delete(s))
	s.Circle.Metres = 0 // the trees must not depend on it

	if m := must(readManifest(h.fs, h.save()+"/"+manifestName)); len(m.Regions) != 1 {
		t.Errorf("the manifest lists the polygons %d times", len(m.Regions))
	}
	h.restart()
	h.check(query.Selection{})
	h.ok(agree(t, h.store.Tree(treeID+1), &h.twin, query.Selection{}))
}

func TestADeleteWithBadRegionsIsDamage(t *testing.T) {
	const tree = `"trees":[{"id":1,"from":0,"to":9,"cube_level":3,"deletes":[`
	for payload, want := range map[string]error{
		`{` + tree + `{"within":0}]}],"regions":[[[[[[0,0],[1,0],[0,1]]]]]]}`: nil,
		`{` + tree + `{"within":1}]}],"regions":[[[[[[0,0],[1,0],[0,1]]]]]]}`: ErrDamaged,
		`{` + tree + `{"within":0}]}],"regions":[[[[[[0,0],[1,0]]]]]]}`:       ErrDamaged,
		`{` + tree + `{"circle":{"metres":-1}}]}]}`:                           ErrDamaged,
	} {
		if _, err := decodeManifest([]byte(payload)); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", payload, err, want)
		}
	}
}

func TestADeletesIDsAreStoredOnceForAllTrees(t *testing.T) {
	h, sel, b := newHarness(t, 4), query.Selection{IDs: []string{"forgotten", "also"}}, new(point.Batch)
	b.AppendFixed("a", 0, 0, 0)
	for _, tree := range []*Tree{h.tree, must(h.store.CreateTree(treeID+1, testShape()))} {
		must(tree.Write(b))
		h.ok(tree.Delete(sel))
	}
	h.restart()
	if n := strings.Count(string(h.contents(filepath.Join(h.save(), "MANIFEST"))), "forgotten"); n != 1 {
		t.Errorf("the manifest has the id %d times", n)
	}
}
