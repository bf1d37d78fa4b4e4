package ingest

import (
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
	"github.com/octrail/octrail/point"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// recorder is a group that notes where each id went, and refuses those that end in "!".
type recorder struct {
	id    uint64
	mu    *sync.Mutex
	where map[string][2]uint64 // group and subdomain
}

func (recorder) Activate(context.Context, map[uint64]lsmoctree.Shape) error { return nil }
func (recorder) Drop(context.Context, []uint64) error                       { return nil }
func (recorder) Loads(_ context.Context, ids []uint64) ([]group.Load, error) {
	return make([]group.Load, len(ids)), nil
}

func (g recorder) Write(_ context.Context, req group.WriteRequest) (group.Pending, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	resp := group.WriteResponse{Rejected: make([][]point.Rejection, len(req.Parts))}
	for i, part := range req.Parts {
		for row := range part.Points.Len() {
			if id := part.Points.Point(row).ID; id[len(id)-1] == '!' {
				resp.Rejected[i] = append(resp.Rejected[i], point.Rejection{Row: row, Reason: point.TooManyNames})
			} else {
				g.where[id] = [2]uint64{g.id, part.Subdomain}
			}
		}
	}
	return func(context.Context) (group.WriteResponse, error) { return resp, nil }, nil
}

const now = 1 << 44

func newIngester(t *testing.T) (*Ingester, map[string][2]uint64) {
	var (
		mu      sync.Mutex
		running sync.WaitGroup
	)
	where := make(map[string][2]uint64)
	c := must(catalog.Open(t.Context(), catalog.Options{Dir: "c", NodeID: "n", FS: memfs.New(), Logger: slog.New(slog.DiscardHandler)}))
	running.Go(func() { c.Reconcile(t.Context(), func(uint64) catalog.Group { return recorder{} }) })
	t.Cleanup(func() {
		running.Wait()
		must(0, c.Close())
	})
	must(0, c.Found(t.Context(), "cluster", catalog.Placement{Group: 1}))
	return &Ingester{
		Catalog: c,
		Group:   func(id uint64) Group { return recorder{id, &mu, where} },
		Now:     func() time.Time { return time.UnixMicro(now) },
	}, where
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
		in, where := newIngester(t)
		must(in.Catalog.CreateShards(t.Context(), "s", []catalog.Shard{cutShard()}))
		good := make([]*point.Batch, 8)
		var writers sync.WaitGroup
		for i := range good {
			req, want := mixedRequest(rand.New(rand.NewPCG(seed, uint64(i))), fmt.Sprint(i, "-"))
			good[i], _ = check(req.Points, now+catalog.DefaultMaxFuture.Microseconds())
			writers.Go(func() {
				if got := must(must(in.Write(t.Context(), req))(t.Context())); !slices.Equal(got, want) {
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
	in, _ := newIngester(t)
	b := new(point.Batch)
	b.AppendFixed("", 0, 0, 0)
	b.AppendFixed("a", point.MaxTime, 0, 0)
	got := must(must(in.Write(t.Context(), Request{Stream: "s", Points: b}))(t.Context()))
	want := []point.Rejection{{Row: 0, Reason: point.NoID}, {Row: 1, Reason: point.InFuture}}
	if _, created := in.Catalog.View().Stream("s"); created || !slices.Equal(got, want) {
		t.Errorf("created: %v; rejected %v, want %v", created, got, want)
	}
}
