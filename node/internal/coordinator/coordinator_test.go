package coordinator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/admission"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/ingest"
	"github.com/octrail/octrail/node/internal/peer"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/node/internal/remote"
	"github.com/octrail/octrail/node/internal/roster"
	"github.com/octrail/octrail/node/internal/router"
	"github.com/octrail/octrail/node/internal/sorter"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
	"github.com/octrail/octrail/scheduler"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

const (
	groups      = 3
	shards      = 4
	shardMicros = 1 << 20
)

// fixture is a stream whose every shard is cut by Hilbert value over three real groups.
type fixture struct {
	*Coordinator
	catalog  *catalog.Catalog
	ingester *ingest.Ingester
	twin     twin.Store
}

// local is a node that holds the groups from 1 up.
type local struct {
	catalog atomic.Pointer[catalog.Catalog]
	groups  map[uint64]*group.Group
}

func (l *local) Catalog() *catalog.Catalog      { return l.catalog.Load() }
func (l *local) Group(id uint64) *group.Group   { return l.groups[id] }
func (*local) Gate() *admission.Gate            { return nil }
func (*local) Warnings() []string               { return nil }
func (*local) VerifyFiles() []error             { return nil }
func (*local) Sample(uint64) []scheduler.Sample { return nil }

func (*local) Send(context.Context, *group.Group, group.Round, []catalog.Subdomain) (int64, error) {
	return 0, errors.ErrUnsupported
}

func newFixture(t *testing.T) *fixture {
	fsys, logger, network := memfs.New(), slog.New(slog.DiscardHandler), peer.New("cluster", nil)
	engine, sorting := lsmoctree.NewEngine(lsmoctree.Options{Memory: 32 << 20, FS: fsys}), must(sorter.NewSpace(fsys, "scratch", 0))
	t.Cleanup(func() { must(0, engine.Close()) })
	l := &local{groups: make(map[uint64]*group.Group)}
	for id := uint64(1); id <= groups; id++ {
		dir, replica := fmt.Sprint(id), catalog.Replica{Node: "n", Number: id}.ID()
		must(0, raftnode.Create(fsys, group.DurableDir(dir), replica, true))
		l.groups[id] = must(group.Open(t.Context(), group.Options{
			ID: id, Replica: replica, Dir: dir, FS: fsys, Engine: engine, Sorting: sorting, Rosters: roster.NewCache(1 << 20), Network: network, Logger: logger,
		}))
		t.Cleanup(func() { must(0, l.groups[id].Close()) })
	}
	r := &router.Router{
		Self: "n", Nodes: remote.Start("n", l, network),
		View: func() *catalog.View { return l.Catalog().View() }, Up: func() []string { return []string{"n"} },
	}
	must(0, raftnode.Create(fsys, "catalog", catalog.Node{ID: "n"}.CatalogID(), true))
	c := must(catalog.Open(t.Context(), catalog.Options{Dir: "catalog", Replica: catalog.Node{ID: "n"}.CatalogID(), FS: fsys, Network: network, Cluster: r, Logger: logger}))
	l.catalog.Store(c)
	t.Cleanup(func() { must(0, errors.Join(c.Close(), r.Nodes.Close())) })
	must(0, c.Found(t.Context(), "cluster", catalog.Node{ID: "n", Name: "n", Roles: catalog.AllRoles}, 1))
	f := &fixture{Coordinator: &Coordinator{Catalog: c, Groups: r, Replicas: r, Sorting: sorting}, catalog: c, ingester: ingest.New(c, r)}
	f.fill(t, 1)
	return f
}

func randomPosition(r *rand.Rand) (lon, lat int32) {
	return int32(r.IntN(37)-18) * 1e8, int32(r.IntN(19)-9) * 1e8 // every 10°, edges of the world included
}

func (f *fixture) fill(t *testing.T, seed uint64) {
	r := rand.New(rand.NewPCG(seed, 0))
	b := new(point.Batch)
	var values []uint64
	for row := range 2000 {
		lon, lat := randomPosition(r)
		b.AppendFixed(fmt.Sprint(r.IntN(50)), r.Int64N(shards*8)*shardMicros/8, lon, lat)
		b.AddAttr(fmt.Sprint("a", r.IntN(3))).Append(row, point.Int(int64(row)))
		values = append(values, hilbert.Value(lon, lat))
	}
	slices.Sort(values)
	cuts := []uint64{0, values[len(values)/3], values[2*len(values)/3], hilbert.All().To}
	for i := range int64(shards) {
		shard := catalog.Shard{From: i * shardMicros, To: (i + 1) * shardMicros}
		for id := range uint64(groups) {
			shard.Subdomains = append(shard.Subdomains, catalog.Subdomain{
				Shape: lsmoctree.FitShape(shard.From, shard.To, b), Hilbert: hilbert.Range{From: cuts[id], To: cuts[id+1]}, Group: id + 1,
			})
		}
		must(f.catalog.CreateShards(t.Context(), "s", []catalog.Shard{shard}, shard.From, shard.To))
	}
	must(must(f.ingester.NewSession().Write(t.Context(), ingest.Request{Stream: "s", Points: b}))(t.Context()))
	f.twin = twin.Store{}
	f.twin.Write(b)
}

func (f *fixture) query(ctx context.Context, q Query) (attrs []string, points []point.Point, outcome Outcome, err error) {
	outcome, err = f.Query(ctx, q, func(names []string) { attrs = names }, func(b *point.Batch) error {
		for row := range b.Len() {
			points = append(points, b.Point(row))
		}
		return nil
	})
	return attrs, points, outcome, err
}

func TestAnswersFromSeveralGroupsAgreeWithTheTwin(t *testing.T) {
	f := newFixture(t)
	same := func(a, b point.Point) bool { return reflect.DeepEqual(a, b) }
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 1))
		west, south := randomPosition(r)
		east, north := randomPosition(r)
		from := time.UnixMicro(r.Int64N(shards*8) * shardMicros / 8)
		sel := query.Selection{
			Box:  &geo.Box{West: west, South: min(south, north), East: east, North: max(south, north)},
			From: &from, To: new(from.Add(time.Duration(r.IntN(24)) * shardMicros / 8 * time.Microsecond)),
		}
		want, limit := f.twin.Select(sel), r.IntN(40)

		_, got, stats, err := f.query(t.Context(), Query{Stream: "s", Selection: sel, Limit: NoLimit})
		if err := errors.Join(err, f.twin.Check(sel, got)); err != nil || stats.PointsReturned != int64(len(want)) {
			t.Fatalf("seed %d: %v, with %+v", seed, err, stats)
		}
		if count, err := f.Count(t.Context(), "s", sel, ReadOptions{}); err != nil || count.PointsReturned != int64(len(want)) {
			t.Fatalf("seed %d: counted %d and %v, want %d", seed, count.PointsReturned, err, len(want))
		}
		_, got, _, err = f.query(t.Context(), Query{Stream: "s", Selection: sel, Limit: int64(limit)})
		if err != nil || len(got) != min(limit, len(want)) {
			t.Fatalf("seed %d: limit %d of %d gave %d points and %v", seed, limit, len(want), len(got), err)
		}
		for _, limit := range []int{limit, len(want) + 1} {
			_, got, _, err = f.query(t.Context(), Query{Stream: "s", Selection: sel, Ordered: true, Limit: int64(limit)})
			if err != nil || !slices.EqualFunc(got, want[:min(limit, len(want))], same) {
				t.Fatalf("seed %d: the first %d in order are wrong: %v", seed, limit, err)
			}
		}
	}
}

func TestASmallQueryAsksOnlyTheSubdomainThatItMeets(t *testing.T) {
	f := newFixture(t)
	sel := query.Selection{Box: &geo.Box{West: 1e8, South: 1e8, East: 1e8, North: 1e8}, From: new(time.UnixMicro(0)), To: new(time.UnixMicro(shardMicros))}
	attrs, _, stats, err := f.query(t.Context(), Query{Stream: "s", Selection: sel, Limit: NoLimit})
	if err != nil || stats.Groups != 1 || stats.Subdomains != 1 || !slices.Equal(attrs, []string{"a0", "a1", "a2"}) {
		t.Errorf("got %v, %+v and attributes %v", err, stats, attrs)
	}
}

// lagging is a catalog whose quick view has stopped following.
type lagging struct {
	*catalog.Catalog
	view *catalog.View
}

func (l lagging) View() *catalog.View { return l.view }

func TestAStaleViewNeverGivesAnOldAnswer(t *testing.T) {
	f := newFixture(t)
	f.Catalog = lagging{f.catalog, f.catalog.View()}
	covered := query.Selection{From: new(time.UnixMicro(0)), To: new(time.UnixMicro(shardMicros))}
	must(0, f.catalog.DropStream(t.Context(), "s"))
	if _, err := f.Count(t.Context(), "s", covered, ReadOptions{}); !errors.Is(err, catalog.ErrNoStream) {
		t.Errorf("after the drop: got %v", err)
	}
	f.fill(t, 2)
	for _, sel := range []query.Selection{covered, {}} {
		_, got, _, err := f.query(t.Context(), Query{Stream: "s", Selection: sel, Limit: NoLimit})
		if err := errors.Join(err, f.twin.Check(sel, got)); err != nil {
			t.Error(err)
		}
	}
}

func TestADropHalfWayThroughAnAnswerFailsIt(t *testing.T) {
	f := newFixture(t)
	_, err := f.Query(t.Context(), Query{Stream: "s", Ordered: true, Limit: NoLimit}, func([]string) {}, func(*point.Batch) error {
		return f.catalog.DropStream(t.Context(), "s")
	})
	if !errors.Is(err, ErrInterrupted) {
		t.Errorf("got %v", err)
	}
}
