package group

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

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

// Tally reads several trees at a time: its answer is small, and no caller sets its pace.
func (g *Group) Tally(ctx context.Context, req TallyRequest) (Tallied, error) {
	subs, release, err := g.hold(ctx, req.Read)
	if err != nil {
		return Tallied{}, err
	}
	defer release()
	result, stats := Tallied{Tally: query.NewTally(req.Grouping)}, make([]query.Stats, len(subs))
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(runtime.GOMAXPROCS(0))
	for i, sub := range subs {
		if sub == nil {
			continue
		}
		running.Go(func() (err error) {
			defer Guard(&err)
			defer sub.charge(&stats[i])()
			return g.readError(ctx, req.Subdomains[i], sub.tree.Tally(ctx, req.Selection, result.Tally, &stats[i]))
		})
	}
	err = running.Wait()
	for _, part := range stats {
		result.Stats.Add(part)
	}
	return result, err
}
