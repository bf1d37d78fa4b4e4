package lsmoctree

import (
	"iter"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/octrail/octrail/internal/codec"
)

// With these, about one absent id in a hundred passes.
const (
	bloomBitsPerID = 10
	bloomProbes    = 7
)

// bloom is a Bloom filter of a table's ids. It lets a search for an object pass
// over a table that never saw it, at a twentieth of the dictionary's size.
type bloom []byte

func newBloom(ids dictionary) bloom {
	f := make(bloom, len(ids)*bloomBitsPerID/8+8)
	for _, id := range ids {
		for bit := range f.probes(id) {
			f[bit/8] |= 1 << (bit % 8)
		}
	}
	return f
}

func (f bloom) mayHold(id string) bool {
	for bit := range f.probes(id) {
		if f[bit/8]&(1<<(bit%8)) == 0 {
			return false
		}
	}
	return true
}

func (f bloom) probes(id string) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		hash := xxhash.Sum64String(id)
		step := bits.RotateLeft64(hash, 32)
		for range bloomProbes {
			if bit, _ := bits.Mul64(hash, 8*uint64(len(f))); !yield(bit) {
				return
			}
			hash += step
		}
	}
}

func decodeBloom(r *codec.Reader) (f bloom, bytes int64) {
	f = r.Bytes(max(1, r.Len()))
	return f, int64(len(f))
}
