package node

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/coordinator"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/router"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

func (n *testNode) erase(stream string, sel query.Selection) error {
	_, err := n.Delete(n.ctx, &pb.DeleteRequest{Stream: stream, Selection: wire.EncodeSelection(sel)})
	return err
}

func (n *testNode) retain(d time.Duration) error {
	_, err := n.SetStream(n.ctx, &pb.SetStreamRequest{Name: "s", Retention: durationpb.New(d)})
	return err
}

// meddler stands between an eraser and its cluster.
type meddler struct {
	*router.Router
	around func(id uint64, apply func() (group.Result, error)) (group.Result, error)
	clocks []time.Time
}

func (m meddler) ApplyOnce(ctx context.Context, id uint64, entry group.Entry) (group.Result, error) {
	return m.around(id, func() (group.Result, error) { return m.Router.ApplyOnce(ctx, id, entry) })
}

func (m meddler) Clocks(context.Context, []string, uint64) []time.Time { return m.clocks }

func (n *testNode) eraserWith(m meddler) *coordinator.Eraser {
	m.Router = n.router
	return &coordinator.Eraser{Coordinator: n.api.Coordinator, Catalog: n.catalog.Load(), Cluster: m}
}

func TestDeletesMeetTransfers(t *testing.T) {
	t.Parallel()
	c := startWatched(t, 4)
	for step := int64(1); step <= 6; step++ {
		c.deleteAfter(step)
	}
	c.deleteAcrossAMerge()
	c.wantNoLeftOvers()
}

// deleteAfter holds a move at a step until its source has answered a delete.
func (c *watched) deleteAfter(step int64) {
	t, n := c.t, c.nodes[0]
	sel, source := query.Selection{IDs: []string{fmt.Sprint(step)}}, n.placed()[0]
	answered := make(chan struct{})
	tell := sync.OnceFunc(func() { close(answered) })
	eraser := n.eraserWith(meddler{around: func(id uint64, apply func() (group.Result, error)) (group.Result, error) {
		result, err := apply()
		if id == source.Group {
			tell()
		}
		return result, err
	}})
	deleted := make(chan error, 1)
	c.after.Store(new(func(done int64) {
		if done == step {
			c.after.Store(nil)
			go func() {
				defer tell()
				deleted <- eraser.Delete(t.Context(), "s", sel)
			}()
			<-answered
		}
	}))
	var told []string
	check(t, n.mover.Load().Move(t.Context(), source.ID, source.Group%3+1, func(line string) { told = append(told, line) }))
	if undone := strings.Contains(fmt.Sprint(told), "points were deleted meanwhile"); undone != (step == 2) {
		t.Errorf("with a delete after step %d, the move went %q", step, told)
	}
	check(t, <-deleted)
	c.model.Delete(sel)
	check(t, c.nodes[1].agrees("s", &c.model, query.Selection{}))
}

// deleteAcrossAMerge lets a delete reach one subdomain, and the next only once the two are
// merged. What was written to the first in between must stay.
func (c *watched) deleteAcrossAMerge() {
	t, n, m := c.t, c.nodes[0], c.nodes[0].mover.Load()
	check(t, m.Split(t.Context(), n.placed()[0].ID, false, nil))
	early := n.placed()[0]
	for _, sub := range n.placed()[1:] {
		check(t, m.Move(t.Context(), sub.ID, early.Group%3+1, nil))
	}
	late, sel := n.placed()[1], query.Selection{IDs: []string{"0"}}
	again := new(point.Batch)
	for _, p := range c.model.Select(sel) {
		b := new(point.Batch)
		if check(t, b.Append(p)); early.Extent().Contains(b.Time[0], hilbert.Value(b.Lon[0], b.Lat[0])) {
			again.AppendRows(b, []uint32{0})
		}
	}
	applied, merged, deleted := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	tell := sync.OnceFunc(func() { close(applied) })
	eraser := n.eraserWith(meddler{around: func(id uint64, apply func() (group.Result, error)) (group.Result, error) {
		if id == late.Group {
			<-merged
		}
		defer tell()
		return apply()
	}})
	go func() { deleted <- eraser.Delete(t.Context(), "s", sel) }()
	<-applied
	c.model.Delete(sel)
	c.write(n, again)
	err := m.Merge(t.Context(), early.ID, late.ID, nil)
	close(merged)
	check(t, errors.Join(err, <-deleted, unless(again.Len() > 0, "nothing was written again"), n.agrees("s", &c.model, query.Selection{})))
}

func TestAReplicaThatMissedADeleteDoesNotKeepItsTree(t *testing.T) {
	t.Parallel()
	c := startWatched(t, 5)
	n, sel := c.nodes[0], query.Selection{IDs: []string{"3"}}
	retry(t, n.compact)
	check(t, c.nodes[2].stop())
	retry(t, func() error { return n.erase("s", sel) })
	c.model.Delete(sel)
	retry(t, n.compact)
	c.start(2, n)
	awaitHealthy(t, c.nodes...)
	wantAllAgree(t, &c.model, c.nodes...)
}

func TestAFullDiskTakesADeleteAndCompactFreesIt(t *testing.T) {
	t.Parallel()
	var model twin.Store
	fsys := memfs.New()
	fsys.SetSize(6 << 20)
	n, sel := startOn(t, fsys, Config{}), query.Selection{From: new(time.UnixMicro(1e15 + 1))}
	fillUp(t, n, "s", &model)
	model.Delete(sel)
	check(t, errors.Join(n.erase("s", sel), n.agrees("s", &model, query.Selection{}), n.compact()))
	eventually(t, func() error { return n.write("other", onePoint("a", 0)) })
}

func TestBadDeletesAndSettingsAreRefused(t *testing.T) {
	n := startInMemory(t)
	check(t, n.write("s", onePoint("a", 0)))
	byID := query.Selection{IDs: []string{"a"}}
	wantStatus(t, n.erase("s", query.Selection{}), codes.InvalidArgument, "drop the stream")
	wantStatus(t, n.erase("t", byID), codes.NotFound, "the streams are: s")
	byID.Where = []query.Filter{must(query.ParseFilter("v > 1"))}
	wantStatus(t, n.erase("s", byID), codes.InvalidArgument, "not by attribute")
	newer := &pb.DeleteRequest{Stream: "s", Selection: &pb.Selection{Ids: byID.IDs}}
	newer.Selection.ProtoReflect().SetUnknown([]byte{15 << 3, 1})
	_, refusal := n.Delete(n.ctx, newer)
	wantStatus(t, refusal, codes.InvalidArgument, "too old")
	if (query.Selection{IDs: []string{}, To: new(time.Now())}).ValidateDelete() == nil {
		t.Error("a list of ids that came out empty would delete every object's points")
	}
	wantStatus(t, n.retain(-time.Hour), codes.InvalidArgument, "retention is -1h")
	_, err := n.SetStream(n.ctx, &pb.SetStreamRequest{Name: "s"})
	wantStatus(t, err, codes.InvalidArgument, "nothing to set")
	if count := must(n.count("s", query.Selection{})); count != 1 {
		t.Errorf("%d points are left", count)
	}
}

// writeAges writes a point that is years old, and one for each of the last ten hours.
func (n *testNode) writeAges(t *testing.T) {
	b := new(point.Batch)
	for hours := range 10 {
		b.AppendFixed("new", time.Now().Add(-time.Duration(hours)*time.Hour).UnixMicro(), int32(hours), 0)
	}
	check(t, errors.Join(n.write("s", b), n.write("s", onePoint("old", 1e15))))
}

// rows counts what the trees hold, expired or not.
func (n *testNode) rows() (total int64) {
	for _, sub := range n.placed() {
		count, _, err := n.router.Count(n.ctx, sub.Group, group.Read{Subdomains: []uint64{sub.ID}}, query.Selection{})
		total += must(count, err)
	}
	return total
}

func TestExpiredPointsLeaveAnswersAtOnceAndNeverComeBack(t *testing.T) {
	fsys := memfs.New()
	n := startOn(t, fsys, Config{})
	n.writeAges(t)
	wantLive := func(when string, rows int64) {
		t.Helper()
		s := must(n.GetStream(n.ctx, &pb.GetStreamRequest{Name: "s"})).Stream
		count, found := must(n.count("s", query.Selection{})), must(n.query(&pb.QueryRequest{Stream: "s", Columnar: true}))
		if count != 4 || len(found) != 4 || s.Points != 4 || time.Since(s.First.AsTime()).Round(time.Hour) != 3*time.Hour || n.rows() != rows {
			t.Errorf("%s: counted %d and found %d of %d in %v", when, count, len(found), n.rows(), s)
		}
		if before := must(n.count("s", query.Selection{To: new(time.Now().Add(-5 * time.Hour))})); before != 0 {
			t.Errorf("%s: counted %d before the cutoff", when, before)
		}
		late := must(n.send(&pb.WriteRequest{Stream: "s", Columns: wire.EncodeColumns(onePoint("old", 1e15))}))
		if late.Written != 0 || late.Rejected[0].Reason != string(point.Expired) {
			t.Errorf("%s: an old point got %v", when, late)
		}
	}
	check(t, n.retain(210*time.Minute))
	wantLive("at once", 11)
	check(t, n.retain(0))
	wantLive("lengthened", 11)
	check(t, errors.Join(n.catalog.Load().Snapshot(n.ctx), n.stop()))
	n = startOn(t, fsys, Config{})
	wantLive("restarted", 11)
	check(t, n.compact())
	if wantLive("compacted", 4); n.placed()[0].Shape.From <= 1e15 {
		t.Error("the old shard is still there")
	}
}

func TestExpiredPointsStayWhileClocksDisagreeOrATransferCopiesThem(t *testing.T) {
	t.Parallel()
	c := startWatched(t, 6)
	n, now := c.nodes[0], time.Now()
	n.writeAges(t)
	all := n.rows()
	check(t, n.retain(210*time.Minute))
	for _, other := range c.nodes {
		if count := must(other.count("s", query.Selection{})); count != 4 {
			t.Errorf("%s counts %d", other.self.Name, count)
		}
	}
	_, err := n.eraserWith(meddler{clocks: []time.Time{now, now.Add(time.Hour), now.Add(24 * time.Hour)}}).Purge(t.Context(), "")
	if !errors.Is(err, catalog.ErrRefused) || n.rows() != all {
		t.Errorf("with three times: got %v, and %d of %d rows", err, n.rows(), all)
	}

	purged, source := make(chan error, 1), n.placed()[0]
	c.after.Store(new(func(step int64) {
		if step != 2 {
			return
		}
		go func() { // with one clock a year fast
			_, err := n.eraserWith(meddler{clocks: []time.Time{now, now, now.AddDate(1, 0, 0)}}).Purge(t.Context(), "")
			purged <- err
		}()
		eventually(t, func() error {
			s, _ := n.view().Stream("s")
			return unless(s.Floor() > point.MinTime, "nothing has expired")
		})
	}))
	check(t, errors.Join(n.mover.Load().Move(t.Context(), source.ID, source.Group%3+1, nil), <-purged))
	if rows := n.rows(); rows != 4 {
		t.Errorf("%d rows are left", rows)
	}
}
