package node

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/node/internal/disk"
	"github.com/octrail/octrail/node/internal/group"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// leaveFree shrinks a disk to what it holds and so many bytes more.
func leaveFree(fsys *memfs.FS, bytes int64) {
	const plenty = 1 << 30
	fsys.SetSize(plenty)
	free, _, _ := fsys.Space("")
	fsys.SetSize(plenty - free + bytes)
}

func TestALoneStoreOpensOnADiskWithNothingFree(t *testing.T) {
	var model twin.Store
	fsys := memfs.New()
	n := startOn(t, fsys, Config{})
	fill(t, n, &model, 1)
	for range 3 {
		check(t, n.stop())
		leaveFree(fsys, 0)
		n = startOn(t, fsys, Config{})
		check(t, n.agrees("s", &model, query.Selection{}))
	}
	wantStatus(t, n.write("s", onePoint("a", 0)), codes.ResourceExhausted, "full")
	check(t, n.drop("s"))
	if tables := withSuffix(fsys, "data", ".sst"); len(tables) > 0 {
		t.Errorf("the drop left %v", tables)
	}
	fsys.SetSize(0)
	check(t, n.write("s", onePoint("a", 0)))
}

func TestAStartWithNoRoomAndNoReserveFailsAtOnceAndHarmsNothing(t *testing.T) {
	fsys := memfs.New()
	n := startOn(t, fsys, Config{})
	check(t, errors.Join(n.write("s", onePoint("a", 0)), n.stop(), fsys.RemoveAll("data/"+disk.ReserveName), fsys.SyncDir("data")))
	for free := int64(0); ; free += 40 { // so that each write of a start is the one to fail
		image := fsys.Crash(nil)
		leaveFree(image, free)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		started, err := start(ctx, Config{Dir: "data"}, image)
		if cancel(); err == nil && free > 0 {
			check(t, started.Close())
			return
		}
		if !strings.Contains(fmt.Sprint(err), "the disk of data is full") {
			t.Fatalf("with %d bytes free: got %v", free, err)
		}
		image.SetSize(0)
		if count := must(startOn(t, image, Config{}).count("s", query.Selection{})); count != 1 {
			t.Fatalf("after a start with %d bytes free, there are %d points", free, count)
		}
	}
}

func TestASmallBatchDoesNotSpendTheReserve(t *testing.T) {
	fsys := memfs.New()
	n := startOn(t, fsys, Config{})
	check(t, errors.Join(n.write("s", onePoint("a", 0)), n.disk.KeepReserve()))
	before := len(must(vfs.ReadFile(fsys, "data/"+disk.ReserveName)))
	leaveFree(fsys, 4<<10) // for the election that follows, but not for the batch
	part := group.Part{Subdomain: n.placed()[0].ID, Points: town(rand.New(rand.NewPCG(1, 0)), 300, 1)}
	if _, err := n.replicas.group(1).Propose(t.Context(), must(group.WriteEntry(group.WriteRequest{Parts: []group.Part{part}})))(t.Context()); !vfs.IsFull(err) {
		t.Errorf("got %v", err)
	}
	if after := len(must(vfs.ReadFile(fsys, "data/"+disk.ReserveName))); after != before {
		t.Errorf("the reserve went from %d to %d bytes", before, after)
	}
}

func TestAFullFollowerIsNamedByCompactAndVerifyAndFreedByADrop(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	c := startWatched(t, 1)
	a, full := c.nodes[0], c.nodes[2]
	retry(t, func() error { return a.write("big", town(c.r, 50_000, 1e6)) })
	check(t, a.compact())
	leaveFree(c.disks[2], 0)
	eventually(t, func() error {
		return unless(a.isFull(full.id) && full.replicas.group(3).Leader() != "" && !strings.Contains(full.replicas.group(3).Leader(), full.id), "it leads")
	})
	retry(t, func() error { return a.write("big", town(c.r, 50_000, 1e6)) })

	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
	defer cancel()
	_, err := a.Compact(ctx, new(pb.CompactRequest))
	wantStatus(t, err, codes.ResourceExhausted, "node c: the disk is full")
	if report := must(a.Verify(ctx, new(pb.VerifyRequest))); !strings.Contains(fmt.Sprint(report.Problems), "its disk is full") {
		t.Errorf("verify finds %q", report.Problems)
	}

	retry(t, func() error { return a.drop("big") })
	eventually(t, func() error {
		s := must(a.Status(t.Context(), new(pb.StatusRequest)))
		free, _, _ := c.disks[2].Space("")
		return unless(s.Healthy && free > 256<<10, "%d bytes are free, and the status is %v", free, s)
	})
	wantAllAgree(t, &c.model, c.nodes...)
}

func TestALeaderStopsThoughItsFollowerHasNoRoom(t *testing.T) {
	t.Parallel()
	nodes, disks := startCluster(t, 2)
	fill(t, nodes[0], new(twin.Store), 1)
	disks[1].SetSize(1)
	nodes[0].replicas.group(1).Propose(t.Context(), must(group.MarkEntry(false)))
	eventually(t, func() error { return unless(nodes[1].replicas.group(1).Stalled(), "the follower has room") })
	check(t, nodes[0].replicas.group(1).Close())
	disks[1].SetSize(0)
}

func TestRebuildsThatDoNotHelpComeEverMoreRarely(t *testing.T) {
	var j jam
	wait := func(now replicaRoom) (waited time.Duration) {
		for waited = time.Second; !j.isDue(now, time.Second) && waited < 24*time.Hour; {
			waited += time.Second
		}
		return waited
	}
	stalled, dropped := replicaRoom{full: true, stalled: true}, replicaRoom{full: true, holdsDropped: true}
	for i, c := range []struct {
		now  replicaRoom
		want time.Duration
	}{
		{stalled, stalledPatience},
		{stalled, 2 * stalledPatience},
		{dropped, 4 * droppedPatience},
		{replicaRoom{full: true, keepsUp: true}, 24 * time.Hour},
		{dropped, 8 * droppedPatience},
		{replicaRoom{holdsDropped: true, keepsUp: true}, 24 * time.Hour},
		{dropped, droppedPatience},
	} {
		if got := wait(c.now); got != c.want {
			t.Errorf("step %d: due after %v, want %v", i, got, c.want)
		} else if got < 24*time.Hour {
			j.rebuilt()
		}
	}
}
