package lsmoctree

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// Departures finds which objects have left a selection's regions since they were seen. Seen has
// one row for each, best in the order of their ids, and left a place for each row. That is set where the
// tree has a point of the object outside the regions, before the selection's To, and after the row in the order
// of point.Compare. The selection's other conditions play no part. The work done is added to stats, which may be nil.
//
// It loads the whole dictionary of each table that may have one of the objects, and most often its id index too. For a few, Ends is faster.
func (t *Tree) Departures(ctx context.Context, s query.Selection, seen *point.Batch, left []bool, stats *query.Stats) error {
	if err := cmp.Or(s.Validate(), seen.Validate()); err != nil {
		return err
	}
	if len(left) != seen.Len() {
		return fmt.Errorf("%d places for the departures of %d objects", len(left), seen.Len())
	}
	f := departureFinder{regions: query.Selection{Box: s.Box, Circle: s.Circle, Within: s.Within}, seen: seen, left: left}
	first := int64(math.MaxInt64)
	for row, micros := range seen.Time {
		if !left[row] {
			first = min(first, micros)
		}
	}
	if _, to := s.Span(); first >= to {
		return nil
	}
	f.selector = newSelector(query.Selection{From: new(time.UnixMicro(first)), To: s.To}, query.Attrs{Only: true})
	return f.eachRun(ctx, t, stats, f.search)
}

// departureFinder searches each run by itself, since any version of a point will do.
type departureFinder struct {
	selector
	regions query.Selection
	seen    *point.Batch
	left    []bool

	// Of the run that is being searched.
	leaves []*octant // that may hold such a point
	since  []int64   // by 1 + row of seen: its time. The first is for other objects, and like those that have left, later than any.
}

func (f *departureFinder) search(r *reader, root *octant) error {
	if err := f.findObjects(r, root); err != nil || len(r.found.given) == 0 {
		return err
	}
	f.since = append(append(f.since[:0], math.MaxInt64), f.seen.Time...)
	f.leaves = slices.DeleteFunc(r.appendLeaves(f.leaves[:0], root), func(o *octant) bool { return f.regions.Relate(o.box) == geo.Inside })
	// Among very many objects, a short time's leaves are quicker to read than the id index, which would also crowd the cache.
	if r.c0 == nil && countPoints(f.leaves) > int64(len(r.points.IDs)) {
		return f.scanByObject(r, root)
	}
	for i := range f.leaves {
		if err := f.scan(r, i); err != nil {
			return err
		}
	}
	return nil
}

// findObjects gives those whose departure the run may hold their places in r.found, which is free here: 1 + a row of seen.
func (f *departureFinder) findObjects(r *reader, root *octant) (err error) {
	var filter bloom
	if r.c0 == nil {
		if filter, err = r.file.bloom(); err != nil {
			return err
		}
	}
	var n uint32
	for row, place := range f.seen.ID {
		id, found := f.seen.IDs[place], false
		switch {
		case f.left[row] || f.seen.Time[row] > root.last:
		case r.c0 != nil:
			n, found = r.c0.number(id)
		case r.points.IDs != nil || filter.mayHold(id):
			if err := r.loadIDs(); err != nil {
				return err
			}
			n, found = dictionary(r.points.IDs).numberNear(id, n)
		}
		if found {
			r.found.reserve(len(r.points.IDs))
			r.found.give(n, 1+row)
		}
	}
	return nil
}

// scanByObject reads a table's leaves for one object after another. Each leaf settles
// many, so most objects never have their lists decoded.
func (f *departureFinder) scanByObject(r *reader, root *octant) error {
	index, err := r.idIndex()
	if err != nil {
		return err
	}
	places := make([]int32, root.endLeaf) // 1 + each leaf's in f.leaves, until it is read
	for i, leaf := range f.leaves {
		places[leaf.firstLeaf] = int32(1 + i)
	}
	var list []uint32
	for _, n := range r.found.given {
		row := r.found.places[n] - 1
		if f.left[row] || index.last[n] < f.seen.Time[row] {
			continue
		}
		list = index.appendLeaves(list[:0], n, int64(f.leaves[len(f.leaves)-1].endLeaf))
		for j := len(list) - 1; j >= 0 && list[j] >= f.leaves[0].firstLeaf && !f.left[row]; j-- {
			if i := int(places[list[j]]) - 1; i >= 0 && f.leaves[i].last >= f.seen.Time[row] {
				if err := f.scan(r, i); err != nil {
					return err
				}
				places[list[j]] = 0
			}
		}
	}
	return nil
}

func (f *departureFinder) scan(r *reader, leaf int) error {
	p := part{reader: r, octant: f.leaves[leaf]}
	if err := f.read(&p, codec.Time|codec.ID); err != nil {
		return err
	}
	b, places, since, isOutside := &r.points, r.found.places, f.since, f.regions.Relate(p.octant.box) == geo.Outside
	for _, row := range p.rows {
		place := places[b.ID[row]]
		if b.Time[row] < since[place] {
			continue
		}
		if seen := place - 1; !isOutside || b.Time[row] == since[place] {
			if err := r.need(codec.All); err != nil {
				return err
			}
			order := cmp.Or(cmp.Compare(b.Time[row], since[place]), cmp.Compare(b.Lon[row], f.seen.Lon[seen]), cmp.Compare(b.Lat[row], f.seen.Lat[seen]))
			if order <= 0 || f.regions.Contains(b.Lon[row], b.Lat[row]) {
				continue
			}
		}
		f.left[place-1], since[place] = true, math.MaxInt64
	}
	return nil
}
