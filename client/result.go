package client

import (
	"context"
	"iter"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// Result is an answer of points as it streams in. The server runs only a few
// megabytes ahead of the reader, so an answer may be of any size. It is whole only if
// the loop over it ends without an error. A Result is for one goroutine, but Close
// may be called from any.
type Result struct {
	answer answer[points]
	attrs  []string
	next   string
}

// points is what one response holds.
type points struct {
	batches []*point.Batch
	pack    []byte // good until the next response is received
}

// packField is the number of pb.QueryResponse.Pack.
var packField = new(pb.QueryResponse).ProtoReflect().Descriptor().Fields().ByName("pack").Number()

func (c *Client) askPoints(ctx context.Context, method string, request proto.Message) (*Result, error) {
	r := new(Result)
	r.answer.parse = func(data []byte) (points, response, error) {
		m := new(pb.QueryResponse)
		message := wire.Carrier{Message: m}
		pack, err := message.ParseAround(data, packField)
		if r.next = m.GetNext(); m.GetAttrs() != nil {
			r.attrs = m.GetAttrs().GetNames()
		}
		return points{message.Batches, pack}, m, err
	}
	if err := r.answer.ask(ctx, c, method, request); err != nil {
		return nil, err
	}
	return r, nil
}

// Attrs returns the name of every attribute that the points may have.
func (r *Result) Attrs() []string { return r.attrs }

// Stats returns the work behind the answer, once all of it has been read.
func (r *Result) Stats() query.Stats { return r.answer.stats }

// Next returns, once all of an ordered query's answer has been read, the token to give
// as After for the points that its limit kept out. It is empty if there are none.
func (r *Result) Next() string { return r.next }

// Close ends the query. Leaving a loop over the Result does so too.
func (r *Result) Close() { r.answer.stop(ErrClosed) }

// Batches yields the points in columns, which is much faster than Points. No
// batch is empty, and each is the caller's to keep. An error is the last thing
// yielded.
func (r *Result) Batches() iter.Seq2[*point.Batch, error] { return r.batches(false) }

// BorrowBatches is a faster Batches, each of which is good only until the next is asked
// for or the loop ends. They share a list of IDs, which must not be changed or reset.
// The ids and texts in them may be kept.
func (r *Result) BorrowBatches() iter.Seq2[*point.Batch, error] { return r.batches(true) }

func (r *Result) batches(lend bool) iter.Seq2[*point.Batch, error] {
	return func(yield func(*point.Batch, error) bool) {
		u, _ := r.answer.client.unpackings.Get().(*unpacking)
		if u == nil {
			u = new(unpacking)
		}
		defer r.answer.client.unpackings.Put(u)
		defer u.Forget()
		var malformed error
		err := r.answer.each(func(p points) (more bool) {
			if slices.ContainsFunc(p.batches, func(b *point.Batch) bool { return b.Len() > 0 && !yield(b, nil) }) {
				return false
			}
			more, malformed = u.each(p.pack, lend, yield)
			return more
		})
		if malformed != nil {
			err = r.answer.malformed(malformed)
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// Points yields the points one by one. An error is the last thing yielded.
func (r *Result) Points() iter.Seq2[point.Point, error] {
	return func(yield func(point.Point, error) bool) {
		for b, err := range r.BorrowBatches() {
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
