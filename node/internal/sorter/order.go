package sorter

import (
	"math/bits"
	"slices"

	"github.com/octrail/octrail/point"
)

const (
	// digitBits gives counters that fit the CPU's first cache, and covers a day
	// of microseconds in four passes.
	digitBits = 11
	// minRadixRows is where a radix sort's fixed cost starts to pay.
	minRadixRows = 256
	// keyBytes is the memory that ordering takes for each row: two keys and a row number.
	keyBytes = 2*16 + 4
)

type key struct {
	time uint64 // after the batch's first
	row  uint32
}

// orderer sorts the rows of one batch after another, reusing its memory.
type orderer struct {
	keys, spare []key
	rows        []uint32
}

// order returns b's rows as point.Compare orders them. They are good until the next call.
func (o *orderer) order(b *point.Batch) []uint32 {
	n := b.Len()
	o.rows = slices.Grow(o.rows[:0], n)[:n]
	compare := func(i, j uint32) int { return point.Compare(b, int(i), b, int(j)) }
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
	return o.rows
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
	const mask = 1<<digitBits - 1
	for shift := bits.TrailingZeros64(used); shift < bits.Len64(used); shift += digitBits {
		var next [1 << digitBits]uint32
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
