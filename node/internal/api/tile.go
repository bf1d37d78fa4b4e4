package api

import (
	"context"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/tile"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

func (s pointService) Tile(ctx context.Context, req *pb.TileRequest) (*pb.TileResponse, error) {
	at := geo.Tile{Zoom: int(req.GetZoom()), X: req.GetX(), Y: req.GetY()}
	sel, read, err := s.accept(req, whatever(tile.Validate(at)))
	if err != nil {
		return nil, err
	}
	data, outcome, err := tile.Draw(ctx, s.Coordinator, tile.Request{Stream: req.GetStream(), Selection: sel, Tile: at, ReadOptions: read})
	if err != nil {
		return nil, err
	}
	return &pb.TileResponse{Mvt: data, Stats: wire.EncodeStats(outcome.Stats), Missing: outcome.Missing}, nil
}
