package lsmoctree

import (
	"context"
	"slices"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/query"
)

// Count returns the number of selected points. It reads only the leaves that the
// selection's border crosses, a delete or a filter applies to, or two runs overlap
// in. The work done is added to stats, which may be nil.
func (t *Tree) Count(ctx context.Context, s query.Selection, stats *query.Stats) (int64, error) {
	if err := s.Validate(); err != nil {
		return 0, err
	}
	c := count{selector: newSelector(s, query.Attrs{Only: true})}
	c.reads = readsBorder
	err := c.run(ctx, t, t.view, stats, func(roots []part) error {
		err := c.visit(0, roots)
		c.stats.PointsReturned = c.total
		return err
	})
	if err != nil {
		return 0, err
	}
	return c.total, nil
}

// Cost returns how many points a search of the selection would read, and reads none.
func (t *Tree) Cost(ctx context.Context, s query.Selection) (points int64, err error) {
	if err := s.Validate(); err != nil {
		return 0, err
	}
	c := newSelector(s, query.Attrs{Only: true})
	err = c.run(ctx, t, t.view, nil, func(roots []part) error {
		for _, root := range roots {
			points += pointsMet(root.reader, root.octant, root.relation)
		}
		return nil
	})
	return points, err
}

func pointsMet(r *reader, o *octant, relation geo.Relation) (points int64) {
	if relation == geo.Inside || o.isLeaf() {
		return o.count
	}
	for digit, relation := range r.relateChildren(o, readsNone) {
		if relation != geo.Outside {
			points += pointsMet(r, o.children[digit], relation)
		}
	}
	return points
}

type count struct {
	selector
	total int64
}

func (c *count) visit(level int, parts []part) error {
	for i, p := range slices.Backward(parts) {
		switch {
		case p.read || !alone(parts, i):
			continue
		case p.relation == geo.Inside && len(c.where) == 0:
			c.total += p.octant.count
			c.stats.PointsCounted += p.octant.count
		case len(parts) == 1:
			continue
		default: // by itself, so that no leaf is pushed down to meet it
			if err := c.visit(level, []part{p}); err != nil {
				return err
			}
		}
		parts = slices.Delete(parts, i, i+1)
	}
	if !allLeaves(parts) {
		return c.descend(level, parts, func(_ int, parts []part) error { return c.visit(level+1, parts) })
	}
	err := c.choose(parts)
	for _, p := range parts {
		c.total += int64(len(p.rows))
	}
	return err
}
