package node

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// freezer is a node that keeps one copy of its data, and can hold a transfer up with its sources frozen.
type freezer struct {
	*testNode
	after atomic.Pointer[func(step int64)]
}

func startFreezer(t *testing.T) *freezer {
	f, config := new(freezer), member("a")
	config.Replicas, config.NoRebalance, config.Logger = 1, true, slog.New(stepWatcher{after: &f.after})
	f.testNode = startOn(t, memfs.New(), config)
	return f
}

// whileFrozen begins a transfer, and lets it go on once do returns.
func (f *freezer) whileFrozen(t *testing.T, transfer func() error, do func()) {
	frozen, resume := make(chan struct{}), make(chan struct{})
	defer close(resume)
	f.after.Store(new(func(step int64) {
		if step == 3 {
			close(frozen)
			<-resume
		}
	}))
	var moving sync.WaitGroup
	t.Cleanup(moving.Wait)
	moving.Go(func() { _ = transfer() }) // it may be undone, or outlast the test
	<-frozen
	do()
}

func TestASourceOfAnAbortedMergeTakesWritesWhileTheOthersGroupIsDown(t *testing.T) {
	t.Parallel()
	a := startFreezer(t)
	check(t, a.write("s", town(rand.New(rand.NewPCG(1, 0)), 100, 5)))
	b, m, ctx := startOn(t, memfs.New(), member("b", a.testNode)), a.mover.Load(), t.Context()
	awaitHealthy(t, a.testNode, b)
	check(t, m.Split(ctx, a.placed()[0].ID, true, nil))
	check(t, m.Move(ctx, a.placed()[1].ID, 2, nil))
	subs := a.placed()
	early := onePoint("a", subs[0].Shape.From)
	a.whileFrozen(t, func() error { return m.Merge(ctx, subs[0].ID, subs[1].ID, nil) }, func() {
		entry := must(group.WriteEntry(group.WriteRequest{Turn: a.view().Turn, Parts: []group.Part{{Subdomain: subs[0].ID, Points: early}}}))
		if result := must(must(a.router.Write(ctx, 1, entry))(ctx)); len(result.Refused) == 0 {
			t.Fatal("a frozen source took a write")
		}
		check(t, b.stop())
		check(t, a.catalog.Load().Advance(ctx, a.view().Transfers[0].ID, catalog.Aborted, "a test"))
	})
	check(t, a.write("s", early))
}

func TestAWriterThatWaitsForAFrozenSubdomainHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	a := startFreezer(t)
	check(t, errors.Join(a.write("s", onePoint("a", 0)), a.write("other", onePoint("a", 0))))
	large := new(point.Batch) // it needs all of the node's room for decoding
	for row := range int32(60_000) {
		large.AppendFixed("a", 0, row, 0)
		large.AddAttr("padding").Append(int(row), point.Int(1<<60))
	}
	const batches = 4
	ctx, cancel := context.WithCancel(t.Context())
	call, sent := must(a.Write(ctx)), make(chan struct{}, batches)
	var sending sync.WaitGroup
	defer sending.Wait()
	defer cancel()
	a.whileFrozen(t, func() error { return a.mover.Load().Split(t.Context(), a.placed()[0].ID, false, nil) }, func() {
		sending.Go(func() {
			for range batches {
				_ = call.Send(&pb.WriteRequest{Stream: "s", Columns: wire.EncodeColumns(large)}) // Recv says why not
				sent <- struct{}{}
			}
			_ = call.CloseSend()
		})
		<-sent
		<-sent
		for range 200 { // if one waits for the first writer, that fails below
			check(t, a.write("other", onePoint("a", 0)))
		}
	})
	for range batches {
		_, err := call.Recv()
		check(t, err)
	}
	if _, err := call.Recv(); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}
