package group

import (
	"context"
	"time"

	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/point"
)

// scrubBytesPerSecond costs about a hundredth of a core, and reads a terabyte in three days.
const scrubBytesPerSecond = 4 << 20

// Scrub reads and checks every table, slowly, so that Damaged learns of rot before a query does.
func (g *Group) Scrub(ctx context.Context) {
	for _, id := range g.machine.subdomains() {
		report, _ := g.verifyTables(ctx, id) // whatever stopped it is reported elsewhere
		if !wait.For(ctx, time.Duration(report.Bytes*1000/scrubBytesPerSecond)*time.Millisecond) {
			return
		}
	}
}

// Damaged returns the subdomains in which this replica has found a damaged table.
func (g *Group) Damaged() []uint64 { return g.machine.currentStore().Damaged() }

// Fetch gives write all the points of a subdomain, from other replicas that have
// all that was committed before the call. It returns an index that none of those had passed.
type Fetch func(ctx context.Context, write func(*point.Batch) error) (until uint64, err error)

// Repair replaces this replica's tree of a subdomain by another's. Writes go on meanwhile.
func (g *Group) Repair(ctx context.Context, id uint64, fetch Fetch) error {
	subs, release, err := g.machine.hold([]uint64{id}, false)
	if err != nil {
		return err
	}
	defer release()
	err = subs[0].tree.Repair(ctx, func(write func(*point.Batch) error) error {
		until, err := fetch(ctx, write)
		if err != nil {
			return err
		}
		return g.await(ctx, until)
	})
	if err != nil {
		return err
	}
	return g.Snapshot(ctx) // the last one still holds the damaged table
}
