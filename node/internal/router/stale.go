package router

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/group"
)

// hedgeAfter is when a replica that has not begun to answer counts as slow.
const hedgeAfter = 100 * time.Millisecond

// attempt is a read from one node. It calls claim before it passes anything on,
// and stops if that fails: another node has begun to answer.
type attempt[T any] func(ctx context.Context, node string, claim func() error) (T, error)

var errOutrun = errors.New("another replica answered first")

// read asks a group's leader or, if it is stale, any replica. If the leader meets
// damage, it asks any replica that has caught up with this moment, which is as good.
func read[T any](ctx context.Context, r *Router, id uint64, of group.Read, ask func(group.Read) attempt[T]) (result T, err error) {
	if !of.Stale {
		claimed, try := false, ask(of)
		result, err = onLeader(ctx, r, id, func(node string) (T, error) {
			result, err := try(ctx, node, func() error {
				claimed = true
				return nil
			})
			if claimed && mayPass(err) {
				err = final{err}
			}
			return result, err
		})
		if claimed || !errors.Is(err, lsmoctree.ErrDamaged) || len(r.holders(id)) == 1 {
			return result, err
		}
		if of.After, err = r.mark(ctx, id, false); err != nil {
			return result, err
		}
		of.Stale = true
	}
	if result, err = hedge(ctx, r.nearestFirst(id), hedgeAfter, ask(of)); mayPass(err) {
		err = r.unavailable(id, err)
	}
	return result, err
}

// nearestFirst orders a group's nodes: this one, then its zone's, and last those that seem down.
func (r *Router) nearestFirst(id uint64) []string {
	view, nodes := r.View(), r.holders(id)
	self, _ := view.Node(r.Self)
	distance := func(id string) int {
		switch n, _ := view.Node(id); {
		case id == r.Self:
			return 0
		case !r.IsUp(id):
			return 3
		case n.Zone == self.Zone:
			return 1
		}
		return 2
	}
	rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	slices.SortStableFunc(nodes, func(a, b string) int { return distance(a) - distance(b) })
	return nodes
}

// hedge tries the nodes in turn, starting on the next when one fails or is slow.
// The first to claim the answer, or to finish, gives it.
func hedge[T any](ctx context.Context, nodes []string, slow time.Duration, try attempt[T]) (T, error) {
	type outcome struct {
		result T
		err    error
		won    bool
	}
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var winner atomic.Pointer[string]
	var failure error
	outcomes := make(chan outcome, len(nodes))
	for unfinished := 0; ; {
		if len(nodes) > 0 && winner.Load() == nil {
			node := &nodes[0]
			nodes, unfinished = nodes[1:], unfinished+1
			claim := func() error {
				if winner.CompareAndSwap(nil, node); winner.Load() != node {
					return errOutrun
				}
				return nil
			}
			running.Go(func() {
				result, err := try(ctx, *node, claim)
				if err == nil {
					err = claim()
				}
				outcomes <- outcome{result, err, winner.Load() == node}
			})
		}
		if unfinished == 0 {
			return *new(T), cmp.Or(failure, group.ErrUnavailable)
		}
		select {
		case <-time.After(slow):
		case o := <-outcomes:
			if unfinished--; o.won {
				return o.result, o.err
			}
			if failure == nil || mayPass(failure) { // one that was reached knows best
				failure = o.err
			}
		}
	}
}
