// Package gather lists rows, and picks them out of a column.
package gather

import "slices"

// Rows appends the given rows of a column to dst, in the given order.
func Rows[T any](dst, column []T, rows []uint32) []T {
	first := len(dst)
	dst = slices.Grow(dst, len(rows))[:first+len(rows)]
	added := dst[first:][:len(rows)]
	for i, row := range rows {
		added[i] = column[row]
	}
	return dst
}

// Range appends the n rows that begin at first.
func Range(rows []uint32, first, n int) []uint32 {
	rows = slices.Grow(rows, n)[:len(rows)+n]
	added := rows[len(rows)-n:]
	for i := range added {
		added[i] = uint32(first + i)
	}
	return rows
}
