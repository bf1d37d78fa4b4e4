package group

import (
	"context"
	"errors"
	"slices"

	"github.com/octrail/octrail/internal/gather"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// Only an object that has been in a region can end there. Finding those first pays if that
// reads at most so many points, and so small a share of those in the same times.
const maxVisitorPoints, maxVisitorShare = 1 << 18, 3

// eachTree visits some trees, from that end of time which is wanted.
type eachTree func(visit func(*lsmoctree.Tree) error) error

func (g *Group) findEnds(ctx context.Context, req SearchRequest, subs []*subdomain, budget query.Budget, stats *query.Stats) (*point.Batch, error) {
	rank := func(s lsmoctree.Summary) float64 {
		if req.First {
			return float64(s.First)
		}
		return -float64(s.Last)
	}
	each := func(visit func(*lsmoctree.Tree) error) error {
		return g.eachByRank(ctx, req.Read, subs, rank, func(sub *subdomain, _ float64) error {
			defer sub.charge(stats)()
			return visit(sub.tree)
		})
	}
	ends, inside := &query.Ends{First: req.First, Budget: budget, AttrsIn: req.Selection}, req.Selection
	inside.Where = nil
	anywhere := query.Selection{From: inside.From, To: inside.To, IDs: inside.IDs}
	isQuiet, err := hasFewVisitors(ctx, inside, anywhere, each)
	switch {
	case err != nil:
		return nil, err
	case isQuiet && !req.First:
		return lastOfVisitors(ctx, req.Selection, inside, ends, each, stats)
	}
	if err := each(func(t *lsmoctree.Tree) error { return t.Ends(ctx, anywhere, ends, stats) }); err != nil {
		return nil, err
	}
	return ends.Selected(req.Selection), nil
}

var errCrowded = errors.New("the region has too many points")

func hasFewVisitors(ctx context.Context, inside, anywhere query.Selection, each eachTree) (bool, error) {
	if len(inside.IDs) > 0 || inside.Box == nil && inside.Circle == nil && inside.Within == nil {
		return false, nil
	}
	var near, all int64
	err := each(func(t *lsmoctree.Tree) error {
		there, err := t.Cost(ctx, inside)
		if near += there; err == nil && near > maxVisitorPoints {
			return errCrowded
		}
		everywhere, allErr := t.Cost(ctx, anywhere)
		all += everywhere
		return errors.Join(err, allErr)
	})
	if errors.Is(err, errCrowded) {
		return false, nil
	}
	return near*maxVisitorShare <= all, err
}

// lastOfVisitors finds each object's last point inside the regions, and keeps those that it has not left since.
func lastOfVisitors(ctx context.Context, sel, inside query.Selection, ends *query.Ends, each eachTree, stats *query.Stats) (*point.Batch, error) {
	err := each(func(t *lsmoctree.Tree) error {
		for b, err := range t.Search(ctx, inside, query.Attrs{}, stats) {
			if err == nil {
				ends.Add(b)
				err = ends.Reserve(0)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	seen := ends.Selected(sel)
	left := make([]bool, seen.Len())
	if err := each(func(t *lsmoctree.Tree) error { return t.Departures(ctx, inside, seen, left, stats) }); err != nil {
		return nil, err
	}
	stayed := new(point.Batch)
	stayed.AppendRows(seen, slices.DeleteFunc(gather.Range(nil, 0, len(left)), func(row uint32) bool { return left[row] }))
	return stayed, nil
}
