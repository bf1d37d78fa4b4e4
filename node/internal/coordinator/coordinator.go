package coordinator

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/sorter"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// maxParallel is how many groups one query asks at a time. Each holds a batch.
const maxParallel = 8

// Catalog is what the coordinator needs of the catalog.
type Catalog interface {
	// View is quick, and may be behind.
	View() *catalog.View
	// Current has every change that was acknowledged before the call.
	Current(context.Context) (*catalog.View, error)
	// Leader returns the id of the node that leads the catalog, or "".
	Leader() string
}

// Group is what the coordinator needs of a group. The calls that name
// subdomains fail with group.ErrStale unless it serves them all.
type Group interface {
	Search(context.Context, group.SearchRequest, func(*point.Batch) error) (query.Stats, error)
	Count(context.Context, group.CountRequest) (int64, query.Stats, error)
	AttrNames(ctx context.Context, subdomains []uint64) ([]string, error)
	Describe(ctx context.Context, subdomains []uint64) ([]group.Description, error)
	Compact(ctx context.Context, subdomains []uint64) (bytes int64, err error)
	Verify(context.Context) (lsmoctree.Report, error)
	// Leader returns the id of the node that leads the group, or "".
	Leader() string
}

// Coordinator is safe for concurrent use.
type Coordinator struct {
	NodeID  string // of the node that it runs on
	Catalog Catalog
	Group   func(id uint64) Group
	Sorting *sorter.Space
}

// withShards calls answer with the shards and subdomains that a selection meets.
//
// The quick view will do where its shards cover the selection's times, since a
// group says when one of its subdomains has gone. But no group would tell of a
// shard that the view lacks.
func (c *Coordinator) withShards(ctx context.Context, stream string, sel query.Selection, answer func([]catalog.Shard) error) error {
	view := c.Catalog.View()
	if from, to := sel.Span(); from >= to || !view.Covers(stream, from, to) {
		var err error
		if view, err = c.Catalog.Current(ctx); err != nil {
			return err
		}
	}
	return c.untilSettled(ctx, view, func(view *catalog.View) error {
		if err := view.Require(stream); err != nil {
			return err
		}
		return answer(meet(view, stream, sel))
	})
}

// untilSettled tries again while a group finds the view stale and there is a newer one.
func (c *Coordinator) untilSettled(ctx context.Context, view *catalog.View, try func(*catalog.View) error) error {
	for {
		err := try(view)
		if !errors.Is(err, group.ErrStale) {
			return err
		}
		current, currentErr := c.Catalog.Current(ctx)
		if currentErr != nil {
			return currentErr
		}
		if current == view {
			return err
		}
		view = current
	}
}

// ask calls each with every task, several at a time, and stops at the first error.
func (c *Coordinator) ask(ctx context.Context, tasks []task, each func(context.Context, Group, []uint64) error) error {
	if len(tasks) == 1 { // a small query would notice the cost of a goroutine
		return each(ctx, c.Group(tasks[0].group), tasks[0].subdomains)
	}
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(maxParallel)
	for _, t := range tasks {
		running.Go(func() error { return each(ctx, c.Group(t.group), t.subdomains) })
	}
	return running.Wait()
}
