package wire

import (
	"errors"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// EncodeRows returns a message for each of a batch's points.
func EncodeRows(b *point.Batch) []*pb.Point {
	rows := make([]*pb.Point, b.Len())
	for row := range rows {
		rows[row] = &pb.Point{
			Id:   b.IDs[b.ID[row]],
			Time: timestamppb.New(time.UnixMicro(b.Time[row])),
			Lon:  new(geo.Degrees(b.Lon[row])),
			Lat:  new(geo.Degrees(b.Lat[row])),
		}
	}
	for i := range b.Attrs {
		c := &b.Attrs[i]
		for j := range c.Len() {
			row, v := c.At(j)
			if rows[row].Attrs == nil {
				rows[row].Attrs = make(map[string]*pb.Value)
			}
			rows[row].Attrs[c.Name] = EncodeValue(v)
		}
	}
	return rows
}

// RowDecoder builds a batch from messages one at a time, so that they need not
// all be in memory at once. The zero RowDecoder is ready to use.
type RowDecoder struct {
	batch    point.Batch
	rejected []point.Rejection
	row      point.Batch // scratch

	// Columns are sorted once, at the end: inserting each into its place would
	// take quadratic time over a request with very many names.
	columns map[string]*point.Column
}

// Len returns the number of rows so far, rejected ones included.
func (d *RowDecoder) Len() int { return d.batch.Len() + len(d.rejected) }

// Names returns the number of attribute names so far.
func (d *RowDecoder) Names() int { return len(d.columns) }

// Add adds a row, or rejects it if it cannot be stored.
func (d *RowDecoder) Add(m *pb.Point) {
	d.row.Reset()
	if reason := decodeRow(&d.row, m); reason != "" {
		d.rejected = append(d.rejected, point.Rejection{Row: d.Len(), Reason: reason})
		return
	}
	if d.columns == nil && len(d.row.Attrs) > 0 {
		d.columns = make(map[string]*point.Column)
	}
	for i := range d.row.Attrs {
		name := d.row.Attrs[i].Name
		if d.columns[name] == nil {
			d.columns[name] = &point.Column{Name: name}
		}
		d.columns[name].Append(d.batch.Len(), d.row.Attrs[i].Value(0))
	}
	d.batch.AppendFixed(m.GetId(), d.row.Time[0], d.row.Lon[0], d.row.Lat[0])
}

// Finish returns the points that can be stored, and the other rows, in order.
func (d *RowDecoder) Finish() (*point.Batch, []point.Rejection) {
	for _, name := range slices.Sorted(maps.Keys(d.columns)) {
		d.batch.Attrs = append(d.batch.Attrs, *d.columns[name])
	}
	return &d.batch, d.rejected
}

// decodeRow adds one point to b, or says why it cannot be stored.
func decodeRow(b *point.Batch, m *pb.Point) (reason point.Reason) {
	switch {
	case m.GetId() == "":
		return point.NoID
	case m.Time == nil:
		return point.NoTime
	case !m.Time.IsValid():
		return point.TimeRange
	case m.Lon == nil || m.Lat == nil:
		return point.NoPosition
	}
	p := point.Point{ID: m.Id, Time: m.Time.AsTime(), Lon: *m.Lon, Lat: *m.Lat}
	if len(m.Attrs) > 0 {
		p.Attrs = make(map[string]point.Value, len(m.Attrs))
		for name, v := range m.Attrs {
			p.Attrs[name] = DecodeValue(v)
		}
	}
	errors.As(b.Append(p), &reason) // Append fails only with a Reason
	return reason
}
