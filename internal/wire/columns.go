// Package wire turns points and selections into the API's messages and back,
// for both ends of a call. Whatever it decodes is safe to index; whether each
// point may be stored is point.Batch.Check's to say.
package wire

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/octrail/octrail/internal/gather"
	"github.com/octrail/octrail/internal/kernel"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// EncodeColumns returns a message that shares the batch's memory.
func EncodeColumns(b *point.Batch) *pb.Columns {
	return &pb.Columns{Ids: b.IDs, IdIndexes: b.ID, Times: b.Time, Lons: b.Lon, Lats: b.Lat, Attrs: encodeAttrs(b)}
}

func encodeAttrs(b *point.Batch) (attrs []*pb.AttrColumn) {
	for i := range b.Attrs {
		if b.Attrs[i].Len() > 0 {
			attrs = append(attrs, encodeAttr(&b.Attrs[i]))
		}
	}
	return attrs
}

func encodeAttr(c *point.Column) *pb.AttrColumn {
	v := c.Values()
	m := &pb.AttrColumn{Name: c.Name, Rows: v.Rows}
	switch v.Kind {
	case point.KindInt:
		m.Ints = kernel.Recast[int64](v.Bits)
		return m
	case point.KindFloat:
		m.Floats = kernel.Recast[float64](v.Bits)
		return m
	case point.KindText:
		m.Texts, m.TextIndexes = numberTexts(v.Texts, v.Bits)
		return m
	default:
	}
	var places []uint64
	for i := range c.Len() {
		_, value := c.At(i)
		switch value.Kind() {
		case point.KindInt:
			m.Ints = append(m.Ints, value.Int())
		case point.KindFloat:
			m.Floats = append(m.Floats, value.Float())
		case point.KindBool:
			m.Bools = append(m.Bools, value.Bool())
		default:
			places = append(places, v.Bits[i])
		}
	}
	m.Texts, m.TextIndexes = numberTexts(v.Texts, places)
	for _, kind := range v.Kinds {
		m.Kinds = append(m.Kinds, pb.Kind(kind))
	}
	return m
}

// numberTexts returns the distinct texts at some places, and no other, with the index of each place's.
func numberTexts(texts []string, places []uint64) (distinct []string, indexes []uint32) {
	if len(places) == 0 {
		return nil, nil
	}
	byText, byPlace := make(map[string]uint32), make([]uint32, len(texts)) // 1 + an index
	indexes = make([]uint32, len(places))
	for i, place := range places {
		if byPlace[place] == 0 {
			text := texts[place]
			if byPlace[place] = byText[text]; byPlace[place] == 0 {
				distinct = append(distinct, text)
				byPlace[place], byText[text] = uint32(len(distinct)), uint32(len(distinct))
			}
		}
		indexes[i] = byPlace[place] - 1
	}
	return distinct, indexes
}

// DecodeColumns returns a valid batch that shares the message's memory.
func DecodeColumns(m *pb.Columns) (*point.Batch, error) {
	b := &point.Batch{IDs: m.GetIds(), ID: m.GetIdIndexes(), Time: m.GetTimes(), Lon: m.GetLons(), Lat: m.GetLats()}
	for _, attr := range m.GetAttrs() {
		c, err := decodeAttr(attr)
		if err != nil {
			return nil, fmt.Errorf("attribute %.64q: %w", attr.GetName(), err)
		}
		if c.Len() > 0 {
			b.Attrs = append(b.Attrs, c)
		}
	}
	slices.SortFunc(b.Attrs, func(x, y point.Column) int { return strings.Compare(x.Name, y.Name) })
	if err := b.Validate(); err != nil {
		return nil, err
	}
	return b, nil
}

func decodeAttr(m *pb.AttrColumn) (point.Column, error) {
	c := point.Column{Name: m.GetName()}
	ints, floats, bools, texts := m.GetInts(), m.GetFloats(), m.GetBools(), m.GetTextIndexes()
	if len(texts) == 0 {
		texts = gather.Range(nil, 0, len(m.GetTexts()))
	} else if last := slices.Max(texts); int(last) >= len(m.GetTexts()) {
		return c, fmt.Errorf("text index %d is past the dictionary of %d texts", last, len(m.GetTexts()))
	}
	n := len(ints) + len(floats) + len(bools) + len(texts)
	rows, kinds := m.GetRows(), m.GetKinds()
	if len(rows) > 0 && len(rows) != n {
		return c, fmt.Errorf("%d rows for %d values", len(rows), n)
	}
	oneKind := len(kinds) == 0 && max(len(ints), len(floats), len(bools), len(texts)) == n
	if !oneKind && len(kinds) != n {
		return c, fmt.Errorf("%d kinds for %d values", len(kinds), n)
	}
	switch {
	case !oneKind || n == 0:
	case len(ints) > 0:
		return point.NewColumn(c.Name, point.Values{Rows: rows, Kind: point.KindInt, Bits: kernel.Recast[uint64](ints)})
	case len(floats) > 0:
		return point.NewColumn(c.Name, point.Values{Rows: rows, Kind: point.KindFloat, Bits: kernel.Recast[uint64](floats)})
	case len(texts) > 0:
		v := point.Values{Rows: rows, Kind: point.KindText, Bits: make([]uint64, n), Texts: m.GetTexts()}
		for i, place := range texts {
			v.Bits[i] = uint64(place)
		}
		return point.NewColumn(c.Name, v)
	}
	for i := range n {
		var v point.Value
		switch {
		case len(ints) > 0 && (oneKind || kinds[i] == pb.Kind_KIND_INT):
			v, ints = point.Int(ints[0]), ints[1:]
		case len(floats) > 0 && (oneKind || kinds[i] == pb.Kind_KIND_FLOAT):
			v, floats = point.Float(floats[0]), floats[1:]
		case len(bools) > 0 && (oneKind || kinds[i] == pb.Kind_KIND_BOOL):
			v, bools = point.Bool(bools[0]), bools[1:]
		case len(texts) > 0 && (oneKind || kinds[i] == pb.Kind_KIND_TEXT):
			v, texts = point.Text(m.GetTexts()[texts[0]]), texts[1:]
		default:
			return c, errors.New("the kinds do not match the lists of values")
		}
		if len(rows) > 0 {
			c.Append(int(rows[i]), v)
		} else {
			c.Append(i, v)
		}
	}
	return c, nil
}
