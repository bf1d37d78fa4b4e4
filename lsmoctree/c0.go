package lsmoctree

import (
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/octrail/octrail/point"
)

// c0 is an octree in memory, as it stood after some write. It never changes, so
// searches read it with no lock while later writes build its successors.
//
// Points lie in columns in the order that they came, rewrites included, and
// leaves list row numbers. A write appends to the columns, past the end that any
// earlier c0 can see, and copies the octants on the paths that it touches.
type c0 struct {
	points  point.Batch // its dictionary holds each id once
	root    *octant
	numbers *idNumbers
	bytes   int64
}

// idNumbers finds an id's place in the dictionary of a C0 and its successors.
type idNumbers struct {
	mu sync.RWMutex
	of map[string]uint32
}

func (c *c0) number(id string) (uint32, bool) {
	c.numbers.mu.RLock()
	defer c.numbers.mu.RUnlock()
	n, found := c.numbers.of[id]
	return n, found && int(n) < len(c.points.IDs)
}

// What a C0 takes in memory, beside its attributes and octants.
const (
	c0ColumnBytes = 4 + 8 + 4 + 4 // for each row that the columns have room for
	c0RowBytes    = 6             // a row number in a leaf, with room to grow
	c0IDBytes     = 80            // in the dictionary, the map and latest, beside its text
)

// c0Writer builds one C0. It is not safe for concurrent use.
type c0Writer struct {
	points     point.Batch
	root       *octant
	numbers    *idNumbers
	splitter   splitter
	leafPoints int

	// latest is each id's greatest time so far. A row later than that is surely a
	// new point, so streams that come in order never pay to look for repeats.
	latest []int64

	idBytes, octants int64

	// About the batch being added.
	renumber []uint32
	rows     []uint32
	firstRow uint32
	late     []bool // for each row from firstRow: not after its id's latest
}

func newC0Writer(shape Shape, leafPoints int) *c0Writer {
	return &c0Writer{numbers: &idNumbers{of: make(map[string]uint32)}, splitter: splitter{shape: shape}, leafPoints: leafPoints}
}

// add copies a batch of valid points in, and returns the C0 that holds them.
func (w *c0Writer) add(b *point.Batch) *c0 {
	first := w.points.Len()
	w.appendIDs(b)
	w.points.Time = appendDoubling(w.points.Time, b.Time)
	w.points.Lon = appendDoubling(w.points.Lon, b.Lon)
	w.points.Lat = appendDoubling(w.points.Lat, b.Lat)
	for i := range b.Attrs {
		if from := &b.Attrs[i]; from.Len() > 0 {
			to := w.points.AddAttr(from.Name)
			for j := range from.Len() {
				row, v := from.At(j)
				to.Append(first+row, v)
			}
		}
	}
	w.firstRow, w.rows = uint32(first), appendRange(w.rows[:0], first, b.Len())
	w.root = w.insert(w.root, 0, w.rows, false)

	c := &c0{points: w.points, root: w.root, numbers: w.numbers}
	c.points.Attrs = slices.Clone(w.points.Attrs)
	c.bytes = int64(cap(w.points.Time))*c0ColumnBytes + int64(w.points.Len())*c0RowBytes +
		w.idBytes + w.octants*octantBytes + int64(attrBytes(&w.points))*5/4
	return c
}

func (w *c0Writer) appendIDs(b *point.Batch) {
	const unknown = math.MaxUint32
	w.renumber, w.late = resize(w.renumber, len(b.IDs)), resize(w.late, b.Len())
	for i := range w.renumber {
		w.renumber[i] = unknown
	}
	w.points.ID = appendDoubling(w.points.ID, b.ID)
	added := w.points.ID[len(w.points.ID)-b.Len():]

	w.numbers.mu.Lock()
	defer w.numbers.mu.Unlock()
	for row, theirs := range b.ID {
		ours := w.renumber[theirs]
		if ours == unknown {
			ours = w.intern(b.IDs[theirs])
			w.renumber[theirs] = ours
		}
		added[row], w.late[row] = ours, b.Time[row] <= w.latest[ours]
		w.latest[ours] = max(w.latest[ours], b.Time[row])
	}
}

func (w *c0Writer) intern(id string) uint32 {
	n, found := w.numbers.of[id]
	if !found {
		n, id = uint32(len(w.points.IDs)), strings.Clone(id) // it may be a slice of something large
		w.numbers.of[id] = n
		w.points.IDs, w.latest = append(w.points.IDs, id), append(w.latest, math.MinInt64)
		w.idBytes += c0IDBytes + int64(len(id))
	}
	return n
}

// insert returns a copy of o, which may be nil, that also holds rows. It
// reorders rows. Repeats says that the older among them may be repeats.
func (w *c0Writer) insert(o *octant, level int, rows []uint32, repeats bool) *octant {
	var children [8]*octant
	switch {
	case o == nil:
		w.octants++
		return w.insert(&octant{bounds: boundsOf(&w.points, rows[:1])}, level, rows, repeats)
	case !o.isLeaf():
		children = *o.children
	case len(o.rows)+len(rows) <= w.leafPoints || level == maxLevel:
		return &octant{
			bounds:  o.union(boundsOf(&w.points, rows)),
			count:   o.count + int64(len(rows)),
			rows:    append(o.rows, rows...), // o is the leaf's newest copy, so nothing lies past its end
			repeats: o.repeats || repeats || slices.ContainsFunc(rows, w.isLate),
		}
	default:
		rows, repeats = slices.Concat(o.rows, rows), repeats || o.repeats
	}
	for digit, rows := range w.splitter.split(level, &w.points, rows) {
		if len(rows) > 0 {
			children[digit] = w.insert(children[digit], level+1, rows, repeats)
		}
	}
	return newParent(children)
}

func (w *c0Writer) isLate(row uint32) bool { return row >= w.firstRow && w.late[row-w.firstRow] }

// appendDoubling is append, which left to itself grows a long slice by only a
// quarter and so copies each element four times as often.
func appendDoubling[T any](dst, src []T) []T {
	if len(dst)+len(src) > cap(dst) {
		dst = append(make([]T, 0, max(2*len(dst), len(dst)+len(src))), dst...)
	}
	return append(dst, src...)
}

func attrBytes(b *point.Batch) int { return (&point.Batch{Attrs: b.Attrs}).Size() }
