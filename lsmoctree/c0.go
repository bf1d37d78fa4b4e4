package lsmoctree

import (
	"math"
	"slices"
	"strings"

	"github.com/octrail/octrail/point"
)

// c0 is an octree in memory, as it stood after some write. It never changes, so
// searches read it with no lock while later writes build its successors.
//
// Points lie in the order that they came, rewrites included, and leaves list row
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

func (c *c0) number(id string) (uint32, bool) {
	c.numbers.mu.RLock()
	defer c.numbers.mu.RUnlock()
	place := c.numbers.find(id, c.numbers.hash(id), c.ids).place
	return place - 1, place != 0
}

// c0IDBytes is what an id takes beside its text: in the dictionary, its slots and latest.
const c0IDBytes = 64

// c0Writer builds one C0. It is not safe for concurrent use.
type c0Writer struct {
	octree  c0Octree
	ids     []string
	attrs   point.Batch // of which only Attrs is used
	numbers *idNumbers
	idBytes int64

	// latest is each id's greatest time so far. A row later than that is surely a
	// new point, so streams that come in order never pay to look for repeats.
	latest []int64

	// About the batch being added.
	renumber, renumbered []uint32
	guesses              []idGuess
	late                 []bool // for each row: not after its id's latest
}

func newC0Writer(shape Shape, leafPoints int) *c0Writer {
	return &c0Writer{numbers: newIDNumbers(), octree: c0Octree{splitter: splitter{shape: shape}, leafPoints: leafPoints}}
}

// add copies a batch of valid points in, and returns the C0 that holds them.
func (w *c0Writer) add(b *point.Batch) *c0 {
	first := w.octree.rows.count
	for i := range b.Attrs {
		if from := &b.Attrs[i]; from.Len() > 0 {
			w.attrs.AddAttr(from.Name).AppendColumn(first, from)
		}
	}
	w.internIDs(b)
	w.renumbered, w.late = resize(w.renumbered, b.Len()), resize(w.late, b.Len())
	ids, times, late := w.renumbered, b.Time, w.late
	for row, theirs := range b.ID {
		ours := w.renumber[theirs]
		ids[row], late[row] = ours, times[row] <= w.latest[ours]
		w.latest[ours] = max(w.latest[ours], times[row])
	}
	root := w.octree.add(&point.Batch{IDs: w.ids, ID: ids, Time: b.Time, Lon: b.Lon, Lat: b.Lat}, late)
	return &c0{
		rows: w.octree.rows, ids: w.ids, attrs: slices.Clone(w.attrs.Attrs), root: root, numbers: w.numbers,
		bytes: w.octree.bytes() + w.idBytes + int64(attrBytes(&w.attrs))*5/4,
	}
}

// internIDs sets w.renumber for the ids that a batch uses. It works in passes, so
// that the processor can wait for many slots at once.
func (w *c0Writer) internIDs(b *point.Batch) {
	w.renumber = resize(w.renumber, len(b.IDs))
	clear(w.renumber)
	for _, n := range b.ID {
		w.renumber[n] = 1
	}
	w.numbers.mu.Lock()
	defer w.numbers.mu.Unlock()
	for n, used := range w.renumber {
		if used != 0 {
			w.renumber[n] = w.numbers.hash(b.IDs[n])
		}
	}
	w.guesses = w.numbers.guess(w.guesses, w.renumber, w.ids)
	for n, hash := range w.renumber {
		if hash == 0 {
			continue
		}
		if guess := &w.guesses[n]; guess.id == b.IDs[n] {
			w.renumber[n] = guess.place
			continue
		}
		id := b.IDs[n]
		slot := w.numbers.find(id, hash, w.ids)
		if w.renumber[n] = slot.place - 1; slot.place == 0 {
			w.renumber[n] = uint32(len(w.ids))
			w.ids = append(w.ids, strings.Clone(id)) // it may be a slice of something large
			w.latest, w.idBytes = append(w.latest, math.MinInt64), w.idBytes+c0IDBytes+int64(len(id))
			*slot = idSlot{hash: hash, place: uint32(len(w.ids))}
			w.numbers.reserve(w.ids)
		}
	}
}

func attrBytes(b *point.Batch) int { return (&point.Batch{Attrs: b.Attrs}).Size() }
