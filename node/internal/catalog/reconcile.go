package catalog

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/storedpb"
)

// retryEvery is how soon work that no caller waits for is taken up: what a
// crash, a failed round or a caller who gave up has left.
const retryEvery = time.Second

// Group is what the reconciler needs of a group. Both calls may be repeated.
type Group interface {
	Activate(ctx context.Context, subdomains map[uint64]lsmoctree.Shape) error
	Drop(ctx context.Context, subdomains []uint64) error
}

// Reconcile makes the groups do what the catalog intends, until ctx ends.
func (c *Catalog) Reconcile(ctx context.Context, group func(id uint64) Group) {
	retry := time.NewTicker(retryEvery)
	defer retry.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case outcome := <-c.settling:
			outcome <- c.reconcile(ctx, group)
		case <-retry.C:
			if err := c.reconcile(ctx, group); err != nil && ctx.Err() == nil {
				c.logger.Warn("subdomains are waiting for their group", "error", err)
			}
		}
	}
}

// settle waits for a round of the reconciler that begins after the call.
func (c *Catalog) settle(ctx context.Context) error {
	outcome := make(chan error, 1)
	select {
	case c.settling <- outcome:
	case <-ctx.Done():
		return ctx.Err()
	case <-c.raft.Done():
		return unavailable(ctx, c.raft.Err())
	}
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// reconcile tells each group first and the catalog after, so the catalog never
// claims a step that a crash could have lost.
func (c *Catalog) reconcile(ctx context.Context, group func(id uint64) Group) error {
	for id, todo := range c.View().steps() {
		if len(todo.activate) > 0 {
			if err := group(id).Activate(ctx, todo.activate); err != nil {
				return err
			}
		}
		if len(todo.drop) > 0 {
			if err := group(id).Drop(ctx, todo.drop); err != nil {
				return err
			}
		}
		done := &storedpb.Reconciled{Activated: slices.Sorted(maps.Keys(todo.activate)), Dropped: todo.drop}
		if err := c.propose(ctx, &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Reconciled{Reconciled: done}}); err != nil {
			return err
		}
	}
	return nil
}

// steps is what one group has yet to do.
type steps struct {
	activate map[uint64]lsmoctree.Shape
	drop     []uint64
}

// steps returns the reconciler's work, by group.
func (v *View) steps() map[uint64]*steps {
	byGroup := make(map[uint64]*steps)
	for u := range v.unsettled.Ascend {
		todo := byGroup[u.Group]
		if todo == nil {
			todo = &steps{activate: make(map[uint64]lsmoctree.Shape)}
			byGroup[u.Group] = todo
		}
		if u.State == Creating {
			todo.activate[u.ID] = u.Shape
		} else {
			todo.drop = append(todo.drop, u.ID)
		}
	}
	return byGroup
}
