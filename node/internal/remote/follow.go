package remote

import (
	"context"

	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/peerpb"
)

func (s server) Head(ctx context.Context, req *peerpb.HeadRequest) (*peerpb.HeadResponse, error) {
	g, err := s.group(req.GetGroup())
	if err != nil {
		return nil, err
	}
	head, err := g.Head(ctx)
	return &peerpb.HeadResponse{Index: head.Through, Vacant: head.Vacant}, err
}

func (s server) Follow(ctx context.Context, req *peerpb.FollowRequest) (*peerpb.FollowResponse, error) {
	g, err := s.group(req.GetGroup())
	if err != nil {
		return nil, err
	}
	f, err := g.Follow(ctx, group.FollowRequest{Stream: req.GetStream(), After: req.GetAfter(), Until: req.GetUntil()})
	return &peerpb.FollowResponse{Writes: f.Writes, Through: f.Through, Vacant: f.Vacant}, err
}
