package group

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/node/internal/storedpb"
)

// Salvage is all that a stopped replica holds, for a cluster that has lost its majority.
type Salvage struct {
	raftnode.End
	Damage []error // one for each table that fails its checks

	fs      vfs.FS
	machine machine
}

// Found is a subdomain in a Salvage.
type Found struct {
	lsmoctree.Summary
	Shape     lsmoctree.Shape
	Receiving bool // it is a transfer's target, and may lack some of its chunks
}

// OpenSalvage replays the replica in a directory, and checks its tables. The result must be closed.
func OpenSalvage(ctx context.Context, fsys vfs.FS, engine *lsmoctree.Engine, dir string) (s *Salvage, err error) {
	s = &Salvage{fs: fsys, machine: machine{engine: engine, dir: filepath.Join(dir, treesName)}}
	if s.End, err = raftnode.Replay(ctx, fsys, DurableDir(dir), &s.machine); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	for _, id := range slices.Sorted(maps.Keys(s.machine.held)) {
		report, err := s.machine.held[id].tree.Verify(ctx)
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		s.Damage = append(s.Damage, report.Problems...)
	}
	return s, nil
}

// Beats reports whether a replica has more of its group than another: a later log or, failing that, less damage.
func (s *Salvage) Beats(other *Salvage) bool {
	return cmp.Or(s.Compare(other.End), len(other.Damage)-len(s.Damage)) > 0
}

// Subdomains returns those that the replica holds, and the ids of those that it has dropped.
func (s *Salvage) Subdomains() (held map[uint64]Found, dropped map[uint64]bool) {
	held = make(map[uint64]Found)
	for id, sub := range s.machine.held {
		held[id] = Found{Summary: sub.tree.Summary(), Shape: sub.tree.Shape(), Receiving: sub.chunks != nil}
	}
	return held, s.machine.dropped
}

// Refound makes a directory, on the same file system, hold a group of one replica. That
// serves just the given subdomains, any that it lacks as empty ones, and is in no transfer.
func (s *Salvage) Refound(ctx context.Context, dir, replica string, subdomains map[uint64]lsmoctree.Shape) error {
	m, unwanted, shapes := &s.machine, new(storedpb.Drop), make(map[uint64]*storedpb.Shape)
	for id, sub := range m.held {
		if _, wanted := subdomains[id]; !wanted {
			unwanted.Subdomains = append(unwanted.Subdomains, id)
		}
		// These count in the old catalog's log, which the new one may be behind.
		sub.frozen, sub.thawed, sub.leastTurn = 0, 0, 0
	}
	m.drop(unwanted)
	for id, shape := range subdomains {
		shapes[id] = storedpb.EncodeShape(shape)
	}
	if err := m.activate(s.Index, shapes); err != nil {
		return err
	}
	if err := s.fs.RemoveAll(filepath.Join(dir, tailName)); err != nil {
		return err
	}
	return raftnode.Refound(ctx, s.fs, DurableDir(dir), replica, m, s.End)
}

// Close lets go of the tables.
func (s *Salvage) Close() error { return s.machine.closeStore() }
