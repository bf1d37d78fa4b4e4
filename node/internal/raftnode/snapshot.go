package raftnode

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/hashicorp/raft"
)

// commitWait is how long a follower waits to hear that its last entries are committed.
const commitWait = time.Second

// Snapshot saves a new snapshot, even if nothing was applied since the last.
// When it returns, the older snapshot is gone, and so is every byte of the log
// that was committed before the call. If ctx ends, the work goes on unwatched.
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
			f.finish(nil, h.takeSnapshot(0))
		case <-h.fsm.snapshotDue:
			if h.fsm.wantsSnapshot() {
				// A failure either stops the replica or passes, and then the next entry asks again.
				_ = h.takeSnapshot(h.entriesForLaggards())
			}
		}
	}
}

// entriesForLaggards returns how many entries to keep past a snapshot: those since
// the one before. A follower that was sent that one can then go on from the log.
func (h *Host) entriesForLaggards() uint64 {
	if len(h.servers()) == 1 {
		return 0
	}
	if s := h.directory.snapshots.current(); s != nil {
		return max(h.raft.LastIndex(), s.Index) - s.Index
	}
	return h.raft.LastIndex()
}

func (h *Host) takeSnapshot(keptEntries uint64) error {
	// Once all in the sealed segments is applied, the snapshot frees them whole
	// however many entries arrive meanwhile.
	last := h.directory.log.seal()
	if h.logBarrier(h.life.ctx) != nil && keptEntries == 0 {
		h.awaitFollowing(last)
	}
	h.snapshotting.Lock()
	defer h.snapshotting.Unlock()
	config := h.raft.ReloadableConfig()
	config.TrailingLogs = keptEntries
	err := h.raft.ReloadConfig(config)
	if err == nil {
		err = h.raft.Snapshot().Error()
	}
	// A follower that has applied nothing since it opened has its snapshot already.
	// Raft keeps only the text of a cause.
	if err == nil || strings.Contains(err.Error(), raft.ErrNothingNewToSnapshot.Error()) {
		return h.life.err()
	}
	return cmp.Or(h.life.err(), err)
}

// awaitFollowing gives a follower a moment to apply the entries up to an index.
// Raft does not tell the state machine of every kind, so it looks at raft's queue.
func (h *Host) awaitFollowing(index uint64) {
	ctx, cancel := context.WithTimeout(h.life.ctx, commitWait)
	defer cancel()
	for h.Leader() != "" && h.fsm.applied.Load() < index {
		if h.raft.AppliedIndex() >= index && h.raft.Stats()["fsm_pending"] == "0" || !pause(ctx, commitWait/100) {
			return
		}
	}
}
