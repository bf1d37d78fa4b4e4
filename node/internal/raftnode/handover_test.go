package raftnode

import (
	"errors"
	"sync"
	"testing"
	"time"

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
		g.write(1)
		g.agree()
	})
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
