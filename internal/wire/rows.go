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

// DecodeRows returns a batch of the points that can be stored, and the others
// as rejections, in order.
func DecodeRows(rows []*pb.Point) (*point.Batch, []point.Rejection) {
	var (
		b        point.Batch
		rejected []point.Rejection
		scratch  point.Batch
		// Columns are sorted once, at the end: inserting each into its place
		// would take quadratic time over a request with very many names.
		columns = make(map[string]*point.Column)
	)
	for row, m := range rows {
		scratch.Reset()
		if reason := decodeRow(&scratch, m); reason != "" {
			rejected = append(rejected, point.Rejection{Row: row, Reason: reason})
			continue
		}
		for i := range scratch.Attrs {
			name := scratch.Attrs[i].Name
			if columns[name] == nil {
				columns[name] = &point.Column{Name: name}
			}
			columns[name].Append(b.Len(), scratch.Attrs[i].Value(0))
		}
		b.AppendFixed(m.GetId(), scratch.Time[0], scratch.Lon[0], scratch.Lat[0])
	}
	for _, name := range slices.Sorted(maps.Keys(columns)) {
		b.Attrs = append(b.Attrs, *columns[name])
	}
	return &b, rejected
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
