package group

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A table that has been merged away stays on disk while the last snapshot links
// it. Under writes the log soon brings the next snapshot; these rules are for
// merges that finish after the writes have stopped.
const (
	upkeepEvery     = 2 * time.Second
	maxGarbageBytes = 256 << 20
	maxGarbageAge   = 30 * time.Second
)

// MaxRetireeAge is how long a query may go on reading a subdomain that has been
// transferred, or a replica that has been removed.
const MaxRetireeAge = time.Hour

// awaitFor is how long a replica that is behind may keep an operator waiting.
const awaitFor = 30 * time.Second

// keepUp frees the disk of what is no longer needed, until the replica stops.
func (g *Group) keepUp() {
	check := time.NewTicker(upkeepEvery)
	defer check.Stop()
	sweep := time.NewTicker(sweepEvery)
	defer sweep.Stop()
	var age time.Duration
	for {
		select {
		case <-g.Done():
			// A write may be waiting for a roll that has no room, and Raft for that write.
			_ = g.machine.currentStore().Close() // the next Open removes what this could not
			return
		case <-sweep.C:
			g.sweep()
		case <-check.C:
		}
		g.machine.pins.expire(maxPinAge)
		g.machine.dropRetirees(func(r retiree) bool { return time.Since(r.at) > MaxRetireeAge })
		g.machine.tail.expire(time.Now())
		garbage := g.machine.currentStore().Garbage()
		if age += upkeepEvery; garbage == 0 {
			age = 0
		}
		if garbage >= maxGarbageBytes || age >= maxGarbageAge || g.HasOnDisk(g.machine.lastMove.Load()) || g.isUnsaved() && g.full() {
			age = 0
			_ = g.Snapshot(context.Background()) // a failure either stops the replica, or passes
		}
	}
}

// Compact waits for an entry, merges each subdomain's tree to one table, and then
// empties the log, forgets the writes up to that entry, and removes the tables that
// were merged or dropped. It returns the bytes in the new tables.
func (g *Group) Compact(ctx context.Context, index uint64, subdomains []uint64) (bytes int64, err error) {
	defer func() { err = g.asFull(err) }()
	if err := g.await(ctx, index); err != nil {
		return 0, err
	}
	defer g.machine.tail.forgetSoon(ctx, index, time.Now())
	err = g.each(ctx, Read{Subdomains: subdomains, Stale: true}, func(_ int, sub *subdomain) error {
		err := sub.tree.Compact(ctx)
		bytes += sub.tree.Summary().Bytes
		return err
	})
	if err != nil {
		return 0, err
	}
	return bytes, g.unavailable(ctx, g.unlessStuck(ctx, g.Stalled, g.Snapshot))
}

func (g *Group) await(ctx context.Context, index uint64) error {
	waiting, cancel := context.WithTimeout(ctx, awaitFor)
	defer cancel()
	err := g.unlessStuck(waiting, func() bool { return true }, func(ctx context.Context) error { return g.Await(ctx, index) })
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = fmt.Errorf("the replica is still catching up after %v", awaitFor)
	}
	return g.unavailable(ctx, err)
}
