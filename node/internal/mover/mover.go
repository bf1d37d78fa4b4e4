package mover

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/scheduler"
)

const (
	// maxCopying is how many transfers copy at once. Others wait their turn.
	maxCopying = 2

	// lookEvery is how soon a mover finds that its node leads the catalog.
	lookEvery = 250 * time.Millisecond
)

// Cluster is what a mover needs of the groups and of other nodes.
type Cluster interface {
	// These are hints.
	IsUp(node string) bool
	IsFull(node string) bool
	CaughtUp(ctx context.Context, group uint64) (leader string, voters []string)

	// Apply has a group apply an entry that may be repeated, and returns its index.
	Apply(ctx context.Context, group uint64, entry group.Entry) (uint64, error)
	// Copy is Mover.Send on a node, from its replica of a group.
	Copy(ctx context.Context, node string, group uint64, round group.Round, targets []catalog.Subdomain) (points int64, err error)

	Loads(ctx context.Context, group uint64, subdomains []uint64) (group.Loads, error)
	SampleStored(ctx context.Context, group, subdomain uint64, times bool) (scheduler.Sample, error)
	SampleWritten(ctx context.Context, shard uint64) []scheduler.Sample
}

// Mover is safe for concurrent use.
type Mover struct {
	Activity Activity

	catalog  *catalog.Catalog
	cluster  Cluster
	logger   *slog.Logger
	throttle *rate.Limiter // of the bytes that this node copies
}

// New returns a mover that does nothing by itself until Drive and Balance are called.
func New(c *catalog.Catalog, cluster Cluster, logger *slog.Logger) *Mover {
	return &Mover{catalog: c, cluster: cluster, logger: logger, throttle: rate.NewLimiter(copyBytesPerSecond, chunkBytes)}
}

// Drive carries out transfers whenever this node leads the catalog, until ctx ends.
func (m *Mover) Drive(ctx context.Context) {
	var drivers sync.WaitGroup
	defer drivers.Wait()
	driving, done := make(map[uint64]bool), make(chan uint64)
	for {
		view := m.catalog.View()
		var look <-chan time.Time
		if len(view.Transfers) > 0 {
			look = time.After(lookEvery)
		}
		for _, t := range view.Transfers {
			if driving[t.ID] || !m.catalog.Leads() || t.State == catalog.Planned && copying(view, driving) >= maxCopying {
				continue
			}
			driving[t.ID] = true
			drivers.Go(func() {
				m.drive(ctx, t.ID)
				select {
				case done <- t.ID:
				case <-ctx.Done():
				}
			})
		}
		select {
		case <-ctx.Done():
			return
		case id := <-done:
			delete(driving, id)
		case <-view.Superseded():
		case <-look:
		}
	}
}

// copying does not count those that are settled, which may wait long for a group that is down.
func copying(view *catalog.View, driving map[uint64]bool) (n int) {
	for _, t := range view.Transfers {
		if driving[t.ID] && t.State <= catalog.Copying {
			n++
		}
	}
	return n
}
