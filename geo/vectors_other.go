//go:build !amd64 || purego

package geo

func (*grid) lookUpVectors(_ []uint8, _, _ []int32) int { return 0 }
