package sorter

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/octrail/octrail/point"
)

const (
	// maxDigitBits gives counters that fit the CPU's first cache, and covers a day
	// of microseconds in four passes. Fewer rows than counters take smaller digits.
	maxDigitBits = 11
	// minRadixRows is where a radix sort's fixed cost starts to pay.
	minRadixRows = 32
	// keyBytes is the memory that ordering takes for each row: two keys and a row number.
	keyBytes = 2*16 + 4
)

type key struct {
	time uint64 // after the batch's first
	row  uint32
}

// orderer sorts the rows of one batch after another, reusing its memory.
type orderer struct {
	byID           bool // first, and then as point.Compare does
	keys, spare    []key
	rows, counters []uint32
}

func (o *orderer) compare(a *point.Batch, i int, b *point.Batch, j int) int {
	if o.byID {
		if order := strings.Compare(a.IDs[a.ID[i]], b.IDs[b.ID[j]]); order != 0 {
			return order
		}
	}
	return point.Compare(a, i, b, j)
}

// order returns b's rows in order. They are good until the next call.
func (o *orderer) order(b *point.Batch) []uint32 {
	n := b.Len()
	o.rows = slices.Grow(o.rows[:0], n)[:n]
	compare := func(i, j uint32) int { return o.compare(b, int(i), b, int(j)) }
	if n < minRadixRows {
		for i := range o.rows {
			o.rows[i] = uint32(i)
		}
		slices.SortFunc(o.rows, compare)
		return o.rows
	}
	o.sortByTime(b.Time)
	tieStart := 0
	for i, k := range o.keys {
		o.rows[i] = k.row
		if i+1 == n || o.keys[i+1].time != k.time {
			if i > tieStart {
				slices.SortFunc(o.rows[tieStart:i+1], compare)
			}
			tieStart = i + 1
		}
	}
	if o.byID {
		o.sortByID(b)
	}
	return o.rows
}

// sortByID is a counting sort of o.rows, which keeps each object's in their order.
func (o *orderer) sortByID(b *point.Batch) {
	ids := slices.Compact(slices.Sorted(slices.Values(b.IDs)))
	if len(ids) == 1 {
		return
	}
	ranks, next := make([]int, len(b.IDs)), make([]int, len(ids)+1)
	for n, id := range b.IDs {
		ranks[n], _ = slices.BinarySearch(ids, id)
	}
	for i, row := range o.rows {
		next[ranks[b.ID[row]]+1]++
		o.keys[i].row = row
	}
	for rank := range ids {
		next[rank+1] += next[rank]
	}
	for _, k := range o.keys {
		rank := ranks[b.ID[k.row]]
		o.rows[next[rank]] = k.row
		next[rank]++
	}
}

// sortByTime is a radix sort, from the lowest digit in which any times differ to the highest.
func (o *orderer) sortByTime(times []int64) {
	n, first := len(times), slices.Min(times)
	o.keys, o.spare = slices.Grow(o.keys[:0], n)[:n], slices.Grow(o.spare[:0], n)[:n]
	var used uint64
	for row, t := range times {
		o.keys[row] = key{time: uint64(t - first), row: uint32(row)}
		used |= uint64(t - first)
	}
	digitBits := min(bits.Len(uint(n)), maxDigitBits)
	o.counters = slices.Grow(o.counters[:0], 1<<digitBits)[:1<<digitBits]
	next, mask := o.counters, uint64(1)<<digitBits-1
	for shift := bits.TrailingZeros64(used); shift < bits.Len64(used); shift += digitBits {
		clear(next)
		for _, k := range o.keys {
			next[k.time>>shift&mask]++
		}
		var sum uint32
		for digit, count := range next {
			next[digit], sum = sum, sum+count
		}
		for _, k := range o.keys {
			digit := k.time >> shift & mask
			o.spare[next[digit]] = k
			next[digit]++
		}
		o.keys, o.spare = o.spare, o.keys
	}
}
