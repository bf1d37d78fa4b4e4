package ingest

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/peer"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/scheduler"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// cluster has a real catalog, and groups that note where each id went and refuse
// those that end in "!". Node i is home to group i.
type cluster struct {
	catalog    *catalog.Catalog
	nodes      map[string]*Ingester
	down, full []uint64 // groups
	asked      func()   // if set, called when a group is asked for its loads

	mu      sync.Mutex
	where   map[string][2]uint64 // group and subdomain
	written map[uint64]group.Load
	entries []group.WriteRequest
}

func (*cluster) IsUp(string) bool                                                   { return true }
func (*cluster) Activate(context.Context, uint64, map[uint64]lsmoctree.Shape) error { return nil }
func (*cluster) Drop(context.Context, uint64, []uint64) error                       { return nil }

func (*cluster) Reshape(context.Context, catalog.Group, raftnode.Members) (bool, error) {
	return true, nil
}

func (c *cluster) Submit(ctx context.Context, entry []byte) (uint64, error) {
	return c.catalog.Lead(ctx, entry)
}

func (*cluster) CaughtUp(context.Context, uint64) (string, []string) { return "", nil }

func (*cluster) IsFull(string) bool       { return false }
func (c *cluster) HasRoom(id uint64) bool { return !slices.Contains(c.full, id) }

func (c *cluster) SampleWritten(_ context.Context, shard uint64) (all []scheduler.Sample) {
	for _, n := range c.nodes {
		all = append(all, n.Sample(shard)...)
	}
	return all
}

func (c *cluster) Loads(_ context.Context, id uint64, subdomains []uint64) (loads group.Loads, err error) {
	if slices.Contains(c.down, id) {
		return loads, fmt.Errorf("group %d is %w", id, group.ErrUnavailable)
	}
	if c.asked != nil {
		c.asked()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, sub := range subdomains {
		loads.Subdomains, loads.Written = append(loads.Subdomains, c.written[sub]), loads.Written+c.written[sub].Written
	}
	return loads, nil
}

func (c *cluster) Write(_ context.Context, id uint64, entry group.Entry) (group.Pending, error) {
	req := must(group.DecodeWrite(entry))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries = append(c.entries, req)
	result := group.Result{Rejected: make([][]point.Rejection, len(req.Parts))}
	for i, part := range req.Parts {
		for row, micros := range part.Points.Time {
			object := part.Points.Point(row).ID
			if object[len(object)-1] == '!' {
				result.Rejected[i] = append(result.Rejected[i], point.Rejection{Row: row, Reason: point.TooManyNames})
				continue
			}
			load := cmp.Or(c.written[part.Subdomain], group.Load{First: micros, Last: micros})
			c.written[part.Subdomain] = group.Load{Written: load.Written + 1, First: min(load.First, micros), Last: max(load.Last, micros)}
			c.where[object] = [2]uint64{id, part.Subdomain}
		}
	}
	return func(context.Context) (group.Result, error) { return result, nil }, nil
}

const now = 1 << 44

// newCluster returns the nodes "1", "2" and "3", whose clocks stand still.
func newCluster(t *testing.T) *cluster {
	c := &cluster{nodes: make(map[string]*Ingester), where: make(map[string][2]uint64), written: make(map[uint64]group.Load)}
	fsys := memfs.New()
	must(0, raftnode.Create(fsys, "c", catalog.Node{ID: "1"}.CatalogID(), true))
	c.catalog = must(catalog.Open(t.Context(), catalog.Options{
		Dir: "c", Replica: catalog.Node{ID: "1"}.CatalogID(), FS: fsys, Network: peer.New("cluster", func(string) string { return "" }), Cluster: c, Logger: slog.New(slog.DiscardHandler),
	}))
	t.Cleanup(func() { must(0, c.catalog.Close()) })
	for _, id := range []string{"1", "2", "3"} {
		n := catalog.Node{ID: id, Name: id, Roles: catalog.AllRoles}
		must(0, c.catalog.Found(t.Context(), "cluster", n, 1))
		must(catalog.Register(t.Context(), c, catalog.Registration{Node: n}))
		c.nodes[id] = New(c.catalog, c)
		c.nodes[id].Now = func() time.Time { return time.UnixMicro(now) }
	}
	c.await(func(v *catalog.View) bool { return len(v.Groups) == 3 && v.Groups[1].Ready && v.Groups[2].Ready })
	return c
}

func (c *cluster) await(holds func(*catalog.View) bool) {
	for view := c.catalog.View(); !holds(view); view = c.catalog.View() {
		<-view.Superseded()
	}
}

// cutShard is the times [0, 1024), cut in space and, on one side, in time.
func cutShard() catalog.Shard {
	middle, end := hilbert.Value(0, 0), hilbert.All().To
	return catalog.Shard{From: 0, To: 1024, Subdomains: []catalog.Subdomain{
		{Shape: lsmoctree.Shape{From: 0, To: 1024}, Hilbert: hilbert.Range{From: 0, To: middle}, Group: 2},
		{Shape: lsmoctree.Shape{From: 0, To: 512}, Hilbert: hilbert.Range{From: middle, To: end}, Group: 3},
		{Shape: lsmoctree.Shape{From: 512, To: 1024}, Hilbert: hilbert.Range{From: middle, To: end}, Group: 2},
	}}
}

// owner finds a point's group and subdomain by looking at all of them.
func owner(view *catalog.View, b *point.Batch, row int) (owners [][2]uint64) {
	for shard := range view.AllShards("s") {
		for _, sub := range shard.Subdomains {
			if sub.Shape.From <= b.Time[row] && b.Time[row] < sub.Shape.To && sub.Hilbert.Contains(hilbert.Value(b.Lon[row], b.Lat[row])) {
				owners = append(owners, [2]uint64{sub.Group, sub.ID})
			}
		}
	}
	return owners
}

// mixedRequest has rows that are rejected at each step of the way, and says which.
func mixedRequest(r *rand.Rand, prefix string) (req Request, want []point.Rejection) {
	req = Request{Stream: "s", Points: new(point.Batch)}
	limit := now + catalog.DefaultMaxFuture.Microseconds()
	for row := range 1 + r.IntN(200) {
		id, lon := fmt.Sprint(prefix, row), int32(r.Int64N(2*geo.MaxLon)-geo.MaxLon)
		micros := []int64{r.Int64N(1024), r.Int64N(1 << 42), -r.Int64N(1 << 50), limit}[r.IntN(4)]
		reason := []point.Reason{point.NoTime, point.LonRange, point.InFuture, point.TooManyNames, "", "", "", ""}[r.IntN(8)]
		if reason != "" {
			want = append(want, point.Rejection{Row: row, Reason: reason})
		}
		switch reason {
		case point.NoTime:
			req.Rejected = append(req.Rejected, want[len(want)-1])
			continue
		case point.LonRange:
			lon = geo.MaxLon + 1
		case point.InFuture:
			micros = limit + 1
		case point.TooManyNames:
			id += "!"
		}
		req.Points.AppendFixed(id, micros, lon, r.Int32N(geo.MaxLat))
	}
	return req, want
}

func TestRacingWritersRouteEveryPointAndKeepRowNumbers(t *testing.T) {
	for seed := range uint64(10) {
		c := newCluster(t)
		in, where := c.nodes["1"], c.where
		must(in.Catalog.CreateShards(t.Context(), "s", []catalog.Shard{cutShard()}, 0, 1024))
		good := make([]*point.Batch, 8)
		var writers sync.WaitGroup
		for i := range good {
			req, want := mixedRequest(rand.New(rand.NewPCG(seed, uint64(i))), fmt.Sprint(i, "-"))
			good[i], _, _ = in.check(req)
			writers.Go(func() {
				if got := must(must(in.NewSession().Write(t.Context(), req))(t.Context())); !slices.Equal(got, want) {
					t.Errorf("seed %d: rejected %v, want %v", seed, got, want)
				}
			})
		}
		writers.Wait()

		want := make(map[string][2]uint64)
		for _, b := range good {
			for row := range b.Len() {
				owners := owner(in.Catalog.View(), b, row)
				if len(owners) != 1 {
					t.Fatalf("seed %d: %v lies in subdomains %v", seed, b.Point(row), owners)
				}
				if id := b.Point(row).ID; id[len(id)-1] != '!' {
					want[id] = owners[0]
				}
			}
		}
		if !maps.Equal(where, want) {
			t.Fatalf("seed %d: points went to %v, want %v", seed, where, want)
		}
	}
}

func TestABatchWithNoGoodPointCreatesNoStream(t *testing.T) {
	in := newCluster(t).nodes["1"]
	b := new(point.Batch)
	b.AppendFixed("", 0, 0, 0)
	b.AppendFixed("a", point.MaxTime, 0, 0)
	got := must(must(in.NewSession().Write(t.Context(), Request{Stream: "s", Points: b}))(t.Context()))
	want := []point.Rejection{{Row: 0, Reason: point.NoID}, {Row: 1, Reason: point.InFuture}}
	if _, created := in.Catalog.View().Stream("s"); created || !slices.Equal(got, want) {
		t.Errorf("created: %v; rejected %v, want %v", created, got, want)
	}
}
