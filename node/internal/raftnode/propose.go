package raftnode

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/raft"
)

const (
	// MaxProposalBytes is the most that one proposal may hold.
	MaxProposalBytes = 64 << 20

	// maxPendingBytes of proposals are enough to sync one run of large entries
	// while the run before is applied.
	maxPendingBytes = 32 << 20

	// maxPending bounds the number of proposals, by the least that one weighs.
	maxPending = 4096
)

// Future is the outcome of a proposal.
type Future struct {
	life   *life
	weight int64
	submit func() raft.Future
	inRaft raft.Future

	done   chan struct{} // closed once result and err are set
	result any
	err    error
}

// Wait returns what Apply returned for the proposal, once it is synced and
// applied. After any error but ErrNotLeader it may still take effect.
// Wait may be called any number of times, from any goroutine.
func (f *Future) Wait(ctx context.Context) (any, error) {
	select {
	case <-f.done:
	case <-ctx.Done():
	case <-f.life.ctx.Done():
	}
	select {
	case <-f.done:
		return f.result, f.err
	default:
		return nil, cmp.Or(f.life.err(), ctx.Err())
	}
}

func (f *Future) finish(result any, err error) *Future {
	f.result, f.err = result, err
	close(f.done)
	return f
}

// Propose queues an entry, whose data must not change afterwards. Entries are
// applied in the order in which the calls return, and those that are queued
// together share one sync. Propose waits only while too much is queued already;
// if ctx ends first, nothing is proposed and the future says so.
func (h *Host) Propose(ctx context.Context, data []byte) *Future {
	return h.enqueue(ctx, len(data), func() raft.Future { return h.raft.Apply(data, 0) })
}

func (h *Host) enqueue(ctx context.Context, bytes int, submit func() raft.Future) *Future {
	f := &Future{life: h.life, submit: submit, done: make(chan struct{})}
	if bytes > MaxProposalBytes {
		return f.finish(nil, fmt.Errorf("entry of %d bytes is over the limit of %d", bytes, MaxProposalBytes))
	}
	if h.life.err() == nil && !h.isLeader() { // raft would say so too, but not while its disk holds it up
		return f.finish(nil, ErrNotLeader)
	}
	f.weight = min(max(int64(bytes), (h.pendingBytes+maxPending-1)/maxPending), h.pendingBytes)
	if err := h.admit(ctx, f.weight); err != nil {
		return f.finish(nil, err)
	}
	h.queued <- f // has room for all that is admitted
	return f
}

func (h *Host) admit(ctx context.Context, weight int64) error {
	if err := cmp.Or(h.life.err(), ctx.Err()); err != nil || h.pending.TryAcquire(weight) {
		return err
	}
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(h.life.ctx, cancel)()
	if h.pending.Acquire(waiting, weight) != nil {
		return cmp.Or(h.life.err(), ctx.Err())
	}
	return nil
}

// Raft's calls and futures block with no way to give up, so two goroutines block
// in place of the proposers: submit hands proposals over, and collect waits for them.
func (h *Host) submit(submitted chan<- *Future) {
	defer close(submitted)
	for {
		select {
		case <-h.life.ctx.Done():
			return
		case f := <-h.queued:
			h.activity.begin()
			f.inRaft, f.submit = f.submit(), nil
			submitted <- f
		}
	}
}

func (h *Host) collect(submitted <-chan *Future) {
	for f := range submitted {
		var result any
		err := f.inRaft.Error()
		if applied, ok := f.inRaft.(raft.ApplyFuture); ok && err == nil {
			result = applied.Response()
			h.finished.Store(applied.Index())
		}
		if errors.Is(err, raft.ErrNotLeader) {
			err = ErrNotLeader
		}
		if _, skipped := result.(notApplied); skipped || err != nil {
			result, err = nil, cmp.Or(h.life.err(), err)
		}
		f.inRaft = nil // it holds the entry
		h.activity.end()
		h.pending.Release(f.weight)
		f.finish(result, err)
	}
}
