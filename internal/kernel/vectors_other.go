//go:build !amd64 || purego

package kernel

import "unsafe"

// UnpackGroups leaves all the groups to its caller on this processor.
func UnpackGroups([]uint32, []byte, bool, uint32) (unpacked, bytes int) { return 0, 0 }

func accumulateVectors(_, _ []uint32, _ []byte, _ int) (rows, firsts int) { return 0, 0 }

func scaleVectors[T int32 | int64]([]T, []uint32, int64, uint32) int { return 0 }

func withinVectors[T int32 | int64](_ []uint32, _ []T, _, _ T) (rows, kept int) { return 0, 0 }

func aboveVectors([]uint64, []int32, int32) int { return 0 }

func setBitsVectors([]uint32, []byte) (bytes, kept int) { return 0, 0 }

func spanVectors[T uint32 | int32 | int64](column []T) (least, most T, rows int) {
	return column[0], column[0], 1
}

func groupBitsVectors([]uint64, []int64, int64, uint) int { return 0 }

func prefetch(unsafe.Pointer, int) {}

func closeGapsVectors([]uint32, uint32) (rows int, span uint64) { return 0, 0 }

func divideVectors([]int64, float64) int { return 0 }
