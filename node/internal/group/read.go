package group

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// SearchRequest asks for the selected points of some subdomains.
type SearchRequest struct {
	Subdomains []uint64
	Selection  query.Selection
	Attrs      query.Attrs
	Limit      int64 // the search ends with the batch that reaches it
}

// CountRequest asks how many points of some subdomains are selected.
type CountRequest struct {
	Subdomains []uint64
	Selection  query.Selection
}

// Description is what one subdomain holds.
type Description struct {
	lsmoctree.Summary
	Points int64 // distinct
}

// Load is how much has been written to one subdomain.
type Load struct {
	Written     int64 // points, repeats included
	First, Last int64 // the earliest and latest of their times, unless Written is 0
}

// Search calls emit with batches, in no set order, that are good until it
// returns. It stops at the first error, and reports its work either way.
func (g *Group) Search(ctx context.Context, req SearchRequest, emit func(*point.Batch) error) (stats query.Stats, err error) {
	left := req.Limit
	err = g.eachTree(ctx, req.Subdomains, func(tree served) error {
		if left <= 0 {
			return nil
		}
		for b, err := range tree.Search(ctx, req.Selection, req.Attrs, &stats) {
			if err != nil {
				return err
			}
			left -= int64(b.Len())
			if err := emit(b); err != nil || left <= 0 {
				return err
			}
		}
		return nil
	})
	return stats, err
}

// Count returns the number of selected points.
func (g *Group) Count(ctx context.Context, req CountRequest) (count int64, stats query.Stats, err error) {
	err = g.eachTree(ctx, req.Subdomains, func(tree served) error {
		n, err := tree.Count(ctx, req.Selection, &stats)
		count += n
		return err
	})
	return count, stats, err
}

// AttrNames returns the names of the attributes in some subdomains, sorted.
func (g *Group) AttrNames(ctx context.Context, subdomains []uint64) (names []string, err error) {
	err = g.eachTree(ctx, subdomains, func(tree served) error {
		names = append(names, tree.Summary().Attrs...)
		return nil
	})
	slices.Sort(names)
	return slices.Compact(names), err
}

// Describe returns a description of each subdomain, in the order given.
func (g *Group) Describe(ctx context.Context, subdomains []uint64) (described []Description, err error) {
	err = g.eachTree(ctx, subdomains, func(tree served) error {
		points, err := tree.Count(ctx, query.Selection{}, new(query.Stats))
		described = append(described, Description{Summary: tree.Summary(), Points: points})
		return err
	})
	return described, err
}

// Loads returns the load of each subdomain, in the order given. It reads no table.
func (g *Group) Loads(ctx context.Context, subdomains []uint64) (loads []Load, err error) {
	err = g.eachTree(ctx, subdomains, func(tree served) error {
		var load Load
		if summary := tree.Summary(); !summary.Empty {
			load = Load{Written: tree.written, First: summary.First, Last: summary.Last}
		}
		loads = append(loads, load)
		return nil
	})
	return loads, err
}

// eachTree visits the subdomains' trees once they hold every acknowledged write.
// It visits none unless the group serves them all.
func (g *Group) eachTree(ctx context.Context, subdomains []uint64, visit func(served) error) error {
	if err := g.raft.Barrier(ctx); err != nil {
		return g.unavailable(ctx, err)
	}
	trees, err := g.machine.trees(subdomains)
	if err != nil {
		return err
	}
	for i, tree := range trees {
		if err := visit(tree); errors.Is(err, lsmoctree.ErrClosed) {
			return fmt.Errorf("subdomain %d was dropped meanwhile: %w", subdomains[i], ErrStale)
		} else if err != nil {
			return fmt.Errorf("subdomain %d: %w", subdomains[i], err)
		}
	}
	return nil
}
