package codec

import (
	"encoding/binary"
	"math/bits"

	"github.com/octrail/octrail/point"
)

// A points chunk is:
//
//	tracks (uvarint) | sized: packed gaps between the tracks' id numbers |
//	a bit for each row, set where a track starts | sized: time, lon and lat columns
//
// Only the first two parts depend on the table's dictionary, so Renumber can
// move a leaf to another table without decoding a time or a position.

// Columns is a set of the columns in a points chunk.
type Columns uint8

// The columns.
const (
	Time Columns = 1 << iota
	Lon
	Lat
	ID
	All = Time | Lon | Lat | ID
)

// Encoder encodes leaves. The zero Encoder is ready to use; it keeps its buffers.
type Encoder struct {
	tracks        tracks
	values, steps []int64
	ids           []uint32
	part          []byte
}

// AppendPoints encodes the given rows, of which there must be some, sorted by id
// number. It also returns their distinct id numbers, good until the next call.
func (e *Encoder) AppendPoints(dst []byte, b *point.Batch, rows []uint32) (chunk []byte, ids []uint32) {
	e.tracks.mark(b.ID, rows)
	e.ids = resize(e.ids, e.tracks.count)
	track := -1
	for i, row := range rows {
		track += int(e.tracks.starts[i])
		e.ids[track] = b.ID[row]
	}
	dst = e.appendIDs(dst)
	bitmap := len(dst)
	dst = append(dst, make([]byte, (len(rows)+7)/8)...)
	for i, start := range e.tracks.starts {
		dst[bitmap+i/8] |= start << (i % 8)
	}
	dst = appendRows(e, dst, b.Time, rows)
	dst = appendRows(e, dst, b.Lon, rows)
	return appendRows(e, dst, b.Lat, rows), e.ids
}

func appendRows[T int32 | int64](e *Encoder, dst []byte, column []T, rows []uint32) []byte {
	e.values = resize(e.values, len(rows))
	for i, row := range rows {
		e.values[i] = int64(column[row])
	}
	e.part = e.appendColumn(e.part[:0], e.values)
	return AppendSized(dst, e.part)
}

func (e *Encoder) appendIDs(dst []byte) []byte {
	e.values = resize(e.values, len(e.ids))
	var next uint32
	for i, id := range e.ids {
		e.values[i], next = int64(id-next), id+1
	}
	e.part = appendPacked(e.part[:0], e.values)
	return AppendSized(binary.AppendUvarint(dst, uint64(len(e.ids))), e.part)
}

// readIDs turns packed gaps into id numbers, each below known.
func readIDs(packed []byte, ids []int64, known int) error {
	r := NewReader(packed)
	r.packed(ids)
	var next int64
	for i, gap := range ids {
		if gap < 0 || gap >= int64(known)-next {
			r.Fail("an id number is past the dictionary")
			break
		}
		ids[i] = next + gap
		next += gap + 1
	}
	return r.End()
}

// Renumber appends a points chunk with each id number n changed to numbers[n],
// which must keep their order. It also returns the distinct numbers that the
// chunk had, good until the next call.
func (e *Encoder) Renumber(dst, chunk []byte, numbers []uint32) (renumbered []byte, old []int64, err error) {
	r := NewReader(chunk)
	e.steps = resize(e.steps, r.Count(len(numbers)))
	packed := r.Sized()
	if r.Err() != nil {
		return dst, nil, r.Err()
	}
	if err := readIDs(packed, e.steps, len(numbers)); err != nil {
		return dst, nil, err
	}
	e.ids = resize(e.ids, len(e.steps))
	for i, n := range e.steps {
		e.ids[i] = numbers[n]
	}
	return append(e.appendIDs(dst), r.Bytes(r.Len())...), e.steps, nil
}

// Decoder decodes one leaf at a time, and only the columns asked for. The zero
// Decoder is ready to use; it keeps its buffers.
type Decoder struct {
	rows           int
	ids, bitmap    []byte
	time, lon, lat []byte
	missing        Columns

	tracks     tracks // of the points; its starts are unpacked when first needed
	attrTracks tracks
	stored     []int64
}

// Open starts on a points chunk of the given number of rows. The chunk must
// stay as it is while the leaf is being decoded.
func (d *Decoder) Open(chunk []byte, rows int) error {
	r := NewReader(chunk)
	d.rows, d.missing = rows, All
	d.tracks = tracks{count: r.Count(rows), starts: d.tracks.starts[:0], places: d.tracks.places[:0]}
	d.ids, d.bitmap = r.Sized(), r.Bytes((rows+7)/8)
	d.time, d.lon, d.lat = r.Sized(), r.Sized(), r.Sized()
	set := 0
	for _, b := range d.bitmap {
		set += bits.OnesCount8(b)
	}
	if set == 0 || set != d.tracks.count || d.bitmap[0]&1 == 0 || d.bitmap[len(d.bitmap)-1]>>((rows-1)%8) > 1 {
		r.Fail("the starts of tracks do not fit the rows")
	}
	return r.End()
}

// Decode fills those of the wanted columns of b that it has not filled since
// Open. The id numbers must lie within b.IDs.
func (d *Decoder) Decode(b *point.Batch, want Columns) (err error) {
	want &= d.missing
	d.missing &^= want
	if want&Time != 0 {
		b.Time, err = decodeColumn(d, d.time, b.Time)
	}
	if want&Lon != 0 && err == nil {
		b.Lon, err = decodeColumn(d, d.lon, b.Lon)
	}
	if want&Lat != 0 && err == nil {
		b.Lat, err = decodeColumn(d, d.lat, b.Lat)
	}
	if want&ID != 0 && err == nil {
		err = d.decodeIDs(b)
	}
	return err
}

func decodeColumn[T int32 | int64](d *Decoder, column []byte, values []T) ([]T, error) {
	if len(column) > 0 && column[0] == layoutSteps {
		d.unpackStarts()
	}
	r := NewReader(column)
	values = resize(values, d.rows)
	readColumn(&r, values, &d.tracks, &d.stored)
	return values, r.End()
}

func (d *Decoder) decodeIDs(b *point.Batch) error {
	d.stored = resize(d.stored, d.tracks.count)
	if err := readIDs(d.ids, d.stored, len(b.IDs)); err != nil {
		return err
	}
	d.unpackStarts()
	b.ID = resize(b.ID, d.rows)
	ids, stored, track := b.ID[:len(d.tracks.starts)], d.stored, -1
	for i, start := range d.tracks.starts {
		track += int(start)
		ids[i] = uint32(stored[track])
	}
	return nil
}

func (d *Decoder) unpackStarts() {
	if len(d.tracks.starts) > 0 {
		return
	}
	starts := resize(d.tracks.starts, 8*len(d.bitmap))
	for i, b := range d.bitmap {
		// Copy the byte eight times, keep bit k of copy k, and carry it to that copy's bit 0.
		const ones, diagonal = 0x0101010101010101, 0x8040201008040201
		binary.LittleEndian.PutUint64(starts[8*i:], (uint64(b)*ones&diagonal+0x7f*ones)>>7&ones)
	}
	d.tracks.starts = starts[:d.rows]
}
