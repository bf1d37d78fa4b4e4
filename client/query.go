package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/octrail/octrail/internal/codec"
	"github.com/octrail/octrail/internal/wire"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// Order is the order of a query's points.
type Order uint8

// The orders.
const (
	AnyOrder Order = iota // the fastest
	ByTime                // by (time, id, lon, lat), with ids compared as bytes
)

// QueryOptions shapes an answer. The zero value asks for every selected point,
// with all its attributes, in no set order.
type QueryOptions struct {
	Attrs query.Attrs
	Order Order
	Limit *int // the most points to return; nil: all
	// After is the Next of an earlier Result, and asks for the points that follow. It needs ByTime.
	After string
	ReadOptions
}

// ReadOptions weakens an answer, which otherwise holds every write acknowledged
// before the call, or fails.
type ReadOptions struct {
	// Stale lets any replica answer. That needs no quorum, and may lack recent writes.
	Stale bool
	// Partial leaves out what cannot be reached. If there is any, the answer ends
	// with a *PartialError.
	Partial bool
}

func (o ReadOptions) encode() *pb.ReadOptions {
	return &pb.ReadOptions{Stale: o.Stale, Partial: o.Partial}
}

// Query asks for the selected points of a stream, and returns when the answer
// begins. Range over the Result once, or close it.
func (c *Client) Query(ctx context.Context, stream string, sel query.Selection, options QueryOptions) (*Result, error) {
	request, err := queryRequest(stream, sel, options)
	if err != nil {
		return nil, err
	}
	return c.askPoints(ctx, pb.PointService_Query_FullMethodName, request)
}

func queryRequest(stream string, sel query.Selection, options QueryOptions) (*pb.QueryRequest, error) {
	if err := errors.Join(checkSelection(stream, sel), checkNames(options.Attrs.Names...), checkNames(options.After)); err != nil {
		return nil, err
	}
	request := &pb.QueryRequest{
		Stream: stream, Selection: wire.EncodeSelection(sel), Order: pb.Order(options.Order), Columnar: true, Read: options.encode(),
		After: options.After, PackVersion: codec.PackVersion,
	}
	if options.Attrs.Only {
		request.Attrs = &pb.AttrNames{Names: options.Attrs.Names}
	} else if len(options.Attrs.Names) > 0 {
		return nil, invalid(errors.New("attributes are named, but Attrs.Only is not set"))
	}
	if options.Limit != nil {
		if *options.Limit < 0 {
			return nil, invalid(fmt.Errorf("the limit %d is negative", *options.Limit))
		}
		request.Limit = new(uint64(*options.Limit))
	}
	return request, nil
}

func checkSelection(stream string, sel query.Selection) error {
	if err := sel.Validate(); err != nil {
		return invalid(err)
	}
	return checkNames(stream)
}

// Count returns the number of selected points in a stream.
func (c *Client) Count(ctx context.Context, stream string, sel query.Selection, options ReadOptions) (int64, query.Stats, error) {
	if err := checkSelection(stream, sel); err != nil {
		return 0, query.Stats{}, err
	}
	response, err := c.points.Count(ctx, &pb.CountRequest{Stream: stream, Selection: wire.EncodeSelection(sel), Read: options.encode()})
	return int64(response.GetCount()), wire.DecodeStats(response.GetStats()), cmp.Or(err, partial(response.GetMissing()))
}

// CountBy counts the selected points of a stream in buckets, and returns when the answer begins.
func (c *Client) CountBy(ctx context.Context, stream string, sel query.Selection, grouping query.Grouping, options ReadOptions) (*Rows[query.Bucket], error) {
	if err := checkQuestion(stream, sel, grouping.Validate()); err != nil {
		return nil, err
	}
	request := &pb.CountByRequest{Stream: stream, Selection: wire.EncodeSelection(sel), Read: options.encode(), Grouping: wire.EncodeGrouping(grouping)}
	return askRows[pb.CountByResponse](ctx, c, pb.PointService_CountBy_FullMethodName, request, wire.DecodeBucket)
}
