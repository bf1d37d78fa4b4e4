package node

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/node/internal/group"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func withSuffix(fsys vfs.FS, dir, suffix string) []string {
	return slices.DeleteFunc(files(fsys, dir), func(path string) bool { return !strings.HasSuffix(path, suffix) })
}

func (n *testNode) replicaNumber(id uint64) uint64 {
	g, _ := n.view().Group(id)
	replica, _ := g.On(n.id)
	return replica.Number
}

func TestQueriesGoOnFromGoodCopiesWhileDamagedTreesAreFetchedAgain(t *testing.T) {
	t.Parallel()
	c := startWatched(t, 1)
	c.write(c.nodes[0], town(c.r, 60_000, 1000))
	check(t, c.nodes[0].compact())
	// No copy is whole, but each part is sound in two.
	var damaged []string
	for i, disk := range c.disks {
		for _, path := range withSuffix(disk, "data/groups", ".sst") {
			if strings.Contains(path, "trees") {
				flipBit(t, disk, path, int64(len(must(vfs.ReadFile(disk, path)))*(2+i)/6))
				damaged = append(damaged, filepath.Base(path))
			}
		}
	}
	for _, n := range c.nodes {
		check(t, c.model.Check(query.Selection{}, must(n.query(&pb.QueryRequest{Stream: "s", Columnar: true}))))
		for _, g := range n.replicas.all() {
			g.Scrub(t.Context())
		}
	}
	eventually(t, func() error {
		c.write(c.nodes[1], town(c.r, 100, 1000))
		sel := query.Selection{IDs: []string{fmt.Sprint(c.r.IntN(1000))}}
		retry(t, func() error { return c.nodes[2].erase("s", sel) })
		c.model.Delete(sel)
		for _, disk := range c.disks {
			for _, path := range withSuffix(disk, "data", ".sst") {
				if slices.Contains(damaged, filepath.Base(path)) {
					return fmt.Errorf("%s is still there", path)
				}
			}
		}
		return unless(len(damaged) > 0, "nothing was damaged")
	})
	wantAllAgree(t, &c.model, c.nodes...)
}

func TestAReplicaWhoseDiskFailsAWriteIsRebuiltAndItsNodeGoesOn(t *testing.T) {
	t.Parallel()
	c := startWatched(t, 1)
	id := c.nodes[0].placed()[0].Group
	for i, n := range c.nodes[:2] {
		before, failing := n.replicaNumber(id), n.replicas.group(id)
		c.disks[i].SetHook(func(call memfs.Call) error {
			return unless(call.Op != "Sync" || !strings.HasPrefix(call.Path, n.directory.groupDir(id)) || failing.Err() != nil, "the disk failed")
		})
		c.write(n, town(c.r, 100, 20))
		eventually(t, func() error { return unless(n.replicaNumber(id) > before, "the replica is still number %d", before) })
		awaitHealthy(t, c.nodes...)
		wantAllAgree(t, &c.model, c.nodes...)
	}
}

func TestANodeThatStartsWithDamagedLogsIsRebuiltFromTheOthers(t *testing.T) {
	t.Parallel()
	c := startWatched(t, 1)
	check(t, c.nodes[0].stop())
	for _, path := range withSuffix(c.disks[0], "data", "STABLE") {
		flipBit(t, c.disks[0], path, 20)
	}
	c.write(c.nodes[1], town(c.r, 100, 20))
	wantTurnedAway(t, c.disks[0], member("a"), "pass --join a node that is up")
	c.start(0, c.nodes[1])
	awaitHealthy(t, c.nodes...)
	check(t, c.nodes[1].stop())
	c.write(c.nodes[0], town(c.r, 100, 20))
	c.start(1, c.nodes[0])
	awaitHealthy(t, c.nodes...)
	wantAllAgree(t, &c.model, c.nodes...)
}

func TestAFailedReplicaIsKeptWhileTheOthersAreNoMajority(t *testing.T) {
	t.Parallel()
	var model twin.Store
	nodes, disks := startCluster(t, 2)
	fill(t, nodes[0], &model, 1)
	before, failing := nodes[1].replicaNumber(1), nodes[1].replicas.group(1)
	disks[1].SetHook(func(call memfs.Call) error {
		return unless(call.Op != "Sync" || !strings.Contains(call.Path, "groups/1") || failing.Err() != nil, "the disk failed")
	})
	_ = failing.Snapshot(t.Context())
	<-failing.Done()
	fill(t, nodes[0], &model, 2)
	awaitHealthy(t, nodes...)
	if wantAllAgree(t, &model, nodes...); nodes[1].replicaNumber(1) != before {
		t.Error("the replica was written off")
	}
}

func TestTheScrubWritesAnewWhatAStartWouldRefuse(t *testing.T) {
	fsys := memfs.New()
	n := startOn(t, fsys, Config{})
	check(t, errors.Join(n.write("s", onePoint("a", 0)), n.compact(), n.write("s", onePoint("b", 0)), n.write("s", onePoint("c", 0))))
	for _, suffix := range []string{identityFile, "STABLE", "SNAPSHOT", "MANIFEST", ".log"} {
		for _, path := range withSuffix(fsys, "data", suffix) {
			flipBit(t, fsys, path, 50)
		}
	}
	n.scrub(t.Context())
	if count := must(startOn(t, fsys.Crash(nil), Config{}).count("s", query.Selection{})); count != 3 {
		t.Errorf("%d points are left", count)
	}
}

func TestANodeThatStaysDownIsReplacedAndFilledWhenItReturns(t *testing.T) {
	t.Parallel()
	var model twin.Store
	var nodes []*testNode
	config, disk := func(name string) Config {
		c := member(name, nodes...)
		c.ReplaceAfter = time.Second
		return c
	}, memfs.New()
	for _, name := range []string{"a", "b", "c"} {
		nodes = append(nodes, startOn(t, memfs.New(), config(name)))
	}
	last := startOn(t, disk, config("d"))
	awaitHealthy(t, append(nodes, last)...)
	fill(t, last, &model, 1)
	check(t, last.mover.Load().Move(t.Context(), last.placed()[0].ID, 4, nil))
	check(t, last.stop())
	eventually(t, func() error {
		s := must(nodes[0].Status(t.Context(), new(pb.StatusRequest)))
		return unless(s.Healthy && len(s.Groups) == 3 && s.Nodes[3].State == pb.NodeState_NODE_STATE_DOWN, "the status is %v", s)
	})
	fill(t, nodes[0], &model, 2)
	wantAllAgree(t, &model, nodes...)

	nodes = append(nodes, startOn(t, disk, config("d")))
	eventually(t, func() error {
		return unless(len(awaitHealthy(t, nodes...).Groups) == 4 && len(nodes[0].view().GroupsOn(last.id)) == 3, "it has not been filled")
	})
	wantAllAgree(t, &model, nodes...)
}

func TestAJoinCanBeUndone(t *testing.T) {
	t.Parallel()
	var model twin.Store
	nodes, _ := startCluster(t, 2)
	fill(t, nodes[0], &model, 1)
	m := nodes[1].mover.Load()
	if err := m.Remove(t.Context(), "a", nil); !strings.Contains(fmt.Sprint(err), "drain") {
		t.Errorf("a removal before the drain: got %v", err)
	}
	check(t, m.Drain(t.Context(), "a", true, nil))
	if s := must(nodes[1].Status(t.Context(), new(pb.StatusRequest))); s.Nodes[0].State != pb.NodeState_NODE_STATE_DRAINING || len(s.Groups) != 1 {
		t.Errorf("the status is %v", s)
	}
	check(t, m.Remove(t.Context(), "a", nil))
	if err := <-nodes[0].Failed(); !strings.Contains(err.Error(), "it was removed") {
		t.Errorf("the node ended with %v", err)
	}
	check(t, nodes[0].stop())
	awaitHealthy(t, nodes[1])
	fill(t, nodes[1], &model, 2)
	wantAllAgree(t, &model, nodes[1])
}

// fillUp writes until that is refused for want of room.
func fillUp(t *testing.T, n *testNode, stream string, model *twin.Store) {
	for r := rand.New(rand.NewPCG(1, 0)); ; {
		b := town(r, 5000, 1e6)
		var err error
		retry(t, func() error {
			if err = n.write(stream, b); status.Code(err) == codes.ResourceExhausted {
				return nil
			}
			return err
		})
		if err != nil {
			wantStatus(t, err, codes.ResourceExhausted, "the disk is full on")
			return
		}
		model.Write(b)
	}
}

func TestAFullDiskRefusesWritesServesReadsAndRecoversByADrop(t *testing.T) {
	t.Parallel()
	var model twin.Store
	fsys := memfs.New()
	fsys.SetSize(6 << 20)
	n := startOn(t, fsys, Config{})
	fillUp(t, n, "s", &model)
	check(t, errors.Join(n.agrees("s", &model, query.Selection{}), n.stop()))
	n = startOn(t, fsys, Config{})
	check(t, errors.Join(n.agrees("s", &model, query.Selection{}), n.drop("s")))
	eventually(t, func() error { return n.write("other", onePoint("a", 0)) })
}

func TestALoneNodeOutlivesADiskThatSomethingElseHasFilled(t *testing.T) {
	t.Parallel()
	var model twin.Store
	fsys := memfs.New()
	n := startOn(t, fsys, Config{})
	fill(t, n, &model, 1)
	check(t, n.disk.KeepReserve())
	fsys.SetSize(1 << 30)
	free, _, _ := fsys.Space("")
	fsys.SetSize(1<<30 - free)

	// As one does that was admitted just before.
	late := must(group.WriteEntry(group.WriteRequest{Parts: []group.Part{{Subdomain: n.placed()[0].ID, Points: town(rand.New(rand.NewPCG(1, 0)), 5000, 1)}}}))
	if _, err := n.replicas.group(1).Propose(t.Context(), late)(t.Context()); !vfs.IsFull(err) {
		t.Errorf("a write in flight: got %v", err)
	}
	wantStatus(t, n.write("s", onePoint("a", 0)), codes.ResourceExhausted, "full")
	retry(t, func() error { return n.agrees("s", &model, query.Selection{}) })
	fsys.SetSize(0)
	fill(t, n, &model, 2)
	wantAllAgree(t, &model, n, startOn(t, fsys.Crash(nil), Config{}))
}

func TestOneFullDiskOfThreeStopsNothingAndTwoRefuseWrites(t *testing.T) {
	t.Parallel()
	c := startWatched(t, 1)
	id := c.nodes[0].placed()[0].Group
	placed, _ := c.nodes[0].view().Group(id)
	leader := slices.IndexFunc(c.nodes, func(n *testNode) bool { return n.id == placed.Replicas[0].Node })
	other := c.nodes[(leader+2)%3]
	c.disks[leader].SetSize(1)
	for range 3 {
		c.write(other, town(c.r, 5000, 20))
	}
	leaveFree(c.disks[(leader+1)%3], 2<<20) // retries may have logged any amount
	eventually(t, func() error { return unless(!other.router.HasRoom(id), "the group has room") })
	wantStatus(t, other.write("s", town(c.r, 1, 1)), codes.ResourceExhausted, c.nodes[leader].self.Name)
	retry(t, func() error { return other.agrees("s", &c.model, query.Selection{}) })
	for _, disk := range c.disks {
		disk.SetSize(0)
	}
	awaitHealthy(t, c.nodes...)
	eventually(t, func() error { return unless(c.nodes[0].router.HasRoom(id), "the group has no room") })
	c.wantNoLeftOvers()
}
