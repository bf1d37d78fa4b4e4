package group

import (
	"context"
	"fmt"
	"time"

	"github.com/octrail/octrail/node/internal/storedpb"
)

const (
	// sweepEvery bounds how long deleted points and their ids stay in the log of a
	// group that writes too little to need a snapshot. Merges have taken them out of
	// its trees within minutes, so they are gone well within a day.
	sweepEvery = 6 * time.Hour

	// scourWithin is how long Scour waits for work that holds old files: a transfer's
	// round, a verification, or a snapshot on its way to another replica.
	scourWithin = time.Minute
)

// RetireEntry drops a source whose points have been transferred. The reads that have
// begun may finish, until its stream is scoured.
func RetireEntry(stream string, source uint64) (Entry, error) {
	drop := &storedpb.Drop{Subdomains: []uint64{source}, Transferred: true, Stream: stream}
	return storedpb.Encode(&storedpb.GroupEntry{Change: &storedpb.GroupEntry_Drop{Drop: drop}})
}

// DropRetirees drops those of a stream, or of all if it is "". Their reads fail.
func (g *Group) DropRetirees(stream string) {
	g.machine.dropRetirees(func(r retiree) bool { return stream == "" || r.stream == stream })
}

// Scour removes the copies that Compact does not reach, and that no delete does: a
// stream's retirees, and what pins and Raft keep aside, of whatever stream.
func (g *Group) Scour(ctx context.Context, stream string) error {
	g.DropRetirees(stream)
	g.machine.pins.expire(0)

	waiting, cancel := context.WithTimeout(ctx, scourWithin)
	defer cancel()
	err := g.Host.Scour(waiting)
	if err == nil {
		err = g.machine.currentStore().AwaitRemovals(waiting)
	}
	if err != nil && waiting.Err() != nil && ctx.Err() == nil {
		err = fmt.Errorf("a transfer, a verification or a copy to another replica still holds old tables after %v; try again", scourWithin)
	}
	return g.unavailable(ctx, err)
}

// sweep is for an idle group what Compact and Scour are on request. Retirees and pins age out by themselves.
func (g *Group) sweep() {
	ctx, cancel := context.WithTimeout(context.Background(), upkeepEvery)
	defer cancel()
	// A failure either stops the replica, or passes. The snapshot goes on if it takes longer.
	_ = g.Snapshot(ctx)
	_ = g.Host.Scour(ctx)
}
