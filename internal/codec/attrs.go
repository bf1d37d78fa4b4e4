package codec

import (
	"encoding/binary"
	"math"

	"github.com/golang/snappy"

	"github.com/octrail/octrail/internal/gather"
	"github.com/octrail/octrail/internal/kernel"
	"github.com/octrail/octrail/point"
)

// An attributes chunk is, for each name that a row has, in ascending order:
//
//	sized: name | sized: body
//
// and a body is:
//
//	values (uvarint) | packed gaps between their rows | packed kinds |
//	decimals (1 byte) | sized: snappy of the distinct texts, each sized | column
//
// The column holds a number for each value: an integer itself, a bool as 0 or
// 1, a text's place among the texts, and a float times 10^decimals.
const (
	maxDecimals = 9
	rawFloats   = 0xff // in place of decimals: the column holds the floats' bits

	// maxSnappyRatio is more than any snappy stream expands by: its densest
	// element makes 64 bytes of 3.
	maxSnappyRatio = 32
)

// attrEncoder is an Encoder's buffers for attributes.
type attrEncoder struct {
	gathered      point.Batch // one attribute of the leaf's rows
	have          []uint32
	places        map[string]int64 // among the distinct texts
	renumber      []int64          // from the gathered texts to those
	texts, packed []byte
}

// AppendAttrs encodes the attributes of the rows given to AppendPoints. It
// appends nothing if they have none.
func (e *Encoder) AppendAttrs(dst []byte, b *point.Batch, rows []uint32) []byte {
	a, marked := &e.attrs, false // all rows are, in e.tracks
	for i := range b.Attrs {
		a.gathered.Reset()
		if a.gathered.AppendValues(0, &b.Attrs[i], rows); len(a.gathered.Attrs) == 0 {
			continue
		}
		v := a.gathered.Attrs[0].Values()
		if len(v.Bits) < len(rows) {
			if a.have = append(a.have[:0], rows[:len(v.Bits)]...); len(v.Rows) > 0 {
				a.have = gather.Rows(a.have[:0], rows, v.Rows)
			}
			e.tracks.mark(b.ID, a.have)
		} else if !marked {
			e.tracks.mark(b.ID, rows)
		}
		marked = len(v.Bits) == len(rows)
		e.part = e.appendRowsAndKinds(binary.AppendUvarint(e.part[:0], uint64(len(v.Bits))), v)
		e.part = e.appendValues(e.part, v)
		dst = AppendSized(AppendSized(dst, b.Attrs[i].Name), e.part)
	}
	return dst
}

func (e *Encoder) appendRowsAndKinds(dst []byte, v point.Values) []byte {
	e.values = padded(e.values, len(v.Bits))
	if len(v.Rows) == 0 {
		dst = appendConstant(dst, 0)
	} else {
		var next uint32
		for i, row := range v.Rows {
			e.values[i], next = int64(row-next), row+1
		}
		dst = e.appendPacked(dst, e.values)
	}
	if v.Kind != point.KindAbsent {
		return appendConstant(dst, int64(v.Kind))
	}
	for i, kind := range v.Kinds {
		e.values[i] = int64(kind)
	}
	return e.appendPacked(dst, e.values)
}

func (e *Encoder) appendValues(dst []byte, v point.Values) []byte {
	numbers := e.values[:len(v.Bits)]
	copy(numbers, kernel.Recast[int64](v.Bits))
	var decimals byte
	if mayHave(v, point.KindFloat) {
		decimals = toDecimals(numbers, v)
	}
	var texts []byte
	if len(v.Texts) > 0 {
		texts = e.attrs.numberTexts(numbers, v)
	}
	dst, _, _ = e.appendColumn(AppendSized(append(dst, decimals), texts), numbers)
	return dst
}

func mayHave(v point.Values, kind point.Kind) bool { return v.Kind == kind || len(v.Kinds) > 0 }

// is reports whether a value is of a kind that mayHave allows.
func is(kinds []point.Kind, i int, kind point.Kind) bool { return len(kinds) == 0 || kinds[i] == kind }

// numberTexts sets each text's number, and returns the distinct texts compressed. All of v.Texts are in use.
func (a *attrEncoder) numberTexts(numbers []int64, v point.Values) []byte {
	if clear(a.places); a.places == nil {
		a.places = make(map[string]int64)
	}
	a.texts, a.renumber = a.texts[:0], a.renumber[:0]
	for _, text := range v.Texts {
		place, seen := a.places[text]
		if !seen {
			place, a.texts = int64(len(a.places)), AppendSized(a.texts, text)
			a.places[text] = place
		}
		a.renumber = append(a.renumber, place)
	}
	for i, place := range v.Bits {
		if is(v.Kinds, i, point.KindText) {
			numbers[i] = a.renumber[place]
		}
	}
	a.packed = snappy.Encode(a.packed[:cap(a.packed)], a.texts)
	return a.packed
}

// toDecimals sets each float's number, for the fewest decimals that give them all back bit for bit,
// and returns those or rawFloats.
func toDecimals(numbers []int64, v point.Values) byte {
next:
	for decimals := range maxDecimals + 1 {
		scale := math.Pow10(decimals)
		limit := 1 << 53 / scale // keeps out conversions to int64 whose result varies by machine
		for i, bits := range v.Bits {
			if !is(v.Kinds, i, point.KindFloat) {
				continue
			}
			f := math.Float64frombits(bits)
			if numbers[i] = int64(math.RoundToEven(f * scale)); math.Abs(f) > limit || math.Float64bits(float64(numbers[i])/scale) != bits {
				continue next
			}
		}
		return byte(decimals)
	}
	for i, bits := range v.Bits {
		numbers[i] = int64(bits)
	}
	return rawFloats
}
