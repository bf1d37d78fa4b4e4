package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/raftnode"
)

// replicas are the groups' replicas that a node holds.
//
// The catalog says which it should hold, and the identity file which it does. A
// replica is entered there after its directory is made and before it first runs,
// and its number is never taken up again. So one that has lost its files cannot
// come back empty and vote as if it remembered.
type replicas struct {
	node    *Node
	options group.Options // those that all of them share

	mu   sync.RWMutex
	open map[uint64]*group.Group
}

func (r *replicas) group(id uint64) *group.Group {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.open[id]
}

func (r *replicas) all() map[uint64]*group.Group {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return maps.Clone(r.open)
}

// start opens the replicas that the node holds, and removes what a crash left of others.
func (r *replicas) start(ctx context.Context) error {
	d := r.node.directory
	names, err := d.fs.List(d.join(groupsDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, name := range names {
		if id, err := strconv.ParseUint(name, 10, 64); err == nil && d.identity.GetReplicas()[id] == 0 {
			if err := d.fs.RemoveAll(filepath.Join(d.join(groupsDir), name)); err != nil {
				return err
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(d.identity.GetReplicas())) {
		if err := d.require(group.DurableDir(d.groupDir(id))); err != nil {
			return err
		}
		if err := r.run(ctx, id); err != nil {
			return err
		}
	}
	return r.follow(ctx, r.node.view())
}

func (r *replicas) run(ctx context.Context, id uint64) error {
	d, o := r.node.directory, r.options
	o.ID, o.Dir, o.Replica = id, d.groupDir(id), catalog.Replica{Node: r.node.id, Number: d.identity.GetReplicas()[id]}.ID()
	g, err := group.Open(ctx, o)
	if err != nil {
		return err
	}
	r.node.watch(g.Host)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open == nil {
		r.open = make(map[uint64]*group.Group)
	}
	r.open[id] = g
	return nil
}

// keepFollowing makes and removes replicas as the catalog changes, until ctx ends.
func (r *replicas) keepFollowing(ctx context.Context) {
	for ctx.Err() == nil {
		view := r.node.view()
		if err := r.follow(ctx, view); err != nil && ctx.Err() == nil {
			r.node.fail(fmt.Errorf("storage has stopped: %w", err))
			return
		}
		select {
		case <-view.Superseded():
		case <-ctx.Done():
		}
	}
}

// follow allows for a view that is older than the identity file, as it is after a restart.
func (r *replicas) follow(ctx context.Context, view *catalog.View) error {
	identity := r.node.directory.identity
	for id, held := range maps.Clone(identity.GetReplicas()) {
		g, _ := view.Group(id)
		if wanted, _ := g.On(r.node.id); wanted.Number != held && view.LastReplica >= held {
			if err := r.remove(id); err != nil {
				return err
			}
		}
	}
	number := func(g catalog.Group) uint64 {
		wanted, _ := g.On(r.node.id)
		return wanted.Number
	}
	for _, g := range slices.SortedFunc(slices.Values(view.Groups), func(a, b catalog.Group) int { return cmp.Compare(number(a), number(b)) }) {
		if wanted, _ := g.On(r.node.id); wanted.Number > identity.GetLastReplica() {
			if err := r.create(ctx, g.ID, wanted); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *replicas) create(ctx context.Context, id uint64, replica catalog.Replica) error {
	d := r.node.directory
	if err := raftnode.Create(d.fs, group.DurableDir(d.groupDir(id)), replica.ID(), replica.Founder); err != nil {
		return err
	}
	if d.identity.Replicas == nil {
		d.identity.Replicas = make(map[uint64]uint64)
	}
	d.identity.Replicas[id], d.identity.LastReplica = replica.Number, replica.Number
	if err := d.writeIdentity(); err != nil {
		return err
	}
	return r.run(ctx, id)
}

func (r *replicas) remove(id uint64) error {
	d := r.node.directory
	r.mu.Lock()
	g := r.open[id]
	delete(r.open, id)
	r.mu.Unlock()
	if err := g.Close(); err != nil {
		return err
	}
	delete(d.identity.Replicas, id)
	if err := d.writeIdentity(); err != nil {
		return err
	}
	r.node.logger.Info("removed a replica that has moved to another node", "group", id)
	return errors.Join(d.fs.RemoveAll(d.groupDir(id)), d.fs.SyncDir(d.join(groupsDir)))
}

// whyUnready names a replica that the node should have, and that has not caught up.
func (r *replicas) whyUnready(view *catalog.View) string {
	for _, placed := range view.Groups {
		if replica, found := placed.On(r.node.id); found && !replica.Leaving {
			if g := r.group(placed.ID); g == nil || !g.Ready() {
				return fmt.Sprintf("group %d has no leader, or its replica here is catching up", placed.ID)
			}
		}
	}
	return ""
}

func (r *replicas) close() (err error) {
	for _, g := range r.all() {
		err = errors.Join(err, g.Close())
	}
	return err
}
