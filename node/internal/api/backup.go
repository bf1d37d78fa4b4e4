package api

import (
	"context"
	"errors"
	"fmt"

	"github.com/octrail/octrail/internal/backup"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/restore"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

const maxSamplePoints = 10_000

func (s adminService) ListShards(ctx context.Context, _ *pb.ListShardsRequest) (*pb.ListShardsResponse, error) {
	m, err := s.Coordinator.ListShards(ctx)
	if err != nil {
		return nil, err
	}
	for _, stream := range m.Streams {
		if restore.IsMark(stream.Name) {
			return nil, catalog.Refuse("a restore into this cluster has not finished; run it again, or drop the stream %s to keep what is there", stream.Name)
		}
	}
	return &pb.ListShardsResponse{Cluster: m.Cluster, Streams: backup.EncodeStreams(m.Streams)}, nil
}

func checkTimes(from, to int64) error {
	if from < point.MinTime || from >= to || to > point.MaxTime+1 {
		return badRequest(fmt.Errorf("the times [%d, %d) are empty, or not in years 1 to 9999", from, to))
	}
	return nil
}

func (s adminService) DigestShard(ctx context.Context, req *pb.DigestShardRequest) (*pb.DigestShardResponse, error) {
	if err := checkTimes(req.GetFrom(), req.GetTo()); err != nil {
		return nil, err
	}
	parts, err := s.Coordinator.DigestShard(ctx, req.GetStream(), req.GetFrom(), req.GetTo())
	resp := new(pb.DigestShardResponse)
	for _, p := range parts {
		resp.Parts = append(resp.Parts, &pb.BackupPart{From: p.From, To: p.To, Points: p.Points, Sum: p.Sum})
	}
	return resp, err
}

func (s adminService) ReadPart(req *pb.ReadPartRequest, call pb.AdminService_ReadPartServer) error {
	if err := checkTimes(req.GetFrom(), req.GetTo()); err != nil {
		return err
	}
	return s.Coordinator.ReadPart(call.Context(), req.GetStream(), req.GetFrom(), req.GetTo(), func(b *point.Batch) error {
		for piece := range wire.Cut(b, 2*wire.MessageBytes) {
			if err := call.SendMsg(wire.Carrier{Message: new(pb.ReadPartResponse), Batches: []*point.Batch{piece}}); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s adminService) restore(id uint64) restore.Restore {
	return restore.Restore{Backup: id, Ingester: s.Ingester, Eraser: s.Eraser}
}

func (s adminService) BeginRestore(ctx context.Context, req *pb.BeginRestoreRequest) (*pb.BeginRestoreResponse, error) {
	return new(pb.BeginRestoreResponse), s.restore(req.GetBackup()).Begin(ctx, backup.DecodeStreams(req.GetStreams()))
}

func (s adminService) RestoreShard(ctx context.Context, req *pb.RestoreShardRequest) (*pb.RestoreShardResponse, error) {
	if err := checkTimes(req.GetFrom(), req.GetTo()); err != nil {
		return nil, err
	}
	sample, err := wire.DecodeColumns(req.GetSample())
	if err != nil {
		return nil, badRequest(err)
	}
	if n := int64(sample.Len()); n == 0 || n > min(maxSamplePoints, req.GetPoints()) || len(sample.Check()) > 0 {
		return nil, badRequest(errors.New("a shard needs a sample of 1 to 10,000 of its points"))
	}
	return new(pb.RestoreShardResponse), s.restore(req.GetBackup()).Shard(ctx, req.GetStream(), req.GetFrom(), req.GetTo(), req.GetPoints(), sample)
}

func (s adminService) FinishRestore(ctx context.Context, req *pb.FinishRestoreRequest) (*pb.FinishRestoreResponse, error) {
	return new(pb.FinishRestoreResponse), s.restore(req.GetBackup()).Finish(ctx, backup.DecodeStreams(req.GetStreams()))
}
