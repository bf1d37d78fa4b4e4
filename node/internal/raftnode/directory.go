package raftnode

import (
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
)

// idKey is where the stable store holds the replica's id. It is written last
// when a group is founded, so without it nothing was ever proposed.
const idKey = "ID"

// directory is a replica's three stores, and what must hold between them.
type directory struct {
	fs        vfs.FS
	path      string
	stable    *stableStore
	snapshots *snapshotStore
	log       *segmentLog
	kept      []string // the bad last frames ever cut from the log
}

func openDirectory(fsys vfs.FS, path string) (d *directory, err error) {
	d = &directory{fs: fsys, path: path}
	if err := vfs.MakeDir(fsys, path); err != nil {
		return nil, err
	}
	if err := d.removeTemporary(); err != nil {
		return nil, err
	}
	// A killed process may have left names that it never synced. The log is about
	// to be deleted on the strength of them.
	if err := fsys.SyncDir(path); err != nil {
		return nil, err
	}
	if d.stable, err = openStable(fsys, path); err != nil {
		return nil, err
	}
	if d.snapshots, err = openSnapshots(fsys, path); err != nil {
		return nil, err
	}
	if d.log, err = openLog(fsys, path, segmentBytes); err != nil {
		return nil, err
	}
	if d.kept, err = listSuffix(fsys, path, keptSuffix); err != nil {
		return nil, errors.Join(err, d.log.close())
	}
	return d, nil
}

func (d *directory) removeTemporary() error {
	paths, err := listSuffix(d.fs, d.path, temporarySuffix)
	for _, path := range paths {
		err = errors.Join(err, d.fs.RemoveAll(path))
	}
	return err
}

// found calls bootstrap on empty stores, unless the replica has a group already.
func (d *directory) found(id raft.ServerID, bootstrap func() error) error {
	if owner, err := d.stable.Get([]byte(idKey)); err == nil {
		if raft.ServerID(owner) != id {
			return fmt.Errorf("%s belongs to replica %q, not %q", d.path, owner, id)
		}
		return nil
	}
	if _, last := d.log.bounds(); last > 1 || d.snapshots.current() != nil {
		return fmt.Errorf("%s: %w: the term and vote are missing", d.stable.path, envelope.ErrDamaged)
	}
	// Founding takes several writes, and raft will not finish what a crash left.
	d.stable.values = nil
	if err := d.log.DeleteRange(1, 1); err != nil {
		return err
	}
	if err := bootstrap(); err != nil {
		return err
	}
	return d.stable.Set([]byte(idKey), []byte(id))
}

// restore checks that the log goes on from the snapshot, and gives the snapshot
// to the state machine. Only then does it remove what the snapshot replaced, in
// case a crash came before that was done.
func (d *directory) restore(machine StateMachine) error {
	first, last := d.log.bounds()
	snapshot := d.snapshots.current()
	switch {
	case snapshot == nil && first != 1:
		return fmt.Errorf("%s: %w: there is neither a snapshot nor the start of the log", d.path, envelope.ErrDamaged)
	case snapshot == nil:
		return machine.Restore("", nil)
	case first > snapshot.Index+1:
		return fmt.Errorf("%s: %w: entries %d to %d are in neither the snapshot nor the log",
			d.path, envelope.ErrDamaged, snapshot.Index+1, first-1)
	}
	if err := machine.Restore(d.snapshots.path(snapshot), snapshot.State); err != nil {
		return fmt.Errorf("restore %s: %w", d.snapshots.path(snapshot), err)
	}
	if err := d.snapshots.removeOlder(); err != nil {
		return err
	}
	var entry raft.Log
	switch err := d.log.GetLog(snapshot.Index, &entry); {
	case err != nil && !errors.Is(err, raft.ErrLogNotFound):
		return err
	case err == nil && entry.Term != snapshot.Term:
		// The snapshot came from a leader, whose history replaces this log's.
		return d.log.DeleteRange(first, last)
	}
	return d.log.DeleteRange(first, snapshot.Index)
}
