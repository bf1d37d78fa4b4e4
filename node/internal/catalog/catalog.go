package catalog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/node/internal/storedpb"
)

// ErrUnavailable means that this replica cannot serve. A change that fails with
// it may still take effect.
var ErrUnavailable = errors.New("the catalog is unavailable")

const (
	// snapshotBytes of log is some thousands of entries, replayed in milliseconds.
	snapshotBytes = 1 << 20
	// closingLogBytes is the most log that Close leaves rather than take a snapshot.
	closingLogBytes = 16 << 10
)

// Options describe a replica of the catalog.
type Options struct {
	Dir    string
	NodeID string
	FS     vfs.FS
	Logger *slog.Logger
}

// Catalog is a replica of the catalog. It is safe for concurrent use.
type Catalog struct {
	nodeID  string
	raft    *raftnode.Host
	machine machine
	logger  *slog.Logger

	settling chan chan<- error // requests for a round of Reconcile, each with a place for its outcome
}

// Open returns once the replica has applied its log. Nothing can be created or
// dropped until Reconcile runs.
func Open(ctx context.Context, o Options) (c *Catalog, err error) {
	c = &Catalog{nodeID: o.NodeID, logger: o.Logger, settling: make(chan chan<- error)}
	c.raft, err = raftnode.Open(ctx, raftnode.Config{
		Dir: o.Dir, ID: o.NodeID, StateMachine: &c.machine, SnapshotBytes: snapshotBytes, FS: o.FS, Logger: o.Logger,
	})
	if err != nil {
		return nil, fmt.Errorf("open the catalog: %w", err)
	}
	return c, nil
}

// View returns what this replica has applied, at no cost.
func (c *Catalog) View() *View { return c.machine.view.Load() }

// Current returns a view with every change that was acknowledged before the call.
func (c *Catalog) Current(ctx context.Context) (*View, error) {
	if err := c.raft.Barrier(ctx); err != nil {
		return nil, unavailable(ctx, err)
	}
	return c.View(), nil
}

// Found starts a cluster with its first group, unless there is one already.
func (c *Catalog) Found(ctx context.Context, clusterID string, first Placement) error {
	if c.View().ClusterID != "" {
		return nil
	}
	found := &storedpb.Found{ClusterId: clusterID, Group: encodePlacement(first)}
	return c.propose(ctx, &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Found{Found: found}})
}

// Register adds a node, or updates the one with its id.
func (c *Catalog) Register(ctx context.Context, n Node) error {
	if slices.Contains(c.View().Nodes, n) {
		return nil
	}
	return c.propose(ctx, &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Register{Register: encodeNode(n)}})
}

// CreateShards adds those of the shards that overlap no other, and their stream
// if it is new. It returns once they, and any that they lost to, are active.
func (c *Catalog) CreateShards(ctx context.Context, stream string, shards []Shard) (*View, error) {
	if len(shards) > 0 {
		create := &storedpb.CreateShards{Stream: stream, MaxFutureMicros: DefaultMaxFuture.Microseconds()}
		for _, s := range shards {
			create.Shards = append(create.Shards, encodeShard(s))
		}
		if err := c.propose(ctx, &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_CreateShards{CreateShards: create}}); err != nil {
			return nil, err
		}
	}
	if err := c.settle(ctx); err != nil {
		return nil, err
	}
	return c.View(), nil
}

// DropStream removes a stream, and returns once its groups have removed its points.
func (c *Catalog) DropStream(ctx context.Context, name string) error {
	view, err := c.Current(ctx)
	if err != nil {
		return err
	}
	if err := view.Require(name); err != nil {
		return err
	}
	if err := c.propose(ctx, &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_DropStream{DropStream: name}}); err != nil {
		return err
	}
	c.logger.Info("dropped a stream", "stream", name)
	return c.settle(ctx)
}

func (c *Catalog) propose(ctx context.Context, entry *storedpb.CatalogEntry) error {
	data, err := storedpb.Encode(entry)
	if err != nil {
		return err
	}
	_, err = c.raft.Propose(ctx, data).Wait(ctx)
	return unavailable(ctx, err)
}

// unavailable blames the replica for an error, unless the caller gave up.
func unavailable(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// Leader returns the id of the node that leads the catalog, or "".
func (c *Catalog) Leader() string {
	if c.raft.Err() != nil {
		return ""
	}
	return c.nodeID // a lone voter leads while it runs
}

// PossibleLoss names the files that hold a damaged end cut from the replica's log.
func (c *Catalog) PossibleLoss() []string { return c.raft.PossibleLoss() }

// Done is closed when the replica stops, by Close or by a failure.
func (c *Catalog) Done() <-chan struct{} { return c.raft.Done() }

// Err says why the replica has stopped, and is nil until it has.
func (c *Catalog) Err() error { return c.raft.Err() }

// Close stops the replica.
func (c *Catalog) Close() (err error) {
	if c.raft.Err() == nil && c.raft.LogBytes() > closingLogBytes {
		err = c.raft.Snapshot(context.Background())
	}
	return errors.Join(err, c.raft.Close())
}
