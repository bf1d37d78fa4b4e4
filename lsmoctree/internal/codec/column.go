package codec

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// A column holds one number for each row:
//
//	layout (1 byte) | least value (varint) | unit (uvarint) | packed lists
//
// Values are stored as offsets from the least, in units of their greatest
// common divisor, so data in whole seconds and five decimals pays nothing for
// microseconds and 1e-7 degrees. Arithmetic wraps, so any int64 fits.
const (
	layoutOffsets = iota // one list: every row's offset
	layoutSteps          // two lists: the offset of each track's first row; every other row's step from the one before
)

// tracks marks where each object's rows begin.
type tracks struct {
	starts []uint8 // 1 for a track's first row, else 0
	count  int

	// places gives each row's place in the two lists of layoutSteps, laid end to
	// end. Following it needs no branch, where testing starts would mispredict
	// at most tracks.
	places []uint32
}

// mark finds the tracks of the given rows.
func (t *tracks) mark(ids, rows []uint32) {
	t.starts, t.places, t.count = resize(t.starts, len(rows)), t.places[:0], 0
	previous := int64(-1)
	for i, row := range rows {
		var start uint8
		if int64(ids[row]) != previous {
			start = 1
		}
		t.starts[i], previous = start, int64(ids[row])
		t.count += int(start)
	}
}

func (t *tracks) place() []uint32 {
	if len(t.places) == 0 {
		t.places = resize(t.places, len(t.starts))
		places := t.places[:len(t.starts)]
		first, step := uint32(0), uint32(t.count)
		for i, start := range t.starts {
			place := step
			if start != 0 {
				place = first
			}
			places[i] = place
			first += uint32(start)
			step += uint32(start ^ 1)
		}
	}
	return t.places
}

// appendColumn encodes values, one for each row of e.tracks, and overwrites them.
func (e *Encoder) appendColumn(dst []byte, values []int64) []byte {
	if len(values) == 0 {
		return dst
	}
	least, unit := toOffsets(values)
	e.steps = resize(e.steps, len(values))
	var previous int64
	for i, place := range e.tracks.place() {
		e.steps[place] = values[i] - previous&(int64(e.tracks.starts[i])-1)
		previous = values[i]
	}
	firsts, steps := e.steps[:e.tracks.count], e.steps[e.tracks.count:]
	layout := byte(layoutOffsets)
	if packedBytes(firsts)+packedBytes(steps) < packedBytes(values) {
		layout = layoutSteps
	}
	dst = binary.AppendUvarint(binary.AppendVarint(append(dst, layout), least), unit)
	if layout == layoutOffsets {
		return appendPacked(dst, values)
	}
	return appendPacked(appendPacked(dst, firsts), steps)
}

// toOffsets replaces each value by (value - least) / unit, for the largest unit
// that divides them all.
func toOffsets(values []int64) (least int64, unit uint64) {
	least = values[0]
	for _, v := range values {
		least = min(least, v)
	}
	var d divisor
	for _, v := range values {
		if offset := uint64(v - least); d.quotient(offset) > d.maxQuotient || unit == 0 && offset != 0 {
			for offset != 0 {
				unit, offset = offset, unit%offset
			}
			d = newDivisor(unit)
		}
	}
	for i, v := range values {
		values[i] = int64(d.quotient(uint64(v - least)))
	}
	return least, unit
}

// divisor divides by multiplying with an inverse modulo 2^64, which is exact
// for multiples and gives more than maxQuotient for every other number.
type divisor struct {
	inverse     uint64 // of the divisor's odd part
	twos        int
	maxQuotient uint64
}

func newDivisor(d uint64) divisor {
	twos := bits.TrailingZeros64(d)
	odd := d >> twos
	inverse := odd // right in its low 3 bits; each of Newton's steps doubles that
	for range 5 {
		inverse *= 2 - odd*inverse
	}
	return divisor{inverse: inverse, twos: twos, maxQuotient: math.MaxUint64 / d}
}

func (d divisor) quotient(n uint64) uint64 { return bits.RotateLeft64(n*d.inverse, -d.twos) }

// readColumn fills values, one for each row of t.
func readColumn[T int32 | int64](r *Reader, values []T, t *tracks, scratch *[]int64) {
	if len(values) == 0 {
		return
	}
	layout, least, unit := r.Byte(), r.Varint(), int64(r.Uvarint())
	*scratch = resize(*scratch, len(values))
	stored := (*scratch)[:len(values)]
	switch layout {
	case layoutOffsets:
		r.packed(stored)
		for i, offset := range stored {
			values[i] = T(least + offset*unit)
		}
	case layoutSteps:
		r.packed(stored[:t.count])
		r.packed(stored[t.count:])
		starts, places := t.starts[:len(values)], t.place()[:len(values)]
		var offset int64
		for i := range values {
			offset = offset&(int64(starts[i])-1) + stored[places[i]]
			values[i] = T(least + offset*unit)
		}
	default:
		r.Fail("unknown layout of column")
	}
}
