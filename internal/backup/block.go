package backup

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/point"
)

const (
	// maxDecimals is the most that are tried for a column's floats. With rawFloats they are stored as their bits.
	maxDecimals = 9
	rawFloats   = maxDecimals + 1
)

// encodeBlock returns a batch's points in columns. The points of an object make a
// track, in time order, along which times and positions are small steps.
func encodeBlock(unsorted *point.Batch) []byte {
	rows, ids, lengths := sortTracks(unsorted)
	b := new(point.Batch)
	b.AppendRows(unsorted, rows)
	dst := appendList(appendTexts(binary.AppendUvarint(nil, uint64(len(ids))), ids), lengths)
	dst = appendAlong(appendAlong(appendAlong(dst, b.Time, lengths), b.Lon, lengths), b.Lat, lengths)
	dst = binary.AppendUvarint(dst, uint64(len(b.Attrs)))
	for i := range b.Attrs {
		dst = appendAttr(dst, &b.Attrs[i])
	}
	return dst
}

// sortTracks returns the rows by (id, time), and each track's id and length.
func sortTracks(b *point.Batch) (rows []uint32, ids []string, lengths []int64) {
	ids = slices.Compact(slices.Sorted(slices.Values(b.IDs)))
	trackOf := make([]int, len(b.IDs))
	for i, id := range b.IDs {
		trackOf[i], _ = slices.BinarySearch(ids, id)
	}
	lengths = make([]int64, len(ids))
	for _, id := range b.ID {
		lengths[trackOf[id]]++
	}
	ends := make([]int64, len(ids))
	for i := 1; i < len(ids); i++ {
		ends[i] = ends[i-1] + lengths[i-1]
	}
	rows = make([]uint32, b.Len())
	for row, id := range b.ID {
		rows[ends[trackOf[id]]] = uint32(row)
		ends[trackOf[id]]++
	}
	used := 0
	for i, length := range lengths {
		slices.SortFunc(rows[ends[i]-length:ends[i]], func(x, y uint32) int { return cmp.Compare(b.Time[x], b.Time[y]) })
		if length > 0 {
			ids[used], lengths[used] = ids[i], length
			used++
		}
	}
	return rows, ids[:used], lengths[:used]
}

// appendAlong appends each track's first value, and then the steps along the tracks.
func appendAlong[T int32 | int64](dst []byte, values []T, lengths []int64) []byte {
	firsts, steps := make([]int64, 0, len(lengths)), make([]int64, 0, len(values))
	for _, length := range lengths {
		firsts = append(firsts, int64(values[0]))
		for i := int64(1); i < length; i++ {
			steps = append(steps, int64(values[i])-int64(values[i-1]))
		}
		values = values[length:]
	}
	return appendList(appendSteps(dst, firsts), steps)
}

func appendAttr(dst []byte, column *point.Column) []byte {
	var rows, kinds, integers []int64
	var floats []float64
	var texts []string
	for i := range column.Len() {
		row, v := column.At(i)
		rows, kinds = append(rows, int64(row)), append(kinds, int64(v.Kind()))
		switch v.Kind() {
		case point.KindFloat:
			floats = append(floats, v.Float())
		case point.KindText:
			texts = append(texts, v.Text())
		default:
			integers = append(integers, integerOf(v))
		}
	}
	dst = binary.AppendUvarint(appendTexts(dst, []string{column.Name}), uint64(len(rows)))
	dst = appendSteps(appendList(appendSteps(dst, rows), kinds), integers)
	decimals, scaled := scale(floats)
	return appendTexts(appendSteps(binary.AppendUvarint(dst, decimals), scaled), texts)
}

// scale turns floats into integers, by the fewest decimals that give back every bit.
func scale(floats []float64) (decimals uint64, scaled []int64) {
	for ; decimals <= maxDecimals; decimals++ {
		scaled = scaled[:0]
		for _, f := range floats {
			n := int64(math.Round(f * math.Pow10(int(decimals))))
			if math.Float64bits(unscale(n, decimals)) != math.Float64bits(f) {
				break
			}
			scaled = append(scaled, n)
		}
		if len(scaled) == len(floats) {
			return decimals, scaled
		}
	}
	scaled = scaled[:0]
	for _, f := range floats {
		scaled = append(scaled, int64(math.Float64bits(f)))
	}
	return rawFloats, scaled
}

func unscale(n int64, decimals uint64) float64 {
	if decimals >= rawFloats {
		return math.Float64frombits(uint64(n))
	}
	return float64(n) / math.Pow10(int(decimals))
}

// decodeBlock returns a valid batch, which keeps nothing of data.
func decodeBlock(data []byte) (*point.Batch, error) {
	d, b := &decoder{data: data}, new(point.Batch)
	b.IDs = d.texts(d.count(math.MaxInt32))
	lengths := d.list(len(b.IDs))
	for track, length := range lengths {
		if !d.require(length > 0 && length <= int64(len(data)-len(b.ID))) {
			return nil, errMalformed
		}
		for range length {
			b.ID = append(b.ID, uint32(track))
		}
	}
	b.Time = decodeAlong[int64](d, lengths, len(b.ID))
	b.Lon = decodeAlong[int32](d, lengths, len(b.ID))
	b.Lat = decodeAlong[int32](d, lengths, len(b.ID))
	for left := d.count(math.MaxInt32); left > 0 && !d.failed; left-- {
		b.Attrs = append(b.Attrs, decodeAttr(d, len(b.ID)))
	}
	if !d.require(len(d.data) == 0) || b.Validate() != nil {
		return nil, errMalformed
	}
	return b, nil
}

var errMalformed = fmt.Errorf("%w: a block is malformed", envelope.ErrDamaged)

func decodeAlong[T int32 | int64](d *decoder, lengths []int64, rows int) []T {
	firsts := d.steps(len(lengths))
	steps, values := d.list(rows-len(lengths)), make([]T, 0, rows)
	for track, v := range firsts {
		values = append(values, T(v))
		for _, step := range steps[:lengths[track]-1] {
			v += step
			values = append(values, T(v))
		}
		steps = steps[lengths[track]-1:]
	}
	return values
}

func decodeAttr(d *decoder, blockRows int) point.Column {
	column := point.Column{Name: d.texts(1)[0]}
	rows := d.steps(d.count(blockRows))
	kinds := d.list(len(rows))
	var counts [point.KindText + 1]int
	last := int64(-1)
	for i, kind := range kinds {
		if !d.require(kind >= int64(point.KindInt) && kind <= int64(point.KindText) && last < rows[i] && rows[i] < int64(blockRows)) {
			return column
		}
		counts[kind]++
		last = rows[i]
	}
	integers := d.steps(counts[point.KindInt] + counts[point.KindBool])
	decimals := d.uvarint()
	floats := d.steps(counts[point.KindFloat])
	texts := d.texts(counts[point.KindText])
	for i, row := range rows {
		var v point.Value
		switch point.Kind(kinds[i]) {
		case point.KindInt:
			v, integers = point.Int(integers[0]), integers[1:]
		case point.KindBool:
			v, integers = point.Bool(integers[0] != 0), integers[1:]
		case point.KindFloat:
			v, floats = point.Float(unscale(floats[0], decimals)), floats[1:]
		default:
			v, texts = point.Text(texts[0]), texts[1:]
		}
		column.Append(int(row), v)
	}
	return column
}
