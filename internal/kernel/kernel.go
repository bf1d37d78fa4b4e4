// Package kernel holds the inner loops over columns: measuring them on the way in,
// and unpacking, summing, scaling and filtering them on the way out.
//
// Each is written in Go, and again with AVX2 for eight numbers at a time, which
// BenchmarkKernels finds several times as fast. The assembly does as much as it
// safely can and says how far it got. The Go does the rest, which on other
// processors is all of it.
//
// The package knows nothing of points, and reports no errors: its caller checks
// what comes from a file.
package kernel

import (
	"math/bits"
	"unsafe"
)

const (
	// Padding is the spare capacity, in elements, that lets a slice be read or
	// written a whole vector at a time. A slice without it takes the slower way.
	Padding = 64

	// GroupValues is how many packed numbers share a width.
	GroupValues = 16

	lanes = 8
)

// Accumulate fills values track by track. A set bit of starts marks a track's
// first row, which takes the next of stored[:tracks]. Any other row adds the next
// of stored[tracks:] to the row before. Starts must have just so many bits set.
func Accumulate[T uint32 | uint64](values, stored []T, starts []byte, tracks int) {
	starts, stored = starts[:(len(values)+7)/8], stored[:len(values)]
	row, first := 0, 0
	if narrow, ok := any(&values).(*[]uint32); ok {
		row, first = accumulateVectors(*narrow, *any(&stored).(*[]uint32), starts, tracks)
	}
	var value T
	if row > 0 {
		value = values[row-1]
	}
	for step := tracks + row - first; row < len(values); row++ {
		// No branch, which would be mispredicted at most tracks.
		start := int(starts[row/8] >> (row % 8) & 1)
		value = value&T(start-1) + stored[step+(first-step)&-start]
		values[row] = value
		first, step = first+start, step+(start^1)
	}
}

// CloseGaps turns the gaps between ascending numbers into those numbers, counted from base. It returns
// how many numbers they span from there. If they do not fit 32 bits, they wrap around, but that does not.
func CloseGaps(gaps []uint32, base uint32) (span uint64) {
	row, span := closeGapsVectors(gaps, base)
	for ; row < len(gaps); row++ {
		span += uint64(gaps[row]) + 1
		gaps[row] = base + uint32(span) - 1
	}
	return span
}

// Scale sets each value to least + its offset × unit, wrapping around.
func Scale[T int32 | int64, Offset uint32 | uint64](values []T, offsets []Offset, least int64, unit uint64) {
	offsets = offsets[:len(values)]
	row := 0
	if narrow, ok := any(&offsets).(*[]uint32); ok && bits.Len64(unit) <= 32 {
		row = scaleVectors(values, *narrow, least, uint32(unit))
	}
	for ; row < len(values); row++ {
		values[row] = T(least + int64(uint64(offsets[row])*unit))
	}
}

// Divide replaces each number by the bits of the float64 that it gives when divided.
func Divide(numbers []int64, by float64) {
	floats := Recast[float64](numbers)[:len(numbers)]
	for row := divideVectors(numbers, by); row < len(numbers); row++ {
		floats[row] = float64(numbers[row]) / by
	}
}

// Within returns, in the memory of rows, the rows of a column whose value is from
// low to high, both included. The range wraps around if low > high, as longitudes
// do across the antimeridian. Rows must have room for the whole column.
func Within[T int32 | int64](rows []uint32, column []T, low, high T) []uint32 {
	rows = rows[:len(column)]
	row, kept := withinVectors(rows, column, low, high)
	for width := uint64(high - low); row < len(column); row++ {
		rows[kept] = uint32(row)
		if uint64(column[row]-low) <= width { // compiled without a branch, which would be taken at random
			kept++
		}
	}
	return rows[:kept]
}

// KeepWithin is Within for only the given rows.
func KeepWithin[T int32 | int64](rows []uint32, column []T, low, high T) []uint32 {
	kept, width := 0, uint64(high-low)
	for _, row := range rows {
		rows[kept] = row
		if uint64(column[row]-low) <= width {
			kept++
		}
	}
	return rows[:kept]
}

// Above sets a bit of mask for each value of a column that is above a limit, and clears
// the others. The mask must have a word for every 64 values.
func Above(mask []uint64, column []int32, limit int32) {
	mask = mask[:(len(column)+63)/64]
	clear(mask)
	for row := aboveVectors(mask, column, limit); row < len(column); row++ {
		mask[row/64] |= uint64(int64(limit)-int64(column[row])) >> 63 << (row % 64)
	}
}

// Recast returns the memory of a column as another kind of number, each with the same bits.
func Recast[To, From int64 | uint64 | float64](column []From) []To {
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(column))), cap(column))[:len(column)]
}

// SetBits returns, in the memory of rows, those whose bit in a mask is set. There must be room for them.
func SetBits(rows []uint32, mask []byte) []uint32 {
	done, kept := setBitsVectors(rows, mask)
	for i, eight := range mask[done:] {
		for ; eight != 0; eight &= eight - 1 {
			rows[kept] = uint32(8*(done+i) + bits.TrailingZeros8(eight))
			kept++
		}
	}
	return rows[:kept]
}

// Span returns the least and the greatest value of a column, which must have one.
func Span[T uint32 | int32 | int64](column []T) (least, most T) {
	least, most, row := spanVectors(column)
	for _, v := range column[row:] {
		least, most = min(least, v), max(most, v)
	}
	return least, most
}

// AllWithin reports whether every value of a column is from low to high.
func AllWithin[T uint32 | int32 | int64](column []T, low, high T) bool {
	if len(column) == 0 {
		return true
	}
	least, most := Span(column)
	return low <= least && most <= high
}

// GroupBits sets each of all to the bits that any of a group's values has, less base. If signed,
// a value counts as in a zigzag code. All must have a place for every GroupValues, and for any left over.
func GroupBits(all []uint64, values []int64, base int64, signed bool) {
	var shift uint
	if signed {
		shift = 1
	}
	for group := groupBitsVectors(all, values, base, shift); group*GroupValues < len(values); group++ {
		var set int64
		for _, v := range values[group*GroupValues : min((group+1)*GroupValues, len(values))] {
			v -= base
			set |= v<<(shift&1) ^ v>>63&-int64(shift)
		}
		all[group] = uint64(set)
	}
}

// Prefetch begins to bring a value into the processor's cache, and does not wait for it. A loop
// that calls it for what the next loop reads has all its misses under way at once.
func Prefetch[T any](value *T) { prefetch(unsafe.Pointer(value), 1) }

// PrefetchAll is Prefetch for a whole slice.
func PrefetchAll[T any](values []T) {
	prefetch(unsafe.Pointer(unsafe.SliceData(values)), len(values)*int(unsafe.Sizeof(values[0])))
}
