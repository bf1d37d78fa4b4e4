package lsmoctree

// bitSet is a set of small numbers. The nil bitSet is empty.
type bitSet []uint64

func (s *bitSet) add(n uint32) {
	for int(n/64) >= len(*s) {
		*s = append(*s, 0)
	}
	(*s)[n/64] |= 1 << (n % 64)
}

func (s bitSet) has(n uint32) bool { return int(n/64) < len(s) && s[n/64]&(1<<(n%64)) != 0 }

// hasAny reports whether it has any of the numbers [from, to).
func (s bitSet) hasAny(from, to uint32) bool {
	for ; from < to && int(from/64) < len(s); from = from&^63 + 64 {
		if word := s[from/64] >> (from % 64); word != 0 {
			return to-from >= 64 || word&(1<<(to-from)-1) != 0
		}
	}
	return false
}
