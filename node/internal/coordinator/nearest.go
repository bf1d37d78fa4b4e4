package coordinator

import (
	"context"
	"math"
	"slices"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/node/internal/admission"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// Nearest gives the nearest selected points, nearest first. It calls begin and emit as
// Query does, once it has them all.
func (c *Coordinator) Nearest(ctx context.Context, stream string, sel query.Selection, want query.Nearest, read ReadOptions,
	begin func(attrs []string), emit func(*point.Batch) error,
) (Outcome, error) {
	if want.Latest != nil {
		sel = upTo(sel, *want.Latest)
	}
	return c.withView(ctx, stream, sel, read, func(r *reading) error {
		neighbors := query.NewNeighbors(want, math.Inf(1))
		neighbors.Budget = admission.Budget(ctx)
		defer neighbors.Budget.Release()
		add := func(b *point.Batch) error { return neighbors.Add(b, query.Selection{}.Rows(b)) }
		var err error
		if want.Latest == nil {
			err = r.nearest(ctx, meet(r.view, stream, sel), sel, want, neighbors, add)
		} else {
			err = r.amongLatest(ctx, sel, *want.Latest, add)
		}
		if err != nil {
			return err
		}
		return r.give(neighbors.Points(), begin, emit)
	})
}

func (r *reading) amongLatest(ctx context.Context, sel query.Selection, options query.Latest, add func(*point.Batch) error) error {
	budget := admission.Budget(ctx)
	defer budget.Release()
	points, err := r.latest(ctx, sel, options, budget)
	if err != nil {
		return err
	}
	return add(points)
}

// nearest asks the subdomains that hold the position itself, and then only those
// others that the reach of their answer meets. One group orders its own.
func (r *reading) nearest(ctx context.Context, shards []catalog.Shard, sel query.Selection, want query.Nearest,
	neighbors *query.Neighbors, add func(*point.Batch) error,
) error {
	req := group.SearchRequest{Selection: sel, Nearest: &want, Metres: math.Inf(1)}
	if tasks := byGroup(shards...); len(tasks) <= 1 {
		r.finish(tasks, 0)
		return r.gather(ctx, tasks, req, add)
	}
	home := hilbert.Value(want.Near.Lon, want.Near.Lat)
	first := keeping(shards, func(sub catalog.Subdomain) bool { return sub.Hilbert.Contains(home) })
	if err := r.gather(ctx, byGroup(first...), req, add); err != nil {
		return err
	}
	cover := []hilbert.Range{hilbert.All()}
	neighbors.Points() // which brings the reach up to date
	if req.Metres = neighbors.Reach().Metres; !math.IsInf(req.Metres, 1) {
		cover = hilbert.Cover(query.Selection{Circle: new(neighbors.Reach())}, coverRanges)
	}
	rest := keeping(shards, func(sub catalog.Subdomain) bool {
		return !sub.Hilbert.Contains(home) && slices.ContainsFunc(cover, sub.Hilbert.Overlaps)
	})
	r.finish(byGroup(slices.Concat(first, rest)...), 0)
	return r.gather(ctx, byGroup(rest...), req, add)
}

// keeping returns the shards with only some of their subdomains.
func keeping(shards []catalog.Shard, keep func(catalog.Subdomain) bool) []catalog.Shard {
	shards = slices.Clone(shards)
	for i := range shards {
		shards[i].Subdomains = slices.DeleteFunc(slices.Clone(shards[i].Subdomains), func(sub catalog.Subdomain) bool { return !keep(sub) })
	}
	return shards
}
