package node

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/point"
)

const (
	mendEvery = time.Second
	// reopenAfter is how long the others have to elect a leader, before a replica that
	// has failed is started again from its own files.
	reopenAfter = 5 * time.Second
	// A repair that fails is tried again after a pause that doubles up to this.
	longestRepairPause = time.Minute

	// The scrub rests for ten times as long as it last worked, within these.
	shortestScrubRest = 20 * time.Second
	longestScrubRest  = 24 * time.Hour

	diskEvery = 250 * time.Millisecond
)

// failure is why a replica that the node holds does not run.
type failure struct {
	err   error
	since time.Time
}

// setAside notes a replica that has failed, unless that is the end of the node: it
// is alone, or the replica was written by a newer version.
func (r *replicas) setAside(id uint64, err error) error {
	if len(r.node.view().Nodes) == 1 || errors.Is(err, envelope.ErrNewer) {
		return err
	}
	if last := r.failed[id].err; last == nil || last.Error() != err.Error() {
		r.node.logger.Error("a replica has stopped; it will be rebuilt if the others have a majority", "group", id, "error", err)
	}
	r.failed[id] = failure{err, time.Now()}
	return nil
}

// mend has each replica that has failed rebuilt from the others. If they cannot do
// without it, it tries the replica's own files again.
func (r *replicas) mend(ctx context.Context) error {
	for id, g := range r.all() {
		if g.Err() != nil {
			if err := r.setAside(id, g.Err()); err != nil {
				return err
			}
			_ = r.stop(id) // it has failed already
		}
	}
	for id, f := range maps.Clone(r.failed) {
		// A leader has just heard from a majority, and so holds all that this replica acknowledged.
		if leader, _ := r.node.router.CaughtUp(ctx, id); leader != "" && !vfs.IsFull(f.err) && r.rebuild(ctx, id) {
			continue
		}
		if time.Since(f.since) < reopenAfter {
			continue
		}
		if err := r.run(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

// rebuild reports whether the catalog has written the replica off. It then goes, as any that has moved.
func (r *replicas) rebuild(ctx context.Context, id uint64) bool {
	ctx, cancel := context.WithTimeout(ctx, reopenAfter)
	defer cancel()
	return r.node.catalog.Load().Rebuild(ctx, id, r.node.directory.identity.GetReplicas()[id]) == nil
}

// keepRepairing fetches again each tree in which a read has found damage, until ctx ends.
func (n *Node) keepRepairing(ctx context.Context) {
	for pause := mendEvery; wait.For(ctx, pause); {
		failed := false
		for id, g := range n.replicas.all() {
			for _, subdomain := range g.Damaged() {
				failed = !n.repair(ctx, id, g, subdomain) || failed
			}
		}
		if pause = min(2*pause, longestRepairPause); !failed {
			pause = mendEvery
		}
	}
}

func (n *Node) repair(ctx context.Context, id uint64, g *group.Group, subdomain uint64) bool {
	logger := n.logger.With("group", id, "subdomain", subdomain)
	if placed, _ := n.view().Group(id); len(placed.Replicas) < 2 {
		logger.Error("a table is damaged, and there is no other copy; the queries that meet it fail, and `octrail admin verify` names it")
		return false
	}
	err := g.Repair(ctx, subdomain, func(ctx context.Context, write func(*point.Batch) error) (uint64, error) {
		return n.router.Fetch(ctx, id, subdomain, write)
	})
	switch {
	case err == nil:
		logger.Warn("a table was damaged, and its tree has been fetched again from the other replicas")
	case ctx.Err() == nil:
		logger.Warn("a table is damaged, and its tree could not be fetched again yet", "error", err)
	}
	return err == nil
}

// keepScrubbing reads all that the node stores, slowly, again and again, until ctx ends.
func (n *Node) keepScrubbing(ctx context.Context) {
	for rest := shortestScrubRest; wait.For(ctx, rest); {
		began := time.Now()
		n.scrub(ctx)
		rest = min(max(10*time.Since(began), shortestScrubRest), longestScrubRest)
	}
}

func (n *Node) scrub(ctx context.Context) {
	n.mendFiles(ctx)
	for _, g := range n.replicas.all() {
		g.Scrub(ctx)
	}
}

// keepReserve makes the reserve now and at the close, since a command may be over before
// keepWatchingDisk does. Whatever keeps it from being made will show elsewhere.
func (n *Node) keepReserve() {
	_ = n.disk.KeepReserve()
	n.onClose(func() error {
		_ = n.disk.KeepReserve()
		return nil
	})
}

// keepWatchingDisk tells the other nodes whether this one has room, until ctx ends.
func (n *Node) keepWatchingDisk(ctx context.Context) {
	for wasFull, reserved := false, time.Now(); wait.For(ctx, diskEvery); {
		full := n.disk.Full()
		if g := n.gossip.Load(); g != nil {
			g.SetFull(full)
		}
		switch {
		case full && !wasFull:
			n.logger.Error("the disk is nearly full; free some space", "data", n.directory.path)
		case wasFull && !full:
			n.logger.Info("the disk has room again")
		}
		if wasFull = full; time.Since(reserved) >= mendEvery {
			_, reserved = n.disk.KeepReserve(), time.Now() // whatever keeps it from being made will show elsewhere
		}
	}
}

func (n *Node) isFull(node string) bool {
	if node == n.id {
		return n.disk.Full()
	}
	g := n.gossip.Load()
	return g != nil && g.IsFull(node)
}
