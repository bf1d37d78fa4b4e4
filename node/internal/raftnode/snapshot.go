package raftnode

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/hashicorp/raft"

	"github.com/octrail/octrail/internal/wait"
)

// commitWait is how long a follower waits to hear that its last entries are committed.
const commitWait = time.Second

// maxKeptSnapshots is how many snapshots' worth of log a slow copy may hold back.
const maxKeptSnapshots = 16

// membersWait is how long a snapshot waits for a change of members to be applied.
const membersWait = 5 * time.Second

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
			f.finish(nil, h.takeSnapshot(false))
		case <-h.fsm.snapshotDue:
			if h.fsm.wantsSnapshot() {
				// A failure either stops the replica or passes, and then the next entry asks again.
				_ = h.takeSnapshot(len(h.servers()) > 1)
			}
		}
	}
}

func (h *Host) takeSnapshot(keepForLaggards bool) error {
	// Once all in the sealed segments is applied, the snapshot frees them whole
	// however many entries arrive meanwhile.
	last := h.directory.log.seal()
	if h.applySealed() != nil && !keepForLaggards {
		h.awaitFollowing(last)
	}
	ctx, cancel := context.WithTimeout(h.life.ctx, membersWait)
	defer cancel()
	err := h.trySnapshot(keepForLaggards)
	for err != nil && isTooEarly(err.Error()) && wait.For(ctx, membersWait/100) {
		err = h.trySnapshot(keepForLaggards)
	}
	return cmp.Or(h.life.err(), err)
}

// applySealed has a leader apply all of its log. It does not wait long for followers:
// those that have no room go on answering heartbeats, so it would never step down.
func (h *Host) applySealed() error {
	if len(h.voters()) < 2 {
		return h.logBarrier(h.life.ctx)
	}
	ctx, cancel := context.WithTimeout(h.life.ctx, maxLag)
	defer cancel()
	return h.logBarrier(ctx)
}

// trySnapshot saves a snapshot and deletes the log that it holds. For laggards it
// keeps the log from the last entry of the snapshot before, or of an older one that
// is being shipped, so that a follower can go on from it. Raft could only keep a count of entries from the end.
func (h *Host) trySnapshot(keepForLaggards bool) error {
	h.snapshotting.Lock()
	defer h.snapshotting.Unlock()
	d := h.directory
	before := d.snapshots.current()
	switch err := h.raft.Snapshot().Error(); {
	case err != nil && isNothingNew(err.Error()):
		return nil
	case err != nil:
		return err
	case !keepForLaggards:
		h.awaitFollowers(d.snapshots.current().Index)
		return h.deleteUpTo(d.snapshots.current().Index)
	case before != nil:
		needed := h.followers.oldestNeeded(before.Index, d.log.bytes() > maxKeptSnapshots*h.fsm.snapshotBytes)
		return h.deleteUpTo(needed - 1)
	}
	return nil
}

// deleteUpTo leaves the log to the next snapshot if there is no room to record its end.
func (h *Host) deleteUpTo(index uint64) error {
	err := h.directory.log.DeleteRange(0, index)
	if _, undone := errors.AsType[noRoom](err); undone {
		return err
	}
	return h.life.check(err)
}

// awaitFollowers gives a leader's followers a moment to get the entries that it is about
// to delete. Under writes one is always a little behind, and would need the whole snapshot.
func (h *Host) awaitFollowers(index uint64) {
	ctx, cancel := context.WithTimeout(h.life.ctx, maxLag)
	defer cancel()
	for term := h.raft.CurrentTerm(); h.leads(term) && !h.followers.haveAll(index, term); {
		if !wait.For(ctx, commitWait/100) {
			return
		}
	}
}

// isTooEarly knows raft's refusal while a committed change of members is yet to be
// applied. It goes by the text, which is all that raft keeps of a cause.
func isTooEarly(cause string) bool { return strings.Contains(cause, "cannot take snapshot now") }

// isNothingNew knows raft's answer to a follower that has applied nothing since it
// opened, and so has its snapshot already.
func isNothingNew(cause string) bool {
	return strings.Contains(cause, raft.ErrNothingNewToSnapshot.Error())
}

// awaitFollowing gives a follower a moment to apply the entries up to an index.
// Raft does not tell the state machine of every kind, so it looks at raft's queue.
func (h *Host) awaitFollowing(index uint64) {
	ctx, cancel := context.WithTimeout(h.life.ctx, commitWait)
	defer cancel()
	for h.Leader() != "" && h.fsm.applied.Load() < index {
		if h.raft.AppliedIndex() >= index && h.raft.Stats()["fsm_pending"] == "0" || !wait.For(ctx, commitWait/100) {
			return
		}
	}
}
