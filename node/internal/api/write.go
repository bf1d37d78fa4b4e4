package api

import (
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/ingest"
	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// These are how far a call's requests may run ahead of its responses. A batch is
// kept until it is answered, in case a transfer refuses it, so these bound what a
// client that reads no responses can leave here. They let one writer's small batches share a sync.
const (
	maxUnanswered     = 64
	maxUnansweredRows = 400_000
	rowBytes          = 40 // a request counts as at least its size over this
)

type pointService struct {
	pb.UnimplementedPointServiceServer
	*Server
}

// unanswered is a request on its way to the disk, or the error that ends the call.
type unanswered struct {
	rows, bytes int
	received    time.Time
	pending     ingest.Pending
	err         error
}

func (u unanswered) weight() int64 {
	return min(int64(max(u.rows, u.bytes/rowBytes)), maxUnansweredRows)
}

// Write receives in one goroutine and answers in another, so that batches are
// synced while later ones arrive. The call's own goroutine is the one that
// answers: only by returning can it interrupt a Recv when the server stops.
func (s pointService) Write(call pb.PointService_WriteServer) error {
	if err := s.require(catalog.Ingest); err != nil {
		return err
	}
	ctx := call.Context()
	queue, room := make(chan unanswered, maxUnanswered), semaphore.NewWeighted(maxUnansweredRows)
	s.receivers.Go(func() {
		err := s.guard(pb.PointService_Write_FullMethodName, func() error { return s.receive(call, queue, room) })
		enqueue(ctx, queue, unanswered{err: err})
	})
	for {
		var next unanswered
		select {
		case next = <-queue:
		case <-ctx.Done():
			return ctx.Err()
		case <-s.stopping:
			if len(queue) == 0 {
				return errStopping
			}
			next = <-queue
		}
		if next.pending == nil {
			return next.err
		}
		rejected, err := next.pending(ctx)
		if err != nil {
			return err
		}
		s.Calls.Acknowledge(next.received, next.rows, rejected)
		resp := &pb.WriteResponse{Written: uint32(next.rows - len(rejected)), Rejected: wire.EncodeRejected(rejected)}
		if err := call.Send(resp); err != nil {
			return err
		}
		room.Release(next.weight())
	}
}

// receive starts each request in turn, until the client has sent its last.
func (s pointService) receive(call pb.PointService_WriteServer, queue chan<- unanswered, room *semaphore.Weighted) error {
	ctx, session := call.Context(), s.Ingester.NewJoiner(call.Context())
	for {
		var undecoded wire.Raw
		if err := call.RecvMsg(&undecoded); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		received := time.Now()
		started, err := s.startWrite(ctx, session, undecoded.ReadOnlyData())
		undecoded.Free()
		if err != nil {
			return err
		}
		if err := room.Acquire(ctx, started.weight()); err != nil {
			return err
		}
		started.received = received
		enqueue(ctx, queue, started)
	}
}

// startWrite waits for a transfer between turns, so that it holds up no other writer.
func (s pointService) startWrite(ctx context.Context, session *ingest.Joiner, data []byte) (unanswered, error) {
	leave, err := s.queueWrite(len(data))
	if err != nil {
		return unanswered{}, err
	}
	defer leave()
	for {
		started, err := s.tryWrite(ctx, session, data)
		if !errors.Is(err, ingest.ErrUnsettled) {
			return started, err
		}
		if err := session.Settle(ctx); err != nil {
			return unanswered{}, err
		}
	}
}

// tryWrite decodes a request when its turn comes. A request grows several
// times over on its way to the log, so those that wait do so as bytes. A turn
// lasts until the log or the joiner has the request, and never depends on a client.
func (s pointService) tryWrite(ctx context.Context, session *ingest.Joiner, data []byte) (unanswered, error) {
	weight := min(int64(len(data)), s.DecodeBytes)
	if err := s.decoding.Acquire(ctx, weight); err != nil {
		return unanswered{}, err
	}
	defer s.decoding.Release(weight)
	select {
	case <-s.stopping:
		return unanswered{}, errStopping
	default:
	}
	req, err := decodeWrite(data)
	if err != nil {
		return unanswered{}, badRequest(err)
	}
	rows := req.Points.Len() + len(req.Rejected)
	pending, err := session.Write(ctx, req)
	return unanswered{rows: rows, bytes: len(data), pending: pending}, err
}

func enqueue(ctx context.Context, queue chan<- unanswered, u unanswered) {
	select {
	case queue <- u:
	case <-ctx.Done():
	}
}
