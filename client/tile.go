package client

import (
	"cmp"
	"context"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/wire"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// Tile returns the selected points in a tile, of zoom 22 at most, as a Mapbox vector
// tile. It has a layer "points" if they are few, and else "cells"; with none it is empty.
func (c *Client) Tile(ctx context.Context, stream string, sel query.Selection, tile geo.Tile, options ReadOptions) ([]byte, error) {
	if err := checkQuestion(stream, sel, tile.Validate()); err != nil {
		return nil, err
	}
	response, err := c.points.Tile(ctx, &pb.TileRequest{
		Stream: stream, Selection: wire.EncodeSelection(sel), Read: options.encode(), Zoom: int32(tile.Zoom), X: tile.X, Y: tile.Y,
	})
	return response.GetMvt(), cmp.Or(err, partial(response.GetMissing()))
}
