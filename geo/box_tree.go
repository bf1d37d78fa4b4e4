package geo

import "slices"

const (
	fanout = 8

	// numberBits has room to number as many polygons as MaxVertices allows.
	numberBits = 18
)

// boxTree finds which of many boxes are near a place. It is a packed R-tree: the
// boxes lie in Z-order, and each level above has the union of every few below.
type boxTree struct {
	levels  [][]Box // from the boxes themselves up to a single one
	numbers []int   // of the boxes in levels[0], as they were given
}

func newBoxTree(boxes []Box) boxTree {
	keys := make([]uint64, len(boxes))
	for i, b := range boxes {
		keys[i] = zOrder(b)>>numberBits<<numberBits | uint64(i)
	}
	slices.Sort(keys)
	level, numbers := make([]Box, len(boxes)), make([]int, len(boxes))
	for i, key := range keys {
		numbers[i] = int(key & (1<<numberBits - 1))
		level[i] = boxes[numbers[i]]
	}
	t := boxTree{levels: [][]Box{level}, numbers: numbers}
	for len(level) > 1 {
		var above []Box
		for children := range slices.Chunk(level, fanout) {
			all := children[0]
			for _, b := range children {
				all = all.union(b)
			}
			above = append(above, all)
		}
		level, t.levels = above, append(t.levels, above)
	}
	return t
}

// zOrder interleaves the bits of a box's middle.
func zOrder(b Box) (z uint64) {
	x, y := uint64((int64(b.West)+int64(b.East))/2+MaxLon), uint64((int64(b.South)+int64(b.North))/2+MaxLat)
	for i := range 32 {
		z |= (x>>i&1)<<(2*i) | (y>>i&1)<<(2*i+1)
	}
	return z
}

// any reports whether found is true of the number of some box that is wanted.
// Wanted must be true of every box that covers one of which it is true.
func (t *boxTree) any(wanted func(Box) bool, found func(number int) bool) bool {
	return len(t.levels) > 0 && t.anyUnder(len(t.levels)-1, 0, wanted, found)
}

func (t *boxTree) anyUnder(level, first int, wanted func(Box) bool, found func(int) bool) bool {
	boxes := t.levels[level]
	for i := first; i < min(first+fanout, len(boxes)); i++ {
		if !wanted(boxes[i]) {
			continue
		}
		if level == 0 && found(t.numbers[i]) || level > 0 && t.anyUnder(level-1, i*fanout, wanted, found) {
			return true
		}
	}
	return false
}
