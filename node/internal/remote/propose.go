package remote

import (
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/peerpb"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// maxUnanswered is how many entries may be on their way over one call. The group
// bounds their bytes; this many small ones share a few syncs.
const maxUnanswered = 1024

// Propose receives in one goroutine and answers in another, so that entries are
// replicated while later ones arrive.
func (s server) Propose(call peerpb.PeerService_ProposeServer) error {
	ctx := call.Context()
	queue := make(chan group.Pending, maxUnanswered)
	var answering sync.WaitGroup
	defer answering.Wait()
	defer close(queue)
	answering.Go(func() {
		for pending := range queue {
			_ = call.Send(encodeResult(pending(ctx))) // a failure ends the call, and so its context
		}
	})
	for {
		req, err := call.Recv()
		if err != nil {
			return err
		}
		pending, err := s.propose(ctx, req.GetGroup(), req.GetEntry())
		if err != nil {
			pending = func(context.Context) (group.Result, error) { return group.Result{}, err }
		}
		queue <- pending
	}
}

func encodeResult(result group.Result, err error) *peerpb.ProposeResponse {
	failed := encodeError(err)
	m := &peerpb.ProposeResponse{Index: result.Index, Code: uint32(failed.Code()), Error: failed.Message()}
	for _, rejected := range result.Rejected {
		m.Parts = append(m.Parts, &pb.WriteResponse{Rejected: wire.EncodeRejected(rejected)})
	}
	for _, part := range result.Refused {
		m.Refused = append(m.Refused, uint32(part))
	}
	return m
}

func decodeResult(ctx context.Context, m *peerpb.ProposeResponse) (group.Result, error) {
	result := group.Result{Index: m.GetIndex()}
	for _, part := range m.GetParts() {
		result.Rejected = append(result.Rejected, wire.DecodeRejected(part.GetRejected()))
	}
	for _, part := range m.GetRefused() {
		result.Refused = append(result.Refused, int(part))
	}
	return result, decodeError(ctx, status.Error(codes.Code(m.GetCode()), m.GetError()))
}

var errConnectionLost = fmt.Errorf("the connection to the leader was lost, so it is %w", group.ErrUnavailable)

// pipeline is a call that carries all of this node's entries for one group on another.
type pipeline struct {
	call    peerpb.PeerService_ProposeClient
	turn    chan struct{}                     // holds a token during a send, which fixes the order
	waiting chan chan *peerpb.ProposeResponse // one for each entry sent, in order

	cancel context.CancelFunc
	failed chan struct{}
}

// pipeline returns a group's, opening one if there is none or it has failed.
func (c *connection) pipeline(id uint64) (*pipeline, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.pipelines[id]; p != nil {
		return p, nil
	}
	ctx, cancel := context.WithCancel(context.Background()) // closing the connection ends it too
	call, err := c.client.Propose(ctx)
	if err != nil {
		defer cancel()
		return nil, decodeError(ctx, err)
	}
	p := &pipeline{
		call: call, cancel: cancel, turn: make(chan struct{}, 1), waiting: make(chan chan *peerpb.ProposeResponse, maxUnanswered), failed: make(chan struct{}),
	}
	c.pipelines[id] = p
	c.receivers.Go(func() {
		defer cancel()
		p.receive()
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.pipelines, id)
		close(p.failed)
	})
	return p, nil
}

func (p *pipeline) receive() {
	for {
		resp, err := p.call.Recv()
		if err != nil {
			return
		}
		select {
		case answer := <-p.waiting:
			answer <- resp
		default: // it answers what was never sent
		}
	}
}

// propose fails only if the entry was not sent.
func (c *connection) propose(ctx context.Context, id uint64, entry group.Entry) (group.Pending, error) {
	p, err := c.pipeline(id)
	if err != nil {
		return nil, err
	}
	answer := make(chan *peerpb.ProposeResponse, 1)
	if err := put(ctx, p, p.turn, struct{}{}); err != nil {
		return nil, err
	}
	defer func() { <-p.turn }()
	if err := put(ctx, p, p.waiting, answer); err != nil {
		return nil, err
	}
	p.send(ctx, &peerpb.ProposeRequest{Group: id, Entry: entry})
	return func(ctx context.Context) (group.Result, error) {
		select {
		case resp := <-answer:
			return decodeResult(ctx, resp)
		case <-p.failed:
			if len(answer) > 0 { // it came first
				return decodeResult(ctx, <-answer)
			}
			return group.Result{}, errConnectionLost
		case <-ctx.Done():
			return group.Result{}, ctx.Err()
		}
	}, nil
}

// send waits for the leader to take in what came before. Only ending the call can
// interrupt that, which fails other writers' entries too, and so is put off a little.
func (p *pipeline) send(ctx context.Context, req *peerpb.ProposeRequest) {
	const grace = time.Second
	sent := make(chan struct{})
	defer close(sent)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-sent:
		case <-time.After(grace):
			p.cancel()
		}
	})()
	_ = p.call.Send(req) // receive learns of a failure
}

func put[T any](ctx context.Context, p *pipeline, into chan<- T, v T) error {
	select {
	case into <- v:
		return nil
	case <-p.failed:
		return errConnectionLost
	case <-ctx.Done():
		return ctx.Err()
	}
}
