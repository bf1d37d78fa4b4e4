package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/node/internal/storedpb"
)

// damagedSuffix ends the name of a replica's directory that a recovery could not use. No start removes it.
const damagedSuffix = ".damaged"

// Recover turns the data directory of a stopped node, whose cluster has lost its majority
// for good, into that of a lone node in a new cluster. The old cluster's nodes cannot call
// or join that. It gets each group from whichever directory has the most of it: its own, or
// those of other survivors, which must be on the same file system and are left as they were.
//
// Nothing is changed until accept has returned nil. If Recover is interrupted
// after that, the directory is not served until Recover has been called again.
func Recover(ctx context.Context, dir string, others []string, accept func(Recovery) error) error {
	return recoverOn(ctx, vfs.OS(), dir, others, accept)
}

func recoverOn(ctx context.Context, fsys vfs.FS, dir string, others []string, accept func(Recovery) error) (err error) {
	r := &recovering{groups: make(map[uint64]remnant), damaged: make(map[uint64]bool)}
	r.engine = lsmoctree.NewEngine(lsmoctree.Options{Memory: divide(DefaultMemory).engine, Logger: slog.New(slog.DiscardHandler), FS: fsys})
	defer func() { err = errors.Join(err, r.close()) }()
	for _, path := range append([]string{dir}, others...) {
		if err := r.open(fsys, path); err != nil {
			return err
		}
	}
	for _, d := range r.survivors {
		if err := cmp.Or(r.readCatalog(ctx, d), ctx.Err()); err != nil {
			return err
		}
		if err := r.readGroups(ctx, d); err != nil {
			return err
		}
	}
	if r.view == nil || len(r.groups) == 0 {
		return errors.Join(append([]error{fmt.Errorf("%s cannot be recovered, as it lacks a sound copy of the catalog or of any group; "+
			"name another node's directory too, or restore a backup", dir)}, r.damage...)...)
	}
	own, cluster := r.survivors[0].identity, rand.Text()
	if own.GetRecoveringFrom() != "" {
		cluster = own.GetClusterId()
	}
	self := catalog.Node{ID: own.GetNodeId(), Name: own.GetName(), Roles: catalog.Roles(own.GetRoles()), CatalogReplica: own.GetCatalogReplica()}
	salvaged := r.view.Salvage(cluster, self, r.remains())
	if err := accept(r.report(salvaged)); err != nil {
		return err
	}
	if err := r.refound(ctx, salvaged); err != nil {
		return fmt.Errorf("the recovery has not finished, so run it again: %w", err)
	}
	return nil
}

// recovering is one run of Recover.
type recovering struct {
	survivors []*directory // the one to be recovered first
	engine    *lsmoctree.Engine

	view    *catalog.View // the latest that any survivor has
	viewEnd raftnode.End
	groups  map[uint64]remnant

	damage  []error
	damaged map[uint64]bool // the first survivor's groups, and perhaps its catalog.GroupID
}

// remnant is the latest replica of a group.
type remnant struct {
	*group.Salvage
	in *directory
}

// oldCluster returns the one that has lost its majority.
func oldCluster(d *directory) string {
	return cmp.Or(d.identity.GetRecoveringFrom(), d.identity.GetClusterId())
}

func (r *recovering) open(fsys vfs.FS, path string) error {
	if _, err := readIdentity(fsys, filepath.Join(path, identityFile)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is not a node's data directory: it has no %s file", path, identityFile)
	}
	d, err := openDirectory(fsys, path)
	if err != nil {
		return err
	}
	r.survivors = append(r.survivors, d)
	switch own := r.survivors[0]; {
	case !d.founded():
		return fmt.Errorf("%s has never been part of a cluster, and holds nothing", path)
	case d == own:
		return nil
	case d.identity.GetClusterId() != oldCluster(own):
		return fmt.Errorf("%s is of another cluster than %s; a directory that has been recovered is of a new one", path, own.path)
	default:
		probe := own.join(identityFile + ".tmp")
		err := errors.Join(fsys.RemoveAll(probe), fsys.Link(d.join(identityFile), probe), fsys.RemoveAll(probe))
		if err != nil {
			return fmt.Errorf("%s must be on the same file system as %s, so copy it there with `cp -a`: %w", path, own.path, err)
		}
		return nil
	}
}

// passOver returns nil for damage, which loses only the replica that has it.
func (r *recovering) passOver(d *directory, id uint64, err error) error {
	if !errors.Is(err, envelope.ErrDamaged) && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	r.damage, r.damaged[id] = append(r.damage, err), r.damaged[id] || d == r.survivors[0]
	return nil
}

func (r *recovering) readCatalog(ctx context.Context, d *directory) error {
	if r.view != nil && r.view.ClusterID != oldCluster(d) { // an earlier run has made it, and the groups may follow it already
		return nil
	}
	if err := d.require(d.join(catalogDir)); err != nil {
		return r.passOver(d, catalog.GroupID, err)
	}
	view, end, err := catalog.Replay(ctx, d.fs, d.join(catalogDir))
	if err != nil {
		return r.passOver(d, catalog.GroupID, err)
	}
	if view.ClusterID != "" && (r.view == nil || end.Compare(r.viewEnd) > 0) {
		r.view, r.viewEnd = view, end
	}
	return nil
}

func (r *recovering) readGroups(ctx context.Context, d *directory) error {
	for _, id := range slices.Sorted(maps.Keys(d.identity.GetReplicas())) {
		var found *group.Salvage
		err := d.require(group.DurableDir(d.groupDir(id)))
		if err == nil {
			found, err = group.OpenSalvage(ctx, d.fs, r.engine, d.groupDir(id))
		}
		switch best, isKnown := r.groups[id]; {
		case err != nil:
			err = r.passOver(d, id, err)
		case isKnown && !found.Beats(best.Salvage):
			err = found.Close()
		case isKnown:
			err = best.Close()
			fallthrough
		default:
			r.groups[id] = remnant{found, d}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *recovering) remains() catalog.Remains {
	remains := catalog.Remains{
		Groups: slices.Sorted(maps.Keys(r.groups)), Held: make(map[uint64]catalog.Held), Dropped: make(map[uint64]bool),
		LastReplica: r.survivors[0].identity.GetLastReplica(),
	}
	for id, g := range r.groups {
		held, dropped := g.Subdomains()
		for subdomain, found := range held {
			remains.Held[subdomain] = catalog.Held{Group: id, Shape: found.Shape, Receiving: found.Receiving, Empty: found.Empty}
		}
		maps.Copy(remains.Dropped, dropped)
	}
	return remains
}

// refound leaves the old cluster before it changes a replica, and writes the catalog
// before the groups: a second run then finds in it what the first had decided.
func (r *recovering) refound(ctx context.Context, salvaged catalog.Salvaged) error {
	d := r.survivors[0]
	if err := d.update(func(identity *storedpb.Identity) {
		identity.RecoveringFrom, identity.ClusterId = oldCluster(d), salvaged.ClusterID
	}); err != nil {
		return err
	}
	for id, isOwn := range r.damaged {
		if isOwn {
			if err := keepDamaged(d, id); err != nil {
				return err
			}
		}
	}
	if err := catalog.Refound(ctx, d.fs, d.join(catalogDir), salvaged.View, r.viewEnd); err != nil {
		return err
	}
	numbers := make(map[uint64]uint64)
	for _, g := range salvaged.Groups {
		if d.identity.GetReplicas()[g.ID] == 0 { // so whatever is there was to be removed
			if err := d.fs.RemoveAll(d.groupDir(g.ID)); err != nil {
				return err
			}
		}
		if err := r.groups[g.ID].Refound(ctx, d.groupDir(g.ID), g.Replicas[0].ID(), salvaged.Shapes(g.ID)); err != nil {
			return err
		}
		numbers[g.ID] = g.Replicas[0].Number
	}
	return d.update(func(identity *storedpb.Identity) {
		identity.RecoveringFrom, identity.Replicas, identity.LastReplica = "", numbers, salvaged.LastReplica
		identity.Roles = uint32(salvaged.Nodes[0].Roles)
	})
}

// keepDamaged moves a replica out of the way. Its tables may be the last copy of their points.
func keepDamaged(d *directory, id uint64) error {
	path := d.groupDir(id)
	if id == catalog.GroupID {
		path = d.join(catalogDir)
	}
	if err := d.fs.Rename(path, path+"."+rand.Text()[:4]+damagedSuffix); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return d.fs.SyncDir(filepath.Dir(path))
}

func (r *recovering) close() (err error) {
	for _, g := range r.groups {
		err = errors.Join(err, g.Close())
	}
	err = errors.Join(err, r.engine.Close())
	for _, d := range r.survivors {
		err = errors.Join(err, d.lock.Close())
	}
	return err
}

// checkRecovered refuses a directory in which some replicas may be of the old cluster, and some of the new.
func (d *directory) checkRecovered() error {
	if d.identity.GetRecoveringFrom() != "" {
		return fmt.Errorf("the recovery of %s has not finished; run `octrail admin recover` on it again", d.path)
	}
	return nil
}
