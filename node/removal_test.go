package node

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

func TestANodeIsNotWrittenOffIfItVotesInAGroupThatHasYetToSettle(t *testing.T) {
	t.Parallel()
	var model twin.Store
	a, diskB, diskC := startOn(t, memfs.New(), member("a")), memfs.New(), memfs.New()
	fill(t, a, &model, 1)
	check(t, a.compact())
	diskC.SetHook(func(call memfs.Call) error {
		return unless(!strings.Contains(call.Path, "groups/1/") || !strings.Contains(call.Path, ".sst"), "c is slow to copy")
	})
	c := startOn(t, diskC, member("c", a))
	b := startOn(t, diskB, member("b", a))
	eventually(t, func() error {
		_, voters := a.router.CaughtUp(t.Context(), 1)
		_, ofCatalog := a.router.CaughtUp(t.Context(), catalog.GroupID)
		isSpared := a.view().MayDismiss(b.self, true, nil) == nil // as far as the catalog can tell
		return unless(slices.Contains(voters, b.id) && len(ofCatalog) == 3 && isSpared, "the voters are %v and %v", voters, ofCatalog)
	})
	check(t, b.stop())

	var removing sync.WaitGroup
	removing.Go(func() {
		if err := c.catalog.Load().Remove(t.Context(), b.id); !errors.Is(err, catalog.ErrRefused) || !strings.Contains(err.Error(), "group 1 has no majority") {
			t.Errorf("removing it: got %v", err)
		}
	})
	_, err := catalog.Register(t.Context(), a.router, catalog.Registration{Node: catalog.Node{ID: "emptied", Name: "b"}, Replaces: b.id})
	if removing.Wait(); !errors.Is(err, catalog.ErrRefused) || t.Failed() {
		t.Fatalf("replacing it: got %v", err)
	}
	startOn(t, diskB, member("b", a))
	retry(t, func() error { return a.agrees("s", &model, query.Selection{}) })
}

func TestAQueryThatIsHalfReadStaysExactThroughADrain(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	config, disk := member("a"), memfs.New()
	config.Replicas, config.NoRebalance = 1, true
	a := startOn(t, memfs.New(), config)
	const rows = 300_000 // more than fit between the tree and the client
	points := new(point.Batch)
	for i := range int32(rows) {
		points.AppendFixed("a", int64(i), i%1000*1e4, 0)
	}
	check(t, a.write("s", points))
	b := startOn(t, disk, member("b", a))
	awaitHealthy(t, a, b)
	m := a.mover.Load()
	check(t, m.Move(t.Context(), a.placed()[0].ID, 2, nil))

	call := must(b.Query(t.Context(), &pb.QueryRequest{Stream: "s", Columnar: true}))
	times := must(wire.DecodeColumns(must(call.Recv()).Columns)).Time
	if !b.replicas.group(2).IsBeingRead() {
		t.Fatal("the query has read all already")
	}
	check(t, a.catalog.Load().Drain(t.Context(), b.id, true))
	eventually(t, func() error {
		return unless(b.view().IsGone(2) && len(b.replicas.all()) == 0 && a.replicas.group(2) == nil, "group 2 is still there")
	})
	rest, err := readAll(call)
	for _, p := range rest {
		times = append(times, p.Time.UnixMicro())
	}
	if slices.Sort(times); err != nil || !slices.Equal(times, points.Time) {
		t.Fatalf("got %d of %d points, and %v", len(times), rows, err)
	}
	eventually(t, func() error {
		left := must(disk.List(b.directory.join(groupsDir)))
		return unless(len(left) == 0, "b still has the files of groups %v", left)
	})
}

func TestCancellingADrainSaysWhatItDid(t *testing.T) {
	t.Parallel()
	a, config := startOn(t, memfs.New(), member("a")), member("b")
	config.Join, config.Roles = []string{a.Addr()}, []string{"ingest"}
	check(t, a.catalog.Load().Drain(t.Context(), startOn(t, memfs.New(), config).id, true))
	for _, want := range []string{"b is no longer drained", "b is not drained"} {
		var told []string
		check(t, a.mover.Load().Drain(t.Context(), "b", false, func(line string) { told = append(told, line) }))
		if !strings.Contains(fmt.Sprint(told), want) {
			t.Errorf("got %q, want %q", told, want)
		}
	}
}
