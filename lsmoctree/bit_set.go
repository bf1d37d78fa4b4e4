package lsmoctree

import (
	"iter"
	"math"
	"math/bits"
	"slices"
)

// bitSet is a set of small numbers. The nil bitSet is empty.
type bitSet []uint64

func (s *bitSet) add(n uint32) {
	if more := int(n/64) + 1 - len(*s); more > 0 {
		*s = append(*s, make(bitSet, more)...)
	}
	(*s)[n/64] |= 1 << (n % 64)
}

func (s bitSet) has(n uint32) bool { return int(n/64) < len(s) && s[n/64]&(1<<(n%64)) != 0 }

func (s bitSet) len() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// countsBefore returns, for each word, how many numbers the words before it have.
func (s bitSet) countsBefore() []uint32 {
	counts := make([]uint32, len(s))
	for i := 1; i < len(s); i++ {
		counts[i] = counts[i-1] + uint32(bits.OnesCount64(s[i-1]))
	}
	return counts
}

// hasAny reports whether it has any of the numbers [from, to).
func (s bitSet) hasAny(from, to uint32) bool {
	for ; from < to && int(from/64) < len(s); from = from&^63 + 64 {
		if word := s[from/64] >> (from % 64); word != 0 {
			return to-from >= 64 || word&(1<<(to-from)-1) != 0
		}
	}
	return false
}

// firstNumbers returns the set of those below n.
func firstNumbers(n int) bitSet {
	return append(slices.Repeat(bitSet{math.MaxUint64}, n/64), 1<<(n%64)-1)
}

// all yields the numbers in order.
func (s bitSet) all() iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(uint32(64*i + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

// keep returns, in the memory of rows, those rows of a column whose number is in the set.
func (s bitSet) keep(rows, column []uint32) []uint32 {
	kept := 0
	for _, row := range rows {
		if rows[kept] = row; s.has(column[row]) {
			kept++
		}
	}
	return rows[:kept]
}
