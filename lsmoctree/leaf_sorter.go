package lsmoctree

import (
	"cmp"
	"slices"

	"github.com/octrail/octrail/internal/gather"
	"github.com/octrail/octrail/point"
)

// leafSorter puts the points of an octant in the order that leaves store them.
// It keeps its buffers.
type leafSorter struct {
	rows, spare []uint32
}

// newestInOrder returns the last row of each identity in b, sorted by (id number,
// time, lon, lat). The result is good until the next call.
func (s *leafSorter) newestInOrder(b *point.Batch) []uint32 {
	s.sortByID(b.ID, len(b.IDs))
	// Each object's rows are still in the order that they came, which is mostly by time.
	rows, ascending := s.rows, true
	for i := 1; i < len(rows) && ascending; i++ {
		ascending = b.ID[rows[i-1]] != b.ID[rows[i]] || b.Time[rows[i-1]] < b.Time[rows[i]]
	}
	if ascending {
		return rows
	}
	compare := func(i, j uint32) int {
		if b.Time[i] != b.Time[j] {
			return cmp.Compare(b.Time[i], b.Time[j])
		}
		return cmp.Or(cmp.Compare(b.Lon[i], b.Lon[j]), cmp.Compare(b.Lat[i], b.Lat[j]))
	}
	kept := rows[:0]
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && b.ID[rows[n]] == b.ID[rows[0]] {
			n++
		}
		slices.SortFunc(rows[:n], func(i, j uint32) int { return cmp.Or(compare(i, j), cmp.Compare(i, j)) })
		for i, row := range rows[:n] {
			if i == n-1 || compare(row, rows[i+1]) != 0 {
				kept = append(kept, row)
			}
		}
		rows = rows[n:]
	}
	return kept
}

// sortByID sets s.rows to all rows, stably sorted by a radix sort of their id numbers.
func (s *leafSorter) sortByID(ids []uint32, dictionarySize int) {
	s.rows, s.spare = gather.Range(s.rows[:0], 0, len(ids)), resize(s.spare, len(ids))
	for shift := 0; (dictionarySize-1)>>shift > 0; shift += 8 {
		var next [256]int32
		for _, id := range ids {
			next[uint8(id>>shift)]++
		}
		var start int32
		for digit, n := range next {
			next[digit], start = start, start+n
		}
		for _, row := range s.rows {
			digit := uint8(ids[row] >> shift)
			s.spare[next[digit]] = row
			next[digit]++
		}
		s.rows, s.spare = s.spare, s.rows
	}
}
