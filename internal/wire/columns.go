// Package wire turns points and selections into the API's messages and back,
// for both ends of a call. Whatever it decodes is safe to index; whether each
// point may be stored is point.Batch.Check's to say.
package wire

import (
	"errors"
	"fmt"
	"slices"
	"strings"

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
	n := c.Len()
	m := &pb.AttrColumn{Name: c.Name}
	lastRow, _ := c.At(n - 1)
	for i := range n {
		row, v := c.At(i)
		if lastRow != n-1 {
			m.Rows = append(m.Rows, uint32(row))
		}
		switch v.Kind() {
		case point.KindInt:
			m.Ints = append(m.Ints, v.Int())
		case point.KindFloat:
			m.Floats = append(m.Floats, v.Float())
		case point.KindBool:
			m.Bools = append(m.Bools, v.Bool())
		default:
			m.Texts = append(m.Texts, v.Text())
		}
	}
	if max(len(m.Ints), len(m.Floats), len(m.Bools), len(m.Texts)) < n {
		for i := range n {
			_, v := c.At(i)
			m.Kinds = append(m.Kinds, pb.Kind(v.Kind()))
		}
	}
	return m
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
	ints, floats, bools, texts := m.GetInts(), m.GetFloats(), m.GetBools(), m.GetTexts()
	n := len(ints) + len(floats) + len(bools) + len(texts)
	rows, kinds := m.GetRows(), m.GetKinds()
	if len(rows) > 0 && len(rows) != n {
		return c, fmt.Errorf("%d rows for %d values", len(rows), n)
	}
	oneKind := len(kinds) == 0 && max(len(ints), len(floats), len(bools), len(texts)) == n
	if !oneKind && len(kinds) != n {
		return c, fmt.Errorf("%d kinds for %d values", len(kinds), n)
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
			v, texts = point.Text(texts[0]), texts[1:]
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
