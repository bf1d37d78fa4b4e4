package lsmoctree

import (
	"fmt"
	"math"
	"slices"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/internal/gather"
	"github.com/octrail/octrail/internal/kernel"
	"github.com/octrail/octrail/point"
)

// reader reads one run for one walk, and hides whether it is a C0 or a table.
// It shows only the points that the walk's predicate picks and no delete hides.
//
// If the predicate names ids, a table's dictionary and id index seem to have only those.
//
// It holds one leaf at a time. That is enough, since a walk leaves an octant
// before it needs another leaf of the same run.
type reader struct {
	layer
	file tableFile // unused for a C0

	bound    map[boundKey]matcher // nil: keep none
	want     matcher
	deleted  []matcher
	wantAttr func(name string) bool // nil: none

	leaf         *octant
	attrs        attrsRead
	encodedAttrs []byte // unless it has noAttrs
	packed       bool   // the leaf has been, and is not worth sending again for more of its rows
	index        *idIndex
	*leafBuffers
}

// attrsRead is how much of a leaf's attributes a reader has decoded.
type attrsRead uint8

const (
	noAttrs   attrsRead = iota
	someAttrs           // of the rows that were last asked for
	allAttrs            // of all its rows
)

// maxPrefetchBytes of attributes fit the processor's first cache.
const maxPrefetchBytes = 16 << 10

// withAttrs stands for the wanted attributes, in a set of columns.
const withAttrs = codec.All + 1

// leafBuffers is the memory that a reader decodes into. It is pooled, as it is
// several times the size of a small query's answer.
type leafBuffers struct {
	decoder          codec.Decoder
	points           point.Batch // the leaf
	gathered         point.Batch // the attributes of a C0's
	arrivals         []uint32    // where those lie
	rows, counting   []uint32    // counting is 0, 1, 2, …
	chunk, attrChunk []byte      // for those that are not cached
	ahead            []byte      // see tableFile
	found            foundIDs
}

// open returns the run's root, or nil if the run holds nothing that is wanted.
func (r *reader) open(want *predicate) (root *octant, err error) {
	if r.c0 != nil {
		r.points.IDs = r.c0.ids
	}
	if r.want, err = r.bind(want); err != nil || len(want.ids) > 0 && r.want.numbers == nil {
		return nil, err
	}
	for i := range r.deletes {
		if r.deletes[i].relate(r.bounds()) == geo.Outside {
			continue
		}
		deleted, err := r.bind(&r.deletes[i])
		if err != nil {
			return nil, err
		}
		r.deleted = append(r.deleted, deleted)
	}
	if r.c0 != nil {
		return r.c0.root, nil
	}
	r.points.IDs = r.want.found
	return r.file.octree()
}

// bind looks a predicate's ids up in the run.
func (r *reader) bind(p *predicate) (matcher, error) {
	m := matcher{predicate: p, indexed: r.c0 == nil}
	if len(p.ids) == 0 {
		return m, nil
	}
	if r.c0 != nil {
		for _, id := range p.ids {
			if n, found := r.c0.number(id); found {
				m.numbers.add(n)
			}
		}
		return m, nil
	}
	key := boundKey{r.table, p}
	if known, found := r.bound[key]; found {
		return known, nil
	}
	err := r.bindToTable(&m)
	if err == nil && r.bound != nil {
		r.bound[key] = m
	}
	return m, err
}

// boundKey names what a search has looked up in a table, and keeps for its next steps.
type boundKey struct {
	table     *table
	predicate *predicate
}

func (r *reader) bindToTable(m *matcher) error {
	var leaves []uint32
	m.objects.Least = math.MaxUint32
	err := r.file.lookUp(m.ids, func(page *idPage, place uint32) {
		if page.index.last[place] < m.from || m.numbers.has(page.first+place) {
			return
		}
		m.objects.Least, m.objects.Most = min(m.objects.Least, page.first+place), max(m.objects.Most, page.first+place)
		m.numbers.add(page.first + place)
		m.found = append(m.found, page.ids[place])
		leaves = page.index.appendLeaves(leaves[:0], place, r.table.points) // a table has no more leaves than points
		for _, leaf := range leaves {
			m.leaves.add(leaf)
		}
	})
	m.before, m.objects.Bits = m.numbers.countsBefore(), m.numbers
	return err
}

// isNarrowed reports whether its dictionary is just the wanted ids.
func (r *reader) isNarrowed() bool { return r.want.found != nil }

// loadIDs fills in r.points.IDs. A table's dictionary is left until it is
// needed, which for most counts is never.
func (r *reader) loadIDs() (err error) {
	if r.points.IDs == nil {
		r.points.IDs, err = r.file.dictionary()
	}
	return err
}

func (r *reader) idIndex() (_ *idIndex, err error) {
	switch {
	case r.index != nil:
	case r.isNarrowed():
		r.index = newIDIndex(len(r.want.found))
		err = r.file.lookUp(r.want.found, func(page *idPage, place uint32) { r.index.add(page.index, int(place), int(place)+1) })
	default:
		if err = r.loadIDs(); err == nil {
			r.index, err = r.file.idIndex(r.points.IDs)
		}
	}
	return r.index, err
}

// relate says how many of an octant's points the reader shows.
func (r *reader) relate(o *octant) geo.Relation {
	relation := r.want.relate(o)
	for i := 0; i < len(r.deleted) && relation != geo.Outside; i++ {
		switch r.deleted[i].relate(o) {
		case geo.Inside:
			relation = geo.Outside
		case geo.Partly:
			relation = geo.Partly
		case geo.Outside:
		}
	}
	return relation
}

// reads is which of the leaves that it meets a walk is sure to read.
type reads uint8

const (
	readsAll reads = iota
	readsBorder
	readsNone
)

// relateChildren is relate for each child of an octant. It has their memory fetched
// together, along with what a visit to each will want first.
func (r *reader) relateChildren(o *octant, reads reads) (relations [8]geo.Relation) {
	for _, child := range o.children {
		if child != nil {
			kernel.Prefetch(child)
		}
	}
	for digit, child := range o.children {
		if child == nil {
			continue
		}
		switch relations[digit] = r.relate(child); {
		case relations[digit] == geo.Outside:
		case !child.isLeaf():
			kernel.Prefetch(child.children)
		case reads == readsAll || reads == readsBorder && relations[digit] == geo.Partly:
			kernel.PrefetchAll(child.points.cached())
		}
	}
	return relations
}

// appendLeaves appends, in order, the leaves in or under an octant of which it may show some points.
func (r *reader) appendLeaves(leaves []*octant, o *octant) []*octant {
	if o.isLeaf() {
		return append(leaves, o)
	}
	for digit, relation := range r.relateChildren(o, readsNone) {
		if relation != geo.Outside {
			leaves = r.appendLeaves(leaves, o.children[digit])
		}
	}
	return leaves
}

// showsEveryPoint reports whether it shows all that the wanted objects have in an octant.
func (r *reader) showsEveryPoint(o *octant) bool {
	return r.want.predicate.relate(o.bounds) == geo.Inside && !r.mayHide(o)
}

// mayHide reports whether a delete touches an octant.
func (r *reader) mayHide(o *octant) bool {
	return slices.ContainsFunc(r.deleted, func(m matcher) bool { return m.relate(o) != geo.Outside })
}

// read moves to a leaf and returns the rows that it shows, which the caller may
// reorder. It decodes a column only if it must test it, and stops when no row is
// left; need decodes the others.
func (r *reader) read(leaf *octant) (rows []uint32, err error) {
	if err := r.moveTo(leaf); err != nil {
		return nil, err
	}
	rows, want := r.rows, &r.want
	picked := false
	if r.isNarrowed() {
		if rows, picked, err = r.decoder.Pick(&r.points, want.objects, rows); err != nil {
			return nil, r.failLeaf(leaf, err)
		}
	}
	has := func(columns codec.Columns) bool {
		if err == nil && len(rows) > 0 {
			err = r.need(columns)
		}
		return err == nil && len(rows) > 0
	}
	if want.cutsLon(leaf.bounds) && has(codec.Lon) {
		rows = keepWithin(r, rows, r.points.Lon, want.box.West, want.box.East)
	}
	if want.cutsLat(leaf.bounds) && has(codec.Lat) {
		rows = keepWithin(r, rows, r.points.Lat, want.box.South, want.box.North)
	}
	if want.cutsTime(leaf.bounds) && has(codec.Time) {
		rows = keepWithin(r, rows, r.points.Time, want.from, want.to-1)
	}
	if r.isWhole(rows) {
		r.listRows(rows)
	}
	if len(want.ids) > 0 && !picked && has(codec.ID) {
		rows = want.numbers.keep(rows, r.points.ID)
	}
	if want.circleCuts(leaf.bounds) && has(codec.Lon|codec.Lat) {
		rows = want.circle.Keep(rows, r.points.Lon, r.points.Lat, leaf.box)
	}
	if want.polygonsCut(leaf.bounds) && has(codec.Lon|codec.Lat) {
		rows = want.within.Keep(rows, r.points.Lon, r.points.Lat, leaf.box)
	}
	for i := range r.deleted {
		if deleted := &r.deleted[i]; deleted.relate(leaf) != geo.Outside && has(codec.All) {
			rows = slices.DeleteFunc(rows, func(row uint32) bool { return deleted.matches(&r.points, row) })
		}
	}
	if r.isNarrowed() && err == nil {
		want.renumber(r.points.ID, rows)
	}
	return rows, err
}

// moveTo sets only the length of r.rows, since the first filter will most often replace them.
func (r *reader) moveTo(leaf *octant) error {
	r.leaf, r.rows, r.points.Attrs, r.attrs = leaf, resize(r.rows, int(leaf.count)), nil, noAttrs
	if r.packed = false; r.c0 != nil {
		r.c0.rows.gather(&r.points, leaf.rows)
		return nil
	}
	chunk, err := r.file.readChunk(&r.chunk, &leaf.points)
	if err == nil {
		err = r.decoder.Open(chunk, int(leaf.count))
	}
	return r.failLeaf(leaf, err)
}

// needAttrs makes sure that r.points has the wanted attributes of some rows. Asked
// about parts of a leaf in turn, it decodes it twice at most.
func (r *reader) needAttrs(rows []uint32) (err error) {
	if r.wantAttr == nil || r.attrs == allAttrs {
		return nil
	}
	if r.c0 != nil {
		r.attrs = allAttrs
		r.gatherAttrs()
		return nil
	}
	if r.leaf.attrs.size == 0 {
		return nil
	}
	if r.attrs == noAttrs {
		if r.encodedAttrs, err = r.file.readChunk(&r.attrChunk, &r.leaf.attrs); err != nil {
			return r.failLeaf(r.leaf, err)
		}
		kernel.PrefetchAll(r.encodedAttrs[:min(len(r.encodedAttrs), maxPrefetchBytes)])
	}
	if r.attrs == someAttrs || 2*len(rows) > int(r.leaf.count) || !slices.IsSorted(rows) {
		rows = nil
	}
	if r.attrs = someAttrs; rows == nil {
		r.attrs = allAttrs
	}
	r.points.Attrs, err = r.decoder.DecodeAttrs(r.encodedAttrs, rows, r.wantAttr)
	return r.failLeaf(r.leaf, err)
}

// gatherAttrs gives r.points the wanted attributes of a C0's leaf.
func (r *reader) gatherAttrs() {
	if r.gathered.Reset(); len(r.c0.attrs) > 0 {
		r.arrivals = r.c0.rows.arrivals(r.arrivals, r.leaf.rows)
	}
	for i := range r.c0.attrs {
		if column := &r.c0.attrs[i]; r.wantAttr(column.Name) {
			r.gathered.AppendValues(0, column, r.arrivals)
		}
	}
	r.points.Attrs = r.gathered.Attrs
}

// pack adds some rows of a table's leaf to a pack, with all their attributes or none.
func (r *reader) pack(rows []uint32, withAttrs bool, to *codec.Packer, source int) (err error) {
	if err := r.loadIDs(); err != nil {
		return err
	}
	var attrs []byte
	if r.packed = true; withAttrs {
		attrs, err = r.file.readChunk(&r.attrChunk, &r.leaf.attrs)
	}
	if err == nil {
		err = to.Add(codec.Source{Number: source, IDs: r.points.IDs, MayTellAll: len(r.deletes) == 0}, &r.decoder, attrs, rows)
	}
	return r.failLeaf(r.leaf, err)
}

// isWhole reports whether rows are all those of the leaf, and so 0, 1, 2 and so on.
func (r *reader) isWhole(rows []uint32) bool { return len(rows) == int(r.leaf.count) }

func (r *reader) listRows(rows []uint32) {
	listed := copy(rows, r.counting)
	r.counting = gather.Range(r.counting, listed, len(rows)-listed)
	copy(rows[listed:], r.counting[listed:])
}

func keepWithin[T int32 | int64](r *reader, rows []uint32, column []T, low, high T) []uint32 {
	if r.isWhole(rows) {
		return kernel.Within(rows, column, low, high)
	}
	return kernel.KeepWithin(rows, column, low, high)
}

// need makes sure that r.points has the given columns of the current leaf.
func (r *reader) need(columns codec.Columns) error {
	if r.c0 != nil {
		return nil
	}
	if columns&codec.ID != 0 {
		if err := r.loadIDs(); err != nil {
			return err
		}
	}
	return r.failLeaf(r.leaf, r.decoder.Decode(&r.points, columns))
}

func (r *reader) failLeaf(leaf *octant, err error) error {
	if err == nil {
		return nil
	}
	return r.file.fail(fmt.Sprint("leaf ", leaf.firstLeaf), err)
}
