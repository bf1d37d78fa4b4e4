package lsmoctree

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// grid returns side × side objects, 0.001° apart, at each of the given seconds.
func grid(side int, seconds ...int64) *point.Batch {
	b := new(point.Batch)
	for _, s := range seconds {
		for n := range side * side {
			b.AppendFixed(fmt.Sprint("v", n), s*second, int32(n%side)*10_000, int32(n/side)*10_000)
		}
	}
	return b
}

func TestSmallSearchReadsLittle(t *testing.T) {
	h := newHarness(t, 64)
	h.write(grid(60, 0, 1000, 2000))
	h.roll()
	for name, s := range map[string]query.Selection{
		"box":  {Box: &geo.Box{West: 100_000, South: 100_000, East: 120_000, North: 120_000}},
		"id":   {IDs: []string{"v77"}},
		"time": {From: at(1), To: at(1000 * second)},
	} {
		var stats query.Stats
		must(find(t, h.tree, s, &stats))
		if h.check(s); stats.PointsRead > 12*64 || stats.PointsReturned != h.twin.Count(s) {
			t.Errorf("by %s: %+v", name, stats)
		}
	}
}

func TestCountUsesStoredCountsWhereRunsDoNotOverlap(t *testing.T) {
	h := newHarness(t, 64)
	h.write(grid(30, 0))
	h.roll()
	h.write(grid(30, 1)) // stays in C0
	var stats query.Stats
	if n := must(h.tree.Count(t.Context(), query.Selection{}, &stats)); n != 1800 || stats.PointsCounted != n || stats.LeavesRead != 0 {
		t.Errorf("count %d, by %+v", n, stats)
	}
}

func TestSearchForAnAbsentObjectLoadsOnlyTheBloomFilter(t *testing.T) {
	h := newHarness(t, 64)
	h.write(grid(30, 0))
	h.roll()
	h.check(query.Selection{IDs: []string{"nobody"}})
	for _, parts := range h.engine.sections.entries {
		if len(parts) != 1 || parts[int64(bloomSection)] == nil {
			t.Errorf("these sections were loaded: %v", parts)
		}
	}
}

func TestSearchReturnsOnlyTheChosenAttributesButFiltersByAny(t *testing.T) {
	h := newHarness(t, 64)
	var b point.Batch
	for n := range int64(2) {
		h.ok(b.Append(point.Point{ID: "a", Time: *at(n), Attrs: map[string]point.Value{"x": point.Int(n), "y": point.Int(5), "z": point.Int(6)}}))
	}
	h.write(&b)
	s := query.Selection{Where: []query.Filter{must(query.ParseFilter("x = 1"))}}
	for range 2 {
		var got []point.Point
		for b, err := range h.tree.Search(t.Context(), s, query.Attrs{Only: true, Names: []string{"y"}}, nil) {
			h.ok(err)
			got = append(got, b.Point(b.Len()-1))
		}
		if len(got) != 1 || len(got[0].Attrs) != 1 || got[0].Attrs["y"] != point.Int(5) || !got[0].Time.Equal(*at(1)) {
			t.Errorf("got %v", got)
		}
		h.roll()
	}
}

// Long texts make a search pause often, with few points.
func heavy(c chance, rows int) *point.Batch {
	b := c.batch(rows)
	for row := range rows {
		b.AddAttr("text").Append(row, point.Text(strings.Repeat("x", 20_000)+fmt.Sprint(row)))
	}
	return b
}

func TestPausedSearchHoldsNothingAndGoesOnExactly(t *testing.T) {
	for seed := range 6 {
		c := newChance(seed)
		h := newHarness(t, oneOf(c, 4, 300))
		b := heavy(c, 400)
		h.write(b)
		h.roll()
		var found []point.Point
		steps := 0
		for step, err := range h.tree.Search(t.Context(), query.Selection{}, query.Attrs{}, nil) {
			h.ok(err)
			for row := range step.Len() {
				found = append(found, step.Point(row))
			}
			if step.Size() > 2<<20 && steps%2 == 0 {
				t.Errorf("seed %d: a batch of %d bytes from a table", seed, step.Size())
			}
			// The same points, in runs of another depth.
			h.engine.leafPoints = oneOf(c, 1, 8, 50)
			if h.write(b); steps%2 == 1 {
				h.compact()
				if tables := h.tables(); len(tables) != 1 || h.fs.OpenFiles() != 0 {
					t.Fatalf("seed %d: a paused search holds files: %v", seed, tables)
				}
			}
			steps++
		}
		if err := h.twin.Check(query.Selection{}, found); err != nil || steps < 4 {
			t.Fatalf("seed %d, in %d steps: %v", seed, steps, err)
		}
	}
}

func TestManyObjectsAtOnePlaceAndTimeMakeOrdinaryLeaves(t *testing.T) {
	const objects = 100_000
	h := newHarness(t, leafPoints)
	var b point.Batch
	for n := range objects {
		b.AppendFixed(fmt.Sprint(n), 5, 1, 1)
	}
	for range 2 {
		must(h.tree.Write(&b))
		h.roll()
	}
	for range 2 {
		var stats query.Stats
		found := must(find(t, h.tree, query.Selection{IDs: []string{"4242"}}, &stats))
		if n := must(h.tree.Count(t.Context(), query.Selection{}, nil)); n != objects || len(found) != 1 || stats.PointsRead > 2*leafPoints {
			t.Errorf("counted %d, and found %d of one object by %+v", n, len(found), stats)
		}
		h.compact()
	}
}

func TestOneTreeSpansAllTimesAndTheCornersOfTheWorld(t *testing.T) {
	h := newHarness(t, 1)
	h.tree = must(h.store.CreateTree(1, Shape{From: point.MinTime, To: point.MaxTime + 1}))
	var b point.Batch
	for _, time := range []int64{point.MinTime, -1, 0, point.MaxTime} {
		for _, lon := range []int32{-geo.MaxLon, geo.MaxLon} {
			b.AppendFixed("a", time, lon, -geo.MaxLat)
			b.AppendFixed("a", time, lon, geo.MaxLat)
		}
	}
	h.write(&b)
	for _, h.engine.leafPoints = range []int{1, 100, 100} {
		for row := range b.Len() {
			box := geo.Box{West: b.Lon[row], South: b.Lat[row], East: b.Lon[row], North: b.Lat[row]}
			h.check(query.Selection{Box: &box, From: at(b.Time[row]), To: at(b.Time[row] + 1)})
		}
		h.check(query.Selection{Box: &geo.Box{West: geo.MaxLon, South: 0, East: -geo.MaxLon, North: geo.MaxLat}})
		h.write(&b)
		h.compact()
	}
}

func TestSearchEndsWithTheReasonItWasStopped(t *testing.T) {
	h := newHarness(t, 4)
	h.write(heavy(newChance(1), 200))
	ctx, cancel := context.WithCancel(t.Context())
	for _, stop := range []struct {
		ctx  context.Context
		do   func()
		want error
	}{
		{ctx, cancel, context.Canceled},
		{t.Context(), func() { h.store.RetireTree(treeID)() }, ErrClosed},
	} {
		var errs []error
		for _, err := range h.tree.Search(stop.ctx, query.Selection{}, query.Attrs{}, nil) {
			stop.do()
			errs = append(errs, err)
		}
		if !slices.EqualFunc(errs, []error{nil, stop.want}, errors.Is) {
			t.Errorf("got %v, want a batch and then %v", errs, stop.want)
		}
	}
}

func TestFitShapeIgnoresStrayPositions(t *testing.T) {
	city := grid(100, 0) // 0.1° wide
	want := FitShape(0, 1, city)
	for range 500 {
		city.AppendFixed("stray", 0, -geo.MaxLon, geo.MaxLat)
	}
	if got := FitShape(0, 1, city); got != want || want.CubeLevel != 12 {
		t.Errorf("cube level %d with strays and %d without, want 12", got.CubeLevel, want.CubeLevel)
	}
	for row := range city.Lon {
		city.Lon[row] = int32(row-city.Len()/2) * 300_000
	}
	if got := FitShape(0, 1, city); got.CubeLevel != 0 {
		t.Errorf("cube level %d for the whole world", got.CubeLevel)
	}
}

func TestSearchesThatWaitTogetherHoldLittleMoreThanAFew(t *testing.T) {
	h := newHarness(t, leafPoints)
	h.write(grid(200, 0))
	h.roll()
	h.engine.searchBudget = 1 << 20
	held := 0
	for range 100 {
		next, stop := iter.Pull2(h.tree.Search(t.Context(), query.Selection{}, query.Attrs{}, nil))
		defer stop()
		b, err, _ := next()
		h.ok(err)
		held += b.Size()
	}
	if held > 100*maxStepBytes/3 {
		t.Errorf("100 searches hold %d bytes", held)
	}
}

func TestIDsAreLookedUpOnceInATableHoweverOftenTheyAreNamed(t *testing.T) {
	h := newHarness(t, 64)
	h.write(grid(60, 0))
	h.roll()
	h.engine.searchBudget = 0 // for many steps
	var s query.Selection
	for _, p := range h.twin.Select(s) {
		s.IDs = append(s.IDs, p.ID, p.ID)
	}
	steps := 0
	for _, err := range h.tree.Search(t.Context(), s, query.Attrs{}, nil) {
		h.ok(err)
		if steps++; steps == 1 {
			h.engine.forget(h.tree.runs[0].table)
		}
	}
	if index := h.engine.sections.get(cacheKey{h.tree.runs[0].table, firstIDPage}); steps < 3 || index != nil {
		t.Errorf("the id index was loaded again, in %d steps", steps)
	}
	h.check(s)
}

func TestOneObjectTakesOnePageOfIDs(t *testing.T) {
	h := newHarness(t, 64)
	h.write(grid(60, 0))
	h.roll()
	s := query.Selection{IDs: []string{"v1234"}}
	h.check(s)
	h.ok(h.ends(s, false, nil))
	if loaded := h.engine.sections.entries[h.tree.runs[0].table]; len(loaded) != int(sections)+1 || loaded[wholeDictionary] != nil || loaded[wholeIDIndex] != nil {
		t.Errorf("these were loaded: %v", loaded)
	}
}

func TestOneObjectIsFoundInManySteps(t *testing.T) {
	h, b := newHarness(t, 64), grid(60, 0)
	for row := range b.ID {
		b.ID[row] = uint32(min(row%4, 1))
	}
	h.write(b)
	h.roll()
	h.engine.searchBudget, h.engine.cacheBudget = 0, 0 // and so each leaf is read by itself
	s, steps := query.Selection{IDs: b.IDs[1:2]}, 0
	for _, err := range h.tree.Search(t.Context(), s, query.Attrs{}, nil) {
		h.ok(err)
		steps++
	}
	if h.check(s); steps < 3 {
		t.Errorf("it took only %d steps", steps)
	}
}

func TestBitSetFindsAnyInARange(t *testing.T) {
	members := []uint32{0, 63, 64, 200, 321}
	var set bitSet
	for _, n := range members {
		set.add(n)
	}
	for from := range uint32(400) {
		for to := from; to < 400; to++ {
			if want := slices.ContainsFunc(members, func(n uint32) bool { return from <= n && n < to }); set.hasAny(from, to) != want {
				t.Fatalf("[%d, %d): want %v", from, to, want)
			}
		}
	}
}
