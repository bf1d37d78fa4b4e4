package group

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

type attrs = map[string]point.Value

func batchOf(points ...point.Point) *point.Batch {
	b := new(point.Batch)
	for _, p := range points {
		must(0, b.Append(p))
	}
	return b
}

// track returns a point for each of the first n seconds.
func track(n int) (points []point.Point) {
	for i := range n {
		points = append(points, point.Point{
			ID: fmt.Sprint(i % 7), Time: time.Unix(int64(i), 0), Lon: float64(i * 37 % 180), Lat: float64(i % 90),
			Attrs: attrs{"n": point.Int(int64(i)), fmt.Sprint("a", i%3): point.Text(fmt.Sprint(i))},
		})
	}
	return points
}

func writing(subdomain uint64, points ...point.Point) Entry {
	return must(WriteEntry(WriteRequest{Parts: []Part{{Subdomain: subdomain, Points: batchOf(points...)}}}))
}

func mark(t *testing.T, g *Group) (index uint64) { return apply(t, g, must(MarkEntry(true))) }

func TestDigestsAreEqualWhateverTheOrderAndRuns(t *testing.T) {
	g, points := open(t, memfs.New()), track(600)
	apply(t, g, writing(1, points...))
	rand.New(rand.NewPCG(1, 0)).Shuffle(len(points), func(i, j int) { points[i], points[j] = points[j], points[i] })
	outdated := points[len(points)-1]
	outdated.Attrs = attrs{"old": point.Bool(true)}
	apply(t, g, writing(2, outdated))
	for some := range slices.Chunk(points, 130) {
		check(t, g.Snapshot(t.Context())) // which makes a table of what came before
		apply(t, g, writing(2, some...))
	}
	for _, state := range []string{"in several runs", "compacted"} {
		report := must(g.Verify(t.Context(), mark(t, g)))
		if d := report.Digests; d[1] != d[2] || d[1].Points != 600 || report.Tables == 0 || report.Problems != nil {
			t.Errorf("%s: got %+v", state, report)
		}
		must(g.Compact(t.Context(), 0, []uint64{2}))
	}
}

func TestDigestsDifferForAnyChangedField(t *testing.T) {
	changes := map[string]func(p, other *point.Point){
		"nothing":        func(_, _ *point.Point) {},
		"id":             func(p, _ *point.Point) { p.ID = "c" },
		"time":           func(p, _ *point.Point) { p.Time = p.Time.Add(time.Microsecond) },
		"lon":            func(p, _ *point.Point) { p.Lon += 1e-7 },
		"lat":            func(p, _ *point.Point) { p.Lat += 1e-7 },
		"lon with lat":   func(p, _ *point.Point) { p.Lon, p.Lat = p.Lat, p.Lon },
		"no attribute":   func(p, _ *point.Point) { p.Attrs = nil },
		"name":           func(p, _ *point.Point) { p.Attrs = attrs{"w": p.Attrs["v"]} },
		"whose value":    func(p, other *point.Point) { p.Attrs, other.Attrs = other.Attrs, p.Attrs },
		"whose time":     func(p, other *point.Point) { p.Time, other.Time = other.Time, p.Time },
		"one more value": func(p, _ *point.Point) { p.Attrs["w"] = point.Int(0) },
	}
	for _, v := range []point.Value{
		point.Int(0), point.Int(1), point.Int(2), point.Int(-1), point.Float(0), point.Float(1),
		point.Bool(false), point.Bool(true), point.Text("0"), point.Text("1"),
	} {
		changes[fmt.Sprint("value ", v.Kind(), " ", v)] = func(p, _ *point.Point) { p.Attrs["v"] = v }
	}
	seen := make(map[Digest]string)
	for name, change := range changes {
		p := point.Point{ID: "a", Time: time.Unix(1, 0), Lon: -1, Lat: -2, Attrs: attrs{"v": point.Int(7)}}
		other := point.Point{ID: "b", Time: time.Unix(2, 0), Attrs: attrs{"v": point.Int(8)}}
		change(&p, &other)
		d := must(digest(func(yield func(*point.Batch, error) bool) { yield(batchOf(p, other), nil) }))
		if seen[d] != "" {
			t.Errorf("changing %s gives the same digest as changing %s", name, seen[d])
		}
		seen[d] = name
	}
}

func TestAPinIsUnaffectedByLaterEntries(t *testing.T) {
	g := open(t, memfs.New())
	check(t, write(t, g, Fence{}, 1, 1, 2))
	want, pinned := must(g.Verify(t.Context(), mark(t, g))).Digests, mark(t, g)
	check(t, write(t, g, Fence{}, 2, 1))
	apply(t, g, must(DropEntry([]uint64{2})))
	must(g.Compact(t.Context(), 0, []uint64{1}))
	if got := must(g.Verify(t.Context(), pinned)).Digests; len(got) != 2 || !maps.Equal(got, want) {
		t.Errorf("at the pin: got %v, want %v", got, want)
	}
	if got := must(g.Verify(t.Context(), mark(t, g))).Digests; len(got) != 1 || got[1] == want[1] {
		t.Errorf("afterwards: got %v", got)
	}
}

func TestVerifyReportsDamageAtItsPinThoughTheTableHasGoneSince(t *testing.T) {
	fsys := memfs.New()
	g := open(t, fsys)
	apply(t, g, writing(1, track(600)...))
	must(g.Compact(t.Context(), 0, []uint64{1}))
	pinned := mark(t, g)
	table := must(fsys.OpenWritable(filepath.Join("g/trees", must(fsys.List("g/trees"))[0])))
	must(table.WriteAt([]byte("rot"), 100))
	check(t, table.Close())
	apply(t, g, must(DropEntry([]uint64{1})))
	report := must(g.Verify(t.Context(), pinned))
	if _, summed := report.Digests[1]; summed || !errors.Is(errors.Join(report.Problems...), lsmoctree.ErrDamaged) {
		t.Errorf("got %+v", report)
	}
}

func TestOnlyTheLatestPinsAreKept(t *testing.T) {
	g := open(t, memfs.New())
	var marks []uint64
	for range maxPins + 1 {
		marks = append(marks, mark(t, g))
	}
	must(g.Verify(t.Context(), marks[1]))
	if _, err := g.Verify(t.Context(), marks[0]); !errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}

func TestCopyFetchesOnlyTheTreesThatHaveChanged(t *testing.T) {
	fsys := memfs.New()
	engine := lsmoctree.NewEngine(lsmoctree.Options{Memory: 32 << 20, FS: fsys})
	leader, follower := &machine{engine: engine, dir: "leader"}, &machine{engine: engine, dir: "follower"}
	defer func() { check(t, errors.Join(leader.closeStore(), follower.closeStore(), engine.Close())) }()
	log := []Entry{must(ActivateEntry(shapes(1, 2))), writing(1, track(50)...), writing(2, version(1).Point(0)), writing(2, version(2).Point(0))}
	save := func(m *machine, log []Entry) raftnode.Saved {
		check(t, m.Restore("", nil))
		for i, entry := range log {
			must(m.Apply(uint64(i+1), entry))
		}
		s, dir := must(m.Snapshot()), m.dir+"-saved"
		defer s.Release()
		check(t, vfs.MakeDir(fsys, dir))
		return raftnode.Saved{Dir: dir, State: must(s.Save(t.Context(), dir))}
	}
	digests := func(m *machine) (all [2]Digest) {
		checkpoint := m.store.Checkpoint()
		defer checkpoint.Release()
		return [2]Digest{must(digest(checkpoint.Points(t.Context(), 1))), must(digest(checkpoint.Points(t.Context(), 2)))}
	}
	theirs := save(leader, log)
	var fetched [2]int
	for i, own := range []raftnode.Saved{{}, save(follower, log[:3])} {
		to := raftnode.Saved{Dir: fmt.Sprint("copy", i), State: theirs.State}
		check(t, vfs.MakeDir(fsys, to.Dir))
		check(t, follower.Copy(t.Context(), to, own, func(name string, w io.Writer) error {
			fetched[i]++
			_, err := w.Write(must(vfs.ReadFile(fsys, filepath.Join(theirs.Dir, name))))
			return err
		}))
		check(t, follower.Restore(to.Dir, to.State))
		if got, want := digests(follower), digests(leader); got != want {
			t.Errorf("copy %d has %v, want %v", i, got, want)
		}
	}
	if fetched[1] != fetched[0]-1 {
		t.Errorf("%d files were fetched from nothing, and %d with one tree unchanged", fetched[0], fetched[1])
	}
}

func TestEarliestKeepsTheFirstPointsOfAllSubdomains(t *testing.T) {
	g, points := open(t, memfs.New()), track(100)
	apply(t, g, writing(1, points[5:]...))
	apply(t, g, writing(2, points[:5]...))
	for _, limit := range []int{0, 1, 8, 100, 101} {
		var got []int64
		must(g.Search(t.Context(), SearchRequest{Read: of(1, 2), Limit: int64(limit), Earliest: true}, func(b *point.Batch, _ Step) error {
			got = append(got, b.Time...)
			return nil
		}))
		if slices.Sort(got); !slices.Equal(got, batchOf(points[:min(limit, 100)]...).Time) {
			t.Errorf("limit %d: got the times %v", limit, got)
		}
	}
}

func TestAReplicaWithNoLeaderAnswersOnlyStaleReads(t *testing.T) {
	g := openReplica(t, memfs.New(), false)
	must(g.machine.Apply(1, must(ActivateEntry(shapes(1)))))
	must(g.machine.Apply(2, writing(1, track(3)...)))
	g.machine.saved.Store(2) // its log has neither entry, so Close can take no snapshot
	if _, _, err := g.Count(t.Context(), of(1), query.Selection{}); !errors.Is(err, ErrNotLeader) {
		t.Errorf("a read: got %v", err)
	}
	if err := write(t, g, Fence{}, 1, 1); !errors.Is(err, ErrNotLeader) {
		t.Errorf("a write: got %v", err)
	}
	if n, _, err := g.Count(t.Context(), Read{Subdomains: []uint64{1}, Stale: true}, query.Selection{}); n != 3 || err != nil {
		t.Errorf("a stale read: got %d and %v", n, err)
	}
	if _, _, err := g.Count(t.Context(), Read{Subdomains: []uint64{1, 2}, Stale: true}, query.Selection{}); !errors.Is(err, ErrStale) {
		t.Errorf("a stale read of what it has not heard of: got %v", err)
	}
}
