package api

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/coordinator"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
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
	a := s.newAnswer(call.SendMsg, req.GetColumnar())
	if req.GetPackVersion() == codec.PackVersion {
		q.EmitPack = a.addPack
	}
	return a.end(s.Coordinator.Query(call.Context(), q, a.begin, a.add))
}

func decodeQuery(m *pb.QueryRequest) (q coordinator.Query, err error) {
	q = coordinator.Query{Stream: m.GetStream(), Ordered: m.GetOrder() == pb.Order_ORDER_TIME, Limit: coordinator.NoLimit}
	q.ReadOptions = decodeReadOptions(m.GetRead())
	if !q.Ordered && m.GetOrder() != pb.Order_ORDER_UNSPECIFIED {
		return q, fmt.Errorf("unknown order %d", m.GetOrder())
	}
	if m.GetAfter() != "" && !q.Ordered {
		return q, errors.New("after needs the order by time")
	}
	if q.After, err = decodeAfter(m.GetAfter()); err != nil {
		return q, err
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
			if len(name) > point.MaxNameBytes {
				return q, point.NameTooLong
			}
			if !slices.Contains(q.Attrs.Names, name) {
				q.Attrs.Names = append(q.Attrs.Names, name)
			}
		}
	}
	q.Selection, err = wire.DecodeSelection(m.GetSelection())
	return q, err
}

func (s pointService) Count(ctx context.Context, req *pb.CountRequest) (*pb.CountResponse, error) {
	sel, read, err := s.accept(req, whatever(nil))
	if err != nil {
		return nil, err
	}
	outcome, err := s.Coordinator.Count(ctx, req.GetStream(), sel, read)
	if err != nil {
		return nil, err
	}
	return &pb.CountResponse{Count: uint64(outcome.PointsReturned), Stats: wire.EncodeStats(outcome.Stats), Missing: outcome.Missing}, nil
}

func (s pointService) CountBy(req *pb.CountByRequest, call pb.PointService_CountByServer) error {
	grouping := wire.DecodeGrouping(req.GetGrouping())
	sel, read, err := s.accept(req, whatever(grouping.Validate()))
	if err != nil {
		return err
	}
	encode := func(b query.Bucket) *pb.Bucket { return wire.EncodeBucket(grouping, b) }
	a := newRows(encode, func(rows []*pb.Bucket, stats *pb.Stats, missing []string) error {
		return call.Send(&pb.CountByResponse{Rows: rows, Stats: stats, Missing: missing})
	})
	return a.end(s.Coordinator.CountBy(call.Context(), req.GetStream(), sel, grouping, read, a.add))
}

func decodeReadOptions(m *pb.ReadOptions) coordinator.ReadOptions {
	return coordinator.ReadOptions{Stale: m.GetStale(), Partial: m.GetPartial()}
}

// question is what every request for an answer has.
type question interface {
	GetSelection() *pb.Selection
	GetRead() *pb.ReadOptions
}

// accept returns the parts of a question, if this node takes it and check finds nothing wrong.
func (s *Server) accept(req question, check func(query.Selection) error) (sel query.Selection, read coordinator.ReadOptions, err error) {
	if err := s.require(catalog.Coordinator); err != nil {
		return sel, read, err
	}
	if sel, err = wire.DecodeSelection(req.GetSelection()); err == nil {
		err = check(sel)
	}
	if err != nil {
		return sel, read, badRequest(err)
	}
	return sel, decodeReadOptions(req.GetRead()), nil
}

// whatever makes a check of the outcome of one that needs no selection.
func whatever(problem error) func(query.Selection) error {
	return func(query.Selection) error { return problem }
}
