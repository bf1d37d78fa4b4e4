//go:build !purego

package kernel

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// maxVectorWidth is the widest member that four bytes hold at any bit offset.
const maxVectorWidth = 25

// These never change.
var (
	hasVectors = cpu.X86.HasAVX2 && cpu.X86.HasPOPCNT
	unpackings = makeUnpackings()
	expansions = makeExpansions()
	setBits    = makeSetBits()
)

// UnpackGroups decodes groups of a packed list, each a byte for its width and then
// GroupValues members, or fewer in the last. A value is base + member, less
// 2^(width-1) if signed. It stops at a group that is too wide for it or is cut
// short, and returns the values that it has set and the bytes that they took.
//
// It may overwrite what lies in the capacity of values.
func UnpackGroups(values []uint32, data []byte, signed bool, base uint32) (unpacked, bytes int) {
	if !hasVectors || cap(values)-len(values) < GroupValues || cap(data)-len(data) < Padding {
		return 0, 0
	}
	var sign uint32
	if signed {
		sign = ^sign
	}
	return unpackAVX2(values, data, sign, base, unpackings)
}

func accumulateVectors(values, stored []uint32, starts []byte, tracks int) (rows, firsts int) {
	if rows = len(values) &^ (lanes - 1); !hasVectors || cap(stored)-len(stored) < lanes {
		return 0, 0
	}
	return rows, accumulateAVX2(values[:rows], stored[:tracks], stored[tracks:], starts, expansions)
}

func closeGapsVectors(gaps []uint32, base uint32) (rows int, span uint64) {
	if rows = len(gaps) &^ (lanes - 1); !hasVectors {
		return 0, 0
	}
	return rows, closeGapsAVX2(gaps[:rows], int64(base)) + uint64(rows)
}

func scaleVectors[T int32 | int64](values []T, offsets []uint32, least int64, unit uint32) int {
	if !hasVectors {
		return 0
	}
	offsets = offsets[:len(values)&^(lanes-1)]
	switch values := any(&values).(type) {
	case *[]int32:
		scale32AVX2(*values, offsets, least, unit)
	case *[]int64:
		scale64AVX2(*values, offsets, least, unit)
	}
	return len(offsets)
}

func divideVectors(numbers []int64, by float64) int {
	if !hasVectors || !AllWithin(numbers, -1<<51, 1<<51-1) { // see divideAVX2
		return 0
	}
	numbers = numbers[:len(numbers)&^(lanes-1)]
	divideAVX2(numbers, by)
	return len(numbers)
}

func withinVectors[T int32 | int64](into []uint32, column []T, low, high T) (rows, kept int) {
	if !hasVectors {
		return 0, 0
	}
	column = column[:len(column)&^(lanes-1)]
	switch column := any(&column).(type) {
	case *[]int32:
		kept = within32AVX2(into, *column, int64(low), int64(high-low), setBits)
	case *[]int64:
		kept = within64AVX2(into, *column, int64(low), int64(high-low), setBits)
	}
	return len(column), kept
}

func aboveVectors(mask []uint64, column []int32, limit int32) int {
	if !hasVectors {
		return 0
	}
	column = column[:len(column)&^(lanes-1)]
	aboveAVX2(mask, column, limit)
	return len(column)
}

func setBitsVectors(into []uint32, mask []byte) (bytes, kept int) {
	if !hasVectors || cap(into) < lanes*len(mask) {
		return 0, 0
	}
	return len(mask), setBitsAVX2(into, mask, setBits)
}

func spanVectors[T uint32 | int32 | int64](column []T) (least, most T, rows int) {
	if !hasVectors || len(column) < 2*lanes {
		return column[0], column[0], 1
	}
	var low, high int64
	switch first := any(&column[0]).(type) {
	case *uint32:
		low, high = span32AVX2(first, len(column), 1<<31)
	case *int32:
		low, high = span32AVX2((*uint32)(unsafe.Pointer(first)), len(column), 0)
	case *int64:
		low, high = span64AVX2(first, len(column))
	}
	return T(low), T(high), len(column)
}

func groupBitsVectors(all []uint64, values []int64, base int64, shift uint) (groups int) {
	if !hasVectors {
		return 0
	}
	groups = len(values) / GroupValues
	groupBitsAVX2(all[:groups], values, base, int64(shift))
	return groups
}

// unpacking takes eight members of one width out of two 16-byte loads, the second
// from the byte in which the fifth member begins.
type unpacking struct {
	bytes              [lanes][4]byte // of its load, for each member
	shifts, mask, half [lanes]uint32  // half is 2^(width-1)
}

func makeUnpackings() *[maxVectorWidth + 1]unpacking {
	var all [maxVectorWidth + 1]unpacking
	for width := range all {
		u := &all[width]
		for lane := range lanes {
			bit := lane*width - lane/4*(width/2*8)
			first := byte(bit / 8)
			u.bytes[lane] = [4]byte{first, first + 1, first + 2, first + 3}
			u.shifts[lane], u.mask[lane], u.half[lane] = uint32(bit%8), 1<<width-1, 1<<width>>1
		}
	}
	return &all
}

// makeExpansions says, for each byte of starts and each of its rows:
//
//	bits 0-2  which of the next eight steps is the row's
//	bits 3-5  which of the next eight firsts is its track's
//	bits 6-8  the row at which its track starts
//	bit 30    that its track started before these eight
//	bit 31    that it starts a track
func makeExpansions() *[256][lanes]uint32 {
	var all [256][lanes]uint32
	for starts := range all {
		var steps, firsts uint32
		track := uint32(1 << 30)
		for lane := range uint32(lanes) {
			if starts>>lane&1 == 0 {
				all[starts][lane] = track | steps
				steps++
				continue
			}
			track = firsts<<3 | lane<<6
			all[starts][lane] = track | 1<<31
			firsts++
		}
	}
	return &all
}

// makeSetBits lists the bits that are set in each byte.
func makeSetBits() *[256][lanes]byte {
	var all [256][lanes]byte
	for mask := range all {
		list := all[mask][:0]
		for lane := range byte(lanes) {
			if mask>>lane&1 != 0 {
				list = append(list, lane)
			}
		}
	}
	return &all
}

//go:noescape
func unpackAVX2(values []uint32, data []byte, sign, base uint32, table *[maxVectorWidth + 1]unpacking) (unpacked, bytes int)

//go:noescape
func accumulateAVX2(values, firsts, steps []uint32, starts []byte, table *[256][lanes]uint32) (firstsTaken int)

//go:noescape
func scale32AVX2(values []int32, offsets []uint32, least int64, unit uint32)

//go:noescape
func scale64AVX2(values []int64, offsets []uint32, least int64, unit uint32)

//go:noescape
func within32AVX2(rows []uint32, column []int32, low, width int64, table *[256][lanes]byte) (kept int)

//go:noescape
func within64AVX2(rows []uint32, column []int64, low, width int64, table *[256][lanes]byte) (kept int)

//go:noescape
func aboveAVX2(mask []uint64, column []int32, limit int32)

//go:noescape
func setBitsAVX2(rows []uint32, mask []byte, table *[256][lanes]byte) (kept int)

// span32AVX2 compares the values as signed, once flip has been applied to their bits.
//
//go:noescape
func span32AVX2(column *uint32, rows int, flip int64) (least, most int64)

//go:noescape
func span64AVX2(column *int64, rows int) (least, most int64)

//go:noescape
func groupBitsAVX2(all []uint64, values []int64, base, shift int64)

//go:noescape
func prefetch(first unsafe.Pointer, bytes int)

//go:noescape
func closeGapsAVX2(gaps []uint32, base int64) (sum uint64)

//go:noescape
func divideAVX2(numbers []int64, by float64)
