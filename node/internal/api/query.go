package api

import (
	"context"
	"fmt"
	"slices"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/coordinator"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// maxAttrNames is as many as a subdomain can hold.
const maxAttrNames = 1024

func (s pointService) Query(req *pb.QueryRequest, call pb.PointService_QueryServer) error {
	if err := s.require(catalog.Coordinator); err != nil {
		return err
	}
	q, err := decodeQuery(req)
	if err != nil {
		return badRequest(err)
	}
	a := answer{send: call.SendMsg, columnar: req.GetColumnar()}
	outcome, err := s.Coordinator.Query(call.Context(), q, a.begin, a.add)
	if err != nil {
		return err
	}
	return a.end(outcome)
}

func decodeQuery(m *pb.QueryRequest) (q coordinator.Query, err error) {
	q = coordinator.Query{Stream: m.GetStream(), Ordered: m.GetOrder() == pb.Order_ORDER_TIME, Limit: coordinator.NoLimit}
	q.ReadOptions = decodeReadOptions(m.GetRead())
	if !q.Ordered && m.GetOrder() != pb.Order_ORDER_UNSPECIFIED {
		return q, fmt.Errorf("unknown order %d", m.GetOrder())
	}
	if m.Limit != nil {
		q.Limit = int64(min(m.GetLimit(), coordinator.NoLimit))
	}
	if m.GetAttrs() != nil {
		names := m.GetAttrs().GetNames()
		if len(names) > maxAttrNames {
			return q, fmt.Errorf("%d attribute names are over the limit of 1,024 in a query", len(names))
		}
		q.Attrs.Only = true
		for _, name := range names {
			if !slices.Contains(q.Attrs.Names, name) {
				q.Attrs.Names = append(q.Attrs.Names, name)
			}
		}
	}
	q.Selection, err = wire.DecodeSelection(m.GetSelection())
	return q, err
}

func (s pointService) Count(ctx context.Context, req *pb.CountRequest) (*pb.CountResponse, error) {
	if err := s.require(catalog.Coordinator); err != nil {
		return nil, err
	}
	sel, err := wire.DecodeSelection(req.GetSelection())
	if err != nil {
		return nil, badRequest(err)
	}
	outcome, err := s.Coordinator.Count(ctx, req.GetStream(), sel, decodeReadOptions(req.GetRead()))
	if err != nil {
		return nil, err
	}
	return &pb.CountResponse{Count: uint64(outcome.PointsReturned), Stats: wire.EncodeStats(outcome.Stats), Missing: outcome.Missing}, nil
}

func decodeReadOptions(m *pb.ReadOptions) coordinator.ReadOptions {
	return coordinator.ReadOptions{Stale: m.GetStale(), Partial: m.GetPartial()}
}
