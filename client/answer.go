package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/octrail/octrail/internal/wire"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// answer is a call whose responses each hold a Part of its answer.
type answer[Part any] struct {
	client *Client
	call   grpc.ClientStream
	ctx    context.Context
	stop   context.CancelCauseFunc
	parse  func(data []byte) (Part, response, error)

	raw     wire.Raw // the last response, whose memory its Part may share
	first   *Part    // received by ask, and not yet yielded
	stats   query.Stats
	missing []string
}

// response is what every response has.
type response interface {
	proto.Message
	GetStats() *pb.Stats
	GetMissing() []string
}

// ask returns once some node has begun to answer.
func (a *answer[Part]) ask(ctx context.Context, c *Client, method string, request proto.Message) error {
	a.client = c
	return c.eachNode(ctx, &c.reader, func(conn *grpc.ClientConn) (_ bool, err error) {
		a.ctx, a.stop = context.WithCancelCause(ctx)
		if a.call, err = conn.NewStream(a.ctx, &grpc.StreamDesc{ServerStreams: true}, method); err == nil {
			err = errors.Join(a.call.SendMsg(request), a.call.CloseSend())
		}
		if err != nil {
			a.stop(ErrClosed)
			return false, c.openError(ctx, err)
		}
		c.reached.Store(true)
		if a.first, err = a.receive(); err != nil {
			a.stop(ErrClosed)
		}
		return true, err
	})
}

// receive returns what the next response holds, or nil after the last.
func (a *answer[Part]) receive() (*Part, error) {
	a.release()
	if err := a.call.RecvMsg(&a.raw); errors.Is(err, io.EOF) {
		return nil, partial(a.missing)
	} else if err != nil {
		return nil, a.client.callError(a.ctx, err)
	}
	part, m, err := a.parse(a.raw.ReadOnlyData())
	if err != nil {
		return nil, a.malformed(err)
	}
	if m.GetStats() != nil {
		a.stats, a.missing = wire.DecodeStats(m.GetStats()), m.GetMissing()
	}
	return &part, nil
}

func (a *answer[Part]) release() {
	if a.raw.Buffer != nil {
		a.raw.Free()
		a.raw.Buffer = nil
	}
}

func (a *answer[Part]) malformed(err error) error {
	return fmt.Errorf("%s sent a malformed answer: %w", a.client.target, err)
}

// each gives take the parts until it has had enough, and ends the call.
func (a *answer[Part]) each(take func(Part) bool) error {
	defer a.release()
	defer a.stop(ErrClosed)
	part, err := a.first, context.Cause(a.ctx)
	for a.first = nil; part != nil && err == nil; part, err = a.receive() {
		if !take(*part) {
			return nil
		}
	}
	if errors.Is(err, ErrUnavailable) {
		return fmt.Errorf("the answer was cut short, so ask again: %w", err)
	}
	return err
}

// Rows is an answer of rows other than points, as it streams in. It is used as a Result is.
type Rows[T any] struct {
	answer answer[[]T]
}

func askRows[Response, M, T any, R interface {
	*Response
	response
	GetRows() []M
}](ctx context.Context, c *Client, method string, request proto.Message, decode func(M) T) (*Rows[T], error) {
	r := new(Rows[T])
	r.answer.parse = func(data []byte) (rows []T, _ response, err error) {
		m := R(new(Response))
		err = proto.Unmarshal(data, m)
		for _, row := range m.GetRows() {
			rows = append(rows, decode(row))
		}
		return rows, m, err
	}
	if err := r.answer.ask(ctx, c, method, request); err != nil {
		return nil, err
	}
	return r, nil
}

// All yields the rows. An error is the last thing yielded.
func (r *Rows[T]) All() iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		err := r.answer.each(func(rows []T) bool {
			for _, row := range rows {
				if !yield(row, nil) {
					return false
				}
			}
			return true
		})
		if err != nil {
			yield(*new(T), err)
		}
	}
}

// Stats returns the work behind the answer, once all of it has been read.
func (r *Rows[T]) Stats() query.Stats { return r.answer.stats }

// Close ends the query. Leaving a loop over the Rows does so too.
func (r *Rows[T]) Close() { r.answer.stop(ErrClosed) }
