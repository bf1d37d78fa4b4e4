package client

import (
	"context"
	"slices"
	"sync"

	"google.golang.org/grpc/mem"

	"github.com/octrail/octrail/point"
)

const (
	// windowBytes bounds what a Writer has sent, or has yet to, without an
	// acknowledgement: some thirty usual batches, enough to keep a server busy
	// through a sync.
	windowBytes = 8 << 20

	// requestBytes is charged to each request beside its body, so that the
	// window bounds their number too.
	requestBytes = 1 << 10
)

// request is a batch, or a piece of one, that awaits its acknowledgement.
type request struct {
	body mem.BufferSlice // a WriteRequest less its fence, which pop frees; nil if it only holds a place in the order
	rows int
	held int // bytes that acked keeps alive

	acked func(rejected []point.Rejection)
}

func (r *request) size() int { return requestBytes + r.body.Len() + r.held }

// window is the queue of a Writer's unacknowledged requests, numbered from 0.
type window struct {
	mu       sync.Mutex
	requests []*request
	first    uint64 // the sequence of requests[0]
	bytes    int
	changed  chan struct{} // closed at the next change; nil if nobody waits
}

// push adds a request once there is room. One larger than the window goes alone.
func (w *window) push(ctx context.Context, r *request) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.await(ctx, func() bool { return w.bytes == 0 || w.bytes+r.size() <= windowBytes }); err != nil {
		return err
	}
	w.requests = append(w.requests, r)
	w.bytes += r.size()
	w.wake()
	return nil
}

// next waits for the oldest request whose sequence is at least from.
func (w *window) next(ctx context.Context, from uint64) (r *request, sequence uint64, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.await(ctx, func() bool { return max(from, w.first) < w.end() }); err != nil {
		return nil, 0, err
	}
	sequence = max(from, w.first)
	return w.requests[sequence-w.first], sequence, nil
}

// share returns the body of a request for gRPC to free, or nil if it has left the window.
func (w *window) share(sequence uint64) mem.BufferSlice {
	w.mu.Lock()
	defer w.mu.Unlock()
	if sequence < w.first {
		return nil
	}
	body := w.requests[sequence-w.first].body
	body.Ref()
	return slices.Clip(body)
}

// pop removes the oldest request.
func (w *window) pop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.bytes -= w.requests[0].size()
	w.requests[0].body.Free()
	w.requests[0] = nil
	w.requests = w.requests[1:]
	w.first++
	w.wake()
}

// drain waits until the requests that are in the window now have left it.
func (w *window) drain(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	end := w.end()
	return w.await(ctx, func() bool { return w.first >= end })
}

func (w *window) end() uint64 { return w.first + uint64(len(w.requests)) }

// await is called and returns with mu held, and releases it while it waits.
func (w *window) await(ctx context.Context, ready func() bool) error {
	for ctx.Err() == nil && !ready() {
		if w.changed == nil {
			w.changed = make(chan struct{})
		}
		changed := w.changed
		w.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		w.mu.Lock()
	}
	return context.Cause(ctx)
}

func (w *window) wake() {
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}
