package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/octrail/octrail/bench/faults/check"
	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/query"
)

const (
	deleteStream = "deletes"

	// deleteEvery leaves room for some transfers to finish, and aborts others.
	deleteEvery = 300 * time.Millisecond
	eraseWithin = 5 * time.Second
)

// deletes is the workload that writes an object in every town, deletes it, and writes
// some of its points again.
type deletes struct {
	*cluster
	lastObject atomic.Int64

	mu     sync.Mutex
	erased []check.Erased
}

func (d *deletes) prepare(ctx context.Context) error {
	return retry(ctx, settleWithin, func(ctx context.Context) error { return d.write(ctx, d.nodes[0], "bystander", allTowns()) })
}

func allTowns() (towns []int) {
	for town := range check.Towns {
		towns = append(towns, town)
	}
	return towns
}

func (d *deletes) clients() []clientLoop {
	loop := func(ctx context.Context, random *rand.Rand) (violation error) {
		for violation == nil && wait.For(ctx, deleteEvery) {
			ctx, cancel := context.WithTimeout(ctx, eraseWithin)
			failure := d.erase(ctx, random)
			if failure == nil {
				failure, violation = d.read(ctx, d.anyNode(random))
			}
			if cancel(); failure != nil {
				violation = errors.Join(violation, d.noteFailure("deletes", failure))
			}
		}
		return violation
	}
	return []clientLoop{loop, loop}
}

func (d *deletes) anyNode(random *rand.Rand) *node { return d.nodes[random.IntN(len(d.nodes))] }

// write sends points once, since a retried write may take effect again after the delete.
func (d *deletes) write(ctx context.Context, n *node, id string, towns []int) error {
	began, w := d.history.now(), n.client.NewWriter(ctx, deleteStream, client.WriterOptions{RetryFor: -1})
	for _, town := range towns {
		p := registerPoint(town, int64(town))
		p.ID = id
		_ = w.Write(p) // Close says why not
	}
	err := w.Close()
	d.history.call(began, err, "object %s written in %v through %s", id, towns, n.name)
	return err
}

// erase takes a new object through its life. A delete of unknown outcome is allowed either way,
// but once it is seen to have taken effect it is held to the same as any other.
func (d *deletes) erase(ctx context.Context, random *rand.Rand) error {
	e := check.Erased{ID: fmt.Sprint("d", d.lastObject.Add(1))}
	if err := d.write(ctx, d.anyNode(random), e.ID, allTowns()); err != nil {
		return err
	}
	n, began, sel := d.anyNode(random), d.history.now(), query.Selection{IDs: []string{e.ID}}
	err := n.client.Delete(ctx, deleteStream, sel)
	d.history.call(began, err, "object %s deleted through %s", e.ID, n.name)
	if err != nil {
		if left, _, failure := d.anyNode(random).client.Count(ctx, deleteStream, sel, client.ReadOptions{}); failure != nil || left > 0 {
			return err
		}
	}
	again := random.Perm(check.Towns)[:random.IntN(3)]
	if d.write(ctx, d.anyNode(random), e.ID, again) == nil {
		e.Acked = again
	} else {
		e.Maybe = again
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.erased = append(d.erased, e)
	d.history.count(checked, "deletes")
	return err
}

// read checks every object that had been erased when it began.
func (d *deletes) read(ctx context.Context, n *node) (failure, violation error) {
	d.mu.Lock()
	erased := append(slices.Clone(d.erased), check.Erased{ID: "bystander", Acked: allTowns()})
	d.mu.Unlock()
	result, err := n.client.Query(ctx, deleteStream, query.Selection{}, client.QueryOptions{})
	if err != nil {
		return err, nil
	}
	towns := make(map[string][]int)
	for p, err := range result.Points() {
		if err != nil {
			return err, nil
		}
		towns[p.ID] = append(towns[p.ID], int(p.Attrs[registerAttr].Int()))
	}
	for _, e := range erased {
		if err := e.Check(towns[e.ID]); err != nil {
			return nil, fmt.Errorf("through %s: %w", n.name, err)
		}
	}
	return nil, nil
}

func (d *deletes) finish(ctx context.Context) error {
	for _, n := range d.nodes {
		var violation error
		err := retry(ctx, settleWithin, func(ctx context.Context) (failure error) {
			failure, violation = d.read(ctx, n)
			return failure
		})
		if err := errors.Join(violation, err); err != nil {
			return fmt.Errorf("the last read of deleted objects: %w", err)
		}
	}
	return d.require(checked, "deletes", 1)
}
