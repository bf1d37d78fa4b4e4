package group

import (
	"context"
	"errors"
	"time"

	"github.com/octrail/octrail/lsmoctree"
)

// A table that has been merged away stays on disk while the last snapshot links
// it. Under writes the log soon brings the next snapshot; these rules are for
// merges that finish after the writes have stopped.
const (
	garbageCheckEvery = 2 * time.Second
	maxGarbageBytes   = 256 << 20
	maxGarbageAge     = 30 * time.Second
)

// freeGarbage runs until the replica stops.
func (g *Group) freeGarbage() {
	check := time.NewTicker(garbageCheckEvery)
	defer check.Stop()
	var age time.Duration
	for {
		select {
		case <-g.raft.Done():
			return
		case <-check.C:
		}
		switch garbage := g.machine.garbage(); {
		case garbage == 0:
			age = 0
		case garbage < maxGarbageBytes && age < maxGarbageAge:
			age += garbageCheckEvery
		default:
			age = 0
			_ = g.raft.Snapshot(context.Background()) // a failure stops the replica, and is reported as that
		}
	}
}

// Compact merges each subdomain's tree to one table, and then empties the log and
// removes the tables that were merged. It returns the bytes in the new tables.
func (g *Group) Compact(ctx context.Context, subdomains []uint64) (bytes int64, err error) {
	err = g.eachTree(ctx, subdomains, func(tree served) error {
		err := tree.Compact(ctx)
		bytes += tree.Summary().Bytes
		return err
	})
	if err != nil {
		return 0, err
	}
	return bytes, g.unavailable(ctx, g.raft.Snapshot(ctx))
}

// Verify reads and checks the replica's tables. Damage is in the report, not an error.
func (g *Group) Verify(ctx context.Context) (total lsmoctree.Report, err error) {
	for _, id := range g.machine.subdomains() {
		err := g.eachTree(ctx, []uint64{id}, func(tree served) error {
			report, err := tree.Verify(ctx)
			total.Tables += report.Tables
			total.Bytes += report.Bytes
			total.Problems = append(total.Problems, report.Problems...)
			return err
		})
		if err != nil && !errors.Is(err, ErrStale) { // one dropped meanwhile has nothing to check
			return total, err
		}
	}
	return total, nil
}
