package group

import (
	"context"
	"errors"
	"slices"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// Only an object that has been in a region can end there. Finding those first pays if that reads
// at most so many points, and so small a share of those in the same times. Asking about them
// by id pays unless they are so many that they are in most leaves anyway.
const maxVisitorPoints, maxVisitorShare, maxVisitors = 1 << 16, 10, 500

var errCrowded = errors.New("the region has too many points")

func (g *Group) findEnds(ctx context.Context, req SearchRequest, subs []*subdomain, budget query.Budget, stats *query.Stats) (*point.Batch, error) {
	anywhere := query.Selection{From: req.Selection.From, To: req.Selection.To, IDs: req.Selection.IDs}
	rank := func(s lsmoctree.Summary) float64 {
		if req.First {
			return float64(s.First)
		}
		return -float64(s.Last)
	}
	each := func(visit func(*subdomain) error) error {
		return g.eachByRank(ctx, req.Read, subs, rank, func(sub *subdomain, _ float64) error { return visit(sub) })
	}
	switch ids, err := visitors(ctx, req.Selection, anywhere, each, stats); {
	case errors.Is(err, errCrowded):
	case err != nil || len(ids) == 0:
		return new(point.Batch), err
	default:
		anywhere.IDs = ids
	}
	ends := query.Ends{First: req.First, Budget: budget, AttrsIn: req.Selection}
	err := each(func(sub *subdomain) error {
		defer sub.charge(stats)()
		return sub.tree.Ends(ctx, anywhere, &ends, stats)
	})
	if err != nil {
		return nil, err
	}
	return ends.Selected(req.Selection), nil
}

// visitors returns the objects that have a point in a selection's regions, or errCrowded if they are not worth finding.
func visitors(ctx context.Context, sel, anywhere query.Selection, each func(func(*subdomain) error) error, stats *query.Stats) (ids []string, err error) {
	if sel.Where = nil; len(sel.IDs) > 0 || sel.Box == nil && sel.Circle == nil && sel.Within == nil {
		return nil, errCrowded
	}
	var near, all int64
	err = each(func(sub *subdomain) error {
		there, err := sub.tree.Cost(ctx, sel)
		if near += there; err == nil && near > maxVisitorPoints {
			return errCrowded
		}
		everywhere, allErr := sub.tree.Cost(ctx, anywhere)
		all += everywhere
		return errors.Join(err, allErr)
	})
	if err != nil {
		return nil, err
	}
	if near*maxVisitorShare > all {
		return nil, errCrowded
	}
	err = each(func(sub *subdomain) error {
		defer sub.charge(stats)()
		for b, err := range sub.tree.Search(ctx, sel, query.Attrs{Only: true}, stats) {
			if err != nil {
				return err
			}
			if len(b.IDs) > maxVisitors { // which spares sorting them
				return errCrowded
			}
			ids = append(ids, b.IDs...)
			slices.Sort(ids)
			if ids = slices.Compact(ids); len(ids) > maxVisitors {
				return errCrowded
			}
		}
		return nil
	})
	return ids, err
}
