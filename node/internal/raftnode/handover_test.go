package raftnode

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/octrail/octrail/internal/vfs/memfs"
)

func TestHandoversToAHungReplicaLeaveTheGroupWriting(t *testing.T) {
	inGroup(t, "abc", func(g *group) {
		g.write(1)
		g.agree()
		hung := make(chan struct{})
		mend := sync.OnceFunc(func() { close(hung) })
		defer mend()
		g.replicas["b"].disk.SetHook(func(memfs.Call) error {
			<-hung
			return nil
		})
		g.write(1)
		for range 3 {
			if err := g.replicas["a"].carryOut(g.Context(), change{handOver, "b"}); err == nil {
				g.Fatal("it handed over to a replica that lacks an entry")
			}
		}
		g.write(1)
		mend()
		g.reshape(Members{Voters: ids("abc"), Leader: "b"})
		g.reshape(Members{Voters: ids("abc"), Leader: "a"})
		g.write(1)
		g.agree()
	})
}

func TestHandoversThatAreHeardLateDoNotUnseatTheirWinner(t *testing.T) {
	inGroup(t, "abc", func(g *group) {
		g.write(1)
		g.agree()
		a, b, hung := g.replicas["a"], g.replicas["b"], make(chan struct{})
		term := a.raft.CurrentTerm()
		b.disk.SetHook(func(memfs.Call) error { // so that it cannot store its next term
			<-hung
			return nil
		})
		for range 3 {
			if err := a.carryOut(g.Context(), change{handOver, "b"}); err == nil {
				g.Error("it handed over to a replica that has called no election")
			}
		}
		close(hung)
		time.Sleep(aWhile)
		if leader := g.leader(); leader != b || b.raft.CurrentTerm() != term+1 {
			g.Errorf("%s leads, %d terms later", leader.id, leader.raft.CurrentTerm()-term)
		}
		if err := a.transport.TimeoutNow("b", "b", &raft.TimeoutNowRequest{RPCHeader: a.header()}, new(raft.TimeoutNowResponse)); err == nil {
			g.Error("the leader took a handover from its follower")
		}
	})
}

func TestALeaderThatIsSlowToApplyHandsOver(t *testing.T) {
	inGroup(t, "abc", func(g *group) {
		slow := make(chan struct{})
		a := g.start("a", g.stop("a"), func(c *Config, machine *list) { c.StateMachine = held{machine, slow} })
		g.reshape(Members{Voters: ids("abc"), Leader: "a"})
		f := a.Propose(g.Context(), []byte(item(0)))
		var resigning sync.WaitGroup
		resigning.Go(func() { a.Resign(g.Context()) })
		time.Sleep(2 * heartbeatTimeout)
		if leader := g.replicas["c"].Leader(); leader != "b" {
			g.Errorf("%q leads", leader)
		}
		close(slow)
		resigning.Wait()
		_, err := f.Wait(g.Context())
		must(g, err)
	})
}

// held applies nothing until it is let go.
type held struct {
	*list
	until chan struct{}
}

func (h held) Apply(index uint64, data []byte) (any, error) {
	<-h.until
	return h.list.Apply(index, data)
}

func TestAHandoverLeavesNoProposalInDoubt(t *testing.T) {
	inGroup(t, "abc", func(g *group) {
		const before, after = 3 * entriesPerSync, 5
		a := g.replicas["a"]
		for _, r := range g.replicas {
			r.disk.SetHook(func(call memfs.Call) error {
				if call.Op == "Sync" && r != a {
					time.Sleep(10 * time.Millisecond)
				}
				return nil
			})
		}
		var futures []*Future
		var handing sync.WaitGroup
		for n := range before + after {
			if n == before {
				handing.Go(func() { must(g, a.carryOut(g.Context(), change{handOver, "b"})) })
				time.Sleep(time.Millisecond)
			}
			futures = append(futures, a.Propose(g.Context(), []byte(item(n))))
		}
		handing.Wait()
		for n, f := range futures {
			if _, err := f.Wait(g.Context()); n < before && err != nil || n >= before && !errors.Is(err, ErrNotLeader) {
				g.Errorf("proposal %d gave %v", n, err)
			}
		}
		if g.written = before; g.leader().id != "b" {
			g.Errorf("%s leads", g.leader().id)
		}
		g.agree()
	})
}
