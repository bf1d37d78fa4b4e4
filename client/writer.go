package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/point"
)

const (
	// Single points are sent when there are batchPoints of them, or about
	// wire.MessageBytes, or the first has waited for linger.
	batchPoints = 10_000
	linger      = 10 * time.Millisecond

	// defaultRetryFor outlasts a restart or an election.
	defaultRetryFor = 30 * time.Second
)

// WriterOptions adjusts a Writer. The zero value suits most uses.
type WriterOptions struct {
	// OnReject hears of each point given to Write that was not stored. Without
	// it, Flush and Close return a *RejectedError.
	OnReject func(point.Point, point.Reason)

	// RetryFor is how long the Writer keeps trying while the server is
	// unavailable. Zero means 30 seconds.
	RetryFor time.Duration

	// OnStall hears why, once, when the Writer has been trying for three seconds.
	OnStall func(error)
}

// Ack acknowledges a batch: every row of it is now either durable or rejected.
type Ack struct {
	Written  int               // rows stored, repeats included
	Rejected []point.Rejection // the other rows, in order
}

// Totals counts the points whose outcome a Writer knows.
type Totals struct {
	Written, Rejected int64
}

// Writer sends points to one stream, in order, without waiting for each
// acknowledgement. It holds a few megabytes of them, and blocks when the server
// falls further behind. After a lost connection it sends again what was not
// acknowledged.
//
// An error from Write or WriteBatch means that the Writer has failed for good;
// points not acknowledged by then may or may not be stored. A rejected point is
// no such failure.
//
// A Writer is safe for concurrent use. It runs one callback at a time, and a
// callback must not call its methods. It must be closed.
type Writer struct {
	stream   string
	codec    wire.Codec
	onReject func(point.Point, point.Reason)
	window   window

	ctx     context.Context // its cause is why the Writer stopped
	stop    context.CancelCauseFunc
	running sync.WaitGroup
	close   func() error

	// intake is held until a batch is wholly in the window, which fixes the order.
	intake    sync.Mutex
	open      *point.Batch // points from Write that are not in the window yet
	openBytes int
	linger    *time.Timer

	// outcome is held while a callback runs.
	outcome sync.Mutex
	totals  Totals
	unheard map[point.Reason]int64 // rejections that the next Flush must report
}

// NewWriter returns a Writer to a stream, which its first point creates if need
// be. The Writer fails when ctx ends.
func (c *Client) NewWriter(ctx context.Context, stream string, options WriterOptions) *Writer {
	w := &Writer{stream: stream, codec: c.codec, onReject: options.OnReject, open: new(point.Batch)}
	w.ctx, w.stop = context.WithCancelCause(ctx)
	w.close = sync.OnceValue(w.finish)
	if err := checkNames(stream); err != nil {
		w.stop(err)
	}
	p := pipeline{client: c, window: &w.window, retryFor: cmp.Or(options.RetryFor, defaultRetryFor), onStall: options.OnStall}
	w.running.Go(func() { w.stop(p.run(w.ctx)) })
	return w
}

// Write adds a copy of a point to a batch that is sent within 10 ms.
func (w *Writer) Write(p point.Point) error {
	w.intake.Lock()
	defer w.intake.Unlock()
	if w.ctx.Err() != nil {
		return context.Cause(w.ctx)
	}
	if err := w.open.Append(p); err != nil {
		w.outcome.Lock()
		defer w.outcome.Unlock()
		w.totals.Rejected++
		w.reject(p, reasonOf(err))
		return nil
	}
	w.openBytes += pointBytes(p)
	switch {
	case w.open.Len() >= batchPoints || w.openBytes >= wire.MessageBytes:
		return w.seal()
	case w.open.Len() == 1:
		w.linger = time.AfterFunc(linger, func() {
			w.intake.Lock()
			defer w.intake.Unlock()
			_ = w.seal() // the Writer keeps its failure for the next call
		})
	}
	return nil
}

// pointBytes is about the most that a point adds to Batch.Size, which is too
// slow to ask after every point.
func pointBytes(p point.Point) int {
	const rowBytes, valueBytes = 36, 29
	size := rowBytes + len(p.ID)
	for _, v := range p.Attrs {
		size += valueBytes + len(v.Text())
	}
	return size
}

// reasonOf unwraps the error of Batch.Append, which is always a Reason.
func reasonOf(err error) (reason point.Reason) {
	errors.As(err, &reason)
	return reason
}

// WriteBatch sends a batch of any size, after the points written before it. It
// does not keep b, which the caller may reuse as soon as it returns.
//
// Once the batch is acknowledged, acked is called; batches are acknowledged in
// the order written, and none is after the Writer has failed. If acked is nil,
// Flush and Close report the batch's rejections as a *RejectedError.
func (w *Writer) WriteBatch(b *point.Batch, acked func(Ack)) error {
	w.intake.Lock()
	defer w.intake.Unlock()
	if err := b.Validate(); err != nil {
		w.stop(invalid(fmt.Errorf("batch: %w", err)))
	}
	if err := w.seal(); err != nil {
		return err
	}
	if acked == nil {
		acked = func(ack Ack) {
			for _, r := range ack.Rejected {
				w.countUnheard(r.Reason)
			}
		}
	}
	return w.enqueue(b, 0, acked)
}

// Flush waits until everything written before it is acknowledged. If it returns a
// *RejectedError, the Writer is still good.
func (w *Writer) Flush() error {
	w.intake.Lock()
	_ = w.seal() // drain meets the same failure
	w.intake.Unlock()
	return w.withUnheard(w.window.drain(w.ctx))
}

// Close flushes the Writer and ends it. Later calls return the same result. To
// end one without waiting, cancel its context first.
func (w *Writer) Close() error { return w.close() }

func (w *Writer) finish() error {
	w.intake.Lock() // held throughout, so that no point is accepted and then dropped
	defer w.intake.Unlock()
	_ = w.seal() // drain meets the same failure
	err := w.window.drain(w.ctx)
	w.stop(ErrClosed)
	w.running.Wait()
	return w.withUnheard(err)
}

// Totals returns the counts so far.
func (w *Writer) Totals() Totals {
	w.outcome.Lock()
	defer w.outcome.Unlock()
	return w.totals
}

// withUnheard adds to err the rejections that nobody has been told of.
func (w *Writer) withUnheard(err error) error {
	w.outcome.Lock()
	defer w.outcome.Unlock()
	if w.unheard == nil {
		return err
	}
	rejected := &RejectedError{Points: w.unheard}
	w.unheard = nil
	if err == nil {
		return rejected
	}
	// Not wrapped: finding a *RejectedError must mean that the rest was stored.
	return fmt.Errorf("%w; before that, %s", err, rejected.Error())
}

// reject reports a point that came through Write. The caller holds outcome.
func (w *Writer) reject(p point.Point, reason point.Reason) {
	if w.onReject != nil {
		w.onReject(p, reason)
	} else {
		w.countUnheard(reason)
	}
}

func (w *Writer) countUnheard(reason point.Reason) {
	if w.unheard == nil {
		w.unheard = make(map[point.Reason]int64)
	}
	w.unheard[reason]++
}

// seal moves the open batch into the window. The caller holds intake.
func (w *Writer) seal() error {
	b, size := w.open, w.openBytes
	if b.Len() == 0 {
		return context.Cause(w.ctx)
	}
	w.open, w.openBytes = new(point.Batch), 0
	if w.linger != nil {
		w.linger.Stop()
	}
	return w.enqueue(b, size, func(ack Ack) {
		for _, r := range ack.Rejected {
			w.reject(b.Point(r.Row), r.Reason)
		}
	})
}

// Write stores points and waits for their acknowledgement, retrying as a Writer
// does. It returns those that were rejected, by their places in points.
func (c *Client) Write(ctx context.Context, stream string, points ...point.Point) ([]point.Rejection, error) {
	var b point.Batch
	var rejected []point.Rejection
	for row, p := range points {
		if err := b.Append(p); err != nil {
			rejected = append(rejected, point.Rejection{Row: row, Reason: reasonOf(err)})
		}
	}
	w := c.NewWriter(ctx, stream, WriterOptions{})
	_ = w.WriteBatch(&b, func(ack Ack) { rejected = wire.CombineRejected(rejected, ack.Rejected) }) // Close meets the same failure
	if err := w.Close(); err != nil {
		return nil, err
	}
	return rejected, nil
}
