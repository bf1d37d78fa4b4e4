package group

import (
	"context"
	"errors"
	"slices"

	"github.com/octrail/octrail/internal/gather"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/roster"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// endSearch looks for objects' first or last points.
type endSearch struct {
	*Group
	req    SearchRequest
	budget query.Budget
	stats  *query.Stats

	subs []*subdomain            // in the request's order; nil for one that has no end
	only map[*subdomain][]string // of some: the objects whose ends they may have
}

func (g *Group) findEnds(ctx context.Context, req SearchRequest, subs []*subdomain, budget query.Budget, stats *query.Stats) (found *point.Batch, err error) {
	s := endSearch{Group: g, req: req, budget: budget, stats: stats, subs: subs}
	if req.First {
		return s.find(ctx)
	}
	trees, places := make([]*lsmoctree.Tree, 0, len(subs)), make([]int, 0, len(subs))
	for i, sub := range subs {
		if sub != nil {
			trees, places = append(trees, sub.tree), append(places, i)
		}
	}
	err = g.rosters.Search(ctx, roster.Key{Group: g.id, Stream: req.Stream}, trees, req.Selection, func(leads []roster.Lead) (err error) {
		s.subs, s.only = make([]*subdomain, len(subs)), make(map[*subdomain][]string)
		for _, lead := range leads {
			i := places[lead.Tree]
			if s.subs[i] = subs[i]; lead.Only != nil {
				s.only[subs[i]] = lead.Only
			}
		}
		found, err = s.find(ctx)
		return err
	})
	return found, err
}

func (s *endSearch) find(ctx context.Context) (*point.Batch, error) {
	sel := s.req.Selection
	for _, sub := range s.subs {
		if sub != nil {
			sub.read.Add(queryPoints)
		}
	}
	anywhere := query.Selection{From: sel.From, To: sel.To, IDs: slices.Clone(sel.IDs)}
	if !s.req.First {
		v := visitors{budget: s.budget, stats: s.stats, inside: sel, each: func(visit func(*lsmoctree.Tree) error) error {
			return s.inOrder(ctx, func(sub *subdomain, _ float64) error { return visit(sub.tree) })
		}}
		switch candidates, areEnds, err := v.find(ctx, anywhere); {
		case errors.Is(err, errCrowded):
		case err != nil || candidates.Len() == 0 || areEnds && len(sel.Where) == 0:
			return candidates, err
		default:
			anywhere.IDs = gather.Rows(nil, candidates.IDs, candidates.ID)
			s.keepOnly(anywhere.IDs)
		}
	}
	return s.ends(ctx, anywhere)
}

// keepOnly takes all but some objects, which are sorted, off the leads.
func (s *endSearch) keepOnly(ids []string) {
	for sub, only := range s.only {
		s.only[sub] = slices.DeleteFunc(only, func(id string) bool {
			_, found := slices.BinarySearch(ids, id)
			return !found
		})
	}
}

// ends finds those of a selection's objects, and returns the ones that the request selects. It may change the selection's ids.
func (s *endSearch) ends(ctx context.Context, of query.Selection) (*point.Batch, error) {
	ends, isByID := query.Ends{First: s.req.First, Budget: s.budget, AttrsIn: s.req.Selection}, len(of.IDs) > 0
	err := s.inOrder(ctx, func(sub *subdomain, rank float64) error {
		here := of
		only, isNarrowed := s.only[sub]
		if here.IDs = only; !isNarrowed {
			// An object that this tree cannot better, none of those to come can.
			of.IDs = slices.DeleteFunc(of.IDs, func(id string) bool {
				micros, found := ends.Time(id)
				return found && s.rank(micros, micros) < rank
			})
			here.IDs = of.IDs
		}
		if len(here.IDs) == 0 && (isByID || isNarrowed) {
			return nil
		}
		return sub.tree.Ends(ctx, here, &ends, s.stats)
	})
	if err != nil {
		return nil, err
	}
	return ends.Selected(s.req.Selection), nil
}

// rank is lowest for the times that are nearest to the end which is wanted.
func (s *endSearch) rank(first, last int64) float64 {
	if s.req.First {
		return float64(first)
	}
	return -float64(last)
}

func (s *endSearch) inOrder(ctx context.Context, visit func(*subdomain, float64) error) error {
	rank := func(tree lsmoctree.Summary) float64 { return s.rank(tree.First, tree.Last) }
	return s.eachByRank(ctx, s.req.Read, s.subs, rank, func(sub *subdomain, rank float64) error {
		before := s.stats.PointsRead
		defer func() { sub.read.Add(s.stats.PointsRead - before) }()
		return visit(sub, rank)
	})
}
