package lsmoctree

import (
	"hash/maphash"
	"sync"
)

// idNumbers finds an id's place in the dictionary of a C0 and its successors.
// A write looks up nearly as many ids as it has rows, and a map, which takes four
// times the room, would spend a sixth of its time missing the processor's cache.
type idNumbers struct {
	mu    sync.RWMutex
	seed  maphash.Seed
	slots []idSlot // open addressing, at most half full
}

type idSlot struct {
	hash  uint32
	place uint32 // 1 + a place in the dictionary; 0: the slot is free
}

func newIDNumbers() *idNumbers { return &idNumbers{seed: maphash.MakeSeed(), slots: make([]idSlot, 8)} }

// hash is never 0.
func (n *idNumbers) hash(id string) uint32 { return uint32(maphash.String(n.seed, id)) | 1<<31 }

// find returns an id's slot, or the free one where it belongs. The dictionary may
// be an earlier C0's, which then does not find the ids that came after it.
func (n *idNumbers) find(id string, hash uint32, dictionary []string) *idSlot {
	for i := hash; ; i++ {
		slot := &n.slots[i&uint32(len(n.slots)-1)]
		if slot.place == 0 || slot.hash == hash && int(slot.place) <= len(dictionary) && dictionary[slot.place-1] == id {
			return slot
		}
	}
}

// reserve makes room for one more id than the dictionary has.
func (n *idNumbers) reserve(dictionary []string) {
	if 2*len(dictionary) < len(n.slots) {
		return
	}
	old := n.slots
	n.slots = make([]idSlot, 2*len(old))
	for _, slot := range old {
		if slot.place != 0 {
			*n.find("", slot.hash, nil) = slot
		}
	}
}

// idGuess is an id and its place in the dictionary, or the zero idGuess.
type idGuess struct {
	id    string
	place uint32
}

// guess returns what lies where the search for each hash begins, which is most
// often the id. Having no branch, it waits for many of them at once.
func (n *idNumbers) guess(guesses []idGuess, hashes []uint32, dictionary []string) []idGuess {
	guesses = resize(guesses, len(hashes))
	if len(dictionary) == 0 {
		clear(guesses)
		return guesses
	}
	for i, hash := range hashes {
		place := max(n.slots[hash&uint32(len(n.slots)-1)].place, 1) - 1
		guesses[i] = idGuess{dictionary[place], place}
	}
	return guesses
}
