package lsmoctree

import (
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/octrail/octrail/point"
)

// identitySet remembers the points seen in one octant, to tell a point's newest
// version from its older ones. It keeps its buffer.
type identitySet struct {
	seed    maphash.Seed
	batches []*point.Batch
	slots   []identitySlot // open addressing, at most half full
}

type identitySlot struct {
	batch uint32 // 1 + a place in batches; 0: the slot is free
	row   uint32
}

// reset empties the set and makes room for n points.
func (s *identitySet) reset(n int) {
	if s.slots == nil {
		s.seed = maphash.MakeSeed()
	}
	s.batches, s.slots = s.batches[:0], resize(s.slots, 2<<bits.Len(uint(n)))
	clear(s.slots)
}

// keepNew adds rows, the last first, and returns those that were not in the set.
func (s *identitySet) keepNew(b *point.Batch, rows []uint32) []uint32 {
	s.batches = append(s.batches, b)
	kept := len(rows)
	for _, row := range slices.Backward(rows) {
		if s.add(b, row) {
			kept--
			rows[kept] = row
		}
	}
	return rows[kept:]
}

func (s *identitySet) add(b *point.Batch, row uint32) bool {
	type identity struct {
		id       uint64
		time     int64
		lon, lat int32
	}
	hash := maphash.Comparable(s.seed, identity{maphash.String(s.seed, b.IDs[b.ID[row]]), b.Time[row], b.Lon[row], b.Lat[row]})
	for ; ; hash++ {
		slot := &s.slots[hash&uint64(len(s.slots)-1)]
		if slot.batch == 0 {
			*slot = identitySlot{batch: uint32(len(s.batches)), row: row}
			return true
		}
		if point.Compare(b, int(row), s.batches[slot.batch-1], int(slot.row)) == 0 {
			return false
		}
	}
}
