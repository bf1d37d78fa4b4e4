package raftnode

import (
	"cmp"
	"context"
	"errors"

	"github.com/hashicorp/raft"
)

// Snapshot saves a new snapshot, even if nothing was applied since the last.
// When it returns, the older snapshot is gone, and so is every byte of the log
// that was written before the call. If ctx ends, the work goes on unwatched.
func (h *Host) Snapshot(ctx context.Context) error {
	f := &Future{life: h.life, done: make(chan struct{})}
	select {
	case h.snapshotRequests <- f:
	case <-ctx.Done():
	case <-h.life.ctx.Done():
	}
	_, err := f.Wait(ctx)
	return err
}

// takeSnapshots takes them on request and as the log grows. Raft's own trigger
// counts entries, and ours differ in size ten-thousandfold.
func (h *Host) takeSnapshots() {
	for {
		select {
		case <-h.life.ctx.Done():
			return
		case f := <-h.snapshotRequests:
			f.finish(nil, h.takeSnapshot())
		case <-h.fsm.snapshotDue:
			if h.fsm.wantsSnapshot() {
				// A failure either stops the replica or passes, and then the next entry asks again.
				_ = h.takeSnapshot()
			}
		}
	}
}

func (h *Host) takeSnapshot() error {
	// After the barrier, all in the sealed segments is applied, so the snapshot
	// frees them whole however many entries arrive meanwhile.
	h.directory.log.seal()
	if err := h.logBarrier(h.life.ctx); err != nil && !errors.Is(err, raft.ErrNotLeader) {
		return err
	}
	if err := h.raft.Snapshot().Error(); err != nil {
		return cmp.Or(h.life.err(), err) // raft keeps only the text of the cause
	}
	return nil
}
