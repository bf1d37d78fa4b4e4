package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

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
	// AwaitTurn fails if no view of a later turn comes for a while.
	AwaitTurn(ctx context.Context, after uint64) (*catalog.View, error)
}

// Groups is what queries need of the groups, each named by its id. A call fails
// with group.ErrStale unless the group serves all the subdomains that it names.
type Groups interface {
	Search(context.Context, uint64, group.SearchRequest, group.Emit) (query.Stats, error)
	Count(context.Context, uint64, group.Read, query.Selection) (int64, query.Stats, error)
	Tally(context.Context, uint64, group.TallyRequest) (group.Tallied, error)
	AttrNames(context.Context, uint64, group.Read) ([]string, error)
	Describe(context.Context, uint64, group.Read) ([]group.Description, error)
}

// Coordinator is safe for concurrent use.
type Coordinator struct {
	Catalog  Catalog
	Groups   Groups
	Replicas Replicas
	Sorting  *sorter.Space

	slicePoints int // 0 but in tests
}

// ReadOptions weakens an answer.
type ReadOptions struct {
	Stale   bool // any replica may give it
	Partial bool // it leaves out what cannot be reached
}

// Outcome is what there is to say of an answer besides its rows.
type Outcome struct {
	query.Stats
	Missing []string // a line for each part that a partial answer lacks

	// Cut has the last point of an ordered answer, if its limit kept others out.
	Cut *point.Batch
}

// reading is one attempt at an answer.
type reading struct {
	*Coordinator
	ReadOptions
	stream  string
	view    *catalog.View
	refresh func(context.Context) (*catalog.View, error)

	takePack func([]byte) error // for a scan that asks for packs

	mu      sync.Mutex // for what the groups' calls add up
	outcome Outcome
	lost    []uint64 // the groups that a partial answer has given up
}

// withShards is withView for an answer that wants the shards and subdomains that the selection meets.
func (c *Coordinator) withShards(ctx context.Context, stream string, sel query.Selection, options ReadOptions,
	answer func(*reading, []catalog.Shard) error,
) (Outcome, error) {
	return c.withView(ctx, stream, sel, options, func(r *reading) error { return answer(r, meet(r.view, stream, sel)) })
}

// withView calls answer with a view that is fit for a selection, and again if a group finds that stale.
//
// The quick view will do where its shards cover the selection's times, since a
// group says when one of its subdomains has gone. But no group would tell of a
// shard that the view lacks.
func (c *Coordinator) withView(ctx context.Context, stream string, sel query.Selection, options ReadOptions,
	answer func(*reading) error,
) (outcome Outcome, err error) {
	var noCatalog error // why a partial answer makes do with the quick view
	refresh := func(ctx context.Context) (*catalog.View, error) {
		if options.Stale || noCatalog != nil {
			return c.Catalog.View(), nil
		}
		view, err := c.Catalog.Current(ctx)
		if options.Partial && errors.Is(err, catalog.ErrUnavailable) {
			noCatalog = err
			return c.Catalog.View(), nil
		}
		return view, err
	}
	view := c.Catalog.View()
	if from, to := sel.Span(); from >= to || !view.Covers(stream, from, to) {
		if view, err = refresh(ctx); err != nil {
			return outcome, err
		}
	}
	if options.Stale && errors.Is(view.Require(stream), catalog.ErrNoStream) {
		if view, err = c.quickCurrent(ctx); err != nil {
			return outcome, fmt.Errorf("%w, and this node's copy, which may be behind, has no stream %q", catalog.ErrUnavailable, stream)
		}
	}
	for {
		if err := view.Require(stream); errors.Is(err, catalog.ErrNoStream) {
			return outcome, cmp.Or(noCatalog, err) // the stream may be newer than the view
		} else if err != nil {
			return outcome, err
		}
		r := &reading{Coordinator: c, ReadOptions: options, stream: stream, view: view, refresh: refresh}
		if err = answer(r); !errors.Is(err, group.ErrStale) {
			outcome = r.outcome
			break
		}
		if view, err = refresh(ctx); err != nil {
			return outcome, err
		}
	}
	if noCatalog != nil {
		outcome.Missing = slices.Insert(outcome.Missing, 0, fmt.Sprint("any shard that this node has not heard of: ", noCatalog))
	}
	return outcome, err
}

// quickCurrent is for callers that have something to say if the catalog has no leader.
func (c *Coordinator) quickCurrent(ctx context.Context) (*catalog.View, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return c.Catalog.Current(ctx)
}

// whyStale passes on any error but group.ErrStale. That it passes on once there is a
// view of a later turn to plan from, as there soon is if a transfer is finishing.
func (c *Coordinator) whyStale(ctx context.Context, view *catalog.View, stale bool, err error) error {
	if !errors.Is(err, group.ErrStale) || c.Catalog.View().Turn > view.Turn {
		return err
	}
	latest, failure := c.Catalog.View(), error(nil)
	if !stale {
		latest, failure = c.Catalog.Current(ctx)
	}
	if failure == nil && latest.Turn == view.Turn && len(latest.Transfers) > 0 {
		latest, failure = c.Catalog.AwaitTurn(ctx, view.Turn)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case failure != nil:
		return fmt.Errorf("a subdomain that is moving is %w: %s", group.ErrUnavailable, failure.Error())
	case latest.Turn == view.Turn:
		return fmt.Errorf("the replicas that can be reached are behind, so the group is %w: %s", group.ErrUnavailable, err.Error())
	}
	return err
}

// ask is each for the tasks of a read. A partial one notes the groups that fail it, and goes on.
func (r *reading) ask(ctx context.Context, tasks []task, read func(context.Context, task, group.Read) error) error {
	return each(ctx, tasks, func(ctx context.Context, t task) error {
		r.mu.Lock()
		isLost := slices.Contains(r.lost, t.group)
		r.mu.Unlock()
		if isLost {
			return nil
		}
		err := r.whyStale(ctx, r.view, r.Stale, read(ctx, t, t.read(r.Stale)))
		if !r.Partial || !errors.Is(err, group.ErrUnavailable) && !errors.Is(err, lsmoctree.ErrDamaged) {
			return err
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.lost, r.outcome.Missing = append(r.lost, t.group), append(r.outcome.Missing, fmt.Sprintf("the points in group %d: %v", t.group, err))
		return nil
	})
}

// each does every task, several at a time, and stops at the first error.
func each(ctx context.Context, tasks []task, do func(context.Context, task) error) error {
	if len(tasks) == 1 { // a small query would notice the cost of a goroutine
		return do(ctx, tasks[0])
	}
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(maxParallel)
	for _, t := range tasks {
		running.Go(func() error { return do(ctx, t) })
	}
	return running.Wait()
}
