package group

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/node/internal/storedpb"
)

// A replica on a full disk is looked at so often, and is stuck once it has made no progress for so long.
const (
	stuckEvery = 100 * time.Millisecond
	stuckAfter = time.Second
)

var errStuck = errors.New("its disk is full, so the replica cannot keep up; free some space there, or drop a stream")

// holdsPoints tells the entries that must leave the disk's reserve alone.
func holdsPoints(data []byte) bool {
	batches, _ := storedpb.DecodeEntry(data, new(storedpb.GroupEntry)) // Apply reports a bad one
	return len(batches) > 0
}

// unlessStuck does some work, but ends it with errStuck if the disk is full and the
// replica has applied nothing for a while, and is blocked.
func (g *Group) unlessStuck(ctx context.Context, blocked func() bool, work func(context.Context) error) error {
	working, cancel := context.WithCancelCause(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		for applied, since := g.machine.applied.Load(), time.Now(); wait.For(working, stuckEvery); {
			if now := g.machine.applied.Load(); now != applied {
				applied, since = now, time.Now()
			} else if time.Since(since) >= stuckAfter && g.full() && blocked() {
				cancel(errStuck)
			}
		}
	}()
	err := work(working)
	cancel(nil)
	if <-watched; err != nil && errors.Is(context.Cause(working), errStuck) {
		return errStuck
	}
	return err
}

// asFull makes a failure for want of room an ErrFull, which callers do not try again.
func (g *Group) asFull(err error) error {
	if errors.Is(err, errStuck) || vfs.IsFull(err) {
		return fmt.Errorf("the disk is %w, so group %d cannot be compacted on it; free some space there, or drop a stream", ErrFull, g.id)
	}
	return err
}

// HoldsDropped reports whether the replica's files hold points that are no longer
// wanted: it has yet to apply a drop, or to take the snapshot that follows one.
func (g *Group) HoldsDropped(isDropped func(subdomain uint64) bool) bool {
	return slices.ContainsFunc(g.machine.subdomains(), isDropped) || g.HasOnDisk(g.machine.lastMove.Load())
}
