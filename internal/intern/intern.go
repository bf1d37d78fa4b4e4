// Package intern numbers texts, such as ids, in the order that they first come, and sorts them.
//
// A write looks up nearly as many ids as it has rows. A map would miss the processor's
// cache three times for each; here a short text lies in its slot, and costs one miss
// that is waited for along with its neighbours' (see BenchmarkNumber).
package intern

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/octrail/octrail/internal/kernel"
)

const (
	// TextBytes is the most that a text takes beside its own bytes.
	TextBytes = 4*16 + 16

	minSlots   = 8
	maxShort   = 11  // the longest text that a key holds
	blockTexts = 256 // are looked up together
	chunkBytes = 512 // of texts share an allocation
)

// Table is a dictionary that holds each text once. It is not safe for concurrent use.
type Table struct {
	texts []string
	slots []slot // open addressing, at most half full
	chunk strings.Builder

	seed  maphash.Seed
	salts [2]uint64
}

type slot struct {
	low   uint64
	high  uint32
	place uint32 // 1 + a place in texts; 0: the slot is free
}

// long is the high part of the key of a text past maxShort, whose low part is its hash.
const long = 0xff

// New returns an empty table.
func New() *Table {
	return &Table{slots: make([]slot, minSlots), seed: maphash.MakeSeed(), salts: [2]uint64{rand.Uint64(), rand.Uint64()}}
}

// Texts returns the texts by number. Only Reset changes what it holds.
func (t *Table) Texts() []string { return slices.Clip(t.texts) }

// Reset empties the table, and keeps as much memory as it has had a use for.
func (t *Table) Reset() {
	if len(t.slots) > 16*(len(t.texts)+minSlots) {
		t.slots = make([]slot, minSlots)
	}
	clear(t.slots)
	t.texts = t.texts[:0]
}

// key tells short texts apart by their length and bytes, some of which it may have twice.
func (t *Table) key(text string) (low uint64, high uint32) {
	switch n := len(text); {
	case n > maxShort:
		return maphash.String(t.seed, text), long
	case n >= 8:
		return binary.LittleEndian.Uint64([]byte(text[:8])), binary.LittleEndian.Uint32([]byte(text[n-4:]))&^0xff | uint32(n)
	case n >= 4:
		return uint64(binary.LittleEndian.Uint32([]byte(text[:4]))) | uint64(binary.LittleEndian.Uint32([]byte(text[n-4:])))<<32, uint32(n)
	case n > 0:
		return uint64(text[0]) | uint64(text[n/2])<<8 | uint64(text[n-1])<<16, uint32(n)
	}
	return 0, 0
}

// atHome gives a key the place where its search begins. That is salted, so that no chosen ids collide.
func (t *Table) atHome(low uint64, high uint32) slot {
	upper, lower := bits.Mul64(low^t.salts[0], uint64(high)^t.salts[1])
	return slot{low, high, uint32((upper ^ lower) * 0x9e3779b97f4a7c15 >> 32)}
}

// find returns a text's slot, or the free one where it belongs.
func (t *Table) find(text string, key slot) *slot {
	for i := int(key.place); ; i++ {
		s := &t.slots[i&(len(t.slots)-1)]
		if s.low == key.low && s.high == key.high && (key.high != long || t.texts[s.place-1] == text) || s.place == 0 {
			return s
		}
	}
}

// Find returns a text's number, if it has one. It changes nothing.
func (t *Table) Find(text string) (number uint32, found bool) {
	place := t.find(text, t.atHome(t.key(text))).place
	return place - 1, place != 0
}

// Number appends each text's number, and gives the next to a copy of any that has none.
func (t *Table) Number(numbers []uint32, texts []string) []uint32 {
	var keys [blockTexts]slot
	for block := range slices.Chunk(texts, blockTexts) {
		for i, text := range block {
			keys[i] = t.atHome(t.key(text))
			kernel.Prefetch(&t.slots[int(keys[i].place)&(len(t.slots)-1)])
		}
		for i, key := range keys[:len(block)] {
			s := t.find(block[i], key)
			if s.place != 0 {
				numbers = append(numbers, s.place-1)
				continue
			}
			numbers, *s = append(numbers, uint32(len(t.texts))), slot{key.low, key.high, uint32(len(t.texts)) + 1}
			t.add(block[i])
		}
	}
	return numbers
}

// add copies a text that has just been given a slot, and makes room for another.
func (t *Table) add(text string) {
	if t.chunk.Cap()-t.chunk.Len() < len(text) {
		t.chunk.Reset()
		t.chunk.Grow(max(chunkBytes, len(text)))
	}
	t.chunk.WriteString(text)
	if t.texts = append(t.texts, t.chunk.String()[t.chunk.Len()-len(text):]); 2*len(t.texts) < len(t.slots) {
		return
	}
	old := t.slots
	t.slots = make([]slot, 2*len(old))
	for _, s := range old {
		if s.place != 0 {
			*t.find("", t.atHome(s.low, s.high)) = s // no other slot has its text, so there is no need to fetch that
		}
	}
}
