package lsmoctree

import (
	"bytes"
	"math"
	"slices"
	"sync"

	"github.com/octrail/octrail/internal/gather"
	"github.com/octrail/octrail/internal/intern"
	"github.com/octrail/octrail/point"
)

// c0 is an octree in memory, as it stood after some write. It never changes, so
// searches read it with no lock while later writes build its successors.
//
// It holds every point that came, rewrites included, and leaves list row
// numbers. A write appends past the end that any earlier c0 can see, and makes new
// octants for the paths that it touches.
type c0 struct {
	rows    c0Rows
	ids     []string       // a dictionary that holds each id once
	attrs   []point.Column // ascending by name
	root    *octant
	numbers *idNumbers
	bytes   int64
}

// idNumbers gives ids their places in the dictionary of a C0 and its successors.
type idNumbers struct {
	mu    sync.RWMutex
	table *intern.Table
}

func (c *c0) number(id string) (uint32, bool) {
	c.numbers.mu.RLock()
	defer c.numbers.mu.RUnlock()
	n, found := c.numbers.table.Find(id)
	return n, found && int(n) < len(c.ids)
}

// c0IDBytes is what an id takes beside its text.
const c0IDBytes = intern.TextBytes + 8

// c0Writer builds one C0. It is not safe for concurrent use.
type c0Writer struct {
	octree  c0Octree
	attrs   point.Batch // of which only Attrs is used
	numbers *idNumbers
	idBytes int64

	// latest is each id's greatest time so far. A row later than that is surely a
	// new point, so streams that come in order never pay to look for repeats.
	latest []int64

	// About the batch being added.
	used                 []byte // for each place in its dictionary
	renumber, renumbered []uint32
	late                 []uint32 // the rows that are not after their id's latest
}

func newC0Writer(shape Shape, leafPoints int) *c0Writer {
	return &c0Writer{numbers: &idNumbers{table: intern.New()}, octree: newC0Octree(shape, leafPoints)}
}

// add copies in a batch of one or more valid points, and returns the C0 that holds them.
func (w *c0Writer) add(b *point.Batch) *c0 {
	first := w.octree.rows.count
	for i := range b.Attrs {
		if from := &b.Attrs[i]; from.Len() > 0 {
			w.attrs.AddAttr(from.Name).AppendColumn(first, from)
		}
	}
	w.internIDs(b)
	w.renumbered, w.late = gather.Rows(w.renumbered[:0], w.renumber, b.ID), resize(w.late, b.Len())
	times, latest, late, n := b.Time[:len(w.renumbered)], w.latest, w.late, 0
	for row, id := range w.renumbered {
		before := latest[id]
		if latest[id], late[n] = max(before, times[row]), uint32(row); times[row] <= before {
			n++
		}
	}
	ids := w.numbers.table.Texts()
	root := w.octree.add(&point.Batch{IDs: ids, ID: w.renumbered, Time: b.Time, Lon: b.Lon, Lat: b.Lat}, late[:n])
	return &c0{
		rows: w.octree.rows, ids: ids, attrs: slices.Clone(w.attrs.Attrs), root: root, numbers: w.numbers,
		bytes: w.octree.bytes() + w.idBytes + int64(attrBytes(&w.attrs)+spareAttrBytes(&w.attrs)),
	}
}

// internIDs sets w.renumber for the ids that a batch uses.
func (w *c0Writer) internIDs(b *point.Batch) {
	w.used = resize(w.used, len(b.IDs))
	used, ids := w.used, b.IDs
	clear(used)
	for _, n := range b.ID {
		used[n] = 1
	}
	if bytes.IndexByte(used, 0) >= 0 { // those others may be any text, so one that is used stands in
		ids = slices.Clone(ids)
		for n := range ids {
			if used[n] == 0 {
				ids[n] = ids[b.ID[0]]
			}
		}
	}
	w.numbers.mu.Lock()
	defer w.numbers.mu.Unlock()
	w.renumber = w.numbers.table.Number(w.renumber[:0], ids)
	for _, id := range w.numbers.table.Texts()[len(w.latest):] {
		w.latest, w.idBytes = append(w.latest, math.MinInt64), w.idBytes+c0IDBytes+int64(len(id))
	}
}

func attrBytes(b *point.Batch) int { return (&point.Batch{Attrs: b.Attrs}).Size() }

// spareAttrBytes is the room that a batch's attributes have to grow into.
func spareAttrBytes(b *point.Batch) (spare int) {
	for i := range b.Attrs {
		v := b.Attrs[i].Values()
		spare += 8*(cap(v.Bits)-len(v.Bits)) + 16*(cap(v.Texts)-len(v.Texts)) + 4*(cap(v.Rows)-len(v.Rows))
	}
	return spare
}
