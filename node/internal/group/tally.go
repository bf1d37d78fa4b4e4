package group

import (
	"context"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/octrail/octrail/node/internal/admission"
	"github.com/octrail/octrail/query"
)

// TallyRequest asks for the selected points of some subdomains to be counted in buckets.
type TallyRequest struct {
	Read
	Selection query.Selection
	Grouping  query.Grouping
}

// Tallied is the answer to a TallyRequest.
type Tallied struct {
	Tally *query.Tally
	Stats query.Stats
}

// Tally counts the selected points in buckets. The caller releases the tally's Budget, unless this fails.
func (g *Group) Tally(ctx context.Context, req TallyRequest) (Tallied, error) {
	tally := query.NewTally(req.Grouping)
	tally.Budget = admission.Budget(ctx)
	stats, err := g.eachAtOnce(ctx, req.Read, func(ctx context.Context, sub *subdomain, stats *query.Stats) error {
		return sub.tree.Tally(ctx, req.Selection, tally, stats)
	})
	if err != nil {
		tally.Budget.Release()
	}
	return Tallied{Tally: tally, Stats: stats}, err
}

// Count returns the number of selected points.
func (g *Group) Count(ctx context.Context, read Read, sel query.Selection) (int64, query.Stats, error) {
	var count atomic.Int64
	stats, err := g.eachAtOnce(ctx, read, func(ctx context.Context, sub *subdomain, stats *query.Stats) error {
		n, err := sub.tree.Count(ctx, sel, stats)
		count.Add(n)
		return err
	})
	return count.Load(), stats, err
}

// eachAtOnce is each for several trees at a time. It is for small answers, whose pace no caller sets.
func (g *Group) eachAtOnce(ctx context.Context, read Read, visit func(context.Context, *subdomain, *query.Stats) error) (total query.Stats, err error) {
	subs, release, err := g.hold(ctx, read)
	if err != nil {
		return total, err
	}
	defer release()
	stats := make([]query.Stats, len(subs))
	one := func(ctx context.Context, i int) (err error) {
		if subs[i] == nil {
			return nil
		}
		defer Guard(&err)
		defer subs[i].charge(&stats[i])()
		return g.readError(ctx, read.Subdomains[i], visit(ctx, subs[i], &stats[i]))
	}
	if len(subs) == 1 { // a small count would notice the cost of a goroutine
		err = one(ctx, 0)
		return stats[0], err
	}
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(runtime.GOMAXPROCS(0))
	for i := range subs {
		running.Go(func() error { return one(ctx, i) })
	}
	err = running.Wait()
	for _, part := range stats {
		total.Add(part)
	}
	return total, err
}
