package catalog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/node/internal/storedpb"
)

// ErrUnavailable means that the catalog cannot serve. A change that fails with it
// may still take effect.
var ErrUnavailable = errors.New("the catalog is unavailable")

const (
	// snapshotBytes of log is some thousands of entries, replayed in milliseconds.
	snapshotBytes = 1 << 20
	// closingLogBytes is the most log that Close leaves rather than take a snapshot.
	closingLogBytes = 16 << 10

	// saveEvery is the least time between the snapshots that keepSaved takes.
	saveEvery = 2 * time.Second

	// followWithin is how long this replica may take to apply what its leader has.
	followWithin = 5 * time.Second
)

// Cluster is what the catalog needs of other replicas and of the groups, wherever
// they are. Every call may be repeated.
type Cluster interface {
	// IsUp and IsFull are hints.
	IsUp(node string) bool
	IsFull(node string) bool
	// CaughtUp returns the node that leads a group, if a majority follows it, and the voters that keep up.
	CaughtUp(ctx context.Context, group uint64) (leader string, voters []string)
	// Submit calls Lead on the catalog's leader.
	Submit(ctx context.Context, entry []byte) (index uint64, err error)

	Reshape(ctx context.Context, g Group, want raftnode.Members) (settled bool, err error)
	Activate(ctx context.Context, group uint64, subdomains map[uint64]lsmoctree.Shape) error
	Drop(ctx context.Context, group uint64, subdomains []uint64) error
}

// Options describe a replica of the catalog.
type Options struct {
	Dir     string // where raftnode.Create has made it
	Replica string // its node's CatalogID
	FS      vfs.FS
	Network raftnode.Network
	Cluster Cluster
	Logger  *slog.Logger

	// ReplaceAfter is how long a node may be down before its replicas are rebuilt elsewhere.
	ReplaceAfter time.Duration
}

// Catalog is a replica of the catalog. Every node has one, which most often only
// follows. It is safe for concurrent use.
type Catalog struct {
	*raftnode.Host
	replica string
	machine Machine
	cluster Cluster
	logger  *slog.Logger

	replaceAfter time.Duration

	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Open starts a replica.
func Open(ctx context.Context, o Options) (c *Catalog, err error) {
	c = &Catalog{replica: o.Replica, cluster: o.Cluster, logger: o.Logger, replaceAfter: o.ReplaceAfter}
	c.Host, err = raftnode.Open(ctx, raftnode.Config{
		Dir: o.Dir, ID: c.replica, StateMachine: &c.machine, SnapshotBytes: snapshotBytes, FS: o.FS, Network: o.Network, Logger: o.Logger,
	})
	if err != nil {
		return nil, fmt.Errorf("open the catalog: %w", err)
	}
	ctx, c.stop = context.WithCancel(context.Background())
	c.workers.Go(func() { c.reconcile(ctx) })
	c.workers.Go(func() { c.keepSaved(ctx) })
	return c, nil
}

// View returns what this replica has applied, at no cost.
func (c *Catalog) View() *View { return c.machine.View() }

// Leads reports whether this replica takes itself for the leader.
func (c *Catalog) Leads() bool { return c.Leader() == c.replica }

// Current returns a view with every change that was acknowledged before the call.
func (c *Catalog) Current(ctx context.Context) (*View, error) {
	if err := c.throughLeader(ctx, nil); err != nil {
		return nil, err
	}
	return c.View(), nil
}

// AwaitTurn returns a view of a later turn, or fails if none comes for a while.
func (c *Catalog) AwaitTurn(ctx context.Context, after uint64) (*View, error) {
	return c.await(ctx, settleWithin, func(v *View) error {
		if v.Turn <= after {
			return fmt.Errorf("%w, or a transfer is waiting for a group that is", ErrUnavailable)
		}
		return nil
	})
}

// Lead applies an entry or, given none, passes a barrier, and returns the index of
// the view afterwards. It fails with raftnode.ErrNotLeader on all but the leader.
func (c *Catalog) Lead(ctx context.Context, entry []byte) (index uint64, err error) {
	var refusal any
	if len(entry) == 0 {
		err = c.FullBarrier(ctx) // a follower's node acts on its view, which can be ahead of this one
	} else if err = c.View().Allow(entry); err != nil {
		return 0, err
	} else if err = c.checkWriteOff(ctx, entry); errors.Is(err, ErrRefused) {
		return 0, err
	} else if err == nil {
		refusal, err = c.Propose(ctx, entry).Wait(ctx)
	}
	switch {
	case refusal != nil:
		return 0, refusal.(error)
	case err != nil && ctx.Err() == nil && !errors.Is(err, raftnode.ErrNotLeader):
		return 0, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return c.View().Index, err
}

func (c *Catalog) submit(ctx context.Context, entry *storedpb.CatalogEntry) error {
	data, err := storedpb.Encode(entry)
	if err != nil {
		return err
	}
	return c.throughLeader(ctx, data)
}

// throughLeader returns once this replica's view has all that the leader's had after Lead.
func (c *Catalog) throughLeader(ctx context.Context, entry []byte) error {
	if c.Leads() {
		if _, err := c.Lead(ctx, entry); !errors.Is(err, raftnode.ErrNotLeader) && !errors.Is(err, ErrUnavailable) {
			return err
		}
	}
	if err := c.Err(); err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	index, err := c.cluster.Submit(ctx, entry)
	if err != nil {
		return err
	}
	return c.Reach(ctx, index)
}

// Reach returns once this replica has applied an entry.
func (c *Catalog) Reach(ctx context.Context, index uint64) error {
	_, err := c.await(ctx, followWithin, func(v *View) error {
		if v.Index < index {
			return fmt.Errorf("%w: this node's copy is behind its leader's", ErrUnavailable)
		}
		return nil
	})
	return err
}

// await returns the first view that passes a check or, after a while, why the last did not.
func (c *Catalog) await(ctx context.Context, within time.Duration, check func(*View) error) (*View, error) {
	var late <-chan time.Time
	for {
		view := c.View()
		err := check(view)
		if err == nil {
			return view, nil
		}
		if late == nil {
			late = time.After(within)
		}
		select {
		case <-view.Superseded():
		case <-late:
			return nil, err
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-c.Done():
			return nil, fmt.Errorf("%w: %w", ErrUnavailable, c.Err())
		}
	}
}

// keepSaved keeps the snapshot recent in a cluster. A replica that starts has only
// that until it hears from a leader, and needs it to know where the others are.
func (c *Catalog) keepSaved(ctx context.Context) {
	for view := c.View(); ; {
		select {
		case <-ctx.Done():
			return
		case <-view.Superseded():
		}
		if view = c.View(); len(view.Nodes) > 1 {
			began := time.Now()
			_ = c.Snapshot(ctx)                                 // a failure either stops the replica, or passes
			wait.For(ctx, max(saveEvery, 10*time.Since(began))) // with very many subdomains
		}
	}
}

// Close stops the replica.
func (c *Catalog) Close() (err error) {
	c.stop()
	c.workers.Wait()
	if c.Err() == nil && (c.LogBytes() > closingLogBytes || len(c.View().Nodes) > 1) {
		ctx, cancel := context.WithTimeout(context.Background(), settleWithin)
		defer cancel()
		if err = c.Snapshot(ctx); vfs.IsFull(err) || ctx.Err() != nil { // the log has it all
			err = nil
		}
	}
	return errors.Join(err, c.Host.Close())
}
