package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/octrail/octrail/internal/wire"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// Delete removes the selected points from a stream. The selection must have an id, a
// region or a time, and no Where. The points leave answers at once, and files within a
// day or by the end of Compact. They can be written again.
//
// It is never retried, since that would also remove what was written in between. After
// an error that is no refusal it may have removed some of the points, or may yet.
func (c *Client) Delete(ctx context.Context, stream string, sel query.Selection) error {
	if err := sel.ValidateDelete(); err != nil {
		return invalid(err)
	}
	if err := checkNames(stream); err != nil {
		return err
	}
	_, err := c.points.Delete(ctx, &pb.DeleteRequest{Stream: stream, Selection: wire.EncodeSelection(sel)})
	for _, harmless := range []error{nil, ErrInvalid, ErrNotFound, ErrUnauthenticated, ErrPermissionDenied, ErrRateLimited, errUnreached, ErrWrongNode} {
		if errors.Is(err, harmless) {
			return err
		}
	}
	return fmt.Errorf("%w; the delete may have taken effect in whole or in part, or may yet: query, and repeat it if need be", err)
}

// StreamSettings are changes to a stream. Nil leaves one as it is.
type StreamSettings struct {
	// Retention is how long after its time a point is kept; 0 is for ever. Older points
	// leave answers at once, and a longer retention does not bring them back.
	Retention *time.Duration
	// MaxFuture is how far ahead of the clock the time of a new point may be.
	MaxFuture *time.Duration
}

// SetStream changes the settings of a stream that exists.
func (c *Client) SetStream(ctx context.Context, name string, to StreamSettings) error {
	if err := checkNames(name); err != nil {
		return err
	}
	req := &pb.SetStreamRequest{Name: name}
	if to.Retention != nil {
		req.Retention = durationpb.New(*to.Retention)
	}
	if to.MaxFuture != nil {
		req.MaxFuture = durationpb.New(*to.MaxFuture)
	}
	_, err := c.streams.SetStream(ctx, req)
	return err
}
