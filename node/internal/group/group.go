package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"

	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/node/internal/roster"
	"github.com/octrail/octrail/node/internal/sorter"
)

var (
	// ErrUnavailable means that a replica, or a whole group, cannot serve. An entry
	// that fails with it may still take effect.
	ErrUnavailable = errors.New("unavailable")
	// ErrNotLeader means that nothing was done, and that another replica may do it.
	ErrNotLeader = raftnode.ErrNotLeader
	// ErrFull means that a write was refused, because too few of a group's disks have room.
	ErrFull = errors.New("full")
)

// closingLogBytes is the most log that Close leaves when it holds nothing to
// replay. Every start adds a few bytes, which are not worth a snapshot each.
const closingLogBytes = 16 << 10

// treesName is the store's directory, in a replica's.
const treesName = "trees"

// Options describe a replica of a group.
type Options struct {
	ID      uint64
	Replica string // its id in the group
	Dir     string // gets raft/, which is durable, and trees/, which is rebuilt from it
	FS      vfs.FS // the engine's too
	Engine  *lsmoctree.Engine
	Sorting *sorter.Space
	Rosters *roster.Cache // may be nil
	Network raftnode.Network
	Logger  *slog.Logger

	SnapshotBytes int64       // of log between snapshots
	PendingBytes  int64       // as in raftnode.Config
	TailBytes     int64       // of recent writes that are kept for Follow
	Full          func() bool // whether the disk is short of room; may be nil
	// RoomForPoints, if it is set, fails as a full disk does if so many bytes of points may not be logged.
	RoomForPoints func(bytes int64) error
}

// Group is a replica of a group. It is safe for concurrent use.
type Group struct {
	*raftnode.Host
	id      uint64
	machine machine
	sorting *sorter.Space
	rosters *roster.Cache
	full    func() bool
	upkeep  sync.WaitGroup

	tailFile tailFile
}

// DurableDir is the part of a replica's directory that it cannot do without.
func DurableDir(dir string) string { return filepath.Join(dir, "raft") }

// Open starts a replica that raftnode.Create has made in its DurableDir.
func Open(ctx context.Context, o Options) (*Group, error) {
	g := &Group{id: o.ID, sorting: o.Sorting, rosters: cmp.Or(o.Rosters, roster.NewCache(0)), machine: machine{engine: o.Engine, dir: filepath.Join(o.Dir, treesName)}}
	g.full = func() bool { return o.Full != nil && o.Full() }
	g.tailFile, g.machine.tail.maxBytes = tailFile{o.FS, filepath.Join(o.Dir, tailName), o.Logger}, o.TailBytes
	if err := g.tailFile.take(&g.machine.tail); err != nil {
		return nil, fmt.Errorf("open group %d: %w", o.ID, err)
	}
	host, err := raftnode.Open(ctx, raftnode.Config{
		Dir: DurableDir(o.Dir), ID: o.Replica, Network: o.Network, StateMachine: &g.machine,
		SnapshotBytes: o.SnapshotBytes, PendingBytes: o.PendingBytes, FS: o.FS, Logger: o.Logger.With("group", o.ID),
		OnBadFile:   func(name string) { g.machine.currentStore().Suspect(name) },
		RoomForBulk: o.RoomForPoints, IsBulk: holdsPoints,
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open group %d: %w", o.ID, err), g.machine.closeStore())
	}
	g.Host = host
	g.upkeep.Go(g.keepUp)
	return g, nil
}

// unavailable blames the replica for an error, unless the caller gave up.
func (g *Group) unavailable(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil || errors.Is(err, ErrNotLeader) {
		return err
	}
	return fmt.Errorf("group %d is %w: %w", g.id, ErrUnavailable, err)
}

// Close stops the replica, leaving the next Open nothing to replay unless it has
// failed or its disk is full.
func (g *Group) Close() (err error) {
	if g.Err() == nil && !g.full() && (g.isUnsaved() || g.LogBytes() > closingLogBytes) {
		err = g.Snapshot(context.Background())
	}
	isSound := g.Err() == nil && !g.full()
	if err = errors.Join(err, g.Abandon()); err == nil && isSound {
		g.tailFile.save(&g.machine.tail)
	}
	return err
}

// Abandon stops the replica and saves nothing.
func (g *Group) Abandon() error {
	err := g.Host.Close()
	g.upkeep.Wait()
	return errors.Join(err, g.machine.closeStore())
}

func (g *Group) isUnsaved() bool {
	return g.machine.applied.Load() != g.machine.saved.Load() || g.machine.currentStore().Garbage() > 0
}
