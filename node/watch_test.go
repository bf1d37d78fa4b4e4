package node

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// watcher is one call of Watch, on stream "s". It notes points by their ids.
type watcher struct {
	t      *testing.T
	call   pb.WatchService_WatchClient
	stop   func()
	seen   []string
	resume string
}

func (n *testNode) tryWatch(t *testing.T, req *pb.WatchRequest) (*watcher, error) {
	ctx, stop := context.WithTimeout(n.ctx, time.Minute)
	t.Cleanup(stop)
	req.Stream = "s"
	w := &watcher{t: t, call: must(pb.NewWatchServiceClient(n.conn).Watch(ctx, req)), stop: stop}
	return w, w.next()
}

func (n *testNode) watch(t *testing.T, req *pb.WatchRequest) *watcher {
	t.Helper()
	w, err := n.tryWatch(t, req)
	check(t, err)
	return w
}

func (w *watcher) next() error {
	resp, err := w.call.Recv()
	if err != nil {
		return err
	}
	for _, p := range resp.Points {
		w.seen = append(w.seen, p.Id)
	}
	for _, e := range resp.Events {
		w.seen = append(w.seen, fmt.Sprint(strings.TrimPrefix(e.Crossing.String(), "CROSSING_"), " ", e.Point.Id, " ", e.Point.Time.Seconds))
	}
	w.resume = resp.Resume
	return nil
}

// want reads as much as is wanted, which must be just that, in any order.
func (w *watcher) want(want ...string) {
	w.t.Helper()
	for len(w.seen) < len(want) {
		if err := w.next(); err != nil {
			w.t.Fatalf("after %d of %d: %v", len(w.seen), len(want), err)
		}
	}
	if slices.Sort(w.seen); !slices.Equal(w.seen, slices.Sorted(slices.Values(want))) {
		w.t.Fatalf("got %d: %.300s, want %d: %.300s", len(w.seen), fmt.Sprint(w.seen), len(want), fmt.Sprint(want))
	}
	w.seen = nil
}

// wantAtLeastOnce is want for all that has been seen so far, with any repeats.
func (w *watcher) wantAtLeastOnce(want []string) {
	w.t.Helper()
	for ; len(w.seen) < len(want); w.seen = slices.Compact(slices.Sorted(slices.Values(w.seen))) {
		check(w.t, w.next())
	}
	seen := w.seen
	w.want(want...)
	w.seen = seen
}

// named returns points across a town, each with an id of its own.
func named(prefix string, rows int, micros int64) (b *point.Batch, ids []string) {
	b = new(point.Batch)
	for row := range rows {
		ids = append(ids, fmt.Sprint(prefix, row))
		b.AppendFixed(ids[row], micros, int32(row%16)*1e5, int32(row/16%16)*1e5)
	}
	return b, ids
}

func TestAWatchGoesOnThroughTransfersShardsElectionsAndGroupsThatComeAndGo(t *testing.T) {
	t.Parallel()
	c := &watched{t: t, r: rand.New(rand.NewPCG(1, 0)), fence: pb.Fence{Writer: 1}, nodes: make([]*testNode, 3)}
	c.disks = []*memfs.FS{memfs.New(), memfs.New(), memfs.New()}
	c.start(0)
	n := c.nodes[0]
	c.write(n, town(c.r, 100, 20))
	w := n.watch(t, new(pb.WatchRequest))
	corner := &pb.WatchRequest{Selection: wire.EncodeSelection(query.Selection{Box: new(geo.Box)}), Events: true}
	events := n.watch(t, corner)
	var all, entered []string
	step := func(name string, micros int64) {
		t.Helper()
		b, ids := named(name, 200, micros)
		c.write(n, b)
		all, entered = append(all, ids...), append(entered, fmt.Sprint("ENTER ", ids[0], " ", micros/1e6))
		w.wantAtLeastOnce(all)
	}
	step("alone", 1e15)
	c.start(1, n)
	c.start(2, n)
	awaitHealthy(t, c.nodes...)
	check(t, n.mover.Load().Move(n.ctx, n.placed()[0].ID, 3, nil))
	step("moved", 1e15)
	step("shard", 1e14)

	home, _ := n.view().Group(3)
	leader := slices.IndexFunc(c.nodes, func(n *testNode) bool { return n.id == home.Nodes()[0] })
	check(t, c.nodes[leader].stop())
	step("elected", 1e15)
	c.start(leader, n)
	awaitHealthy(t, c.nodes...)

	check(t, n.mover.Load().Drain(n.ctx, c.nodes[leader].self.Name, true, nil))
	if !must(n.catalog.Load().Current(n.ctx)).IsGone(3) {
		t.Fatal("the drained node's group is still there")
	}
	step("drained", 1e15)
	events.want(entered...)

	b, ids := named("resumed", 200, 1e15)
	b.AppendFixed("moved0", 1e15+1e6, 1e5, 1e5)
	c.write(n, b)
	other := c.nodes[3-leader]
	other.watch(t, &pb.WatchRequest{Resume: w.resume}).want(append(ids, "moved0")...)
	corner.Resume = events.resume
	other.watch(t, corner).want("ENTER resumed0 1000000000", "EXIT moved0 1000000001")
}

func TestHistoryMeetsLiveWritesAndATokenFromItsMiddleSkipsNothing(t *testing.T) {
	n := startInMemory(t)
	b, ids := new(point.Batch), []string(nil)
	for i := range 60_000 {
		b.AppendFixed(fmt.Sprint(i), 1e15+int64(i/3), 0, 0)
		ids = append(ids, fmt.Sprint(i))
	}
	check(t, n.write("s", b))
	check(t, n.write("s", onePoint("older", 1e14)))
	check(t, n.write("s", onePoint("too old", 1e13)))
	req := &pb.WatchRequest{Selection: wire.EncodeSelection(query.Selection{From: new(time.UnixMicro(1e14))})}
	w := n.watch(t, req)
	for len(w.seen) < len(ids)*3/4 {
		check(t, w.next())
	}
	check(t, n.write("s", onePoint("late", 1e14)))
	req.Resume = w.resume
	again := n.watch(t, req)
	if check(t, again.next()); slices.Contains(again.seen, "older") {
		t.Error("the history began again from its start")
	}
	again.seen = append(again.seen, w.seen...)
	want := slices.Concat(ids, []string{"older", "late"})
	w.want(want...)
	again.seen = slices.Compact(slices.Sorted(slices.Values(again.seen)))
	again.wantAtLeastOnce(want)
}

func TestATokenOutlivesSnapshotsAndRestartsButACompactOnlyIfItHasCaughtUp(t *testing.T) {
	t.Parallel()
	disk := memfs.New()
	n := startOn(t, disk, Config{})
	check(t, n.write("s", onePoint("before", 0)))
	w := n.watch(t, new(pb.WatchRequest))
	behind := w.resume
	check(t, n.write("s", onePoint("a", 0)))
	check(t, n.replicas.group(1).Snapshot(t.Context()))
	w.want("a")
	check(t, n.stop())
	var printed strings.Builder
	if check(t, inspect(&printed, disk, "data/groups/1/TAIL")); !strings.Contains(printed.String(), "writes     2") {
		t.Errorf("inspect prints %s", &printed)
	}

	n = startOn(t, disk, Config{})
	w = n.watch(t, &pb.WatchRequest{Resume: behind})
	w.want("a")
	check(t, n.write("s", onePoint("b", 0)))
	check(t, n.compact())
	w.want("b")
	_, err := n.tryWatch(t, &pb.WatchRequest{Resume: behind})
	wantStatus(t, err, codes.OutOfRange, "token has expired")
	check(t, n.stop())
	if kept := withSuffix(disk, "data", "TAIL"); len(kept) > 0 {
		t.Errorf("after a compact there is %v", kept)
	}

	n = startOn(t, disk, Config{})
	check(t, n.write("s", onePoint("c", 0)))
	n = startOn(t, disk.Crash(nil), Config{})
	w = n.watch(t, &pb.WatchRequest{Resume: w.resume})
	w.want("c")

	check(t, n.drop("s"))
	for err = nil; err == nil; {
		err = w.next()
	}
	wantStatus(t, err, codes.NotFound, "was dropped")
	check(t, n.write("s", onePoint("d", 0)))
	_, err = n.tryWatch(t, &pb.WatchRequest{Resume: w.resume})
	wantStatus(t, err, codes.InvalidArgument, "another stream")
}

func TestAStalledWatcherHoldsNobodyUpAndCatchesUpOrIsTold(t *testing.T) {
	n := startOn(t, memfs.New(), Config{Memory: minMemory})
	check(t, n.write("s", onePoint("before", 1e15)))
	prompt, slow, lost := n.watch(t, new(pb.WatchRequest)), n.watch(t, new(pb.WatchRequest)), n.watch(t, new(pb.WatchRequest))
	write := func(batches int) (all []string) {
		for range batches {
			b, ids := named(fmt.Sprint(rand.Int32N(1e4), "-"), 4000, 1e15)
			check(t, n.write("s", b))
			prompt.want(ids...)
			all = append(all, ids...)
		}
		return all
	}
	slow.want(write(12)...) // more than its queue holds, and less than the group keeps
	write(12)
	var err error
	for err == nil {
		err = lost.next()
	}
	wantStatus(t, err, codes.OutOfRange, "fell behind")
}

// A watch that is stopped after each write must give the events of one that is not.
func TestEventsAreTheSameAcrossResumes(t *testing.T) {
	for _, dwell := range []time.Duration{0, 5 * time.Second} {
		n, r := startInMemory(t), rand.New(rand.NewPCG(1, 0))
		check(t, n.write("s", onePoint("maker", -1e6)))
		sel := query.Selection{Box: &geo.Box{West: 10, South: 0, East: 20, North: 0}}
		request := func(resume string) *pb.WatchRequest {
			return &pb.WatchRequest{Selection: wire.EncodeSelection(sel), Events: true, Dwell: durationpb.New(dwell), Resume: resume}
		}
		steady := n.watch(t, request(""))
		resume, total := steady.resume, 0
		var lons [3]int32
		for round := range int64(40) {
			b, last := new(point.Batch), fmt.Sprint("last", round)
			for id := range lons {
				if r.IntN(4) == 0 {
					lons[id] = 15 - lons[id]
				}
				if r.IntN(4) > 0 {
					b.AppendFixed(fmt.Sprint(id), round*3e6, lons[id], 0)
				}
			}
			b.AppendFixed(last, 1000e6, 15, 0)
			b.AppendFixed(last, 2000e6, 15, 0)
			check(t, n.write("s", b))
			if round > 0 {
				late := new(point.Batch)
				late.AppendFixed(fmt.Sprint("last", round-1), 1500e6, 0, 0)
				check(t, n.write("s", late))
			}
			for !slices.Contains(steady.seen, "ENTER "+last+" 1000") {
				check(t, steady.next())
			}
			w := n.watch(t, request(resume))
			w.want(steady.seen...)
			for first := resume; w.resume == first; {
				check(t, w.next())
			}
			w.want()
			w.stop()
			resume, total, steady.seen = w.resume, total+len(steady.seen), nil
		}
		if total < 50 {
			t.Errorf("with a dwell of %v there were only %d events", dwell, total)
		}
	}
}

func TestAResumeLeavesOutWhatHasExpiredSince(t *testing.T) {
	n := startInMemory(t)
	check(t, n.write("s", onePoint("before", 0)))
	w := n.watch(t, new(pb.WatchRequest))
	check(t, n.write("s", onePoint("old", time.Now().Add(-2*time.Hour).UnixMicro())))
	check(t, n.write("s", onePoint("new", time.Now().UnixMicro())))
	must(n.SetStream(t.Context(), &pb.SetStreamRequest{Name: "s", Retention: durationpb.New(time.Hour)}))
	n.watch(t, &pb.WatchRequest{Resume: w.resume}).want("new")
}

func TestAResumeLeavesOutWhatWasTransferredAndThenDeleted(t *testing.T) {
	t.Parallel()
	c := startWatched(t, 6)
	n := c.nodes[0]
	events := &pb.WatchRequest{Selection: wire.EncodeSelection(query.Selection{Box: new(geo.World())}), Events: true}
	events.Resume = n.watch(t, events).resume
	b, ids := named("ship", 4, 1e15)
	for row := range b.Len() {
		b.AddAttr("owner").Append(row, point.Text("old"))
	}
	c.write(n, b)
	for _, sub := range n.placed() {
		check(t, n.mover.Load().Move(n.ctx, sub.ID, sub.Group%3+1, nil))
	}
	check(t, n.erase("s", query.Selection{IDs: ids[:2]}))
	c.nodes[1].watch(t, &pb.WatchRequest{Resume: events.Resume}).want(ids[2:]...)
	c.nodes[1].watch(t, events).want("ENTER ship2 1000000000", "ENTER ship3 1000000000")

	again, _ := named("ship", 1, 1e15)
	c.write(n, again)
	owned := query.Selection{Where: []query.Filter{must(query.ParseFilter("owner = old"))}}
	c.nodes[2].watch(t, &pb.WatchRequest{Selection: wire.EncodeSelection(owned), Resume: events.Resume}).want(ids[2:]...)
}

func TestAWatchMissesNothingWhenALeaderLosesPower(t *testing.T) {
	t.Parallel()
	c := startWatched(t, 7)
	status, home := awaitHealthy(t, c.nodes...), c.nodes[0].placed()[0].Group
	held := slices.IndexFunc(status.Groups, func(g *pb.Group) bool { return g.Id == home })
	victim := int(status.Groups[held].Leader[0] - 'a')
	n := c.nodes[(victim+1)%3]
	survivor, orphan := n.watch(t, new(pb.WatchRequest)), c.nodes[victim].watch(t, new(pb.WatchRequest))
	b, before := named("before", 200, 1e15)
	c.write(n, b)
	defer c.cutPower(victim)()
	b, after := named("after", 200, 1e15)
	c.write(n, b)
	survivor.want(slices.Concat(before, after)...)
	n.watch(t, &pb.WatchRequest{Resume: orphan.resume}).want(slices.Concat(before, after)...)
}
