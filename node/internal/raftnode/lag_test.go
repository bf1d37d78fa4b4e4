package raftnode

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/octrail/octrail/internal/vfs/memfs"
)

// startCopying starts a replica whose copies of snapshots last until finish is called.
func (g *group) startCopying(id string, disk *memfs.FS) (r *replica, copies *atomic.Int64, finish func()) {
	copies, finished := new(atomic.Int64), new(atomic.Bool)
	r = g.start(id, disk, func(_ *Config, machine *list) {
		machine.onCopy = func() error {
			for copies.Add(1); !finished.Load() && g.Context().Err() == nil; {
				time.Sleep(time.Millisecond)
			}
			return nil
		}
	})
	return r, copies, func() { finished.Store(true) }
}

func TestReplicaIsNotReadyOnTheStrengthOfACallFromBeforeItsOutage(t *testing.T) {
	inGroup(t, "abc", func(g *group) {
		g.write(5)
		g.agree()
		disk := g.stop("c")
		time.Sleep(aWhile)
		g.write(5)
		must(g, g.leader().Snapshot(g.Context()))
		c, copies, finish := g.startCopying("c", disk)
		g.await("the copy to begin", func() bool { return copies.Load() > 0 })
		if c.Ready() {
			g.Error("a replica that is still copying is ready")
		}
		finish()
		g.agree()
	})
}

func TestLogIsKeptWhileASnapshotIsBeingCopied(t *testing.T) {
	inGroup(t, "a", func(g *group) {
		g.write(5)
		a := g.leader()
		must(g, a.Snapshot(g.Context()))
		g.write(5)
		must(g, a.takeSnapshot(true))
		_, copies, finish := g.startCopying("b", memfs.New())
		g.reshape(Members{Voters: ids("a"), Nonvoters: ids("b")})
		g.await("the copy to begin", func() bool { return copies.Load() > 0 })
		for range 3 {
			g.write(5)
			must(g, a.takeSnapshot(true))
		}
		finish()
		if g.agree(); copies.Load() != 1 {
			g.Errorf("it took %d copies", copies.Load())
		}
	})
}

func TestSnapshotWaitsForAFollowerThatIsALittleBehindButNotForOneThatIsDown(t *testing.T) {
	inGroup(t, "abc", func(g *group) {
		c, copies, finish := g.startCopying("c", g.stop("c"))
		finish()
		g.write(1)
		g.agree()
		a := g.leader()
		g.await("c to count as caught up", func() bool { return a.isCaughtUp("c") })
		c.disk.SetHook(func(call memfs.Call) error {
			if call.Op == "Sync" {
				<-time.After(maxLag / 20)
			}
			return nil
		})
		for range 3 {
			g.write(1)
		}
		must(g, a.Snapshot(g.Context()))
		if g.agree(); copies.Load() > 0 {
			g.Error("the follower needed the whole snapshot")
		}

		g.stop("c")
		g.write(1)
		began := time.Now()
		if must(g, a.Snapshot(g.Context())); time.Since(began) > maxLag/2 {
			g.Errorf("with a follower down, a snapshot took %v", time.Since(began))
		}
	})
}

func TestFullBarrierWaitsForWhatAFollowerHasApplied(t *testing.T) {
	inGroup(t, "abc", func(g *group) {
		a := g.leader()
		must(g, a.FullBarrier(g.Context()))
		if last := a.raft.LastIndex(); a.FullBarrier(g.Context()) != nil || a.raft.LastIndex() != last {
			g.Error("a barrier on an idle log failed, or wrote to it")
		}
		a.machine.onApply = func(string) error {
			time.Sleep(aWhile)
			return nil
		}
		a.Propose(g.Context(), []byte(item(0)))
		g.await("a follower to apply it", func() bool { return len(g.replicas["b"].machine.held()) == 1 })
		if err := a.FullBarrier(g.Context()); err != nil || len(a.machine.held()) != 1 {
			g.Errorf("the leader passed with %v, and %v", a.machine.held(), err)
		}
	})
}

func TestVoterElectsACandidateWhosePromotionItMissed(t *testing.T) {
	inGroup(t, "ab", func(g *group) {
		g.start("c", memfs.New(), nil)
		g.reshape(Members{Voters: ids("ab"), Nonvoters: ids("c")})
		g.write(1)
		g.agree()
		a := g.leader()
		g.await("c to count as caught up", func() bool { return a.isCaughtUp("c") })
		disk := g.stop("b")
		must(g, a.carryOut(g.Context(), change{promote, "c"}))
		g.write(1)
		g.stop("a")
		g.start("b", disk, nil)
		g.write(1)
		g.agree()
	})
}
