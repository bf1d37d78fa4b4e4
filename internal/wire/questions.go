package wire

import (
	"math"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// RowsBytes is what a message of rows other than points is filled to. Such rows take
// several times their size once they are decoded.
const RowsBytes = 128 << 10

// EncodeGrouping returns a grouping's message.
func EncodeGrouping(g query.Grouping) *pb.Grouping {
	return &pb.Grouping{
		By: pb.By(g.By), Interval: durationpb.New(g.Interval), Degrees: g.Degrees, Attr: g.Attr, Distinct: g.Distinct, Top: uint64(g.Top),
		Zoom: uint32(g.Zoom),
	}
}

// DecodeGrouping returns a grouping, which may not be valid.
func DecodeGrouping(m *pb.Grouping) query.Grouping {
	return query.Grouping{
		By: query.By(min(uint32(m.GetBy()), math.MaxUint8)), Interval: m.GetInterval().AsDuration(), Degrees: m.GetDegrees(),
		Attr: m.GetAttr(), Distinct: m.GetDistinct(), Top: int(min(m.GetTop(), query.MaxBuckets)), Zoom: int(m.GetZoom()),
	}
}

// EncodeLatest returns the options' message, or nil for nil.
func EncodeLatest(l *query.Latest) *pb.LatestOptions {
	if l == nil {
		return nil
	}
	m := &pb.LatestOptions{MaxAge: durationpb.New(l.MaxAge), Interpolate: l.Interpolate}
	if l.At != nil {
		m.At = timestamppb.New(*l.At)
	}
	return m
}

// DecodeLatest returns options, which may not be valid.
func DecodeLatest(m *pb.LatestOptions) query.Latest {
	return query.Latest{At: decodeBound(m.GetAt()), MaxAge: m.GetMaxAge().AsDuration(), Interpolate: m.GetInterpolate()}
}

// EncodeBucket returns the message for a bucket of a grouping.
func EncodeBucket(g query.Grouping, b query.Bucket) *pb.Bucket {
	m := &pb.Bucket{Lon: b.Lon, Lat: b.Lat, X: b.X, Y: b.Y, Count: b.Count}
	if g.By == query.ByTime {
		m.Time = timestamppb.New(b.Time)
	}
	if b.Value.Kind() != point.KindAbsent {
		m.Value = EncodeValue(b.Value)
	}
	return m
}

// DecodeBucket undoes EncodeBucket.
func DecodeBucket(m *pb.Bucket) query.Bucket {
	b := query.Bucket{Key: query.Key{Value: DecodeValue(m.GetValue()), Lon: m.GetLon(), Lat: m.GetLat(), X: m.GetX(), Y: m.GetY()}, Count: m.GetCount()}
	if m.GetTime() != nil {
		b.Time = m.GetTime().AsTime()
	}
	return b
}

// EncodeTrackSummary returns a summary's message.
func EncodeTrackSummary(s query.TrackSummary) *pb.TrackSummary {
	return &pb.TrackSummary{Id: s.ID, Points: s.Points, From: timestamppb.New(s.From), To: timestamppb.New(s.To), Metres: s.Metres}
}

// DecodeTrackSummary undoes EncodeTrackSummary.
func DecodeTrackSummary(m *pb.TrackSummary) query.TrackSummary {
	return query.TrackSummary{ID: m.GetId(), Points: m.GetPoints(), From: m.GetFrom().AsTime(), To: m.GetTo().AsTime(), Metres: m.GetMetres()}
}

// EncodeVisit returns a visit's message.
func EncodeVisit(v query.Visit) *pb.Visit {
	return &pb.Visit{Id: v.ID, Region: v.Region, From: timestamppb.New(v.From), To: timestamppb.New(v.To), Points: v.Points}
}

// DecodeVisit undoes EncodeVisit.
func DecodeVisit(m *pb.Visit) query.Visit {
	return query.Visit{ID: m.GetId(), Region: m.GetRegion(), From: m.GetFrom().AsTime(), To: m.GetTo().AsTime(), Points: m.GetPoints()}
}

// EncodeEncounter returns an encounter's message.
func EncodeEncounter(e query.Encounter) *pb.Encounter {
	return &pb.Encounter{IdA: e.A, IdB: e.B, From: timestamppb.New(e.From), To: timestamppb.New(e.To), Metres: e.Metres, Lon: e.Lon, Lat: e.Lat}
}

// DecodeEncounter undoes EncodeEncounter.
func DecodeEncounter(m *pb.Encounter) query.Encounter {
	return query.Encounter{
		A: m.GetIdA(), B: m.GetIdB(), From: m.GetFrom().AsTime(), To: m.GetTo().AsTime(), Metres: m.GetMetres(), Lon: m.GetLon(), Lat: m.GetLat(),
	}
}
