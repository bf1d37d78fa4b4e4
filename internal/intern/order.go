package intern

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/octrail/octrail/internal/gather"
)

// minRadixTexts is where a radix sort's fixed cost starts to pay.
const minRadixTexts = 64

// Order returns the places of some texts, ascending by text. It sorts by the eight bytes
// after those that all begin with, and so seldom looks at a text again.
func Order(texts []string) []uint32 {
	places := gather.Range(nil, 0, len(texts))
	byText := func(i, j uint32) int { return strings.Compare(texts[i], texts[j]) }
	if len(texts) < minRadixTexts {
		slices.SortFunc(places, byText)
		return places
	}
	shared := texts[0]
	for _, text := range texts {
		for !strings.HasPrefix(text, shared) {
			shared = shared[:len(shared)-1]
		}
	}
	keys := make([]uint64, len(texts))
	for i, text := range texts {
		var start [8]byte
		copy(start[:], text[len(shared):])
		keys[i] = binary.BigEndian.Uint64(start[:])
	}
	keys, places = sortByKey(keys, places)
	for from, to := 0, 0; from < len(keys); from = to {
		for to < len(keys) && keys[to] == keys[from] {
			to++
		}
		if to > from+1 {
			slices.SortFunc(places[from:to], byText)
		}
	}
	return places
}

// sortByKey is a radix sort that passes over the bytes in which no keys differ.
func sortByKey(keys []uint64, places []uint32) ([]uint64, []uint32) {
	var differing uint64
	for _, key := range keys {
		differing |= key ^ keys[0]
	}
	spareKeys, sparePlaces := make([]uint64, len(keys)), make([]uint32, len(keys))
	for shift := 0; shift < 64; shift += 8 {
		if uint8(differing>>shift) == 0 {
			continue
		}
		var next [256]uint32
		for _, key := range keys {
			next[uint8(key>>shift)]++
		}
		var start uint32
		for digit, n := range next {
			next[digit], start = start, start+n
		}
		for i, key := range keys {
			to := &next[uint8(key>>shift)]
			spareKeys[*to], sparePlaces[*to] = key, places[i]
			*to++
		}
		keys, spareKeys, places, sparePlaces = spareKeys, keys, sparePlaces, places
	}
	return keys, places
}
