package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// The pause before another try doubles from the first to the longest.
const (
	firstPause   = 20 * time.Millisecond
	longestPause = 500 * time.Millisecond
)

// stallAfter is longer than an election.
const stallAfter = 3 * time.Second

// fence is a writer's name and its latest epoch. Each call has a higher epoch
// than the last, so whatever an abandoned call still delivers is refused, and
// cannot undo a later write.
type fence struct {
	writer, epoch uint64
}

// pipeline carries a window's requests to a server and their acknowledgements
// back, in order, over as many calls as that takes.
type pipeline struct {
	client   *Client
	window   *window
	retryFor time.Duration
	onStall  func(error) // or nil
	fence    *fence
}

// run returns when ctx ends or the requests cannot be delivered.
func (p *pipeline) run(ctx context.Context) error {
	if p.fence, _ = p.client.fences.Get().(*fence); p.fence == nil {
		p.fence = &fence{writer: 1 + rand.Uint64N(math.MaxUint64)}
	}
	defer p.client.fences.Put(p.fence)

	var giveUp time.Time
	var pause time.Duration
	var hasTold bool
	for {
		var progressed bool
		err := p.client.eachNode(ctx, &p.client.writer, func(conn *grpc.ClientConn) (bool, error) {
			acknowledged, err := p.call(ctx, pb.NewPointServiceClient(conn))
			progressed = progressed || acknowledged // a busy server is called again from here
			return false, err
		})
		// If no server ever answered, a wrong address is likelier than a restart.
		if !errors.Is(err, ErrUnavailable) && !errors.Is(err, errAborted) || !p.client.reached.Load() {
			return err
		}
		if progressed || giveUp.IsZero() {
			giveUp, pause, hasTold = time.Now().Add(p.retryFor), firstPause, false
		}
		if !time.Now().Before(giveUp) {
			return fmt.Errorf("gave up writing after %v: %w", p.retryFor, err)
		}
		if p.onStall != nil && !hasTold && p.retryFor-time.Until(giveUp) >= stallAfter {
			hasTold = true
			p.onStall(err)
		}
		select {
		case <-time.After(min(pause/2+rand.N(pause/2), time.Until(giveUp))):
			pause = min(2*pause, longestPause)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// call opens a call once there is something to send, and uses it until it fails.
// It reports whether the server acknowledged anything.
func (p *pipeline) call(ctx context.Context, points pb.PointServiceClient) (progressed bool, err error) {
	var sender sync.WaitGroup
	defer sender.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var call pb.PointService_WriteClient
	for {
		r, _, err := p.window.next(ctx, 0)
		if err != nil {
			return progressed, err
		}
		if r.body == nil {
			r.acked(nil)
			p.window.pop()
			continue
		}
		if call == nil {
			if call, err = points.Write(ctx); err != nil {
				return false, p.client.openError(ctx, err)
			}
			p.client.reached.Store(true)
			p.fence.epoch++
			sender.Go(func() { p.send(ctx, call) })
		}
		if err := p.receive(ctx, call, r); err != nil {
			return progressed, err
		}
		progressed = true
	}
}

// send sends every request from the oldest on. Its failure ends the call, and
// the receiving side learns the cause.
func (p *pipeline) send(ctx context.Context, call pb.PointService_WriteClient) {
	for from, sent := uint64(0), uint64(0); ; {
		_, sequence, err := p.window.next(ctx, from)
		if err != nil {
			return
		}
		from = sequence + 1
		body := p.window.share(sequence)
		if body == nil {
			continue
		}
		sent++ // with no gap, so that the server may join requests
		f := &pb.Fence{Writer: p.fence.writer, Epoch: p.fence.epoch, Sequence: sent}
		if call.SendMsg(fenced(body, f)) != nil {
			return
		}
	}
}

// receive takes the acknowledgement of r, the oldest request.
func (p *pipeline) receive(ctx context.Context, call pb.PointService_WriteClient, r *request) error {
	response, err := call.Recv()
	if errors.Is(err, io.EOF) {
		return &failure{ErrUnavailable, p.client.target + " ended the call before acknowledging every batch"}
	} else if err != nil {
		return p.client.callError(ctx, err)
	}
	rejected := wire.DecodeRejected(response.GetRejected())
	if !fits(r.rows, int(response.GetWritten()), rejected) {
		return fmt.Errorf("%s sent an acknowledgement that does not fit its batch: %d written and %d rejected of %d",
			p.client.target, response.GetWritten(), len(rejected), r.rows)
	}
	r.acked(rejected)
	p.window.pop()
	return nil
}

// fits reports whether an acknowledgement accounts for each of so many rows once.
func fits(rows, written int, rejected []point.Rejection) bool {
	for i, r := range rejected {
		if r.Row >= rows || i > 0 && r.Row == rejected[i-1].Row {
			return false
		}
	}
	return written+len(rejected) == rows
}

// maxFenceBytes is the most that a fence adds to a body.
const maxFenceBytes = 2 + (1 + 8) + 2*(1+10)

// fenced returns a request without copying or encoding its body again: two
// protobuf messages, one after the other, read as their union.
func fenced(body mem.BufferSlice, f *pb.Fence) mem.BufferSlice {
	tail, _ := proto.Marshal(&pb.WriteRequest{Fence: f}) // only text can fail
	return append(body, mem.SliceBuffer(tail))
}
