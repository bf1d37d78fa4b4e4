package node

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

func recoverDisk(t *testing.T, fsys vfs.FS, others ...string) (report Recovery) {
	t.Helper()
	check(t, recoverOn(t.Context(), fsys, "data", others, func(r Recovery) error {
		report = r
		return nil
	}))
	return report
}

// awaitCaughtUp returns once a node's replicas have all that was acknowledged, and its disk as a power cut then leaves it.
func awaitCaughtUp(t *testing.T, n *testNode, disk *memfs.FS) *memfs.FS {
	t.Helper()
	must(n.catalog.Load().Current(t.Context()))
	for id, g := range n.replicas.all() {
		check(t, g.Await(t.Context(), must(n.router.Apply(t.Context(), id, must(group.ActivateEntry(nil))))))
	}
	return disk.Crash(nil)
}

// copyTree puts a directory of one disk on another, in place of what is there.
func copyTree(t *testing.T, from vfs.FS, dir string, to vfs.FS, as string) {
	check(t, to.RemoveAll(as))
	for _, path := range files(from, dir) {
		copied := filepath.Join(as, strings.TrimPrefix(path, dir))
		check(t, errors.Join(vfs.MakeDir(to, filepath.Dir(copied)), vfs.WriteFile(to, copied, must(vfs.ReadFile(from, path)))))
	}
}

func TestOneOfThreeIsRecoveredAndGrowsAgainWhileTheOldNodesAreKeptOut(t *testing.T) {
	t.Parallel()
	c := startWatched(t, 5)
	check(t, c.nodes[0].mover.Load().Split(t.Context(), c.nodes[0].placed()[0].ID, false, nil))
	check(t, c.nodes[0].compact())
	c.write(c.nodes[0], town(c.r, 500, 20))
	disk, old := awaitCaughtUp(t, c.nodes[2], c.disks[2]), c.nodes[2]
	wantFailure(t, recoverOn(t.Context(), c.disks[2], "data", nil, nil), "is in use by")
	check(t, old.stop())

	refusal := errors.New("no")
	if err := recoverOn(t.Context(), disk, "data", nil, func(Recovery) error { return refusal }); !errors.Is(err, refusal) {
		t.Fatal(err)
	}
	wantTurnedAway(t, disk, Config{}, "is one node of a cluster")
	if r := recoverDisk(t, disk); fmt.Sprint(r.LostNodes) != "[a b]" || len(r.Groups) != 3 || len(r.Gaps)+len(r.Strays)+len(r.Damage)+len(r.LostGroups) > 0 {
		t.Errorf("it reports %+v", r)
	}

	// The other two were only cut off. They go on as a majority, and call the survivor where it was.
	again := member("")
	again.Listen, again.HTTP, again.Peer, again.Gossip = old.Addr(), "127.0.0.1:0", old.self.PeerAddr, old.self.GossipAddr
	survivor := startOn(t, disk, again)
	wantAllAgree(t, &c.model, survivor)
	retry(t, func() error { return c.nodes[0].write("s", town(c.r, 500, 20)) })
	c.write(survivor, town(c.r, 500, 20))
	check(t, c.nodes[0].stop())
	wantTurnedAway(t, c.disks[0], member("a", survivor), "of another cluster")

	nodes := []*testNode{survivor, startOn(t, memfs.New(), member("a", survivor)), startOn(t, memfs.New(), member("b", survivor))}
	eventually(t, func() error { return unless(len(awaitHealthy(t, nodes...).Groups) == 3, "it has not three groups") })
	check(t, survivor.stop())
	c.write(nodes[1], town(c.r, 500, 20))
	retry(t, func() error { return nodes[2].agrees("s", &c.model, query.Selection{}) })
}

// A survivor's logs each stop at a moment of their own. So this puts its disk together
// from what it held at different steps of a transfer.
func TestRecoveryLosesNoPointThatAnyMixOfLogsHolds(t *testing.T) {
	t.Parallel()
	c := startWatched(t, 6)
	n := c.nodes[0]
	source := n.placed()[0]
	target := source.Group%3 + 1
	moments := []*memfs.FS{awaitCaughtUp(t, n, c.disks[0])}
	c.after.Store(new(func(int64) { moments = append(moments, awaitCaughtUp(t, n, c.disks[0])) }))
	check(t, n.mover.Load().Move(t.Context(), source.ID, target, nil))
	moments = append(moments, awaitCaughtUp(t, n, c.disks[0]))
	check(t, n.drop("s"))
	dropped := awaitCaughtUp(t, n, c.disks[0])
	for _, n := range c.nodes {
		check(t, n.stop())
	}
	copyTree(t, moments[4], "data/groups", dropped, "data/groups")
	if r := recoverDisk(t, dropped); len(r.Gaps)+len(r.Strays)+len(r.Damage) > 0 || len(withSuffix(dropped, "data/groups", ".sst")) > 0 {
		t.Errorf("of a stream that was dropped, it keeps %q and reports %+v", withSuffix(dropped, "data/groups", ".sst"), r)
	}
	for _, mix := range []struct {
		catalog, source, target int // 0 is before the transfer, and 7 after it
		gaps, strays            int
	}{
		{1, 1, 1, 0, 0}, {2, 2, 2, 0, 0}, {3, 3, 3, 0, 0}, {4, 4, 4, 0, 0}, {6, 6, 6, 0, 0},
		{5, 5, 5, 1, 0}, // nothing shows that the target has had its last chunk
		{1, 7, 7, 0, 0}, {4, 3, 0, 0, 0}, {7, 0, 7, 0, 0},
		{0, 7, 7, 1, 1}, {7, 0, 0, 1, 1},
	} {
		disk := moments[mix.catalog].Crash(nil)
		for id, moment := range map[uint64]int{source.Group: mix.source, target: mix.target} {
			dir := group.DurableDir(n.directory.groupDir(id))
			copyTree(t, moments[moment], dir, disk, dir)
		}
		r := recoverDisk(t, disk)
		if len(r.Gaps) != mix.gaps || len(r.Strays) != mix.strays {
			t.Fatalf("%v: it reports %+v", mix, r)
		}
		recovered := startOn(t, disk, Config{})
		got := must(recovered.query(&pb.QueryRequest{Stream: "s", Columnar: true}))
		for _, stray := range r.Strays {
			got = append(got, must(recovered.query(&pb.QueryRequest{Stream: stray.Name, Columnar: true}))...)
		}
		if err := errors.Join(c.model.Check(query.Selection{}, got), recovered.write("s", town(c.r, 50, 20)), recovered.stop()); err != nil {
			t.Errorf("%v: %v", mix, err)
		}
	}
}

// twoHalves returns the disks of a cluster of two that keeps one copy, each with some of the points.
func twoHalves(t *testing.T) (disks []*memfs.FS, model *twin.Store) {
	keepsOne := member("a")
	keepsOne.Replicas, keepsOne.NoRebalance = 1, true
	disks, model = []*memfs.FS{memfs.New(), memfs.New()}, new(twin.Store)
	a := startOn(t, disks[0], keepsOne)
	b, points := startOn(t, disks[1], member("b", a)), town(rand.New(rand.NewPCG(7, 0)), 200, 20)
	awaitHealthy(t, a, b)
	retry(t, func() error { return a.write("s", points) })
	model.Write(points)
	if len(a.placed()) == 1 {
		check(t, a.mover.Load().Split(t.Context(), a.placed()[0].ID, false, nil))
	}
	for i, sub := range a.placed() {
		if id := min(uint64(i+1), 2); sub.Group != id {
			check(t, a.mover.Load().Move(t.Context(), sub.ID, id, nil))
		}
	}
	check(t, a.compact())
	disks = []*memfs.FS{awaitCaughtUp(t, a, disks[0]), awaitCaughtUp(t, b, disks[1])}
	check(t, errors.Join(b.stop(), a.stop()))
	return disks, model
}

func TestRecoveryFromSurvivorsThatLackSomeGroups(t *testing.T) {
	t.Parallel()
	disks, model := twoHalves(t)
	both := disks[1].Crash(nil)
	copyTree(t, disks[0], "data", both, "other")

	wantJustTheGapLost := func(disk *memfs.FS, r Recovery) {
		t.Helper()
		if len(r.Gaps) != 1 || len(r.LostGroups) != 1 || r.Gaps[0].Partly {
			t.Fatalf("it reports %+v", r)
		}
		var left, all point.Batch
		for _, p := range model.Select(query.Selection{}) {
			check(t, all.Append(p))
			if value := hilbert.Value(all.Lon[all.Len()-1], all.Lat[all.Len()-1]); value < r.Gaps[0].HilbertFrom || value >= r.Gaps[0].HilbertTo {
				check(t, left.Append(p))
			}
		}
		n, want := startOn(t, disk, Config{}), new(twin.Store)
		want.Write(&left)
		wantAllAgree(t, want, n)
		check(t, n.write("s", &all))
		wantAllAgree(t, model, n)
	}
	t.Run("alone", func(t *testing.T) { wantJustTheGapLost(disks[1], recoverDisk(t, disks[1])) })
	t.Run("with its own replicas damaged", func(t *testing.T) {
		disk := both.Crash(nil)
		for _, dir := range []string{"data/catalog", "data/groups"} {
			check(t, vfs.WriteFile(disk, withSuffix(disk, dir, "STABLE")[0], []byte("rot")))
		}
		wantFailure(t, recoverOn(t.Context(), disk, "data", nil, nil), "restore a backup")
		r := recoverDisk(t, disk, "other")
		wantJustTheGapLost(disk, r)
		if kept := slices.DeleteFunc(withSuffix(disk, "data", ".sst"), func(path string) bool { return !strings.Contains(path, damagedSuffix) }); len(r.Damage) != 2 || len(kept) == 0 {
			t.Errorf("it reports %q, and keeps %q", r.Damage, kept)
		}
	})
	t.Run("with a table damaged", func(t *testing.T) {
		alone, disk := both.Crash(nil), both.Crash(nil)
		copyTree(t, both, "data", disk, "sound")
		table := slices.DeleteFunc(withSuffix(both, "data/groups", ".sst"), func(path string) bool { return !strings.Contains(path, ".snapshot") })[0]
		flipBit(t, alone, table, 100)
		flipBit(t, disk, table, 100)
		if r := recoverDisk(t, alone); len(r.Groups) != 1 || len(r.Groups[0].Damage) != 1 {
			t.Errorf("alone, it reports %+v", r)
		}
		r := recoverDisk(t, disk, "sound", "other")
		if slices.ContainsFunc(r.Groups, func(g RecoveredGroup) bool { return g.Dir == "data" || len(g.Damage) > 0 }) {
			t.Errorf("with a sound copy, it reports %+v", r)
		}
		wantAllAgree(t, model, startOn(t, disk, Config{}))
	})
	t.Run("together, whenever the power is cut", func(t *testing.T) {
		r := rand.New(rand.NewPCG(7, 1))
		var cuts []*memfs.FS
		var mu sync.Mutex
		check(t, recoverOn(t.Context(), both, "data", []string{"other"}, func(Recovery) error {
			both.SetHook(func(call memfs.Call) error {
				mu.Lock()
				defer mu.Unlock()
				if call.Op == "SyncDir" {
					cuts = append(cuts, both.Crash(r))
				}
				return nil
			})
			return nil
		}))
		both.SetHook(nil)
		wantAllAgree(t, model, startOn(t, both.Crash(nil), Config{}))
		resumed := 0
		for _, disk := range cuts {
			if identity := must(readIdentity(disk, "data/IDENTITY")); identity.RecoveringFrom != "" {
				resumed++
				wantTurnedAway(t, disk, Config{}, "has not finished")
			} else if identity.ClusterId != must(readIdentity(disk, "other/IDENTITY")).ClusterId {
				continue // it had finished
			}
			recoverDisk(t, disk, "other")
			n := startOn(t, disk, Config{})
			check(t, errors.Join(n.agrees("s", model, query.Selection{}), n.stop()))
		}
		if resumed < 5 {
			t.Errorf("only %d cuts were in the middle", resumed)
		}
	})
}
