package lsmoctree

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/octrail/octrail/internal/codec"
)

// idIndex says, for each place in a table's dictionary, which leaves hold that
// object, how many points it has and when it was last seen. There can be a pair of
// object and leaf for every few points, so the lists stay encoded in memory too.
type idIndex struct {
	last   []int64 // the time of the object's last point in the table
	points []int64

	// An object's list is lists[starts[n]:starts[n+1]]: the gaps between its leaves'
	// numbers, as varints.
	starts []int
	lists  []byte
}

func (x *idIndex) list(id uint32) []byte { return x.lists[x.starts[id]:x.starts[id+1]] }

// appendLeaves appends the numbers of the leaves that hold an object, but for any from end on.
func (x *idIndex) appendLeaves(leaves []uint32, id uint32, end int64) []uint32 {
	var next uint32
	for list := x.list(id); len(list) > 0; next++ {
		gap, size := uint64(list[0]), 1
		if gap >= 0x80 {
			if gap, size = binary.Uvarint(list); size <= 0 {
				break // Verify finds the list short
			}
		}
		if next, list = next+uint32(gap), list[size:]; int64(next) >= end {
			break
		}
		leaves = append(leaves, next)
	}
	return leaves
}

func newIDIndex(room int) *idIndex {
	return &idIndex{last: make([]int64, 0, room), points: make([]int64, 0, room), starts: make([]int, 1, room+1)}
}

// add appends the entries [from, to) of another.
func (x *idIndex) add(other *idIndex, from, to int) {
	x.last, x.points = append(x.last, other.last[from:to]...), append(x.points, other.points[from:to]...)
	for _, end := range other.starts[from+1 : to+1] {
		x.starts = append(x.starts, len(x.lists)+end-other.starts[from])
	}
	x.lists = append(x.lists, other.lists[other.starts[from]:other.starts[to]]...)
}

func (x *idIndex) bytes() int64 { return int64(24*cap(x.last) + cap(x.lists)) }

// A page of the id index is a count, then each object's last time as a step from
// the object's before it, then each one's points, then each list's size, then the lists.
func decodeIDIndex(r *codec.Reader) (x *idIndex, bytes int64) {
	n := r.Count(r.Len() / 2)
	x = &idIndex{last: make([]int64, n), points: make([]int64, n), starts: make([]int, n+1)}
	var previous int64
	for i := range n {
		previous += r.Varint()
		x.last[i] = previous
	}
	for i := range n {
		x.points[i] = int64(r.Uvarint())
	}
	for i := range n {
		x.starts[i+1] = x.starts[i] + r.Count(r.Len())
	}
	x.lists = slices.Clone(r.Bytes(x.starts[n])) // or it would keep the whole page
	return x, x.bytes()
}

// idIndexWriter collects an id index while leaves are written in order.
type idIndexWriter []idIndexEntry

type idIndexEntry struct {
	list     []byte
	last     int64
	points   int64
	nextLeaf uint32
}

func newIDIndexWriter(ids int) idIndexWriter {
	w := make(idIndexWriter, ids)
	for i := range w {
		w[i].last = math.MinInt64
	}
	return w
}

func (w idIndexWriter) addLeaf(id, leaf, points uint32) {
	e := &w[id]
	e.list, e.nextLeaf, e.points = binary.AppendUvarint(e.list, uint64(leaf-e.nextLeaf)), leaf+1, e.points+int64(points)
}

func (w idIndexWriter) addTime(id uint32, time int64) { w[id].last = max(w[id].last, time) }

func (w idIndexWriter) has(id int) bool { return len(w[id].list) > 0 }

func (w idIndexWriter) appendTo(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(w)))
	var previous int64
	for id, e := range w {
		if !w.has(id) {
			e.last = previous
		}
		dst, previous = binary.AppendVarint(dst, e.last-previous), e.last
	}
	for _, e := range w {
		dst = binary.AppendUvarint(dst, uint64(e.points))
	}
	for _, e := range w {
		dst = binary.AppendUvarint(dst, uint64(len(e.list)))
	}
	for _, e := range w {
		dst = append(dst, e.list...)
	}
	return dst
}
