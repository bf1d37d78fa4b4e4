package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// town returns points of one shard, from few enough identities that rewrites are common.
func town(r *rand.Rand, rows, objects int) *point.Batch {
	b := new(point.Batch)
	for row := range rows {
		b.AppendFixed(fmt.Sprint(r.IntN(objects)), 1e15+r.Int64N(8)*1e6, r.Int32N(16)*1e5, r.Int32N(16)*1e5)
		b.AddAttr("version").Append(row, point.Int(r.Int64()))
	}
	return b
}

// placed returns the subdomains of stream "s".
func (n *testNode) placed() (subs []catalog.Subdomain) {
	for shard := range must(n.catalog.Load().Current(n.ctx)).AllShards("s") {
		subs = append(subs, shard.Subdomains...)
	}
	return subs
}

// rearrange makes one transfer of any kind.
func (n *testNode) rearrange(r *rand.Rand) error {
	subs, groups, m := n.placed(), n.view().Groups, n.mover.Load()
	sub := subs[r.IntN(len(subs))]
	for _, other := range subs {
		if _, joins := catalog.Join([]catalog.Subdomain{sub, other}); joins && r.IntN(12) < len(subs) {
			return m.Merge(n.ctx, sub.ID, other.ID, nil)
		}
	}
	if r.IntN(2) == 0 {
		return m.Split(n.ctx, sub.ID, r.IntN(2) == 0, nil)
	}
	return m.Move(n.ctx, sub.ID, groups[r.IntN(len(groups))].ID, nil)
}

// stepWatcher is a log that calls a function, if one is set, after each step of a transfer.
type stepWatcher struct {
	slog.Handler
	after *atomic.Pointer[func(step int64)]
}

func (stepWatcher) Enabled(context.Context, slog.Level) bool { return true }
func (w stepWatcher) WithAttrs([]slog.Attr) slog.Handler     { return w }

func (w stepWatcher) Handle(_ context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if after := w.after.Load(); attr.Key == "step" && after != nil {
			(*after)(attr.Value.Int64())
		}
	}
	return nil
}

// watched is a cluster of three whose transfers can be held up.
type watched struct {
	t     *testing.T
	nodes []*testNode
	disks []*memfs.FS
	after atomic.Pointer[func(step int64)]
	model twin.Store
	r     *rand.Rand
	fence pb.Fence
}

func startWatched(t *testing.T, seed uint64) *watched {
	c := &watched{t: t, r: rand.New(rand.NewPCG(seed, 0)), fence: pb.Fence{Writer: 1}}
	for i := range 3 {
		c.disks, c.nodes = append(c.disks, memfs.New()), append(c.nodes, nil)
		c.start(i, c.nodes[:i]...)
	}
	awaitHealthy(t, c.nodes...)
	c.write(c.nodes[0], town(c.r, 3000, 20))
	return c
}

func (c *watched) start(i int, join ...*testNode) {
	config := member(string(rune('a'+i)), join...)
	config.Logger, config.NoRebalance = slog.New(stepWatcher{after: &c.after}), true
	c.nodes[i] = startOn(c.t, c.disks[i], config)
}

// write is a writer with a fence, and with the patience of the Go client's.
func (c *watched) write(n *testNode, b *point.Batch) {
	retry(c.t, func() error {
		c.fence.Epoch++
		_, err := n.send(&pb.WriteRequest{Stream: "s", Columns: wire.EncodeColumns(b), Fence: &c.fence})
		return err
	})
	c.model.Write(b)
}

// cutPower stops a node with only what it had synced, and returns what waits for its end.
func (c *watched) cutPower(i int) (wait func()) {
	n := c.nodes[i]
	c.disks[i].SetHook(func(call memfs.Call) error { return unless(!call.Mutates, "no power") })
	c.disks[i] = c.disks[i].Crash(c.r)
	var stopping sync.WaitGroup
	n.abandoned = true
	stopping.Go(func() { _ = n.stop() })
	other := c.nodes[(i+1)%3]
	eventually(c.t, func() error { return unless(!other.router.IsUp(n.id), "it is still up") })
	return stopping.Wait
}

// wantNoLeftOvers waits until the groups hold just what the catalog lists, and none of it is frozen.
func (c *watched) wantNoLeftOvers() {
	n := c.nodes[0]
	eventually(c.t, func() error {
		view, active, intended := must(n.catalog.Load().Current(n.ctx)), int64(0), 0
		for _, g := range view.Groups {
			loads, err := n.router.Loads(n.ctx, g.ID, nil)
			if err != nil {
				return err
			}
			active, intended = active+loads.Active, intended+view.SubdomainsIn(g.ID)
		}
		if listed := len(n.placed()); len(view.Transfers) > 0 || int(active) != listed || intended != listed {
			return fmt.Errorf("%d subdomains are listed, %d intended and %d active, with transfers %v", listed, intended, active, view.Transfers)
		}
		return nil
	})
	c.write(n, town(c.r, 300, 20))
	wantAllAgree(c.t, &c.model, c.nodes...)
}

func TestStoppingAnyLeaderAtAnyStepOfATransferLosesAndDoublesNothing(t *testing.T) {
	t.Parallel()
	for victim, role := range []string{"the catalog's", "a source's", "a target's"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			c := startWatched(t, uint64(victim))
			for step := int64(1); step <= 6 && !t.Failed(); step++ {
				c.stopLeaderAfter(step, victim)
				c.wantNoLeftOvers()
			}
		})
	}
}

// stopLeaderAfter moves a subdomain between two groups, while each of the three
// leaders is another node, and writes before, during and after.
func (c *watched) stopLeaderAfter(step int64, victim int) {
	t := c.t
	s := awaitHealthy(t, c.nodes...)
	leaders, groups := []int{int(s.Catalog.Leader[0] - 'a')}, []uint64(nil)
	for _, g := range s.Groups {
		if g.Leader != s.Catalog.Leader {
			leaders, groups = append(leaders, int(g.Leader[0]-'a')), append(groups, g.Id)
		}
	}
	survivor := c.nodes[leaders[(victim+1)%3]]
	check(t, survivor.mover.Load().Move(t.Context(), survivor.placed()[0].ID, groups[0], nil))

	reached, resume := make(chan int64), make(chan struct{})
	c.after.Store(new(func(done int64) {
		if done == step {
			c.after.Store(nil)
		}
		reached <- done
		<-resume
	}))
	var moving sync.WaitGroup
	source := survivor.placed()[0].ID
	moving.Go(func() { _ = survivor.mover.Load().Move(t.Context(), source, groups[1], nil) }) // it may be undone
	for done := int64(0); done < step; {
		if done = <-reached; done < 3 { // so that there is something to copy once it is frozen
			c.write(survivor, town(c.r, 200, 20))
		}
		if done < step {
			resume <- struct{}{}
		}
	}
	stopped := c.cutPower(leaders[victim])
	close(resume)
	c.write(survivor, town(c.r, 200, 20))
	retry(t, func() error { return survivor.agrees("s", &c.model, query.Selection{}) })
	stopped()
	c.start(leaders[victim], survivor)
	moving.Wait()
	awaitHealthy(t, c.nodes...)
}

// A node that has not heard of a transfer asks its source. That must not answer once a target has taken a write.
func TestNoTwoGroupsServeAPointAtAnyStep(t *testing.T) {
	t.Parallel()
	c := startWatched(t, 1)
	n := c.nodes[0]
	source := n.placed()[0]
	serves := func(sub catalog.Subdomain) bool {
		_, _, err := n.router.Count(t.Context(), sub.Group, group.Read{Subdomains: []uint64{sub.ID}}, query.Selection{})
		return !errors.Is(err, group.ErrStale)
	}
	var got []string
	c.after.Store(new(func(step int64) {
		transfer := must(n.catalog.Load().Current(t.Context())).Transfers[0]
		got = append(got, fmt.Sprint(step, serves(source), serves(transfer.Targets[0])))
	}))
	check(t, n.mover.Load().Move(t.Context(), source.ID, source.Group%3+1, nil))
	if want := []string{"1 true false", "2 true false", "3 true false", "4 true false", "5 false false", "6 false true"}; !slices.Equal(got, want) {
		t.Errorf("after each step, the source and the target serve: %q", got)
	}
}

func TestAPipelinedWriterSeesNoErrorAndKeepsItsOrderThroughTransfers(t *testing.T) {
	t.Parallel()
	c := startWatched(t, 2)
	n, other := c.nodes[1], c.nodes[2]
	// One transfer in three is aborted while its source is frozen.
	var transfers atomic.Int32
	c.after.Store(new(func(step int64) {
		if step == 3 && transfers.Add(1)%3 == 0 {
			check(t, other.catalog.Load().Advance(t.Context(), must(other.catalog.Load().Current(t.Context())).Transfers[0].ID, catalog.Aborted, "a test"))
		}
	}))
	call, moved := must(n.Write(t.Context())), make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		defer close(moved)
		for r := rand.New(rand.NewPCG(2, 1)); transfers.Load() < 18; {
			if err := other.rearrange(r); err != nil {
				t.Error(err)
				return
			}
		}
	})
	window := make(chan struct{}, 16)
	running.Go(func() {
		defer func() { _ = call.CloseSend() }()
		for {
			select {
			case <-moved:
				return
			case window <- struct{}{}:
			}
			b := town(c.r, 100, 2)
			c.model.Write(b)
			_ = call.Send(&pb.WriteRequest{Stream: "s", Columns: wire.EncodeColumns(b)}) // Recv says why not
		}
	})
	_, err := call.Recv()
	for ; err == nil; _, err = call.Recv() {
		<-window
	}
	if running.Wait(); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	c.after.Store(nil)
	wantAllAgree(t, &c.model, c.nodes...)
	c.wantNoLeftOvers()
}

func TestAQueryThatIsHalfReadStaysExactThroughTransfers(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	c := startWatched(t, 3)
	n := c.nodes[0]
	for shard := range int64(3) {
		b := town(c.r, 25_000, 1000)
		for row := range b.Time {
			b.Time[row] += shard * 1e12
		}
		c.write(n, b)
	}
	for _, order := range []pb.Order{pb.Order_ORDER_UNSPECIFIED, pb.Order_ORDER_TIME} {
		call := must(n.Query(t.Context(), &pb.QueryRequest{Stream: "s", Order: order, Columnar: true}))
		first := must(wire.DecodeColumns(must(call.Recv()).Columns))
		for range 10 {
			check(t, c.nodes[1].rearrange(c.r))
		}
		got := must(readAll(call))
		for row := range first.Len() {
			got = append(got, first.Point(row))
		}
		if err := c.model.Check(query.Selection{}, got); err != nil {
			t.Errorf("%v: %v", order, err)
		}
	}
}

func TestAnOperatorIsToldWhyATransferCannotBe(t *testing.T) {
	n := startInMemory(t)
	check(t, errors.Join(n.write("s", onePoint("a", 0)), n.write("s", onePoint("a", 1e15))))
	m, ctx := n.mover.Load(), t.Context()
	check(t, errors.Join(m.Split(ctx, 1, false, nil), m.Split(ctx, 3, true, nil)))
	for want, err := range map[string]error{
		"there is no subdomain 1": m.Split(ctx, 1, false, nil),
		"the groups are 1":        m.Move(ctx, 2, 2, nil),
		"of different shards":     m.Merge(ctx, 2, 4, nil),
		"share a whole side":      m.Merge(ctx, 4, 5, nil),
		"must be neighbours":      m.Merge(ctx, 4, 4, nil),
		"no other storage node":   m.Drain(ctx, n.self.Name, true, nil),
		"there is no node":        m.Remove(ctx, "nobody", nil),
	} {
		if !errors.Is(err, catalog.ErrRefused) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	check(t, m.Merge(ctx, 5, 6, nil))
	if count := must(n.count("s", query.Selection{})); count != 2 || len(n.placed()) != 3 {
		t.Errorf("%d points are in %v", count, n.placed())
	}
}
