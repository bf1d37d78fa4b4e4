package raftnode

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	"github.com/octrail/octrail/internal/vfs/memfs"
)

// aWhile is time for several elections. Like all times here it is the bubble's,
// whose clock moves only when everything waits.
const aWhile = 5 * time.Second

// group is replicas named by letters. The founder is "a".
type group struct {
	*testing.T
	wires    *wires
	replicas map[string]*replica
	written  int
	warnings warnings
}

type replica struct {
	*Host
	disk    *memfs.FS
	machine *list
}

type warnings struct {
	mu   sync.Mutex
	text string
}

func (w *warnings) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text += string(line)
	return len(line), nil
}

func (w *warnings) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text
}

func ids(letters string) []string { return strings.Split(letters, "") }

// inGroup runs a test on a group with those voters, led by "a".
func inGroup(t *testing.T, voters string, test func(*group)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		g := &group{T: t, wires: newWires(), replicas: make(map[string]*replica)}
		for _, id := range ids(voters) {
			g.start(id, memfs.New(), nil)
		}
		g.reshape(Members{Voters: ids(voters)})
		test(g)
	})
}

func (g *group) start(id string, disk *memfs.FS, adjust func(*Config, *list)) *replica {
	g.Helper()
	c, machine := testConfig(disk)
	c.ID, c.Network = id, g.wires.end(id)
	c.Logger = slog.New(slog.NewTextHandler(&g.warnings, &slog.HandlerOptions{Level: slog.LevelWarn}))
	if adjust != nil {
		adjust(&c, machine)
	}
	must(g, Create(disk, testDir, id, id == "a"))
	g.replicas[id] = &replica{mustOpen(g, c), disk, machine}
	return g.replicas[id]
}

// stop returns what a power cut would leave of a replica.
func (g *group) stop(id string) *memfs.FS {
	r := g.replicas[id]
	delete(g.replicas, id)
	must(g, r.Close())
	return r.disk.Crash(nil)
}

// stopDamaged also spoils the last frame of its log.
func (g *group) stopDamaged(id string) *memfs.FS {
	disk := g.stop(id)
	paths, err := listSuffix(disk, testDir, segmentSuffix)
	must(g, err)
	data := readFile(g, disk, paths[len(paths)-1])
	return withFile(g, disk, paths[len(paths)-1], flipped(data, 8*len(data)-1))
}

func (g *group) await(what string, done func() bool) {
	g.Helper()
	for start := time.Now(); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			for id, r := range g.replicas {
				g.Logf("%s is %v in term %d, has entries up to %d, and knows %v", id, r.raft.State(), r.raft.CurrentTerm(), r.raft.LastIndex(), r.servers())
			}
			g.Fatalf("gave up waiting for %s; warnings:\n%s", what, &g.warnings)
		}
	}
}

// leading returns a replica that passes a barrier, or nil.
func (g *group) leading() *replica {
	for _, id := range slices.Sorted(maps.Keys(g.replicas)) {
		if r := g.replicas[id]; r.Barrier(g.Context()) == nil {
			return r
		}
	}
	return nil
}

func (g *group) leader() (r *replica) {
	g.Helper()
	g.await("a leader", func() bool { r = g.leading(); return r != nil })
	return r
}

func (g *group) reshape(want Members) {
	g.Helper()
	g.await(fmt.Sprintf("%+v", want), func() bool {
		done, _ := g.leader().Reshape(g.Context(), want)
		return done
	})
}

// staysUnsettled checks that for a while the leader makes none but those voters.
func (g *group) staysUnsettled(want Members, voters string) {
	g.Helper()
	for range 20 {
		leader := g.leader()
		done, err := leader.Reshape(g.Context(), want)
		if got := fmt.Sprint(leader.voters()); done || err != nil || got != fmt.Sprint(ids(voters)) {
			g.Fatalf("Reshape gave %v and %v, with voters %s", done, err, got)
		}
		time.Sleep(aWhile / 20)
	}
}

func (g *group) write(n int) {
	g.Helper()
	must(g, propose(g.Context(), g.leader().Host, g.written, g.written+n, nil))
	g.written += n
}

// agree waits for every running replica to hold just what was written.
func (g *group) agree() {
	g.Helper()
	var want []string
	for n := range g.written {
		want = append(want, item(n))
	}
	for id, r := range g.replicas {
		g.await(id+" to catch up", func() bool { return slices.Equal(r.machine.held(), want) && r.Ready() })
	}
}

func TestNewReplicaVotesOnlyOnceItHasCaughtUp(t *testing.T) {
	inGroup(t, "ab", func(g *group) {
		g.write(3 * entriesPerSync)
		g.wires.split("c")
		c, want := g.start("c", memfs.New(), nil), Members{Voters: ids("abc")}
		g.staysUnsettled(want, "ab")
		if err := c.Barrier(g.Context()); !errors.Is(err, ErrNotLeader) || c.Ready() {
			g.Errorf("a replica that has heard nothing is ready, or its barrier gave %v", err)
		}
		g.wires.split()
		g.reshape(want)
		g.await("all to keep up", func() bool {
			got, _ := g.leader().CaughtUpVoters(g.Context())
			return slices.Equal(got, want.Voters)
		})
		g.stop("a")
		g.write(1)
		g.agree()
	})
}

func TestGroupMovesToOtherReplicasAndItsWantedLeader(t *testing.T) {
	inGroup(t, "abc", func(g *group) {
		g.write(5)
		for _, id := range ids("def") {
			g.start(id, memfs.New(), nil)
		}
		g.reshape(Members{Voters: ids("def"), Nonvoters: ids("b"), Leader: "e"})
		if leader := g.leader(); leader.id != "e" || fmt.Sprint(leader.servers()) != "[{Nonvoter b b} {Voter d d} {Voter e e} {Voter f f}]" {
			g.Errorf("%s leads %v", leader.id, leader.servers())
		}
		g.stop("a")
		g.stop("c")
		g.write(5)
		g.agree()
	})
}

func TestReplicaBehindTheLogCountsOnlyOnceItHasCopiedTheFiles(t *testing.T) {
	inGroup(t, "a", func(g *group) {
		g.write(5)
		must(g, g.leader().Snapshot(g.Context()))
		var copies atomic.Int64
		var mended atomic.Bool
		b := g.start("b", memfs.New(), func(_ *Config, machine *list) {
			machine.onCopy = func() error {
				copies.Add(1)
				return map[bool]error{false: errDisk}[mended.Load()]
			}
		})
		want := Members{Voters: ids("ab")}
		g.staysUnsettled(want, "a")
		if copies.Load() < 2 || b.directory.snapshots.current() != nil || b.Ready() || !strings.Contains(g.warnings.String(), errDisk.Error()) {
			g.Fatalf("after %d failed copies it holds %v; warnings:\n%s", copies.Load(), b.machine.held(), &g.warnings)
		}
		mended.Store(true)
		g.reshape(want)
		g.write(3)
		g.agree()
		if got := g.start("b", g.stop("b"), nil).machine.held(); len(got) < 5 {
			g.Errorf("it restored %v", got)
		}
		g.agree()
	})
}

func TestFailureOrCrashAtAnyCallWhileTakingASnapshotLosesNothing(t *testing.T) {
	for failAt, reached := int64(1), true; reached; failAt++ {
		inGroup(t, "abc", func(g *group) {
			g.write(2)
			g.agree()
			g.wires.split("c")
			g.write(3)
			must(g, errors.Join(g.replicas["a"].Snapshot(g.Context()), g.replicas["b"].Snapshot(g.Context())))
			c := g.replicas["c"]
			var calls atomic.Int64
			var failed atomic.Pointer[memfs.Call]
			c.disk.SetHook(func(call memfs.Call) error {
				if calls.Add(1) != failAt {
					return nil
				}
				failed.Store(&call)
				return errDisk
			})
			g.wires.split()
			g.await("the snapshot", func() bool { return failed.Load() != nil || len(c.machine.held()) == 5 && c.Ready() })
			synctest.Wait()
			c.disk.SetHook(nil) // or the call that fails could be one of stopping
			if reached = failed.Load() != nil; !reached {
				return
			}
			// Only a failure to gather the files is tried again.
			call := failed.Load()
			if isGathering := call.Op == "MkdirAll" || strings.HasSuffix(call.Path, incomingName) || strings.Contains(call.Path, incomingName+"/items"); !isGathering && !errors.Is(c.Err(), errDisk) {
				g.Errorf("%+v failed, and the replica says %v", *call, c.Err())
			}
			g.start("c", g.stop("c"), nil)
			g.write(1)
			g.agree()
		})
	}
}

func TestFollowerThatWasSentTheSnapshotBeforeGoesOnFromTheLog(t *testing.T) {
	inGroup(t, "a", func(g *group) {
		a := g.start("a", g.stop("a"), func(c *Config, _ *list) { c.SnapshotBytes = 1000 })
		outgrow := func() {
			for before := a.directory.snapshots.current(); a.directory.snapshots.current() == before; synctest.Wait() {
				g.write(1)
			}
		}
		var copies atomic.Int64
		copying := make(chan struct{})
		g.wires.split("b")
		g.start("b", memfs.New(), func(_ *Config, machine *list) {
			machine.onCopy = func() error { copies.Add(1); <-copying; return nil }
		})
		outgrow()
		g.staysUnsettled(Members{Voters: ids("ab")}, "a")
		outgrow()
		g.wires.split()
		g.await("a copy", func() bool { return copies.Load() > 0 })
		outgrow()
		close(copying)
		g.agree()
		left, err := listSuffix(a.disk, testDir, snapshotSuffix)
		if copies.Load() != 1 || len(left) != 1 || err != nil {
			g.Errorf("it made %d copies, and the leader keeps %v: %v", copies.Load(), left, err)
		}
	})
}

func TestOldLeaderWithALongerLogTakesTheSnapshotOfTheNew(t *testing.T) {
	inGroup(t, "abc", func(g *group) {
		g.write(2)
		a := g.replicas["a"]
		g.wires.split("a")
		if err := propose(g.Context(), a.Host, 100, 150, nil); err == nil {
			g.Fatal("a leader that was cut off acknowledged writes")
		}
		g.write(3)
		must(g, errors.Join(g.leader().Snapshot(g.Context()), g.replicas["b"].Snapshot(g.Context()), g.replicas["c"].Snapshot(g.Context())))
		g.wires.split()
		g.agree()
		g.write(3)
		g.reshape(Members{Voters: ids("abc"), Leader: "a"})
		g.write(3)
		g.agree()
	})
}

func TestLeaderReadsWithoutWritingButNotOnTheWordOfNonvoters(t *testing.T) {
	inGroup(t, "abc", func(g *group) {
		g.start("d", memfs.New(), nil)
		g.start("e", memfs.New(), nil)
		g.reshape(Members{Voters: ids("abc"), Nonvoters: ids("de")})
		a := g.replicas["a"]
		g.wires.split("c")
		before := a.LogBytes()
		if err := a.Barrier(g.Context()); err != nil || a.LogBytes() != before {
			g.Errorf("with a majority: %v, and the log went from %d bytes to %d", err, before, a.LogBytes())
		}
		g.wires.split(ids("ade")...)
		if err := a.Barrier(g.Context()); !errors.Is(err, ErrNotLeader) {
			g.Errorf("with only non-voters: %v", err)
		}
	})
}

// A leader whose disk hangs does not step down, as a paused process would not.
func TestOldLeaderPassesNoBarrierOnceANewOneHasWritten(t *testing.T) {
	inGroup(t, "abc", func(g *group) {
		a, hanging := g.replicas["a"], make(chan struct{})
		defer close(hanging)
		delete(g.replicas, "a")
		a.disk.SetHook(func(memfs.Call) error { <-hanging; return nil })
		a.Propose(g.Context(), []byte("lost"))
		synctest.Wait()
		g.wires.split("a")
		g.write(1)
		for _, side := range []string{"a", "b", "c"} {
			g.wires.split(side)
			if a.raft.State() != raft.Leader && side == "a" {
				g.Fatal("the old leader has stepped down")
			}
			ctx, cancel := context.WithTimeout(g.Context(), aWhile)
			if a.Barrier(ctx) == nil {
				g.Errorf("it passed a barrier with %s cut off", side)
			}
			cancel()
		}
	})
}

func TestResignedLeaderHandsOverAtOnceAndIsNotHandedBack(t *testing.T) {
	inGroup(t, "abc", func(g *group) {
		g.write(3)
		g.stop("b")
		start := time.Now()
		g.replicas["a"].Resign(g.Context())
		if leader := g.leader(); leader.id != "c" || time.Since(start) > 2*heartbeatTimeout {
			g.Fatalf("%s leads after %v", leader.id, time.Since(start))
		}
		g.agree()
		time.Sleep(aWhile)
		if _, err := g.leader().Reshape(g.Context(), Members{Voters: ids("abc"), Leader: "a"}); err == nil || g.leader().id != "c" {
			g.Errorf("handing back gave %v, and %s leads", err, g.leader().id)
		}
	})
}

// Its node answers no calls from then on, however long it takes to close.
func TestResignedReplicaLeadsNoMoreEvenIfItCouldNotHandOver(t *testing.T) {
	inGroup(t, "abc", func(g *group) {
		g.wires.split("a")
		ctx, cancel := context.WithTimeout(g.Context(), heartbeatTimeout/5)
		defer cancel()
		g.replicas["a"].Resign(ctx)
		g.wires.split()
		time.Sleep(aWhile)
		if g.leader().id == "a" {
			g.Error("it still leads")
		}
	})
	inGroup(t, "abc", func(g *group) {
		g.replicas["b"].Resign(g.Context())
		g.wires.split("c")
		g.write(1) // so that c cannot be elected
		g.stop("a")
		g.wires.split()
		time.Sleep(aWhile)
		if leader := g.leading(); leader != nil {
			g.Errorf("%s was elected", leader.id)
		}
	})
}

func TestLoneVoterThatResignsGoesOnLeading(t *testing.T) {
	inGroup(t, "a", func(g *group) {
		g.replicas["a"].Resign(g.Context())
		must(g, g.replicas["a"].Barrier(g.Context()))
	})
}

func TestReplicaThatLostAFrameVotesOnlyOnceItHasCaughtUp(t *testing.T) {
	inGroup(t, "abc", func(g *group) {
		g.wires.split("b")
		g.write(1)
		c, a := g.start("c", g.stopDamaged("c"), func(*Config, *list) { g.wires.split("a") }), g.stop("a")
		time.Sleep(aWhile)
		if g.leading() != nil || len(c.PossibleLoss()) != 1 {
			g.Fatalf("there is a leader without the last write, or the loss is in %v", c.PossibleLoss())
		}
		g.wires.split()
		g.start("a", a, nil)
		g.agree()
		if kept := keptFrames(g.T, c.disk); len(kept)+len(c.PossibleLoss()) > 0 {
			g.Errorf("%d cut frames are left, and %v reported", len(kept), c.PossibleLoss())
		}
		g.stop("a")
		g.write(1)
		g.agree()
	})
}

func TestReplicaThatLostItsPromotionDoesNotVote(t *testing.T) {
	inGroup(t, "ab", func(g *group) {
		g.start("c", memfs.New(), nil)
		g.reshape(Members{Voters: ids("abc")})
		time.Sleep(aWhile)
		g.stop("a")
		c := g.start("c", g.stopDamaged("c"), nil)
		time.Sleep(aWhile)
		if g.leading() != nil || len(c.voters()) != 2 {
			g.Errorf("there is a leader, or it knows of the voters %v", c.voters())
		}
	})
}

func TestOfTwoVotersTheOneThatLostAFrameElectsTheOther(t *testing.T) {
	inGroup(t, "ab", func(g *group) {
		g.write(1)
		b := g.stop("b")
		g.start("a", g.stopDamaged("a"), nil)
		g.start("b", b, nil)
		g.agree()
		if leader := g.leader(); leader.id != "b" {
			g.Errorf("%s leads", leader.id)
		}
	})
}

func TestHeartbeatThatComesDuringTheStartIsNotCatchingUp(t *testing.T) {
	inGroup(t, "abc", func(g *group) {
		g.write(1)
		g.agree()
		disk := g.stopDamaged("c")
		g.wires.split("c")
		c := g.start("c", disk, nil)
		resp, err := c.transport.admit(raft.RPC{Command: &raft.AppendEntriesRequest{
			RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("a"), Addr: []byte("a")},
			Term:      c.raft.CurrentTerm(),
		}})
		must(g, err)
		if !resp.(*raft.AppendEntriesResponse).Success || c.Ready() || len(c.PossibleLoss()) != 1 {
			g.Errorf("it answered %+v, is ready: %v, and reports %v", resp, c.Ready(), c.PossibleLoss())
		}
	})
}

// changing is a list that changes the group's members while its first snapshot is taken.
type changing struct {
	*list
	change func()
}

func (c changing) Snapshot() (Snapshot, error) {
	c.change()
	return c.list.Snapshot()
}

func TestSnapshotQuietlyWaitsOutAChangeOfMembers(t *testing.T) {
	inGroup(t, "a", func(g *group) {
		var a *replica
		a = g.start("a", g.stop("a"), func(c *Config, machine *list) {
			c.StateMachine = changing{machine, sync.OnceFunc(func() {
				a.raft.AddNonvoter("b", "b", 0, 0)
				time.Sleep(time.Millisecond)
			})}
		})
		g.write(1)
		must(g, a.Snapshot(g.Context()))
		if s := a.directory.snapshots.current(); len(s.Servers) != 2 || strings.Contains(g.warnings.String(), "take snapshot") {
			g.Errorf("the snapshot has %v; warnings:\n%s", s.Servers, &g.warnings)
		}
	})
}

func TestSnapshotWaitsOutAHandover(t *testing.T) {
	inGroup(t, "abc", func(g *group) {
		g.stop("b")
		g.write(3)
		a := g.replicas["a"]
		var handing sync.WaitGroup
		defer handing.Wait()
		handing.Go(func() { _ = a.carryOut(g.Context(), change{handOver, "b"}) }) // which lasts until it times out
		synctest.Wait()
		must(g, a.Snapshot(g.Context()))
	})
}

func TestFollowerSnapshotsQuietlyAndEmptiesItsLog(t *testing.T) {
	inGroup(t, "abc", func(g *group) {
		g.write(3)
		g.agree()
		b := g.replicas["b"]
		if err := b.Snapshot(g.Context()); err != nil || b.LogBytes() > 0 {
			g.Errorf("%d bytes of log are left: %v", b.LogBytes(), err)
		}
		must(g, g.start("b", g.stop("b"), nil).Snapshot(g.Context()))
		g.write(3)
		if g.agree(); g.warnings.String() != "" {
			g.Errorf("warnings:\n%s", &g.warnings)
		}
	})
}
