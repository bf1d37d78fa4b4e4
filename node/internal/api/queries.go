package api

import (
	"context"

	"github.com/octrail/octrail/node/internal/coordinator"
	"github.com/octrail/octrail/node/internal/remote"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

func (s adminService) ListQueries(ctx context.Context, _ *pb.ListQueriesRequest) (*pb.ListQueriesResponse, error) {
	list, unreached := s.Coordinator.Queries(ctx)
	resp := &pb.ListQueriesResponse{Unreached: unreached}
	for _, q := range list {
		resp.Queries = append(resp.Queries, encodeRunning(q))
	}
	return resp, nil
}

func (s adminService) CancelQuery(ctx context.Context, req *pb.CancelQueryRequest) (*pb.CancelQueryResponse, error) {
	q, err := s.Coordinator.CancelQuery(ctx, req.GetId())
	return &pb.CancelQueryResponse{Query: encodeRunning(q)}, err
}

func encodeRunning(q coordinator.RunningQuery) *pb.RunningQuery {
	m := remote.EncodeQuery(q.Info)
	m.Node = q.Node
	return m
}
