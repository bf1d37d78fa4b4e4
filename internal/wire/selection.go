package wire

import (
	"fmt"
	"math"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// EncodeSelection returns a selection's message.
func EncodeSelection(s query.Selection) *pb.Selection {
	m := &pb.Selection{Ids: s.IDs, Circle: encodeCircle(s.Circle), Within: encodeRegions(s.Within)}
	if s.Box != nil {
		m.Box = EncodeBox(*s.Box)
	}
	if s.From != nil {
		m.From = timestamppb.New(*s.From)
	}
	if s.To != nil {
		m.To = timestamppb.New(*s.To)
	}
	for _, f := range s.Where {
		filter := &pb.Filter{Name: f.Name, Op: pb.Op(f.Op)}
		for _, v := range f.Values {
			filter.Values = append(filter.Values, EncodeValue(v))
		}
		m.Where = append(m.Where, filter)
	}
	return m
}

// DecodeSelection returns a valid selection. A nil message selects everything.
func DecodeSelection(m *pb.Selection) (query.Selection, error) {
	s := query.Selection{From: decodeBound(m.GetFrom()), To: decodeBound(m.GetTo()), IDs: m.GetIds()}
	if m.GetBox() != nil {
		box, err := DecodeBox(m.GetBox())
		if err != nil {
			return s, fmt.Errorf("box: %w", err)
		}
		s.Box = &box
	}
	var err error
	if s.Circle, err = decodeCircle(m.GetCircle()); err != nil {
		return s, fmt.Errorf("circle: %w", err)
	}
	if s.Within, err = decodeRegions(m.GetWithin()); err != nil {
		return s, fmt.Errorf("within: %w", err)
	}
	for _, filter := range m.GetWhere() {
		// Clamped, so that an unknown comparison cannot wrap around to a known one.
		f := query.Filter{Name: filter.GetName(), Op: query.Op(min(max(filter.GetOp(), 0), math.MaxUint8))}
		for _, v := range filter.GetValues() {
			f.Values = append(f.Values, DecodeValue(v))
		}
		s.Where = append(s.Where, f)
	}
	return s, s.Validate()
}

func decodeBound(m *timestamppb.Timestamp) *time.Time {
	if m == nil {
		return nil
	}
	// Seconds near the end of an int64, as "for ever", would wrap a time.Time around.
	return new(time.Unix(min(m.GetSeconds(), 1<<60), int64(m.GetNanos())).UTC())
}

// EncodeBox returns a box's message.
func EncodeBox(b geo.Box) *pb.Box {
	return &pb.Box{
		West: geo.Degrees(b.West), South: geo.Degrees(b.South),
		East: geo.Degrees(b.East), North: geo.Degrees(b.North),
	}
}

// DecodeBox returns a valid box.
func DecodeBox(m *pb.Box) (geo.Box, error) {
	return geo.NewBox(m.GetWest(), m.GetSouth(), m.GetEast(), m.GetNorth())
}

// EncodeValue returns a value's message.
func EncodeValue(v point.Value) *pb.Value {
	switch v.Kind() {
	case point.KindInt:
		return &pb.Value{Kind: &pb.Value_Int{Int: v.Int()}}
	case point.KindFloat:
		return &pb.Value{Kind: &pb.Value_Float{Float: v.Float()}}
	case point.KindBool:
		return &pb.Value{Kind: &pb.Value_Bool{Bool: v.Bool()}}
	case point.KindText:
		return &pb.Value{Kind: &pb.Value_Text{Text: v.Text()}}
	default:
		return &pb.Value{}
	}
}

// DecodeValue returns a message's value, which is absent if no kind is set.
func DecodeValue(m *pb.Value) point.Value {
	switch kind := m.GetKind().(type) {
	case *pb.Value_Int:
		return point.Int(kind.Int)
	case *pb.Value_Float:
		return point.Float(kind.Float)
	case *pb.Value_Bool:
		return point.Bool(kind.Bool)
	case *pb.Value_Text:
		return point.Text(kind.Text)
	default:
		return point.Value{}
	}
}

// EncodeStats returns the message for a query's statistics.
func EncodeStats(s query.Stats) *pb.Stats {
	return &pb.Stats{
		Subdomains: s.Subdomains, Groups: s.Groups, LeavesRead: s.LeavesRead,
		PointsRead: s.PointsRead, PointsCounted: s.PointsCounted, PointsReturned: s.PointsReturned,
	}
}

// DecodeStats returns a query's statistics.
func DecodeStats(m *pb.Stats) query.Stats {
	return query.Stats{
		Subdomains: m.GetSubdomains(), Groups: m.GetGroups(), LeavesRead: m.GetLeavesRead(),
		PointsRead: m.GetPointsRead(), PointsCounted: m.GetPointsCounted(), PointsReturned: m.GetPointsReturned(),
	}
}
