package codec

import (
	"encoding/binary"
	"math"

	"github.com/golang/snappy"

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

// AppendAttrs encodes the attributes of the rows given to AppendPoints. It
// appends nothing if they have none.
func (e *Encoder) AppendAttrs(dst []byte, b *point.Batch, rows []uint32) []byte {
	var (
		values []point.Value
		gaps   []int64
		have   []uint32
	)
	for i := range b.Attrs {
		values, gaps, have = values[:0], gaps[:0], have[:0]
		next := 0
		for place, row := range rows {
			if v := b.Attrs[i].Value(int(row)); v.Kind() != point.KindAbsent {
				values, gaps, have = append(values, v), append(gaps, int64(place-next)), append(have, row)
				next = place + 1
			}
		}
		if len(values) > 0 {
			e.tracks.mark(b.ID, have)
			e.part = e.appendPacked(binary.AppendUvarint(e.part[:0], uint64(len(values))), gaps)
			e.part = e.appendValues(e.part, values)
			dst = AppendSized(AppendSized(dst, b.Attrs[i].Name), e.part)
		}
	}
	return dst
}

func (e *Encoder) appendValues(dst []byte, values []point.Value) []byte {
	e.values = padded(e.values, len(values))
	for i, v := range values {
		e.values[i] = int64(v.Kind())
	}
	decimals := fitDecimals(values)
	dst = append(e.appendPacked(dst, e.values), decimals)

	var texts []byte
	places := make(map[string]int64)
	for i, v := range values {
		switch v.Kind() {
		case point.KindFloat:
			e.values[i] = fromFloat(v.Float(), decimals)
		case point.KindText:
			place, seen := places[v.Text()]
			if !seen {
				place, texts = int64(len(places)), AppendSized(texts, v.Text())
				places[v.Text()] = place
			}
			e.values[i] = place
		default:
			if e.values[i] = v.Int(); v.Bool() {
				e.values[i] = 1
			}
		}
	}
	if len(texts) > 0 {
		texts = snappy.Encode(nil, texts)
	}
	return e.appendColumn(AppendSized(dst, texts), e.values)
}

// fitDecimals returns the fewest decimals that give back every float bit for
// bit, or rawFloats.
func fitDecimals(values []point.Value) byte {
next:
	for decimals := range byte(maxDecimals + 1) {
		for _, v := range values {
			if v.Kind() != point.KindFloat {
				continue
			}
			// The bound keeps out conversions to int64 whose result varies by machine.
			if f := v.Float(); math.Abs(f) > 1<<53/math.Pow10(int(decimals)) || point.Float(toFloat(fromFloat(f, decimals), decimals)) != v {
				continue next
			}
		}
		return decimals
	}
	return rawFloats
}

func fromFloat(f float64, decimals byte) int64 {
	if decimals == rawFloats {
		return int64(math.Float64bits(f))
	}
	return int64(math.Round(f * math.Pow10(int(decimals))))
}

func toFloat(n int64, decimals byte) float64 {
	if decimals == rawFloats {
		return math.Float64frombits(uint64(n))
	}
	return float64(n) / math.Pow10(int(decimals))
}

// DecodeAttrs sets b.Attrs to the wanted attributes in a chunk. It needs b.ID
// to hold the leaf's id numbers.
func (d *Decoder) DecodeAttrs(chunk []byte, b *point.Batch, want func(name string) bool) error {
	b.Attrs = nil
	r := NewReader(chunk)
	for previous := ""; r.Len() > 0; {
		name, body := string(r.Sized()), NewReader(r.Sized())
		if name <= previous {
			r.Fail("attribute names are out of order")
		}
		if previous = name; r.Err() == nil && want(name) {
			b.Attrs = append(b.Attrs, d.readAttr(&body, name, b.ID))
			if err := body.End(); err != nil {
				return err
			}
		}
	}
	return r.End()
}

func (d *Decoder) readAttr(r *Reader, name string, ids []uint32) point.Column {
	column := point.Column{Name: name}
	n := r.Count(len(ids))
	rows, kinds, numbers := make([]uint32, n), make([]int64, n), make([]int64, n)
	readPacked(r, numbers)
	var next int64
	for i, gap := range numbers {
		if gap < 0 || gap >= int64(len(ids))-next {
			r.Fail("an attribute's row is past the leaf")
			return column
		}
		rows[i] = uint32(next + gap)
		next += gap + 1
	}
	readPacked(r, kinds)
	decimals, texts := r.Byte(), readTexts(r)
	if decimals > maxDecimals && decimals != rawFloats {
		r.Fail("too many decimals")
	}
	d.attrTracks.mark(ids, rows)
	readColumn(d, r, numbers, &d.attrTracks)
	for i, number := range numbers {
		switch row := int(rows[i]); {
		case kinds[i] == int64(point.KindInt):
			column.Append(row, point.Int(number))
		case kinds[i] == int64(point.KindFloat):
			column.Append(row, point.Float(toFloat(number, decimals)))
		case kinds[i] == int64(point.KindBool):
			column.Append(row, point.Bool(number != 0))
		case kinds[i] == int64(point.KindText) && uint64(number) < uint64(len(texts)):
			column.Append(row, point.Text(texts[number]))
		default:
			r.Fail("an attribute's kind or text is unknown")
		}
	}
	return column
}

func readTexts(r *Reader) (texts []string) {
	compressed := r.Sized()
	if len(compressed) == 0 {
		return nil
	}
	if size, err := snappy.DecodedLen(compressed); err != nil || size > maxSnappyRatio*len(compressed) {
		r.Fail("bad length of texts")
		return nil
	}
	data, err := snappy.Decode(nil, compressed)
	list := NewReader(data)
	for list.Len() > 0 {
		texts = append(texts, string(list.Sized()))
	}
	if err != nil || list.End() != nil {
		r.Fail("bad texts")
	}
	return texts
}
