package codec

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/octrail/octrail/point"
)

// Picking a track out of a leaf takes a pass over the groups' widths, and then a few
// times as long a row as decoding a whole column does.
const (
	maxPickedTracks = 4
	minRowsPerPick  = 6
)

// span is the rows [from, to) of a leaf's track-th track.
type span struct{ track, from, to int }

// Objects is a set of id numbers.
type Objects struct {
	Bits        []uint64 // one for each number
	Least, Most uint32   // of those that are set
}

// next returns the first place, from one on, at which some ascending numbers have one of the set; or their length.
func (o Objects) next(ids []uint32, from int) int {
	if from == 0 {
		from, _ = slices.BinarySearch(ids, o.Least)
	}
	for ; from < len(ids) && ids[from] <= o.Most; from++ {
		if id := ids[from]; o.Bits[id/64]>>(id%64)&1 != 0 {
			return from
		}
	}
	return len(ids)
}

// Pick decodes only the rows of some objects, and returns them in the memory of rows.
// All columns of b then count as decoded, though they hold nothing of use at any other
// row. If they have so much of the leaf that
// decoding it all is faster, Pick decodes only the column of ids, and reports
// false. Either way the id numbers need not lie within b.IDs.
func (d *Decoder) Pick(b *point.Batch, objects Objects, rows []uint32) (_ []uint32, picked bool, err error) {
	ids, err := d.trackIDs(math.MaxInt32, 0)
	if err != nil {
		return nil, false, err
	}
	spans, total := make([]span, 0, maxPickedTracks), 0
	for track := objects.next(ids, 0); track < len(ids); track = objects.next(ids, track+1) {
		s := d.spanOf(track)
		if total += s.to - s.from; len(spans) == maxPickedTracks || total*minRowsPerPick > d.rows {
			b.ID = d.spread(b.ID)
			d.missing &^= ID
			return rows, false, nil
		}
		spans = append(spans, s)
	}
	b.ID, b.Time, b.Lon, b.Lat = padded(b.ID, d.rows), padded(b.Time, d.rows), padded(b.Lon, d.rows), padded(b.Lat, d.rows)
	rows, d.missing = rows[:0], 0
	for _, s := range spans {
		for row := s.from; row < s.to; row++ {
			rows, b.ID[row] = append(rows, uint32(row)), ids[s.track]
		}
		if err = pickColumn(d, d.time, b.Time, s); err == nil {
			err = pickColumn(d, d.lon, b.Lon, s)
		}
		if err == nil {
			err = pickColumn(d, d.lat, b.Lat, s)
		}
		if err != nil {
			return nil, false, err
		}
	}
	return rows, true, nil
}

// appendSpans appends the tracks that some ascending rows are in, each up to the last of those. If
// decoding the whole leaf is faster, it appends none.
func (d *Decoder) appendSpans(dst []span, rows []uint32) []span {
	spans, total := dst, 0
	for len(rows) > 0 {
		if len(spans)-len(dst) == maxPickedTracks {
			return dst
		}
		before := d.tracks.starts[:rows[0]/8+1]
		track := countBits(before) - bits.OnesCount8(before[len(before)-1]>>(rows[0]%8)>>1) - 1
		s := d.spanOf(track)
		within, _ := slices.BinarySearch(rows, uint32(s.to))
		s.to = int(rows[within-1]) + 1
		if total += s.to - s.from; total*minRowsPerPick > d.rows {
			return dst
		}
		spans, rows = append(spans, s), rows[within:]
	}
	return spans
}

// readOrPick reads a column that ends a reader: all of it or, given spans, only those.
func (d *Decoder) readOrPick(r *Reader, values []int64, spans []span) {
	if len(spans) == 0 {
		readColumn(d, r, values, &d.tracks)
		return
	}
	column := r.Bytes(r.Len())
	for _, s := range spans {
		if pickColumn(d, column, values, s) != nil {
			r.Fail("bad column")
		}
	}
}

// spanOf returns all the rows of a track that the leaf has.
func (d *Decoder) spanOf(track int) span {
	starts := d.tracks.starts
	at, word, before := 0, wordAt(starts, 0), track
	for ; bits.OnesCount64(word) <= before; word = wordAt(starts, at) {
		at, before = at+8, before-bits.OnesCount64(word)
	}
	for range before {
		word &= word - 1
	}
	from := 8*at + bits.TrailingZeros64(word)
	if track+1 == d.tracks.count {
		return span{track, from, d.rows}
	}
	for word &= word - 1; word == 0; word = wordAt(starts, at) {
		at += 8
	}
	return span{track, from, 8*at + bits.TrailingZeros64(word)}
}

// wordAt returns the eight bytes from a place on, with zeros for those past the end.
func wordAt(data []byte, at int) uint64 {
	if at+8 <= len(data) {
		return binary.LittleEndian.Uint64(data[at:])
	}
	var word [8]byte
	copy(word[:], data[at:])
	return binary.LittleEndian.Uint64(word[:])
}

// pickColumn is readColumn for one track.
func pickColumn[T int32 | int64](d *Decoder, column []byte, values []T, s span) error {
	r := NewReader(column)
	layout, least, unit := r.Byte(), r.Varint(), r.Uvarint()
	offsets := padded(d.wide.offsets, s.to-s.from)
	switch d.wide.offsets = offsets; {
	case layout > layoutSteps|layoutWide:
		r.Fail("unknown layout of column")
	case layout&layoutSteps == 0:
		pickPacked(&r, offsets, s.from, s.to)
	default:
		pickPacked(&r, offsets[:1], s.track, d.tracks.count)
		if steps := offsets[1:]; len(steps) > 0 {
			pickPacked(&r, steps, s.from-s.track, s.to-s.track-1)
		}
		for i := 1; i < len(offsets); i++ {
			offsets[i] += offsets[i-1]
		}
	}
	for i, offset := range offsets {
		values[s.from+i] = T(least + int64(offset*unit))
	}
	return r.Err()
}

// pickPacked fills values with the members of a packed list from the given one on. It
// leaves the reader after the list's first end members, which must include those.
func pickPacked(r *Reader, values []uint64, from, end int) {
	form, base := r.Byte(), r.Varint()
	if form > formSigned {
		r.Fail("unknown form of packed list")
	}
	if form == formConstant {
		for i := range values {
			values[i] = uint64(base)
		}
		return
	}
	skipGroups(r, from/groupValues)
	for first := from &^ (groupValues - 1); first < end && r.err == nil; first += groupValues {
		if len(values) == 0 && end-first >= groupValues {
			skipGroups(r, (end-first)/groupValues)
			if first = end &^ (groupValues - 1); first == end {
				return
			}
		}
		members := min(end-first, groupValues)
		if !holdsGroup(r.data, members) {
			r.Fail("bad group in a packed list")
			return
		}
		width := int(r.data[0])
		zero, mask := uint64(zeroOf(form, base, width)), uint64(1)<<width-1
		for member := max(from-first, 0); member < members && len(values) > 0; member++ {
			bit := member * width
			values[0], values = zero+wordAt(r.data, 1+bit/8)>>(bit%8)&mask, values[1:]
		}
		r.data = r.data[1+groupBytes(members, width):]
	}
}

// skipGroups passes over so many full groups.
func skipGroups(r *Reader, groups int) {
	data, at := r.data, 0
	for ; groups > 0 && at < len(data); groups-- {
		at += 1 + groupValues/8*int(data[at])
	}
	if r.Bytes(at); groups > 0 {
		r.Fail("ends too soon")
	}
}
