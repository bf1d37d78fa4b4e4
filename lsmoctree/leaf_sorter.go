package lsmoctree

import (
	"cmp"
	"slices"

	"github.com/octrail/octrail/point"
)

// leafSorter puts the points of an octant in the order that leaves store them.
// It keeps its buffers.
type leafSorter struct {
	keys, spare []uint64 // each an id number, above a row
	rows        []uint32
}

// newestInOrder returns the last row of each identity in b, sorted by (id number,
// time, lon, lat). The result is good until the next call.
func (s *leafSorter) newestInOrder(b *point.Batch) []uint32 {
	s.sortByID(b.ID, len(b.IDs))
	// Each object's rows are still in the order that they came, which is mostly by time.
	s.rows = resize(s.rows, len(s.keys))
	rows, times := s.rows[:len(s.keys)], b.Time
	previousID, previousTime, disorder := int64(-1), int64(0), int64(0)
	for i, key := range s.keys { // with no branch, which would be taken at random
		id, time := int64(key>>32), times[uint32(key)]
		disorder |= (id - previousID - 1) & (time - previousTime - 1)
		rows[i], previousID, previousTime = uint32(key), id, time
	}
	if disorder >= 0 {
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

// sortByID sets s.keys to all rows, stably sorted by a radix sort of their id numbers.
func (s *leafSorter) sortByID(ids []uint32, dictionarySize int) {
	s.keys, s.spare = resize(s.keys, len(ids)), resize(s.spare, len(ids))
	for row, id := range ids {
		s.keys[row] = uint64(id)<<32 | uint64(row)
	}
	for shift := 0; (dictionarySize-1)>>shift > 0; shift += 8 {
		var next [256]uint32
		for _, id := range ids {
			next[uint8(id>>(shift&31))]++
		}
		var start uint32
		for digit, n := range next[:min((dictionarySize-1)>>shift+1, len(next))] {
			next[digit], start = start, start+n
		}
		sorted := s.spare
		for _, key := range s.keys {
			digit := uint8(key >> ((32 + shift) & 63))
			sorted[next[digit]] = key
			next[digit]++
		}
		s.keys, s.spare = sorted, s.keys
	}
}
