package lsmoctree

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func (h *harness) ends(s query.Selection, first bool, stats *query.Stats) error {
	ends := query.Ends{First: first}
	h.ok(h.tree.Ends(h.Context(), s, &ends, stats))
	if err := twin.Same(twin.Points(ends.Selected(query.Selection{})), h.twin.Ends(s, first)); err != nil {
		return fmt.Errorf("ends of %+v, first %v: %w", s, first, err)
	}
	return nil
}

// departures asks about stored points, so that times tie, and about others.
func (h *harness) departures(c chance, s query.Selection, stats *query.Stats) error {
	ends := query.Ends{First: c.IntN(2) == 0}
	h.ok(h.tree.Ends(h.Context(), c.identities(), &ends, nil))
	ends.Add(c.batch(c.IntN(8)))
	seen := ends.Selected(query.Selection{})
	left := make([]bool, seen.Len())
	h.ok(h.tree.Departures(h.Context(), s, seen, left, stats))

	var all point.Batch
	for _, p := range must(find(h.T, h.tree, query.Selection{To: s.To}, nil)) {
		h.ok(all.Append(p))
	}
	for i, got := range left {
		want := false
		for row := range all.Len() {
			want = want || all.IDs[all.ID[row]] == seen.IDs[seen.ID[i]] && point.Compare(&all, row, seen, i) > 0 && !s.Contains(all.Lon[row], all.Lat[row])
		}
		if got != want {
			return fmt.Errorf("that %v has left %+v is %v", seen.Point(i), s, got)
		}
	}
	return nil
}

func (h *harness) nearest(s query.Selection, want query.Nearest, stats *query.Stats) error {
	neighbors := query.NewNeighbors(want, math.Inf(1))
	h.ok(h.tree.Nearest(h.Context(), s, neighbors, stats))
	if err := twin.Same(twin.Points(neighbors.Points()), h.twin.Nearest(s, want)); err != nil {
		return fmt.Errorf("%+v of %+v: %w", want, s, err)
	}
	return nil
}

func (h *harness) tally(s query.Selection, g query.Grouping, stats *query.Stats) error {
	tally := query.NewTally(g)
	h.ok(h.tree.Tally(h.Context(), s, tally, stats))
	if err := twin.Same(slices.Collect(tally.Buckets()), h.twin.CountBy(s, g)); err != nil {
		return fmt.Errorf("%+v of %+v: %w", g, s, err)
	}
	return nil
}

func TestEndsDeparturesNearestAndTalliesAgreeWithTheTwin(t *testing.T) {
	for seed := range 25 {
		h, c := newHarness(t, 2+seed%12), newChance(seed)
		for step := range 30 {
			switch c.IntN(10) {
			case 0:
				h.delete(c.identities())
			case 1, 2:
				h.roll()
			case 3:
				h.compact()
			default:
				h.write(c.batch(1 + c.IntN(60)))
			}
			if err := errors.Join(
				h.ends(oneOf(c, query.Selection{}, c.identities()), c.IntN(2) == 0, nil),
				h.departures(c, c.identities(), nil),
				h.nearest(c.selection(), query.Nearest{Near: c.position(), K: oneOf(c, 1, 3, 20), Objects: c.IntN(2) == 0}, nil),
				h.tally(oneOf(c, query.Selection{}, c.selection(), c.selection()), twin.RandomGrouping(c.Rand, "a"), nil),
			); err != nil {
				t.Fatalf("seed %d, step %d: %v", seed, step, err)
			}
		}
	}
}

func TestDensePointsAreCountedByCellAndTileAsTheTwinDoes(t *testing.T) {
	for seed := range 12 {
		h, c := newHarness(t, 150), newChance(seed)
		near := func(middle, limit int32) int32 { return min(max(middle+c.Int32N(2000)*1000-1e6, -limit), limit) }
		middle := oneOf(c, geo.Position{}, geo.Position{Lon: geo.MaxLon, Lat: 85e7}, geo.Position{Lon: -74e7, Lat: -41e7})
		for run := range 3 {
			b := new(point.Batch)
			for range 1000 {
				b.AppendFixed(c.id(), c.time(), near(middle.Lon, geo.MaxLon), near(middle.Lat, geo.MaxLat))
			}
			if h.write(b); run < 2 {
				h.compact()
			}
			box := geo.Box{West: near(middle.Lon, geo.MaxLon), East: near(middle.Lon, geo.MaxLon), South: near(middle.Lat, geo.MaxLat), North: geo.MaxLat}
			for _, g := range []query.Grouping{
				{By: query.ByCell, Degrees: oneOf(c, 0.001, 0.007, 0.01, 0.15)}, {By: query.ByTile, Zoom: 10 + c.IntN(9)},
			} {
				if err := errors.Join(h.tally(query.Selection{}, g, nil), h.tally(query.Selection{Box: &box}, g, nil)); err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
			}
		}
	}
}

func TestLeavesArePackedOnlyWithJustTheWantedAttributes(t *testing.T) {
	h, b := newHarness(t, 8), new(point.Batch)
	for row := range 100 {
		b.AppendFixed("a", int64(row), int32(row)*1e6, 0)
		b.AddAttr("x").Append(row, point.Int(1))
		b.AddAttr("y").Append(row, point.Int(2))
	}
	h.write(b)
	h.compact()
	for _, c := range []struct {
		attrs          query.Attrs
		values, packed int
	}{{query.Attrs{}, 2, 100}, {query.Attrs{Only: true}, 0, 100}, {query.Attrs{Only: true, Names: []string{"y"}}, 1, 0}} {
		found, packed, err := findPacked(t, h.tree, query.Selection{}, c.attrs)
		if err != nil || len(found) != 100 || packed != c.packed || slices.ContainsFunc(found, func(p point.Point) bool { return len(p.Attrs) != c.values }) {
			t.Errorf("%+v: %d of %v were packed: %v", c.attrs, packed, found, err)
		}
	}
}

func TestALeafIsPackedIfMuchOfItIsSelectedAndNoneDeleted(t *testing.T) {
	h, b := newHarness(t, 100), new(point.Batch)
	for row := range 100 {
		b.AppendFixed(fmt.Sprint(row), int64(row), 0, 0)
	}
	h.write(b)
	h.compact()
	expect := func(before int64, wantFound, wantPacked int) {
		t.Helper()
		found, packed, err := findPacked(t, h.tree, query.Selection{To: new(time.UnixMicro(before))}, query.Attrs{})
		if err != nil || len(found) != wantFound || packed != wantPacked {
			t.Errorf("before %d, %d of %d points were packed: %v", before, packed, len(found), err)
		}
	}
	expect(10, 10, 0)
	expect(50, 50, 50)
	h.delete(query.Selection{IDs: []string{"99"}})
	expect(50, 50, 0)
}

func TestALoneRowWithAttributesIsPackedOnlyWhereThatAddsLittle(t *testing.T) {
	for _, c := range []struct {
		otherIDs int
		to       *time.Time
		packed   int
	}{{0, at(1000), 1}, {0, nil, 0}, {8 * maxBytesPackedFreely, at(1000), 0}} {
		h, b := newHarness(t, leafPoints), new(point.Batch)
		h.engine.pageIDs = pageIDs
		for row := range 100 {
			b.AppendFixed("a", 0, int32(row), 0)
			b.AddAttr("x").Append(row, point.Int(1))
		}
		for n := range c.otherIDs {
			b.AppendFixed(fmt.Sprint(n), 0, 1e9, int32(n)*1000)
		}
		must(h.tree.Write(b))
		h.roll()
		if found, packed, err := findPacked(t, h.tree, query.Selection{Box: new(geo.Box), To: c.to}, query.Attrs{}); len(found) != 1 || packed != c.packed {
			t.Errorf("%+v: %d of %d points were packed: %v", c, packed, len(found), err)
		}
	}
}

func TestQuestionsReadLittleMoreThanTheirAnswers(t *testing.T) {
	h, c, b := newHarness(t, 16), newChance(1), new(point.Batch)
	const points = 8000
	b.AppendFixed("silent", -900*second, 5, 5)
	for row := range points {
		b.AppendFixed(fmt.Sprint(row%8), int64(row)*second/4, c.Int32N(1e7), c.Int32N(1e7))
	}
	h.write(b)
	h.compact()
	half := must(geo.NewRegions(geo.Region{Polygons: []geo.Polygon{{{{Lon: -1, Lat: -1}, {Lon: 5e6, Lat: -1}, {Lon: 5e6, Lat: 2e7}, {Lon: -1, Lat: 2e7}}}}}))
	for name, ask := range map[string]func(*query.Stats) error{
		"the last of all":      func(s *query.Stats) error { return h.ends(query.Selection{}, false, s) },
		"the last of a silent": func(s *query.Stats) error { return h.ends(query.Selection{IDs: []string{"silent"}}, false, s) },
		"the first from then": func(s *query.Stats) error {
			return h.ends(query.Selection{From: at(500 * second), IDs: []string{"1"}}, true, s)
		},
		"who has left": func(s *query.Stats) error {
			seen, left := new(point.Batch), make([]bool, 2)
			seen.AppendFixed("1", 0, 5, 5)
			seen.AppendFixed("silent", -900*second, 5, 5)
			if err := h.tree.Departures(t.Context(), query.Selection{Within: half}, seen, left, s); err != nil || !left[0] || left[1] {
				return fmt.Errorf("%v have left: %w", left, err)
			}
			return nil
		},
		"the nearest": func(s *query.Stats) error {
			return h.nearest(query.Selection{}, query.Nearest{Near: geo.Position{Lon: 3e6, Lat: 7e6}, K: 5}, s)
		},
		"by time": func(s *query.Stats) error {
			return h.tally(query.Selection{}, query.Grouping{By: query.ByTime, Interval: 1000 * time.Second}, s)
		},
		"by id": func(s *query.Stats) error { return h.tally(query.Selection{}, query.Grouping{By: query.ByID}, s) },
		"by cell": func(s *query.Stats) error {
			return h.tally(query.Selection{}, query.Grouping{By: query.ByCell, Degrees: 0.9}, s)
		},
		"by region": func(s *query.Stats) error {
			return h.tally(query.Selection{Within: half}, query.Grouping{By: query.ByRegion}, s)
		},
	} {
		var stats query.Stats
		if err := ask(&stats); err != nil || stats.PointsRead > points/4 {
			t.Errorf("%s read %d of %d points: %v", name, stats.PointsRead, points, err)
		}
	}
}

func TestAShortTimeAmongManyObjectsNeedsNoIDIndex(t *testing.T) {
	h, b := newHarness(t, 16), new(point.Batch)
	const objects, step = 1000, second / 2
	for row := range 4 * objects {
		b.AppendFixed(fmt.Sprint(row%objects), int64(row)*step, 5, 5)
	}
	h.write(b)
	h.compact()
	seen := new(point.Batch)
	seen.AppendFixed("20", 1000*step, 0, 0)
	seen.AppendFixed("500", 1000*step, 0, 0)
	for _, c := range []struct {
		to        int64
		left      []bool
		usesIndex bool
	}{{1100, []bool{true, false}, false}, {4000, []bool{true, true}, true}} {
		left, usesIndex := make([]bool, 2), false
		h.ok(h.tree.Departures(t.Context(), query.Selection{Box: new(geo.Box), To: at(c.to * step)}, seen, left, nil))
		for _, parts := range h.engine.sections.entries {
			usesIndex = usesIndex || parts[wholeIDIndex] != nil
		}
		if !slices.Equal(left, c.left) || usesIndex != c.usesIndex {
			t.Errorf("%+v: %v have left, and that the index was loaded is %v", c, left, usesIndex)
		}
	}
}

func TestTallyHandsOverMoreBucketsThanItGathers(t *testing.T) {
	h, b := newHarness(t, leafPoints), new(point.Batch)
	for row := range maxPending + 3*leafPoints {
		b.AppendFixed("a", int64(row), int32(row), 0)
		b.AddAttr("n").Append(row, point.Int(int64(row%(maxPending+leafPoints))))
	}
	h.write(b)
	h.ok(h.tally(query.Selection{}, query.Grouping{By: query.ByAttr, Attr: "n"}, nil))
}

func TestLastTimesAgreeWithTheTwin(t *testing.T) {
	h, c := newHarness(t, 4), newChance(1)
	write := func() { h.write(c.batch(100)) }
	erase := func() {
		h.delete(query.Selection{IDs: []string{"3"}})
		h.delete(query.Selection{From: at(1000 * second)})
	}
	for step, do := range []func(){write, h.roll, erase, h.compact, write, h.roll} {
		do()
		got, want := make(map[string]int64), make(map[string]int64)
		for _, p := range h.twin.Ends(query.Selection{}, false) {
			want[p.ID] = p.Time.UnixMicro()
		}
		h.ok(h.tree.LastTimes(h.Context(), func(ids []string, times []int64) error {
			for i, id := range ids {
				if last, found := got[id]; !found || times[i] > last {
					got[id] = times[i]
				}
			}
			return nil
		}))
		if !maps.Equal(got, want) {
			t.Errorf("step %d: got %v, want %v", step, got, want)
		}
	}
	removals := h.tree.Summary().Removals
	if h.store.RetireTree(treeID)(); removals != 2 || h.tree.Summary().Removals != 3 {
		t.Errorf("two deletes made %d removals, and a drop %d", removals, h.tree.Summary().Removals)
	}
}
