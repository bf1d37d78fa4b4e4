package remote

import (
	"context"
	"time"

	"github.com/octrail/octrail/node/internal/peerpb"
)

func (s server) Scour(ctx context.Context, req *peerpb.ScourRequest) (*peerpb.ScourResponse, error) {
	g, err := s.group(req.GetGroup())
	if err != nil {
		return nil, err
	}
	if req.GetOnlyRetirees() {
		g.DropRetirees(req.GetStream())
		return new(peerpb.ScourResponse), nil
	}
	return new(peerpb.ScourResponse), g.Scour(ctx, req.GetStream())
}

func (s server) Clock(ctx context.Context, req *peerpb.ClockRequest) (*peerpb.ClockResponse, error) {
	c := s.local.Catalog()
	if c == nil {
		return nil, errNoReplica
	}
	err := c.Reach(ctx, req.GetAfter())
	return &peerpb.ClockResponse{Now: time.Now().UnixMicro()}, err
}
