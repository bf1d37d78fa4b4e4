package group

import (
	"cmp"
	"context"
	"slices"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/admission"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// searchBest answers a search for objects' ends or for the nearest points. It reads
// the most promising trees first, since what they give spares reading the others.
func (g *Group) searchBest(ctx context.Context, req SearchRequest, emit Emit) (stats query.Stats, err error) {
	find := g.findEnds
	if req.Nearest != nil {
		find = g.findNearest
	}
	budget := admission.Budget(ctx)
	defer budget.Release()
	subs, release, err := g.hold(ctx, req.Read)
	if err != nil {
		return stats, err
	}
	best, err := find(ctx, req, subs, budget, &stats)
	if release(); err != nil || best.Len() == 0 {
		return stats, err
	}
	if err := budget.Hold(int64(best.Size())); err != nil { // the rest is garbage by now
		return stats, err
	}
	for piece := range wire.Cut(best, wire.MessageBytes) {
		if err := emit(piece, Step{}); err != nil {
			return stats, err
		}
	}
	return stats, nil
}

func (g *Group) findNearest(ctx context.Context, req SearchRequest, subs []*subdomain, budget query.Budget, stats *query.Stats) (*point.Batch, error) {
	neighbors := query.NewNeighbors(*req.Nearest, req.Metres)
	neighbors.Budget = budget
	rank := func(s lsmoctree.Summary) float64 { return s.Extent.DistanceFrom(req.Nearest.Near) }
	err := g.eachByRank(ctx, req.Read, subs, rank, func(sub *subdomain, metres float64) error {
		if metres > neighbors.Reach().Metres {
			return nil
		}
		defer sub.charge(stats)()
		return sub.tree.Nearest(ctx, req.Selection, neighbors, stats)
	})
	return neighbors.Points(), err
}

// eachByRank visits the subdomains that a read holds, from the lowest rank to the highest.
func (g *Group) eachByRank(ctx context.Context, read Read, subs []*subdomain, rank func(lsmoctree.Summary) float64, visit func(*subdomain, float64) error) error {
	var order []int
	ranks := make([]float64, len(subs))
	for i, sub := range subs {
		if sub == nil {
			continue
		}
		// One that seems empty may have been closed, which only a read will tell.
		if summary := sub.tree.Summary(); !summary.Empty {
			ranks[i] = rank(summary)
		}
		order = append(order, i)
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(ranks[a], ranks[b]) })
	for _, i := range order {
		if err := g.readError(ctx, read.Subdomains[i], visit(subs[i], ranks[i])); err != nil {
			return err
		}
	}
	return nil
}
