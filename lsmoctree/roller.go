package lsmoctree

import (
	"context"
	"errors"
	"time"

	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/wait"
)

// fullRetry is how soon a roll that found the disk full is tried again.
const fullRetry = 500 * time.Millisecond

// The memory budget is kept in three steps. A C0 is frozen when it reaches
// c0Limit. When all C0s together take over half the budget, the largest is frozen
// early. When they take all of it, writes wait for the roller.

func (e *Engine) c0Limit() int64 { return min(e.c0Budget/4, maxC0Bytes) }

// setC0Locked is the only way that a run's C0 changes, so the sum stays right.
func (e *Engine) setC0Locked(r *run, c *c0) {
	if r.c0 != nil {
		e.c0Bytes -= r.c0.bytes
	}
	if r.c0 = c; c == nil {
		delete(e.c0s, r)
		e.progress.Broadcast()
		return
	}
	e.c0s[r] = struct{}{}
	if e.c0Bytes += c.bytes; e.c0Bytes > e.c0Budget/2 {
		wake(e.rollWanted)
	}
}

// stuckBytesLocked returns what the C0s of failed stores take, which no roll will free.
func (e *Engine) stuckBytesLocked() (bytes int64) {
	for r := range e.c0s {
		if r.tree.store.failure != nil {
			bytes += r.c0.bytes
		}
	}
	return bytes
}

func (e *Engine) rollInBackground(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.rollWanted:
			for more := true; more; {
				more = e.rollNext(ctx)
			}
		}
	}
}

// rollNext rolls one C0, and reports false if none needed it.
func (e *Engine) rollNext(ctx context.Context) bool {
	r := e.holdNextRoll()
	if r == nil {
		return false
	}
	store := r.tree.store
	defer view{store: store, layers: []layer{{run: r}}}.release()

	r.tree.freeze(r)
	_, err := r.roll(ctx)
	if vfs.IsFull(err) {
		return wait.For(ctx, fullRetry)
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, ErrClosed) {
		e.logger.Error("the store takes no more writes", "dir", store.dir, "error", err)
		e.mu.Lock()
		defer e.mu.Unlock()
		store.failure = err
		e.progress.Broadcast()
	}
	return ctx.Err() == nil
}

// holdNextRoll chooses the largest frozen C0 or, if memory is short and there is
// none, the largest of the others.
func (e *Engine) holdNextRoll() *run {
	e.mu.Lock()
	defer e.mu.Unlock()
	var next *run
	for r := range e.c0s {
		switch store := r.tree.store; {
		case store.failure != nil || store.closed.Load():
		case !r.frozenLocked() && e.c0Bytes <= e.c0Budget/2:
		case next == nil, r.frozenLocked() && !next.frozenLocked(),
			r.frozenLocked() == next.frozenLocked() && r.c0.bytes > next.c0.bytes:
			next = r
		}
	}
	if next != nil {
		next.holders++
		next.tree.store.working.Add(1)
	}
	return next
}

func (r *run) frozenLocked() bool { return r.tree.open != r }

// rollAll rolls all that was written to the tree before the call.
func (t *Tree) rollAll(ctx context.Context) error {
	view, err := t.view()
	if err != nil {
		return err
	}
	defer view.release()
	forgetC0s(view.layers)
	for _, l := range view.layers {
		t.freeze(l.run)
		if _, err := l.run.roll(ctx); err != nil {
			return err
		}
	}
	return nil
}
