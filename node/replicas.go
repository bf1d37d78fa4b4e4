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
	"time"

	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/node/internal/storedpb"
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

	failed  map[uint64]failure // for the goroutine that follows the catalog
	stopped chan struct{}      // a hint that one has
	leavers map[uint64]leaver  // for that goroutine too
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
	r.mu.Lock()
	r.open, r.failed, r.stopped = make(map[uint64]*group.Group), make(map[uint64]failure), make(chan struct{}, 1)
	r.leavers = make(map[uint64]leaver)
	r.mu.Unlock()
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
		if err := r.run(ctx, id); err != nil {
			return err
		}
	}
	if err := r.follow(ctx, r.node.view()); !vfs.IsFull(err) {
		return err
	}
	return nil
}

// run opens a replica, or sets it aside.
func (r *replicas) run(ctx context.Context, id uint64) error {
	d, o := r.node.directory, r.options
	o.ID, o.Dir, o.Replica = id, d.groupDir(id), catalog.Replica{Node: r.node.id, Number: d.identity.GetReplicas()[id]}.ID()
	if err := d.require(group.DurableDir(o.Dir)); err != nil {
		return r.setAside(id, err)
	}
	g, err := group.Open(ctx, o)
	if err != nil {
		return cmp.Or(ctx.Err(), r.setAside(id, err))
	}
	delete(r.failed, id)
	r.node.workers.Go(func() {
		<-g.Done()
		select {
		case r.stopped <- struct{}{}:
		default:
		}
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open[id] = g
	return nil
}

// stop closes a replica, if it runs, and saves nothing of it.
func (r *replicas) stop(id uint64) error {
	r.mu.Lock()
	g := r.open[id]
	delete(r.open, id)
	r.mu.Unlock()
	if g == nil {
		return nil
	}
	return g.Abandon()
}

// keepFollowing makes and removes replicas as the catalog changes, and mends those that fail, until ctx ends.
func (r *replicas) keepFollowing(ctx context.Context) {
	for ctx.Err() == nil {
		view := r.node.view()
		err := r.follow(ctx, view)
		if err == nil || vfs.IsFull(err) {
			err = cmp.Or(r.mend(ctx), err)
		}
		if err != nil && !vfs.IsFull(err) && ctx.Err() == nil {
			r.node.failStorage(err)
			return
		}
		var retry <-chan time.Time
		if err != nil || len(r.failed)+len(r.leavers) > 0 {
			retry = time.After(mendEvery)
		}
		select {
		case <-view.Superseded():
		case <-r.stopped:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// follow allows for a view that is older than the identity file, as it is after a restart.
func (r *replicas) follow(ctx context.Context, view *catalog.View) error {
	d := r.node.directory
	for id, held := range d.identity.GetReplicas() {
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
	if err := r.dropLeavers(func(id uint64) bool { // a new replica needs the directory
		g, _ := view.Group(id)
		return number(g) != 0
	}); err != nil {
		return err
	}
	for _, g := range slices.SortedFunc(slices.Values(view.Groups), func(a, b catalog.Group) int { return cmp.Compare(number(a), number(b)) }) {
		if wanted, _ := g.On(r.node.id); wanted.Number > d.identity.GetLastReplica() {
			if err := r.create(ctx, g.ID, wanted); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *replicas) create(ctx context.Context, id uint64, replica catalog.Replica) error {
	d := r.node.directory
	// What a removal that failed has left would be taken for another's.
	if err := d.fs.RemoveAll(d.groupDir(id)); err != nil {
		return err
	}
	if err := raftnode.Create(d.fs, group.DurableDir(d.groupDir(id)), replica.ID(), replica.Founder); err != nil {
		return err
	}
	if err := d.update(func(identity *storedpb.Identity) {
		if identity.Replicas == nil {
			identity.Replicas = make(map[uint64]uint64)
		}
		identity.Replicas[id], identity.LastReplica = replica.Number, replica.Number
	}); err != nil {
		return err
	}
	return r.run(ctx, id)
}

func (r *replicas) remove(id uint64) error {
	d := r.node.directory
	if !r.keepForReaders(id) {
		_ = r.stop(id) // whatever state that leaves its files in
	}
	if err := d.update(func(identity *storedpb.Identity) { delete(identity.Replicas, id) }); err != nil {
		return err
	}
	delete(r.failed, id)
	r.node.logger.Info("removed a replica that has moved, or is to be rebuilt", "group", id)
	if _, isKept := r.leavers[id]; isKept {
		return nil
	}
	return d.fs.RemoveAll(d.groupDir(id)) // or else the next start does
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
	err = r.dropLeavers(func(uint64) bool { return true })
	for _, g := range r.all() {
		err = errors.Join(err, g.Close())
	}
	return err
}
