package raftnode

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
)

// idKey is where the stable store holds the replica's id. It is written last
// when a replica is created, so without it the replica never ran.
const idKey = "ID"

// founderKey marks a replica whose log has never been empty.
const founderKey = "Founder"

// directory is a replica's three stores, and what must hold between them.
type directory struct {
	fs        vfs.FS
	path      string
	stable    *stableStore
	snapshots *snapshotStore
	log       *segmentLog

	mu   sync.Mutex
	kept []string // the bad last frames cut from the log, and not replaced since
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
	if d.snapshots, err = openSnapshots(fsys, path); err != nil {
		return nil, err
	}
	if d.log, err = openLog(fsys, path, segmentBytes); err != nil {
		return nil, err
	}
	d.stable = d.log.stable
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

func (d *directory) removeKept() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, path := range d.kept {
		if err := d.fs.RemoveAll(path); err != nil {
			return err
		}
	}
	d.kept = nil
	return d.fs.SyncDir(d.path)
}

// Create makes a replica in a directory, unless it is there already. A founder
// is the lone voter of a new group; any other waits for a leader to add it.
//
// An id must never be created again once its directory is lost, or the replica
// could vote twice, or forget what it has acknowledged.
func Create(fsys vfs.FS, dir, id string, founder bool) (err error) {
	d, err := openDirectory(fsys, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.log.close()) }()
	_, last := d.log.bounds()
	if _, err := d.stable.Get([]byte(idKey)); err == nil || last > 1 || d.snapshots.current() != nil {
		return d.belongsTo(id)
	}
	// Founding takes several writes, and raft will not finish what a crash left.
	if err := d.log.DeleteRange(1, 1); err != nil {
		return err
	}
	d.stable.values = nil
	if founder {
		config := raft.DefaultConfig()
		config.LocalID = raft.ServerID(id)
		alone := raft.Configuration{Servers: []raft.Server{{Suffrage: raft.Voter, ID: config.LocalID, Address: raft.ServerAddress(id)}}}
		if err := raft.BootstrapCluster(config, d.log, d.stable, d.snapshots, nil, alone); err != nil {
			return cmp.Or(d.log.err, d.stable.err, err) // raft keeps only the text of the cause
		}
		if err := d.stable.Set([]byte(founderKey), []byte("yes")); err != nil {
			return err
		}
	}
	return d.stable.Set([]byte(idKey), []byte(id))
}

func (d *directory) belongsTo(id string) error {
	owner, err := d.stable.Get([]byte(idKey))
	if err != nil {
		return fmt.Errorf("%s: %w: the term and vote are missing", d.stable.path, envelope.ErrDamaged)
	}
	if string(owner) != id {
		return fmt.Errorf("%s: %w: it belongs to replica %q, not %q", d.path, envelope.ErrDamaged, owner, id)
	}
	return nil
}

// restore checks that the log goes on from the snapshot, and gives the snapshot
// to the state machine. Only then does it remove what the snapshot replaced, in
// case a crash came before that was done.
func (d *directory) restore(machine StateMachine) error {
	first, last := d.log.bounds()
	snapshot := d.snapshots.current()
	_, err := d.stable.Get([]byte(founderKey))
	switch founder := err == nil; {
	case snapshot == nil && (first > 1 || first == 0 && founder):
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
