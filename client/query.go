package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"google.golang.org/grpc"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/point"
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
	var r *Result
	err = c.eachNode(&c.reader, func(conn *grpc.ClientConn) (_ bool, err error) {
		r = &Result{client: c}
		r.ctx, r.stop = context.WithCancelCause(ctx)
		if r.call, err = pb.NewPointServiceClient(conn).Query(r.ctx, request); err != nil {
			r.Close()
			return false, c.openError(ctx, err)
		}
		c.reached.Store(true)
		if r.first, err = r.receive(); err != nil {
			r.Close()
		}
		return true, err
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

func queryRequest(stream string, sel query.Selection, options QueryOptions) (*pb.QueryRequest, error) {
	if err := errors.Join(checkSelection(stream, sel), checkNames(options.Attrs.Names...)); err != nil {
		return nil, err
	}
	request := &pb.QueryRequest{
		Stream: stream, Selection: wire.EncodeSelection(sel), Order: pb.Order(options.Order), Columnar: true, Read: options.encode(),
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

// Result is an answer as it streams in. The server runs only a few megabytes
// ahead of the reader, so an answer may be of any size. It is whole only if the
// loop over it ends without an error. A Result is for one goroutine, but Close
// may be called from any.
type Result struct {
	client *Client
	call   pb.PointService_QueryClient
	ctx    context.Context
	stop   context.CancelCauseFunc

	first   *point.Batch // received by Query, and not yet yielded
	attrs   []string
	stats   query.Stats
	missing []string
}

// Attrs returns the name of every attribute that the points may have.
func (r *Result) Attrs() []string { return r.attrs }

// Stats returns the work behind the answer, once all of it has been read.
func (r *Result) Stats() query.Stats { return r.stats }

// Close ends the query. Leaving a loop over the Result does so too.
func (r *Result) Close() { r.stop(ErrClosed) }

// Batches yields the points in columns, which is much faster than Points. No
// batch is empty, and each is the caller's to keep. An error is the last thing
// yielded.
func (r *Result) Batches() iter.Seq2[*point.Batch, error] {
	return func(yield func(*point.Batch, error) bool) {
		defer r.Close()
		b, err := r.first, context.Cause(r.ctx)
		for r.first = nil; b != nil && err == nil; b, err = r.receive() {
			if b.Len() > 0 && !yield(b, nil) {
				return
			}
		}
		if errors.Is(err, ErrUnavailable) {
			err = fmt.Errorf("the answer was cut short, so ask again: %w", err)
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// Points yields the points one by one. An error is the last thing yielded.
func (r *Result) Points() iter.Seq2[point.Point, error] {
	return func(yield func(point.Point, error) bool) {
		for b, err := range r.Batches() {
			if err != nil {
				yield(point.Point{}, err)
				return
			}
			for row := range b.Len() {
				if !yield(b.Point(row), nil) {
					return
				}
			}
		}
	}
}

// receive returns the points of the next response, or nil after the last.
func (r *Result) receive() (*point.Batch, error) {
	var raw wire.Raw
	if err := r.call.RecvMsg(&raw); errors.Is(err, io.EOF) {
		return nil, partial(r.missing)
	} else if err != nil {
		return nil, r.client.callError(r.ctx, err)
	}
	defer raw.Free()
	response := new(pb.QueryResponse)
	message := wire.Carrier{Message: response}
	if err := message.Parse(raw.ReadOnlyData()); err != nil {
		return nil, fmt.Errorf("%s sent a malformed answer: %w", r.client.target, err)
	}
	if response.GetAttrs() != nil {
		r.attrs = response.GetAttrs().GetNames()
	}
	if response.GetStats() != nil {
		r.stats, r.missing = wire.DecodeStats(response.GetStats()), response.GetMissing()
	}
	if len(message.Batches) == 0 {
		return new(point.Batch), nil
	}
	return message.Batches[0], nil
}
