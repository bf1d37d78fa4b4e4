package codec

import (
	"encoding/binary"
	"math/bits"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/kernel"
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
	tracks                 tracks
	values, offsets, steps []int64
	packings               [3]packing
	ids, oldIDs, starts    []uint32
	part                   []byte
	attrs                  attrEncoder
}

// Encoded describes the points that AppendPoints was given. Its lists are good until the next call.
type Encoded struct {
	Box         geo.Box
	First, Last int64
	IDs         []uint32 // the distinct id numbers
	Starts      []uint32 // where each one's rows begin, and then where they all end
}

// AppendPoints encodes the given rows, of which there must be some, sorted by id number.
func (e *Encoder) AppendPoints(dst []byte, b *point.Batch, rows []uint32) (chunk []byte, what Encoded) {
	e.tracks.mark(b.ID, rows)
	e.starts = kernel.SetBits(padded(e.starts, len(rows)), e.tracks.starts)
	e.ids = padded(e.ids, len(e.starts))
	for i, start := range e.starts {
		e.ids[i] = b.ID[rows[start]]
	}
	e.starts = append(e.starts, uint32(len(rows)))
	what.IDs, what.Starts = e.ids, e.starts
	dst = append(e.appendIDs(dst), e.tracks.starts...)
	dst, what.First, what.Last = appendColumnOf(e, dst, b.Time, rows)
	dst, what.Box.West, what.Box.East = appendColumnOf(e, dst, b.Lon, rows)
	dst, what.Box.South, what.Box.North = appendColumnOf(e, dst, b.Lat, rows)
	return dst, what
}

func appendColumnOf[T int32 | int64](e *Encoder, dst []byte, column []T, rows []uint32) (_ []byte, least, most T) {
	e.values = padded(e.values, len(rows))
	values := e.values[:len(rows)]
	for i, row := range rows {
		values[i] = int64(column[row])
	}
	part, low, high := e.appendColumn(e.part[:0], e.values)
	e.part = part
	return AppendSized(dst, part), T(low), T(high)
}

func (e *Encoder) appendIDs(dst []byte) []byte {
	e.values = padded(e.values, len(e.ids))
	var next uint32
	for i, id := range e.ids {
		e.values[i], next = int64(id-next), id+1
	}
	e.part = e.appendPacked(e.part[:0], e.values)
	return AppendSized(binary.AppendUvarint(dst, uint64(len(e.ids))), e.part)
}

// readIDs turns packed gaps into id numbers, each below known, and adds base to them.
func readIDs(packed []byte, ids []uint32, known int, base uint32) error {
	r := NewReader(packed)
	readPacked(&r, ids)
	if kernel.CloseGaps(ids, base) > uint64(known) {
		r.Fail("an id number is past the dictionary")
	}
	return r.End()
}

// Renumber appends a points chunk with each id number n changed to numbers[n],
// which must keep their order. It also returns the distinct numbers that the
// chunk had, good until the next call.
func (e *Encoder) Renumber(dst, chunk []byte, numbers []uint32) (renumbered []byte, old []uint32, err error) {
	r := NewReader(chunk)
	e.oldIDs = padded(e.oldIDs, r.Count(len(numbers)))
	packed := r.Sized()
	if r.Err() != nil {
		return dst, nil, r.Err()
	}
	if err := readIDs(packed, e.oldIDs, len(numbers), 0); err != nil {
		return dst, nil, err
	}
	e.ids = padded(e.ids, len(e.oldIDs))
	for i, n := range e.oldIDs {
		e.ids[i] = numbers[n]
	}
	return append(e.appendIDs(dst), r.Bytes(r.Len())...), e.oldIDs, nil
}

// Decoder decodes one leaf at a time, and only the columns asked for. The zero
// Decoder is ready to use; it keeps its buffers.
type Decoder struct {
	rows           int
	chunk, ids     []byte
	time, lon, lat []byte
	missing        Columns

	tracks tracks
	attrs  attrDecoder
	narrow scratch[uint32]
	wide   scratch[uint64]
}

// Open starts on a points chunk of the given number of rows. The chunk must
// stay as it is while the leaf is being decoded, and is decoded faster if its
// capacity has kernel.Padding to spare.
func (d *Decoder) Open(chunk []byte, rows int) error {
	r := NewReader(chunk)
	d.chunk, d.rows, d.missing = chunk, rows, All
	d.tracks.count, d.ids, d.tracks.starts = r.Count(rows), r.Sized(), r.Bytes((rows+7)/8)
	d.time, d.lon, d.lat = r.Sized(), r.Sized(), r.Sized()
	if starts := d.tracks.starts; !fitsRows(starts, rows) || starts[0]&1 == 0 || countBits(starts) != d.tracks.count {
		r.Fail("the starts of tracks do not fit the rows")
	}
	return r.End()
}

// fitsRows reports whether a mask has a bit for each of so many rows, of which there are some, and none set past them.
func fitsRows(mask []byte, rows int) bool {
	return rows > 0 && len(mask) == (rows+7)/8 && mask[len(mask)-1]>>((rows-1)%8) <= 1
}

func countBits(mask []byte) (set int) {
	for ; len(mask) >= 8; mask = mask[8:] {
		set += bits.OnesCount64(binary.LittleEndian.Uint64(mask))
	}
	for _, eight := range mask {
		set += bits.OnesCount8(eight)
	}
	return set
}

// AppendTrackRows appends how many rows each object has in the leaf, in the order of their numbers.
func (d *Decoder) AppendTrackRows(dst []uint32) []uint32 {
	start := 0
	for i, eight := range d.tracks.starts {
		for ; eight != 0; eight &= eight - 1 {
			if next := 8*i + bits.TrailingZeros8(eight); next > 0 {
				dst, start = append(dst, uint32(next-start)), next
			}
		}
	}
	return append(dst, uint32(d.rows-start))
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
		err = d.decodeIDs(b, len(b.IDs), 0)
	}
	return err
}

func decodeColumn[T int32 | int64](d *Decoder, column []byte, values []T) ([]T, error) {
	r := NewReader(column)
	values = padded(values, d.rows)
	readColumn(d, &r, values, &d.tracks)
	return values, r.End()
}

// trackIDs returns each track's id number, which must be below known, plus base. They are good until
// another column is decoded.
func (d *Decoder) trackIDs(known int, base uint32) ([]uint32, error) {
	d.narrow.stored = padded(d.narrow.stored, d.rows)
	ids := d.narrow.stored[:d.tracks.count]
	return ids, readIDs(d.ids, ids, known, base)
}

// decodeIDs gives each row what trackIDs gives its track.
func (d *Decoder) decodeIDs(b *point.Batch, known int, base uint32) error {
	_, err := d.trackIDs(known, base)
	b.ID = d.spread(b.ID)
	return err
}

// spread gives each row its track's number in d.narrow.stored, as trackIDs leaves them. That is a column whose every step is 0.
func (d *Decoder) spread(column []uint32) []uint32 {
	column = padded(column, d.rows)
	clear(d.narrow.stored[d.tracks.count:])
	kernel.Accumulate(column, d.narrow.stored, d.tracks.starts, d.tracks.count)
	return column
}
