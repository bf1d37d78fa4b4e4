package lsmoctree

import (
	"context"
	"slices"

	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/query"
)

// selector is what a search and a count share: a walk that finds, in each octant,
// the newest versions of the selected points.
type selector struct {
	walk
	want     predicate
	where    []query.Filter
	returned map[string]bool // attribute names; nil: all
	seen     identitySet
}

func newSelector(s query.Selection, attrs query.Attrs) selector {
	if !slices.IsSorted(s.IDs) {
		s.IDs = slices.Sorted(slices.Values(s.IDs))
	}
	sel := selector{walk: walk{bound: make(map[boundKey]matcher)}, want: predicateOf(s), where: s.Where}
	if attrs.Only {
		sel.returned = make(map[string]bool, len(attrs.Names))
		for _, name := range attrs.Names {
			sel.returned[name] = true
		}
	}
	return sel
}

// run walks the runs in a view of a tree, and adds the work to stats if that is not nil.
func (s *selector) run(ctx context.Context, t *Tree, look func() (view, error), stats *query.Stats, visit func(roots []part) error) error {
	view, err := look()
	if err != nil {
		return err
	}
	defer view.release()
	s.walk = walk{ctx: ctx, tree: t, cached: true, bound: s.bound, reads: s.reads}
	defer s.close()

	wantAttr := s.needsAttr
	if s.returned != nil && len(s.returned)+len(s.where) == 0 {
		wantAttr = nil
	}
	roots, err := s.start(view.layers, &s.want, wantAttr)
	if err == nil {
		err = visit(roots)
	}
	t.markDamaged(err)
	if stats != nil {
		stats.Add(s.stats)
	}
	return err
}

// eachRun is run for a search that takes each run by itself, the newest first, and chooses its own leaves.
func (s *selector) eachRun(ctx context.Context, t *Tree, stats *query.Stats, search func(r *reader, root *octant) error) error {
	s.reads = readsNone
	return s.run(ctx, t, t.view, stats, func(roots []part) error {
		for _, root := range roots {
			if err := search(root.reader, root.octant); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *selector) needsAttr(name string) bool {
	return s.returned == nil || s.returned[name] ||
		slices.ContainsFunc(s.where, func(f query.Filter) bool { return f.Name == name })
}

// close also lets go of all that points into the runs, for a search may now wait
// on its caller for long.
func (s *selector) close() {
	s.walk.close()
	s.walk, s.seen.batches = walk{bound: s.bound, reads: s.reads}, nil
}

// choose reads parts that are all leaves, and leaves in them only the rows that
// are in the answer. Filters come last: an old version that meets them must not
// stand in for a new one that does not.
func (s *selector) choose(parts []part) error {
	for i := range parts {
		if err := s.read(&parts[i], 0); err != nil {
			return err
		}
	}
	if err := s.dropOldVersions(parts); err != nil {
		return err
	}
	for i := 0; i < len(parts) && len(s.where) > 0; i++ {
		p := &parts[i]
		if err := s.read(p, withAttrs); err != nil {
			return err
		}
		for _, filter := range s.where {
			column := p.reader.points.Attr(filter.Name)
			p.rows = slices.DeleteFunc(p.rows, func(row uint32) bool {
				return column == nil || !filter.Matches(column.Value(int(row)))
			})
		}
	}
	return nil
}

func (s *selector) dropOldVersions(parts []part) error {
	var contested []*part
	rows := 0
	for i := range parts {
		if len(parts[i].rows) > 0 && !alone(parts, i) {
			contested, rows = append(contested, &parts[i]), rows+len(parts[i].rows)
		}
	}
	if rows > 0 {
		s.seen.reset(rows)
	}
	for _, p := range contested {
		if err := s.read(p, codec.All); err != nil {
			return err
		}
		p.rows = s.seen.keepNew(&p.reader.points, p.rows)
	}
	return nil
}
