package api

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/coordinator"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

type streamService struct {
	pb.UnimplementedStreamServiceServer
	*Server
}

func (s streamService) ListStreams(ctx context.Context, _ *pb.ListStreamsRequest) (*pb.ListStreamsResponse, error) {
	streams, err := s.Coordinator.DescribeAll(ctx)
	if err != nil {
		return nil, err
	}
	resp := new(pb.ListStreamsResponse)
	for _, stream := range streams {
		if passOf(ctx).Covers(stream.Name) {
			resp.Streams = append(resp.Streams, encodeStream(stream))
		}
	}
	return resp, nil
}

func (s streamService) GetStream(ctx context.Context, req *pb.GetStreamRequest) (*pb.GetStreamResponse, error) {
	stream, err := s.Coordinator.Describe(ctx, req.GetName())
	if err != nil {
		return nil, err
	}
	return &pb.GetStreamResponse{Stream: encodeStream(stream)}, nil
}

func (s streamService) DropStream(ctx context.Context, req *pb.DropStreamRequest) (*pb.DropStreamResponse, error) {
	return new(pb.DropStreamResponse), s.Eraser.DropStream(ctx, req.GetName())
}

func encodeStream(s coordinator.Stream) *pb.Stream {
	total := s.Total()
	m := &pb.Stream{
		Name: s.Name, Points: uint64(total.Points), Bytes: uint64(total.Bytes), Attrs: total.Attrs,
		Shards: uint32(s.Shards), Subdomains: uint32(len(s.Subdomains)), MaxFuture: durationpb.New(s.MaxFuture),
		Retention: durationpb.New(s.Retention),
	}
	if cutoff := s.Cutoff(time.Now()); cutoff > point.MinTime {
		m.Cutoff = encodeTime(cutoff)
	}
	if !total.Empty {
		m.First, m.Last, m.Extent = encodeTime(total.First), encodeTime(total.Last), wire.EncodeBox(total.Extent)
	}
	if s.Damage != nil {
		m.Damage = s.Damage.Error() + damageAdvice
	}
	return m
}

// encodeTime keeps to the years that a Timestamp may hold, which a shard's ends can pass.
func encodeTime(micros int64) *timestamppb.Timestamp {
	return timestamppb.New(time.UnixMicro(min(max(micros, point.MinTime), point.MaxTime)))
}
