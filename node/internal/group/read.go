package group

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// Read names some subdomains of a group.
type Read struct {
	Subdomains []uint64
	Stale      bool // answer from what the replica has, leader or not
}

// SearchRequest asks for the selected points of some subdomains.
type SearchRequest struct {
	Read
	Selection query.Selection
	Attrs     query.Attrs
	Limit     int64 // the search ends with the batch that reaches it
	Earliest  bool  // the limit keeps the first points by time, rather than any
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

// Loads is how much has been written to a group.
type Loads struct {
	Subdomains []Load // of those asked about
	Written    int64  // to all of them
	Active     int64  // how many there are
}

// Search calls emit with batches, in no set order, that are good until it
// returns. It stops at the first error, and reports its work either way.
func (g *Group) Search(ctx context.Context, req SearchRequest, emit func(*point.Batch) error) (stats query.Stats, err error) {
	if req.Earliest && req.Limit > 0 {
		sorted := g.sorting.NewSorter(req.Limit)
		defer sorted.Close()
		req.Limit, req.Earliest = math.MaxInt64, false
		if stats, err = g.Search(ctx, req, sorted.Add); err != nil {
			return stats, err
		}
		return stats, sorted.Drain(ctx, emit)
	}
	left := req.Limit
	err = g.eachTree(ctx, req.Read, func(tree *lsmoctree.Tree) error {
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
func (g *Group) Count(ctx context.Context, read Read, sel query.Selection) (count int64, stats query.Stats, err error) {
	err = g.eachTree(ctx, read, func(tree *lsmoctree.Tree) error {
		n, err := tree.Count(ctx, sel, &stats)
		count += n
		return err
	})
	return count, stats, err
}

// AttrNames returns the names of the attributes in some subdomains, sorted.
func (g *Group) AttrNames(ctx context.Context, read Read) (names []string, err error) {
	err = g.eachTree(ctx, read, func(tree *lsmoctree.Tree) error {
		names = append(names, tree.Summary().Attrs...)
		return nil
	})
	slices.Sort(names)
	return slices.Compact(names), err
}

// Describe returns a description of each subdomain, in the order given.
func (g *Group) Describe(ctx context.Context, read Read) (described []Description, err error) {
	err = g.eachTree(ctx, read, func(tree *lsmoctree.Tree) error {
		points, err := tree.Count(ctx, query.Selection{}, new(query.Stats))
		described = append(described, Description{Summary: tree.Summary(), Points: points})
		return err
	})
	return described, err
}

// Loads reads no table. A subdomain that the group does not serve has no load.
func (g *Group) Loads(ctx context.Context, read Read) (loads Loads, err error) {
	if err := g.catchUp(ctx, read); err != nil {
		return loads, err
	}
	m := &g.machine
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, sub := range m.active {
		loads.Written, loads.Active = loads.Written+sub.written.Load(), loads.Active+1
	}
	loads.Subdomains = make([]Load, len(read.Subdomains))
	for i, id := range read.Subdomains {
		if tree := m.store.Tree(id); tree != nil && m.active[id] != nil {
			if summary := tree.Summary(); !summary.Empty {
				loads.Subdomains[i] = Load{Written: m.active[id].written.Load(), First: summary.First, Last: summary.Last}
			}
		}
	}
	return loads, nil
}

// catchUp returns once the replica holds every acknowledged write, unless the read is stale.
func (g *Group) catchUp(ctx context.Context, read Read) error {
	if read.Stale {
		return g.unavailable(ctx, g.Err())
	}
	return g.unavailable(ctx, g.Barrier(ctx))
}

// eachTree visits the subdomains' trees, or none unless the group serves them all.
func (g *Group) eachTree(ctx context.Context, read Read, visit func(*lsmoctree.Tree) error) error {
	if err := g.catchUp(ctx, read); err != nil {
		return err
	}
	if read.Stale && g.Stranded() {
		// After a restart it has only its snapshot, in which newer subdomains have no points yet.
		read.Subdomains = g.machine.withoutUnknown(read.Subdomains)
	}
	trees, err := g.machine.trees(read.Subdomains)
	if err != nil {
		return err
	}
	for i, tree := range trees {
		if err := visit(tree); errors.Is(err, lsmoctree.ErrClosed) {
			return fmt.Errorf("subdomain %d was closed meanwhile, and is %w", read.Subdomains[i], ErrStale)
		} else if err != nil {
			return fmt.Errorf("subdomain %d: %w", read.Subdomains[i], err)
		}
	}
	return nil
}
