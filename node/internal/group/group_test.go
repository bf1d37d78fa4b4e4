package group

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/fleet"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/peer"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/node/internal/sorter"
	"github.com/octrail/octrail/node/internal/storedpb"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openReplica(t *testing.T, fsys *memfs.FS, founder bool) *Group {
	engine := lsmoctree.NewEngine(lsmoctree.Options{Memory: 32 << 20, FS: fsys})
	check(t, raftnode.Create(fsys, DurableDir("g"), "n/1", founder))
	g := must(Open(t.Context(), Options{
		ID: 1, Replica: "n/1", Dir: "g", FS: fsys, Engine: engine, Sorting: must(sorter.NewSpace(fsys, "scratch", 0)),
		Network: peer.New("cluster", nil), Logger: slog.New(slog.DiscardHandler),
	}))
	t.Cleanup(func() { check(t, errors.Join(g.Close(), engine.Close())) })
	return g
}

// open returns a group that has been told to serve subdomains 1 and 2.
func open(t *testing.T, fsys *memfs.FS) *Group {
	g := openReplica(t, fsys, true)
	apply(t, g, must(ActivateEntry(shapes(1, 2))))
	return g
}

func shapes(subdomains ...uint64) map[uint64]lsmoctree.Shape {
	all := make(map[uint64]lsmoctree.Shape)
	for _, id := range subdomains {
		all[id] = lsmoctree.FitShape(0, 1<<40, version(0))
	}
	return all
}

func apply(t *testing.T, g *Group, entry Entry) (index uint64) {
	return must(g.Propose(t.Context(), entry)(t.Context())).Index
}

func of(subdomains ...uint64) Read { return Read{Subdomains: subdomains} }

// version returns one and the same point, with an attribute that tells its writes apart.
func version(n int64) *point.Batch {
	b := new(point.Batch)
	if err := b.Append(point.Point{ID: "a", Time: time.Unix(5, 0), Attrs: map[string]point.Value{"v": point.Int(n)}}); err != nil {
		panic(err)
	}
	return b
}

func write(t *testing.T, g *Group, f Fence, n int64, subdomains ...uint64) error {
	return writeAs(t, g, WriteRequest{Fence: f}, n, subdomains...)
}

// writeAs fails with ErrStale if any part is refused.
func writeAs(t *testing.T, g *Group, req WriteRequest, n int64, subdomains ...uint64) error {
	for _, id := range subdomains {
		req.Parts = append(req.Parts, Part{Subdomain: id, Points: version(n)})
	}
	result, err := g.Propose(t.Context(), must(WriteEntry(req)))(t.Context())
	if len(result.Refused) > 0 {
		return ErrStale
	}
	return err
}

// stored returns the version of the point in a subdomain, or 0 if it has none.
func stored(t *testing.T, g *Group, subdomain uint64) (n int64) {
	must(g.Search(t.Context(), SearchRequest{Read: of(subdomain), Limit: math.MaxInt64}, func(b *point.Batch, _ Step) error {
		n = b.Point(0).Attrs["v"].Int()
		return nil
	}))
	return n
}

// eachRecovery runs a check on the group as it is, after replaying its log, and from a snapshot.
func eachRecovery(t *testing.T, fsys *memfs.FS, g *Group, run func(*testing.T, *Group)) {
	replayed := fsys.Crash(nil)
	must(g.Compact(t.Context(), 0, nil))
	restored := fsys.Crash(nil)
	t.Run("live", func(t *testing.T) { run(t, g) })
	t.Run("replayed", func(t *testing.T) { run(t, open(t, replayed)) })
	t.Run("restored", func(t *testing.T) { run(t, open(t, restored)) })
}

func TestADelayedWriteCannotUndoALaterOne(t *testing.T) {
	fsys := memfs.New()
	g := open(t, fsys)
	check(t, write(t, g, Fence{Writer: 7, Epoch: 2, Sequence: 5}, 1, 1))
	eachRecovery(t, fsys, g, func(t *testing.T, g *Group) {
		want := int64(1)
		for i, c := range []struct {
			fence Fence
			err   error
		}{
			{Fence{7, 2, 4}, ErrSuperseded},
			{Fence{7, 1, 9}, ErrSuperseded},
			{Fence{7, 2, 5}, nil}, // the same again
			{Fence{7, 3, 1}, nil},
			{Fence{7, 2, 6}, ErrSuperseded},
			{Fence{8, 0, 0}, nil},
			{Fence{0, 9, 9}, nil},
			{Fence{}, nil},
		} {
			err := write(t, g, c.fence, int64(10+i), 1)
			if c.err == nil {
				want = int64(10 + i)
			}
			if got := stored(t, g, 1); !errors.Is(err, c.err) || got != want {
				t.Errorf("%v: got %v and version %d, want %v and %d", c.fence, err, got, c.err, want)
			}
		}
	})
}

func TestALateWriteStoresNoneOfItsPartsAndAStaleOneTheRest(t *testing.T) {
	g := open(t, memfs.New())
	check(t, write(t, g, Fence{Writer: 7, Sequence: 2}, 1, 2))
	if err := write(t, g, Fence{Writer: 7, Sequence: 1}, 2, 1, 2); !errors.Is(err, ErrSuperseded) || stored(t, g, 1) != 0 {
		t.Errorf("fenced in one part: got %v and version %d", err, stored(t, g, 1))
	}
	if err := write(t, g, Fence{}, 3, 99, 1); !errors.Is(err, ErrStale) || stored(t, g, 1) != 3 {
		t.Errorf("stale in one part: got %v and version %d", err, stored(t, g, 1))
	}
}

func TestADroppedSubdomainNeverComesBack(t *testing.T) {
	fsys := memfs.New()
	g := open(t, fsys)
	check(t, write(t, g, Fence{}, 1, 1, 2))
	apply(t, g, must(DropEntry([]uint64{1, 3}))) // 3 before its Activate arrives
	eachRecovery(t, fsys, g, func(t *testing.T, g *Group) {
		apply(t, g, must(ActivateEntry(shapes(1, 2, 3))))
		for _, id := range []uint64{1, 3} {
			_, _, countErr := g.Count(t.Context(), of(2, id), query.Selection{})
			if writeErr := write(t, g, Fence{}, 2, id); !errors.Is(writeErr, ErrStale) || !errors.Is(countErr, ErrStale) {
				t.Errorf("subdomain %d: got %v and %v", id, writeErr, countErr)
			}
		}
		want := Loads{Subdomains: []Load{{}, {Written: 1, First: 5e6, Last: 5e6, Points: 1}}, Written: 1, Active: 1}
		got := must(g.Loads(t.Context(), of(1, 2)))
		if want.Subdomains[1].Bytes = max(got.Subdomains[1].Bytes, 1); !reflect.DeepEqual(got, want) {
			t.Errorf("the loads are %v, want %v", got, want)
		}
	})
}

func TestWritersAreBoundedAndTheRecentOnesKept(t *testing.T) {
	w := make(writers)
	const n = 5 * keptWriters
	for i := range uint64(n) {
		w.record(Fence{Writer: 1 + i, Sequence: 2}, i)
		if len(w) >= 2*keptWriters {
			t.Fatalf("%d writers are kept", len(w))
		}
		if oldest := (Fence{Writer: 1 + i - min(i, keptWriters-1), Sequence: 1}); w.check(oldest) == nil {
			t.Fatalf("after %d writers, writer %d is forgotten", i+1, oldest.Writer)
		}
	}
}

func TestQueuedWritesShareASyncAndKeepTheirOrder(t *testing.T) {
	fsys := memfs.New()
	g := open(t, fsys)
	var syncs atomic.Int64
	queued := make(chan struct{})
	fsys.SetHook(func(c memfs.Call) error {
		if c.Op == "Sync" {
			syncs.Add(1)
			<-queued
		}
		return nil
	})
	const n = 200
	var all []Pending
	for i := range uint64(n) {
		req := WriteRequest{Fence: Fence{Writer: 1, Sequence: i}, Parts: []Part{{Subdomain: 1, Points: version(int64(i))}}}
		all = append(all, g.Propose(t.Context(), must(WriteEntry(req))))
	}
	close(queued)
	for _, pending := range all {
		must(pending(t.Context()))
	}
	if got := stored(t, g, 1); got != n-1 || syncs.Load() > n/2 {
		t.Errorf("got version %d after %d syncs", got, syncs.Load())
	}
}

func TestAFailedSyncStopsTheReplica(t *testing.T) {
	fsys := memfs.New()
	g := open(t, fsys)
	errDisk := errors.New("disk failed")
	fsys.SetHook(func(c memfs.Call) error {
		if c.Op == "Sync" {
			return errDisk
		}
		return nil
	})
	if err := write(t, g, Fence{}, 1, 1); !errors.Is(err, ErrUnavailable) || !errors.Is(err, errDisk) {
		t.Errorf("write: got %v", err)
	}
	fsys.SetHook(nil)
	<-g.Done()
	if _, _, err := g.Count(t.Context(), Read{Stale: true}, query.Selection{}); !errors.Is(err, ErrUnavailable) {
		t.Errorf("a stale read: got %v", err)
	}
	if _, _, err := g.Count(t.Context(), of(1), query.Selection{}); !errors.Is(err, ErrUnavailable) || g.Leader() != "" {
		t.Errorf("afterwards: got %v, with leader %q", err, g.Leader())
	}
}

func TestAnEntryFromANewerVersionStopsTheReplica(t *testing.T) {
	g := open(t, memfs.New())
	data := must(WriteEntry(WriteRequest{}))
	data[0]++
	_, err := g.Host.Propose(t.Context(), data).Wait(t.Context())
	if !errors.Is(err, envelope.ErrNewer) || !strings.Contains(fmt.Sprint(g.Err()), "version 2") {
		t.Errorf("got %v, and the replica has %v", err, g.Err())
	}
}

func FuzzWriteEntryDecodesToWhatEncodesAlike(f *testing.F) {
	for b := range (fleet.Config{Rows: 20, Objects: 4, Attrs: true}).Batches(10) {
		f.Add([]byte(must(WriteEntry(WriteRequest{Fence: Fence{1, 2, 3}, Parts: []Part{{Subdomain: 4, Points: b}}}))))
	}
	decode := func(data []byte) (WriteRequest, error) {
		var entry storedpb.GroupEntry
		batches, err := storedpb.DecodeEntry(data, &entry)
		if err != nil {
			return WriteRequest{}, err
		}
		return decodeWrite(entry.GetWrite(), batches)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		req, err := decode(data)
		if err != nil {
			return
		}
		again := must(decode(must(WriteEntry(req))))
		if again.Fence != req.Fence || len(again.Parts) != len(req.Parts) {
			t.Fatalf("%v became %v", req, again)
		}
		for i, part := range req.Parts {
			for row := range part.Points.Len() {
				if a, b := part.Points.Point(row), again.Parts[i].Points.Point(row); !reflect.DeepEqual(a, b) {
					t.Fatalf("%v became %v", a, b)
				}
			}
		}
	})
}
