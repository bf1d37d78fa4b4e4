package lsmoctree

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// Ends adds each object's last selected point to ends, or its first if that is what
// ends keeps. It reads no leaf for an object that has a better one there, so trees
// are best asked from that end of time. The selection may not filter by attribute.
// The work done is added to stats, which may be nil.
func (t *Tree) Ends(ctx context.Context, s query.Selection, ends *query.Ends, stats *query.Stats) error {
	if len(s.Where) > 0 {
		return errors.New("ends are selected by id, region and time, not by attribute")
	}
	if err := s.Validate(); err != nil {
		return err
	}
	f := endFinder{ends: ends, sign: 1}
	if ends.First {
		f.sign = -1
	}
	f.selector = newSelector(s, query.Attrs{})
	return f.eachRun(ctx, t, stats, f.search)
}

// endFinder searches each run by itself, the newest first: ends keeps the first
// version of a point that it is given. Its times are multiplied by sign, so that
// the wanted point is always the one with the greatest.
type endFinder struct {
	selector
	ends *query.Ends
	sign int64

	// Of the run that is being searched.
	objects []objectEnd
	leaves  []*octant
	best    []int64 // by 1 + place in objects: the latest time seen. The first is for any other object, and beats all.
	spare   []uint32
}

// objectEnd is the search for one object's end in one run.
type objectEnd struct {
	number      uint32 // in the run's dictionary
	least, most int64  // the times between which a better point would lie

	// The best so far, whose time is least.
	leaf     int // 1 + its place in the finder's leaves; 0: there is none
	row      uint32
	lon, lat int32
}

func (f *endFinder) span(b bounds) (least, most int64) {
	return min(f.sign*b.first, f.sign*b.last), max(f.sign*b.first, f.sign*b.last)
}

func (f *endFinder) known(id string) int64 {
	if micros, found := f.ends.Time(id); found {
		return f.sign * micros
	}
	return math.MinInt64
}

func (f *endFinder) search(r *reader, root *octant) error {
	listBytes, err := f.listObjects(r, root)
	if err != nil || len(f.objects) == 0 {
		return err
	}
	f.leaves = r.appendLeaves(f.leaves[:0], root)
	if r.c0 == nil && listBytes < countPoints(f.leaves) {
		f.narrow(r, root)
	}
	slices.SortFunc(f.leaves, func(a, b *octant) int {
		_, aMost := f.span(a.bounds)
		_, bMost := f.span(b.bounds)
		return cmp.Compare(bMost, aMost)
	})

	unsettled := f.objects
	for i, leaf := range f.leaves {
		for _, most := f.span(leaf.bounds); len(unsettled) > 0 && unsettled[0].least > most; {
			unsettled = unsettled[1:]
		}
		if len(unsettled) == 0 {
			break
		}
		if err := f.scan(r, i); err != nil {
			return err
		}
	}
	return f.collect(r)
}

// listObjects finds those whose end the run may better, and returns the size of their
// lists in the id index. It notes their places in r.found, which is free here.
func (f *endFinder) listObjects(r *reader, root *octant) (listBytes int64, err error) {
	var index *idIndex
	if r.c0 == nil {
		if index, err = r.idIndex(); err != nil {
			return 0, err
		}
	}
	ids, wanted := r.points.IDs, bounds{first: max(root.first, f.want.from), last: min(root.last, f.want.to-1)}
	numbers := r.want.numbers
	if len(f.want.ids) == 0 || r.isNarrowed() {
		numbers = firstNumbers(len(ids))
	}
	const objectBytes = 80 // in objects, best, r.found and the batch that collect makes
	if err := f.ends.Reserve(objectBytes * int64(numbers.len())); err != nil {
		return 0, err
	}
	f.objects, f.best = slices.Grow(f.objects[:0], numbers.len()), append(f.best[:0], math.MaxInt64)
	f.best = slices.Grow(f.best, numbers.len())
	r.found.reserve(len(ids))
	for n := range numbers.all() {
		within := wanted
		if index != nil {
			if within.last = min(within.last, index.last[n]); within.last < within.first || len(index.list(n)) == 0 {
				continue
			}
		}
		_, most := f.span(within)
		if least := f.known(ids[n]); least <= most {
			f.objects, f.best = append(f.objects, objectEnd{number: n, least: least, most: most}), append(f.best, least)
			if r.found.give(n, len(f.objects)); index != nil {
				listBytes += int64(len(index.list(n)))
			}
		}
	}
	return listBytes, nil
}

// narrow keeps only the leaves that may hold some object's end. An object has a point
// in each leaf of its list, so where all of a leaf is shown, its end is no earlier than that.
func (f *endFinder) narrow(r *reader, root *octant) {
	type span struct{ sure, least, most int64 }
	spans := slices.Repeat([]span{{math.MinInt64, math.MaxInt64, math.MinInt64}}, int(root.endLeaf))
	for _, leaf := range f.leaves {
		s := &spans[leaf.firstLeaf]
		if s.least, s.most = f.span(leaf.bounds); r.showsEveryPoint(leaf) {
			s.sure = s.least
		}
	}
	var needed bitSet
	var list []uint32
	for i := range f.objects {
		o := &f.objects[i]
		list = r.index.appendLeaves(list[:0], o.number, int64(len(spans)))
		for _, leaf := range list {
			o.least = max(o.least, spans[leaf].sure)
		}
		for _, leaf := range list {
			if s := &spans[leaf]; s.most >= o.least && s.least <= o.most {
				needed.add(leaf)
			}
		}
	}
	f.leaves = slices.DeleteFunc(f.leaves, func(leaf *octant) bool { return !needed.has(leaf.firstLeaf) })
}

func (f *endFinder) scan(r *reader, leaf int) error {
	p := part{reader: r, octant: f.leaves[leaf]}
	if err := f.read(&p, codec.Time|codec.ID); err != nil {
		return err
	}
	b, places := &r.points, r.found.places
	p.rows = f.keepBest(b, places, p.rows)
	if err := f.read(&p, codec.All); err != nil {
		return err
	}
	for _, row := range p.rows {
		o, time := &f.objects[places[b.ID[row]]-1], f.sign*b.Time[row]
		if time < o.least || time == o.least && o.leaf > 0 && int(f.sign)*cmp.Or(cmp.Compare(b.Lon[row], o.lon), cmp.Compare(b.Lat[row], o.lat)) < 0 {
			continue
		}
		// In a C0, a later row of the same identity is a newer version.
		o.least, o.leaf, o.row, o.lon, o.lat = time, leaf+1, row, b.Lon[row], b.Lat[row]
	}
	return nil
}

// keepBest returns those rows whose time is their object's best so far. They are few, and
// finding them needs no position, nor a branch that would be taken at random.
func (f *endFinder) keepBest(b *point.Batch, places, rows []uint32) []uint32 {
	best, sign, ids, times := f.best, f.sign, b.ID, b.Time
	f.spare = resize(f.spare, len(rows))
	kept := 0
	for i := range rows {
		row := rows[i]
		if sign > 0 { // a table's tracks go forward in time, and a C0's mostly do
			row = rows[len(rows)-1-i]
		}
		place, time := places[ids[row]], sign*times[row]
		known := best[place]
		best[place], f.spare[kept] = max(known, time), row
		if time >= known {
			kept++
		}
	}
	if rows = append(rows[:0], f.spare[:kept]...); sign > 0 {
		slices.Reverse(rows)
	}
	return rows
}

// collect adds the points that were found to ends, reading the attributes of those alone.
func (f *endFinder) collect(r *reader) error {
	objects := slices.DeleteFunc(f.objects, func(o objectEnd) bool { return o.leaf == 0 })
	n := len(objects)
	found := &point.Batch{IDs: r.points.IDs, ID: make([]uint32, n), Time: make([]int64, n), Lon: make([]int32, n), Lat: make([]int32, n)}
	if err := f.collectAttrs(r, objects, found); err != nil {
		return err
	}
	for i, o := range objects {
		found.ID[i], found.Time[i], found.Lon[i], found.Lat[i] = o.number, f.sign*o.least, o.lon, o.lat
	}
	f.ends.Take(found)
	return f.ends.Reserve(0)
}

// collectAttrs moves the objects whose attributes matter to the front, and gives found those.
func (f *endFinder) collectAttrs(r *reader, objects []objectEnd, found *point.Batch) error {
	n := 0
	for i, o := range objects {
		hasAttrs := f.leaves[o.leaf-1].attrs.size > 0 || r.c0 != nil && len(r.c0.attrs) > 0
		if hasAttrs && f.ends.AttrsIn.Relate(geo.Box{West: o.lon, South: o.lat, East: o.lon, North: o.lat}) != geo.Outside {
			objects[i], objects[n] = objects[n], o
			n++
		}
	}
	objects = objects[:n]
	slices.SortFunc(objects, func(a, b objectEnd) int { return cmp.Or(a.leaf-b.leaf, cmp.Compare(a.row, b.row)) })
	for first := 0; first < n; first += len(f.spare) {
		leaf := objects[first].leaf
		f.spare = f.spare[:0]
		for i := first; i < n && objects[i].leaf == leaf; i++ {
			f.spare = append(f.spare, objects[i].row)
		}
		if err := r.moveTo(f.leaves[leaf-1]); err != nil {
			return err
		}
		if err := r.needAttrs(f.spare); err != nil {
			return err
		}
		for i := range r.points.Attrs {
			found.AppendValues(first, &r.points.Attrs[i], f.spare)
		}
	}
	return nil
}
