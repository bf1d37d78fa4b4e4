package codec

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/golang/snappy"

	"github.com/octrail/octrail/internal/gather"
	"github.com/octrail/octrail/internal/kernel"
	"github.com/octrail/octrail/point"
)

// A leaf's texts share one allocation. If fewer than one in fewOfRows are wanted, only
// theirs are in it, which is faster, and spares whoever keeps them from keeping all.
const fewOfRows = 4

// attrDecoder is a Decoder's buffers for attributes.
type attrDecoder struct {
	columns []point.Column
	values  []point.Values // the memory of each
	numbers []int64
	spans   []span // that hold the wanted rows, if they are worth picking

	// The sized texts of an attribute, and for picking some: where each begins, 1 + its new place, and those.
	text                   []byte
	textStarts, textPlaces []uint32
	pickedText             []byte

	// closesUp gives an attribute of one kind that all rows have only the wanted values, as rows 0, 1, 2 and so on.
	closesUp bool

	tracks tracks // of an attribute that some rows lack

	// The track of each of the leaf's rows, and of each that is wanted. They are empty until they are needed.
	trackOf, wantedTracks []uint32
}

// DecodeAttrs returns the wanted attributes in the open leaf's chunk, which are good until the next
// call. It may leave out the values of all but the given rows, which ascend; nil stands for all.
func (d *Decoder) DecodeAttrs(chunk []byte, rows []uint32, want func(name string) bool) ([]point.Column, error) {
	a, r := &d.attrs, NewReader(chunk)
	a.columns, a.trackOf, a.wantedTracks, a.spans = a.columns[:0], a.trackOf[:0], a.wantedTracks[:0], d.appendSpans(a.spans[:0], rows)
	for previous := []byte(nil); r.Len() > 0; {
		name, body := r.Sized(), NewReader(r.Sized())
		if bytes.Compare(name, previous) <= 0 {
			r.Fail("attribute names are out of order")
			break
		}
		previous = name
		i := len(a.columns)
		a.columns = slices.Grow(a.columns, 1)
		column := &a.columns[:i+1][i]
		if column.Name != string(name) { // as it most often was in the leaf before
			column.Name = string(name)
		}
		if !want(column.Name) {
			continue
		}
		if i == len(a.values) {
			a.values = append(a.values, point.Values{})
		}
		d.readAttr(&body, &a.values[i], rows)
		var err error
		if *column, err = point.NewColumn(column.Name, a.values[i]); err != nil {
			body.Fail("an attribute's kind or text is unknown")
		}
		if err := body.End(); err != nil {
			return nil, err
		}
		a.columns = a.columns[:i+1]
	}
	return a.columns, r.End()
}

func (d *Decoder) readAttr(r *Reader, v *point.Values, rows []uint32) {
	*v = point.Values{Rows: v.Rows[:0], Kinds: v.Kinds[:0], Bits: v.Bits[:0], Texts: v.Texts[:0]}
	a, n := &d.attrs, r.Count(d.rows)
	if n == 0 {
		r.Fail("an attribute has no value")
	}
	tracks := d.readRows(r, v, n)
	a.readKinds(r, v, n)
	decimals := r.Byte()
	if decimals > maxDecimals && decimals != rawFloats {
		r.Fail("too many decimals")
	}
	if a.readTexts(r); r.Err() != nil {
		return
	}
	if n < d.rows || v.Kind == point.KindAbsent {
		rows = nil
	}
	switch {
	case n == d.rows && d.readSteady(r):
		v.Bits = gather.Rows(v.Bits, kernel.Recast[uint64](a.numbers), d.tracksOf(rows))
	case rows != nil:
		a.numbers = padded(a.numbers, n)
		d.readOrPick(r, a.numbers, a.spans)
		v.Bits = gather.Rows(v.Bits, kernel.Recast[uint64](a.numbers), rows)
	default:
		v.Bits = padded(v.Bits, n)
		readColumn(d, r, kernel.Recast[int64](v.Bits), tracks)
	}
	if !a.closesUp {
		v.Rows = append(v.Rows, rows...)
	}
	text, ok := a.text, true
	if v.Kind == point.KindText && len(v.Bits)*fewOfRows < n {
		text, ok = a.pickTexts(v.Bits)
	}
	if ok {
		v.Texts, ok = appendTexts(v.Texts, text)
	}
	if !ok {
		r.Fail("bad texts")
	}
	if decimals != rawFloats && mayHave(*v, point.KindFloat) {
		fromDecimals(v.Bits, v.Kinds, math.Pow10(int(decimals)))
	}
}

// readSteady reads a column that ends a reader into a.numbers, one for each track, but only
// if it never changes along one. Most attributes are so, such as a ship's name or length.
func (d *Decoder) readSteady(r *Reader) bool {
	if !bytes.HasSuffix(r.data, []byte{formConstant, 0}) || r.data[0] != layoutSteps {
		return false
	}
	a, column := &d.attrs, *r
	_, least, unit := column.Byte(), column.Varint(), column.Uvarint()
	d.narrow.offsets = padded(d.narrow.offsets, d.tracks.count)
	if readPacked(&column, d.narrow.offsets); column.Len() != 2 || d.tracks.count == d.rows {
		return false
	}
	a.numbers = padded(a.numbers, d.tracks.count)
	kernel.Scale(a.numbers, d.narrow.offsets, least, unit)
	r.Bytes(r.Len())
	return true
}

// tracksOf returns the track of each of the rows given to DecodeAttrs, or of all for nil.
func (d *Decoder) tracksOf(rows []uint32) []uint32 {
	a := &d.attrs
	if len(a.trackOf) == 0 {
		d.narrow.stored = gather.Range(padded(d.narrow.stored, d.rows)[:0], 0, d.tracks.count)[:d.rows]
		a.trackOf = d.spread(a.trackOf)
	}
	if rows == nil {
		return a.trackOf
	}
	if len(a.wantedTracks) == 0 {
		a.wantedTracks = gather.Rows(a.wantedTracks, a.trackOf, rows)
	}
	return a.wantedTracks
}

func fromDecimals(numbers []uint64, kinds []point.Kind, scale float64) {
	if len(kinds) == 0 {
		kernel.Divide(kernel.Recast[int64](numbers), scale)
		return
	}
	floats := kernel.Recast[float64](numbers)[:len(numbers)]
	for i, number := range numbers {
		if kinds[i] == point.KindFloat {
			floats[i] = float64(int64(number)) / scale
		}
	}
}

// readRows reads which n rows have a value, and returns their tracks.
func (d *Decoder) readRows(r *Reader, v *point.Values, n int) *tracks {
	a := &d.attrs
	if n == d.rows {
		if gap, ok := readConstant(r); !ok || gap != 0 {
			r.Fail("an attribute's row is past the leaf")
		}
		return &d.tracks
	}
	a.numbers = padded(a.numbers, n)
	readPacked(r, a.numbers)
	var next int64
	for _, gap := range a.numbers {
		if gap < 0 || gap >= int64(d.rows)-next {
			r.Fail("an attribute's row is past the leaf")
			break
		}
		v.Rows = append(v.Rows, uint32(next+gap))
		next += gap + 1
	}
	a.tracks.mark(d.tracksOf(nil), v.Rows)
	return &a.tracks
}

func (a *attrDecoder) readKinds(r *Reader, v *point.Values, n int) {
	if kind, ok := readConstant(r); ok {
		if v.Kind = point.Kind(kind); v.Kind == point.KindAbsent {
			r.Fail("an attribute's kind is unknown")
		}
		return
	}
	a.numbers = padded(a.numbers, n)
	readPacked(r, a.numbers)
	for _, kind := range a.numbers {
		v.Kinds = append(v.Kinds, point.Kind(kind))
	}
}

// readTexts sets a.text.
func (a *attrDecoder) readTexts(r *Reader) {
	compressed := r.Sized()
	if a.text = a.text[:0]; len(compressed) == 0 {
		return
	}
	if size, err := snappy.DecodedLen(compressed); err != nil || size > maxSnappyRatio*len(compressed) {
		r.Fail("bad length of texts")
		return
	}
	var err error
	if a.text, err = snappy.Decode(a.text[:cap(a.text)], compressed); err != nil {
		r.Fail("bad texts")
	}
}

// pickTexts returns a list of just the texts at some places, and changes those to places in it.
func (a *attrDecoder) pickTexts(places []uint64) (list []byte, ok bool) {
	a.textStarts = append(a.textStarts[:0], 0)
	text, starts, last := a.text, a.textStarts, uint64(0)
	for _, place := range places {
		last = max(last, place)
	}
	for at := 0; uint64(len(starts)-1) <= last; starts = append(starts, uint32(at)) {
		length, size := binary.Uvarint(text[at:])
		if size <= 0 || length > uint64(len(text)-at-size) {
			return nil, false
		}
		at += size + int(length)
	}
	a.textStarts, a.textPlaces, a.pickedText = starts, padded(a.textPlaces, len(starts)), a.pickedText[:0]
	clear(a.textPlaces)
	var picked uint32
	for i, place := range places {
		if a.textPlaces[place] == 0 {
			picked++
			a.textPlaces[place], a.pickedText = picked, append(a.pickedText, text[starts[place]:starts[place+1]]...)
		}
		places[i] = uint64(a.textPlaces[place] - 1)
	}
	return a.pickedText, true
}

// appendTexts appends a list of sized texts, in one allocation, and reports whether it is whole.
func appendTexts(texts []string, list []byte) (_ []string, ok bool) {
	for all := string(list); all != ""; {
		length, size := uint64(all[0]), 1
		if length >= 0x80 {
			length, size = binary.Uvarint(list[len(list)-len(all):])
		}
		if size <= 0 || length > uint64(len(all)-size) {
			return texts, false
		}
		end := size + int(length)
		texts, all = append(texts, all[size:end]), all[end:]
	}
	return texts, true
}
