// Package gather picks rows out of a column.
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
