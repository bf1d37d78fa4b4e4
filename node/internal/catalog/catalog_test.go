package catalog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"google.golang.org/protobuf/proto"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/peer"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/node/internal/storedpb"
)

func shard(from, to int64) Shard {
	sub := Subdomain{Shape: lsmoctree.Shape{From: from, To: to, CubeLevel: 7}, Hilbert: hilbert.All(), Group: 1}
	return Shard{From: from, To: to, Subdomains: []Subdomain{sub}}
}

func create(stream string, s Shard) *storedpb.CatalogEntry {
	m := &storedpb.CreateShards{Stream: stream, Shards: []*storedpb.Shard{encodeShard(s)}, MaxFutureMicros: 5}
	return &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_CreateShards{CreateShards: m}}
}

func drop(v *View, name string) *storedpb.CatalogEntry {
	stream, _ := v.Stream(name)
	return &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_DropStream{DropStream: &storedpb.DropStream{Name: name, Created: stream.created}}}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func emptyMachine() *Machine {
	m := new(Machine)
	m.view.Store(emptyView())
	return m
}

// row is a subdomain in the plain twin of the catalog, which is a slice of them.
type row struct {
	stream   string
	from, to int64
	id       uint64
	state    State
}

func rowsOf(v *View) (rows []row) {
	for s := range v.Streams() {
		for shard := range v.AllShards(s.Name) {
			rows = append(rows, row{s.Name, shard.From, shard.To, shard.Subdomains[0].ID, shard.Subdomains[0].State})
		}
	}
	for u := range v.unsettled.Ascend {
		if u.State == Dropping {
			rows = append(rows, row{"", u.Shape.From, u.Shape.To, u.ID, u.State})
		}
	}
	slices.SortFunc(rows, func(a, b row) int { return int(a.id) - int(b.id) })
	return rows
}

// randomEntry returns an entry, and the twin after it.
func randomEntry(r *rand.Rand, v *View, twin []row, lastID *uint64) (*storedpb.CatalogEntry, []row) {
	twin, stream := slices.Clone(twin), fmt.Sprint("s", r.IntN(3))
	switch choice := r.IntN(20); {
	case choice < 10:
		from := r.Int64N(60) - 30
		to := from + 1 + r.Int64N(8)
		if !slices.ContainsFunc(twin, func(w row) bool { return w.stream == stream && w.from < to && from < w.to }) {
			*lastID++
			twin = append(twin, row{stream, from, to, *lastID, Creating})
		}
		return create(stream, shard(from, to)), twin
	case choice == 10:
		for i := range twin {
			if twin[i].stream == stream {
				twin[i].stream, twin[i].state = "", Dropping
			}
		}
		return drop(v, stream), twin
	}
	// Any id in any state, as a delayed or repeated report would name.
	activated, dropped := r.Uint64N(*lastID+2), r.Uint64N(*lastID+2)
	for i := range twin {
		if twin[i].id == activated && twin[i].state == Creating {
			twin[i].state = Active
		}
	}
	twin = slices.DeleteFunc(twin, func(w row) bool { return w.id == dropped && w.state == Dropping })
	done := &storedpb.Reconciled{Activated: []uint64{activated}, Dropped: []uint64{dropped}}
	return &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Reconciled{Reconciled: done}}, twin
}

func TestViewsAgreeWithASliceAndStayFrozen(t *testing.T) {
	for seed := range uint64(30) {
		r := rand.New(rand.NewPCG(seed, 0))
		m := emptyMachine()
		history := make(map[*View][]row)
		var (
			twin   []row
			lastID uint64
			entry  *storedpb.CatalogEntry
		)
		for index := range uint64(150) {
			entry, twin = randomEntry(r, m.view.Load(), twin, &lastID)
			must(m.Apply(index, must(storedpb.Encode(entry))))
			if r.IntN(10) == 0 {
				if err := m.Restore("dir", must(must(m.Snapshot()).Save(t.Context(), "dir"))); err != nil {
					t.Fatal(err)
				}
			}
			view := m.view.Load()
			history[view] = twin

			from := r.Int64N(60) - 30
			to, covered := from+r.Int64N(4), true
			for micros := from; micros < to; micros++ {
				covered = covered && slices.ContainsFunc(twin, func(w row) bool {
					return w.stream == "s0" && w.from <= micros && micros < w.to && w.state == Active
				})
			}
			if view.Covers("s0", from, to) != covered {
				t.Fatalf("seed %d: Covers(%d, %d) is not %v in %v", seed, from, to, covered, twin)
			}
		}
		for view, want := range history {
			if got := rowsOf(view); !slices.Equal(got, want) {
				t.Fatalf("seed %d: got %v, want %v", seed, got, want)
			}
		}
	}
}

func TestARepeatedDropSparesANewStreamOfThatName(t *testing.T) {
	m := founded(1)
	m.do(create("s", shard(0, 8)))
	first := drop(m.view.Load(), "s")
	m.do(first, create("s", shard(0, 8)), first)
	if got, want := rowsOf(m.view.Load()), []row{{"", 0, 8, 1, Dropping}, {"s", 0, 8, 2, Creating}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAMissingStreamListsABoundedNumberOfOthers(t *testing.T) {
	v := emptyView()
	for i := range 500 {
		v.streams.ReplaceOrInsert(Stream{Name: fmt.Sprintf("s%03d", i)})
	}
	err := v.Require("other")
	if !errors.Is(err, ErrNoStream) || !strings.HasSuffix(err.Error(), "s018, s019, and 480 more") {
		t.Errorf("got %v", err)
	}
}

func TestEntriesFromANewerVersionAreRefused(t *testing.T) {
	newerVersion := must(storedpb.Encode(create("s", shard(0, 1))))
	newerVersion[0]++
	for _, data := range [][]byte{newerVersion, must(storedpb.Encode(&storedpb.CatalogEntry{}))} {
		if _, err := emptyMachine().Apply(1, data); !errors.Is(err, envelope.ErrNewer) {
			t.Errorf("%x: got %v", data, err)
		}
	}
}

// flakyGroup holds subdomains, and fails every call while down is set.
type flakyGroup struct {
	Cluster // nil: a lone node needs no more of it

	mu     sync.Mutex
	down   error
	active map[uint64]lsmoctree.Shape
}

func (*flakyGroup) IsUp(string) bool   { return true }
func (*flakyGroup) IsFull(string) bool { return false }

func (*flakyGroup) CaughtUp(context.Context, uint64) (string, []string) { return "", nil }

func (g *flakyGroup) Activate(_ context.Context, _ uint64, shapes map[uint64]lsmoctree.Shape) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.down == nil {
		maps.Copy(g.active, shapes)
	}
	return g.down
}

func (g *flakyGroup) Drop(_ context.Context, _ uint64, ids []uint64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.down == nil {
		maps.DeleteFunc(g.active, func(id uint64, _ lsmoctree.Shape) bool { return slices.Contains(ids, id) })
	}
	return g.down
}

func open(t *testing.T, fsys *memfs.FS, g *flakyGroup) *Catalog {
	must(0, raftnode.Create(fsys, "catalog", Node{ID: "a"}.CatalogID(), true))
	c := must(Open(t.Context(), Options{
		Dir: "catalog", Replica: Node{ID: "a"}.CatalogID(), FS: fsys, Network: peer.New("cluster", nil), Cluster: g, Logger: slog.New(slog.DiscardHandler),
	}))
	t.Cleanup(func() { must(0, c.Close()) })
	must(0, c.Found(t.Context(), "cluster", node("a"), 1))
	return c
}

func TestReconcilerFinishesAfterACrashWhatAGroupHadNotDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys, g := memfs.New(), &flakyGroup{active: make(map[uint64]lsmoctree.Shape)}
		c := open(t, fsys, g)
		must(c.CreateShards(t.Context(), "old", []Shard{shard(0, 8)}, 0, 8))

		g.mu.Lock()
		g.down = errors.New("down")
		g.mu.Unlock()
		if err := c.DropStream(t.Context(), "old"); !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "group 1 has yet to remove") {
			t.Fatalf("drop: got %v", err)
		}
		if _, err := c.CreateShards(t.Context(), "new", []Shard{shard(8, 16)}, 8, 16); !errors.Is(err, g.down) {
			t.Fatalf("create: got %v", err)
		}

		recovered := &flakyGroup{active: maps.Clone(g.active)}
		view := must(open(t, fsys.Crash(nil), recovered).CreateShards(t.Context(), "new", nil, 8, 16))
		if got, want := rowsOf(view), []row{{"new", 8, 16, 2, Active}}; !slices.Equal(got, want) {
			t.Errorf("the catalog has %v, want %v", got, want)
		}
		if want := map[uint64]lsmoctree.Shape{2: {From: 8, To: 16, CubeLevel: 7}}; !maps.Equal(recovered.active, want) {
			t.Errorf("the group has %v, want %v", recovered.active, want)
		}
	})
}

func FuzzStateSurvivesASnapshot(f *testing.F) {
	f.Add(must(storedpb.Encode(create("s", shard(0, 8)))))
	f.Add(must(storedpb.Encode(&storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_DropStream{DropStream: &storedpb.DropStream{Name: "s", Created: 2}}})))
	f.Add(must(storedpb.Encode(registration(Registration{Node: node("b")}))))
	f.Add(must(storedpb.Encode(placement(&storedpb.Place{Layout: 1, Groups: []*storedpb.Wanted{{Group: 1, Nodes: []string{"b"}}, {}}}))))
	f.Fuzz(func(t *testing.T, data []byte) {
		m := founded(3)
		m.do(create("s", shard(4, 16)))
		if _, err := m.Apply(3, data); err != nil {
			return
		}
		state := encodeView(m.view.Load())
		if again := encodeView(decodeView(state)); !proto.Equal(state, again) {
			t.Errorf("%v became %v", state, again)
		}
	})
}

func TestOneReportActivatesJustItsSubdomainsOfEachShard(t *testing.T) {
	thirds := func(from, to int64) Shard {
		s := shard(from, to)
		s.Subdomains = slices.Repeat(s.Subdomains, 3)
		return s
	}
	states := func(v *View) (all []State) {
		for s := range v.AllShards("s") {
			all = append(all, mapAll(s.Subdomains, func(sub Subdomain) State { return sub.State })...)
		}
		return all
	}
	m := emptyMachine()
	before := m.do(create("s", thirds(0, 8)), create("s", thirds(8, 16)))
	after := m.do(&storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Reconciled{Reconciled: &storedpb.Reconciled{Activated: []uint64{1, 5, 3}}}})
	if want := []State{Active, Creating, Active, Creating, Active, Creating}; !slices.Equal(states(after), want) || slices.Contains(states(before), Active) {
		t.Errorf("the states went from %v to %v", states(before), states(after))
	}
}
