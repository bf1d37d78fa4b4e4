package codec

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/octrail/octrail/internal/kernel"
)

// A column holds one number for each row:
//
//	layout (1 byte) | least value (varint) | unit (uvarint) | packed lists
//
// Values are stored as offsets from the least, in units of their greatest
// common divisor, so data in whole seconds and five decimals pays nothing for
// microseconds and 1e-7 degrees. Arithmetic wraps, so any int64 fits.
//
// With no bit of layout set, there is one list, of every row's offset.
const (
	layoutSteps = 1 << iota // two lists: the offset of each track's first row; every other row's step from the one before
	layoutWide              // some offset needs more than 32 bits
)

// tracks marks where each object's rows begin.
type tracks struct {
	starts []byte // a bit for each row, set at a track's first
	count  int

	// places gives each row's place in the two lists of layoutSteps, laid end to
	// end. Following it needs no branch, where testing starts would mispredict
	// at most tracks. Only mark sets it.
	places []uint32
}

// mark finds the tracks of the given rows.
func (t *tracks) mark(ids, rows []uint32) {
	t.starts, t.places = padded(t.starts, (len(rows)+7)/8), padded(t.places, len(rows))
	places, starts := t.places[:len(rows)], t.starts
	previous, count := uint64(math.MaxUint64), uint32(0)
	for i, row := range rows {
		id := uint64(ids[row])
		start := uint32(min(id^previous, 1))
		places[i], previous, count = start, id, count+start
	}
	t.count = int(count)
	first, step := uint32(0), count
	for i := range starts {
		eight, some := uint32(0), places[8*i:min(8*i+8, len(places))]
		for j, start := range some {
			some[j] = step + (first-step)&-start
			first, step, eight = first+start, step+(start^1), eight>>1|start<<7
		}
		starts[i] = byte(eight >> (8 - len(some)))
	}
}

// appendColumn encodes values, one for each row of e.tracks, which has some. It also returns their span.
func (e *Encoder) appendColumn(dst []byte, values []int64) (_ []byte, least, most int64) {
	e.offsets, e.steps = padded(e.offsets, len(values)), padded(e.steps, len(values))
	offsets, steps, tracks := e.offsets[:len(values)], e.steps, e.tracks.count
	least, most = kernel.Span(values)
	unit := toOffsets(offsets, values, least)
	var previous int64
	for i, place := range e.tracks.places[:len(offsets)] {
		offset := offsets[i]
		steps[place], previous = offset-previous&((int64(tracks-1)-int64(place))>>63), offset
	}
	var layout byte
	if uint64(most-least)/max(unit, 1) > math.MaxUint32 {
		layout = layoutWide
	}
	whole, firsts, others := &e.packings[0], &e.packings[1], &e.packings[2]
	if firsts.fit(steps[:tracks])+others.fit(steps[tracks:]) < whole.fit(offsets) {
		layout |= layoutSteps
	}
	dst = binary.AppendUvarint(binary.AppendVarint(append(dst, layout), least), unit)
	if layout&layoutSteps == 0 {
		return whole.append(dst), least, most
	}
	return others.append(firsts.append(dst)), least, most
}

// toOffsets sets each offset to (value - least) / unit, for the largest unit that
// divides them all.
func toOffsets(offsets, values []int64, least int64) (unit uint64) {
	d := divisor{inverse: 1} // which divides nothing but 0
	for {                    // at most 64 times, as the unit at least halves
		i := d.divide(offsets, values, least)
		if i == len(values) {
			return unit
		}
		for offset := uint64(values[i] - least); offset != 0; {
			unit, offset = offset, unit%offset
		}
		d = newDivisor(unit)
	}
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

// divide sets quotients to those of the values less least, and returns how many come before one that it does not divide.
func (d divisor) divide(quotients, values []int64, least int64) int {
	quotients = quotients[:len(values)]
	for i, v := range values {
		quotient := bits.RotateLeft64(uint64(v-least)*d.inverse, -d.twos)
		if quotients[i] = int64(quotient); quotient > d.maxQuotient {
			return i
		}
	}
	return len(values)
}

// scratch is what a column is decoded in, before it is scaled.
type scratch[T uint32 | uint64] struct{ stored, offsets []T }

// readColumn fills values, one for each row of t.
func readColumn[T int32 | int64](d *Decoder, r *Reader, values []T, t *tracks) {
	if len(values) == 0 {
		return
	}
	switch layout, least, unit := r.Byte(), r.Varint(), r.Uvarint(); {
	case layout > layoutSteps|layoutWide:
		r.Fail("unknown layout of column")
	case layout&layoutWide != 0:
		kernel.Scale(values, d.wide.read(r, layout, len(values), t), least, unit)
	default:
		kernel.Scale(values, d.narrow.read(r, layout, len(values), t), least, unit)
	}
}

// read returns the offsets of so many rows.
func (s *scratch[T]) read(r *Reader, layout byte, rows int, t *tracks) []T {
	s.stored, s.offsets = padded(s.stored, rows), padded(s.offsets, rows)
	if layout&layoutSteps == 0 {
		readPacked(r, s.offsets)
		return s.offsets
	}
	readPacked(r, s.stored[:t.count])
	readPacked(r, s.stored[t.count:])
	kernel.Accumulate(s.offsets, s.stored, t.starts, t.count)
	return s.offsets
}
