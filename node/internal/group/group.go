package group

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"

	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/raftnode"
)

// ErrUnavailable means that this replica cannot serve. A write that fails with
// it may still take effect.
var ErrUnavailable = errors.New("unavailable")

// closingLogBytes is the most log that Close leaves when it holds nothing to
// replay. Every start adds a few bytes, which are not worth a snapshot each.
const closingLogBytes = 16 << 10

// Options describe a replica of a group.
type Options struct {
	ID     uint64
	NodeID string
	Dir    string // gets raft/, which is durable, and trees/, which is rebuilt from it
	FS     vfs.FS // the engine's too
	Engine *lsmoctree.Engine
	Logger *slog.Logger

	SnapshotBytes int64 // of log between snapshots
}

// Group is a replica of a group. It is safe for concurrent use.
type Group struct {
	id      uint64
	nodeID  string
	raft    *raftnode.Host
	machine machine
	freeing sync.WaitGroup
}

// DurableDir is the part of a replica's directory that it cannot do without.
func DurableDir(dir string) string { return filepath.Join(dir, "raft") }

// Open returns once the replica has applied its log.
func Open(ctx context.Context, o Options) (*Group, error) {
	g := &Group{id: o.ID, nodeID: o.NodeID, machine: machine{engine: o.Engine, dir: filepath.Join(o.Dir, "trees")}}
	host, err := raftnode.Open(ctx, raftnode.Config{
		Dir: DurableDir(o.Dir), ID: o.NodeID, StateMachine: &g.machine,
		SnapshotBytes: o.SnapshotBytes, FS: o.FS, Logger: o.Logger.With("group", o.ID),
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open group %d: %w", o.ID, err), g.machine.closeStore())
	}
	g.raft = host
	g.freeing.Go(g.freeGarbage)
	return g, nil
}

// unavailable blames the replica for an error, unless the caller gave up.
func (g *Group) unavailable(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("group %d is %w: %w", g.id, ErrUnavailable, err)
}

// Leader returns the id of the node that leads the group, or "".
func (g *Group) Leader() string {
	if g.raft.Err() != nil {
		return ""
	}
	return g.nodeID // a lone voter leads while it runs
}

// PossibleLoss names the files that hold a damaged end cut from the replica's log.
func (g *Group) PossibleLoss() []string { return g.raft.PossibleLoss() }

// Done is closed when the replica stops, by Close or by a failure.
func (g *Group) Done() <-chan struct{} { return g.raft.Done() }

// Err says why the replica has stopped, and is nil until it has.
func (g *Group) Err() error { return g.raft.Err() }

// Close stops the replica, leaving the next Open nothing to replay unless it has failed.
func (g *Group) Close() (err error) {
	unsaved := g.machine.applied.Load() != g.machine.saved.Load()
	if g.raft.Err() == nil && (unsaved || g.machine.garbage() > 0 || g.raft.LogBytes() > closingLogBytes) {
		err = g.raft.Snapshot(context.Background())
	}
	err = errors.Join(err, g.raft.Close())
	g.freeing.Wait()
	return errors.Join(err, g.machine.closeStore())
}
