package lsmoctree

import (
	"context"
	"slices"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/internal/gather"
	"github.com/octrail/octrail/internal/kernel"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// walk descends several runs together, one octant at a time. Searches, counts,
// rolls and merges are all walks, and differ in where they stop and what they do there.
//
// Runs share their octants' borders but not their depth: where one has a leaf,
// another may go on. The leaf is then read, and its points are pushed down with
// the walk. So wherever the walk is, it holds every version of every point there.
type walk struct {
	ctx      context.Context
	tree     *Tree
	readers  []*reader
	splitter splitter
	bound    map[boundKey]matcher // see reader
	cached   bool                 // see tableFile
	reads    reads
	stats    query.Stats

	// A stack, with a stretch for each octant on the path from the root.
	parts   []part
	pushed  [][8][]uint32     // of the parts that are leaves
	related [][8]geo.Relation // of the others
}

// part is what one run has in the octant that a walk is at. Lists of parts are
// newest run first.
type part struct {
	reader *reader

	// octant is the run's own octant here or, once read, the leaf at or above here.
	octant   *octant
	relation geo.Relation // how much of octant the reader shows: never Outside

	read bool
	rows []uint32 // once read: the rows of reader.points that lie here, oldest first
}

// appendTo adds the rows of a part that has been read to a batch, with the named
// attributes, or all if that is nil. Their ids are still numbers in the run.
func (p *part) appendTo(to *point.Batch, attrs map[string]bool) {
	from, first, whole := &p.reader.points, to.Len(), p.reader.isWhole(p.rows)
	to.ID, to.Time = appendRows(to.ID, from.ID, p.rows, whole), appendRows(to.Time, from.Time, p.rows, whole)
	to.Lon, to.Lat = appendRows(to.Lon, from.Lon, p.rows, whole), appendRows(to.Lat, from.Lat, p.rows, whole)
	for i := range from.Attrs {
		if attrs == nil || attrs[from.Attrs[i].Name] {
			to.AppendValues(first, &from.Attrs[i], p.rows)
		}
	}
}

func appendRows[T any](dst, column []T, rows []uint32, whole bool) []T {
	if whole {
		return append(dst, column...)
	}
	return gather.Rows(dst, column, rows)
}

// start opens the layers that the predicate meets, and returns their roots. The
// caller must call close, even after an error.
func (w *walk) start(layers []layer, want *predicate, wantAttr func(string) bool) ([]part, error) {
	const usualDepth = 20
	w.splitter.shape, w.parts = w.tree.shape, make([]part, 0, usualDepth)
	engine := w.tree.store.engine
	var roots []part
	for _, l := range layers {
		if want.relate(l.bounds()) == geo.Outside {
			continue
		}
		r := &reader{layer: l, file: tableFile{table: l.table, engine: engine, cached: w.cached}, bound: w.bound, wantAttr: wantAttr}
		r.leafBuffers = engine.leafBuffers.Get().(*leafBuffers)
		if !want.namesFew() {
			r.ahead = r.ahead[:0]
			r.file.ahead = &r.ahead
		}
		w.readers = append(w.readers, r)
		root, err := r.open(want)
		if err != nil {
			return nil, err
		}
		if root == nil {
			continue
		}
		if relation := r.relate(root); relation != geo.Outside {
			roots = append(roots, part{reader: r, octant: root, relation: relation})
		}
	}
	return roots, nil
}

func (w *walk) close() {
	for _, r := range w.readers {
		r.file.close()
		r.found.reset()
		r.points.IDs, r.points.Attrs = nil, nil
		r.file.engine.leafBuffers.Put(r.leafBuffers)
	}
}

// stopped returns the reason to give up, if there is one.
func (w *walk) stopped() error {
	if w.tree.store.closed.Load() {
		return ErrClosed
	}
	return w.ctx.Err()
}

// read reads a part that is a leaf, if it is not read yet, and makes sure of the given columns.
func (w *walk) read(p *part, columns codec.Columns) (err error) {
	if !p.read {
		if err := w.stopped(); err != nil {
			return err
		}
		if w.reads == readsNone { // or else that was begun above
			kernel.PrefetchAll(p.octant.points.cached())
		}
		if p.rows, err = p.reader.read(p.octant); err != nil {
			return err
		}
		p.read = true
		w.stats.LeavesRead++
		w.stats.PointsRead += p.octant.count
	}
	if len(p.rows) == 0 {
		return nil
	}
	if err := p.reader.need(columns &^ withAttrs); err != nil || columns&withAttrs == 0 {
		return err
	}
	return p.reader.needAttrs(p.rows)
}

// descend visits, in order, each child of the current octant in which any run has something.
func (w *walk) descend(level int, parts []part, visit func(digit int, parts []part) error) error {
	if len(parts) == 1 && !parts[0].octant.isLeaf() {
		return w.descendOne(parts[0].reader, parts[0].octant, visit)
	}
	partsTop, pushedTop, relatedTop := len(w.parts), len(w.pushed), len(w.related)
	defer func() {
		w.parts, w.pushed, w.related = w.parts[:partsTop], w.pushed[:pushedTop], w.related[:relatedTop]
	}()

	for i := range parts {
		if p := &parts[i]; p.octant.isLeaf() {
			if err := w.read(p, codec.All); err != nil {
				return err
			}
			var children [8][]uint32
			if len(p.rows) > 0 {
				children = w.splitter.split(level, &p.reader.points, p.rows)
			}
			w.pushed = append(w.pushed, children)
		} else {
			w.related = append(w.related, p.reader.relateChildren(p.octant, w.reads))
		}
	}
	for digit := range 8 {
		w.parts = w.parts[:partsTop]
		pushed, related := w.pushed[pushedTop:], w.related[relatedTop:]
		for _, p := range parts {
			if !p.octant.isLeaf() {
				if relation := related[0][digit]; relation != geo.Outside {
					w.parts = append(w.parts, part{reader: p.reader, octant: p.octant.children[digit], relation: relation})
				}
				related = related[1:]
				continue
			}
			if p.rows, pushed = pushed[0][digit], pushed[1:]; len(p.rows) > 0 {
				w.parts = append(w.parts, p)
			}
		}
		if len(w.parts) > partsTop {
			if err := visit(digit, w.parts[partsTop:]); err != nil {
				return err
			}
		}
	}
	return nil
}

// descendOne is a faster descend, for the usual case that just one run has anything here.
func (w *walk) descendOne(r *reader, o *octant, visit func(digit int, parts []part) error) (err error) {
	top := len(w.parts)
	for digit, relation := range r.relateChildren(o, w.reads) {
		if relation != geo.Outside && err == nil {
			w.parts = append(w.parts[:top], part{reader: r, octant: o.children[digit], relation: relation})
			err = visit(digit, w.parts[top:])
		}
	}
	w.parts = w.parts[:top]
	return err
}

func allLeaves(parts []part) bool {
	return !slices.ContainsFunc(parts, func(p part) bool { return !p.octant.isLeaf() })
}

// alone reports whether parts[i] surely holds the only version of each of its points.
func alone(parts []part, i int) bool {
	for j := range parts {
		empty := parts[j].read && len(parts[j].rows) == 0
		if j != i && !empty && parts[i].octant.meets(parts[j].octant.bounds) {
			return false
		}
	}
	return !parts[i].octant.repeats
}
