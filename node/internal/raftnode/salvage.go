package raftnode

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
)

// Replay and Refound make a new group of what one replica holds, once its majority is
// gone for good. They step outside Raft's rules, so the new group must never meet the old.

// termKey is raft's own, for the term that a replica is in.
const termKey = "CurrentTerm"

// End is the last entry that a replica holds.
type End struct{ Term, Index uint64 }

// Compare orders replicas as an election does: the later has every committed entry that the earlier has.
func (e End) Compare(other End) int {
	return cmp.Or(cmp.Compare(e.Term, other.Term), cmp.Compare(e.Index, other.Index))
}

// Replay gives a state machine a stopped replica's snapshot and all of its log, since
// any entry there may have been acknowledged. It changes only what Open would.
func Replay(ctx context.Context, fsys vfs.FS, dir string, machine StateMachine) (end End, err error) {
	d, err := openDirectory(fsys, dir)
	if err != nil {
		return end, err
	}
	defer func() { err = errors.Join(err, d.log.close()) }()
	if err := d.restore(machine); err != nil {
		return end, err
	}
	if s := d.snapshots.current(); s != nil {
		end = End{s.Term, s.Index}
	}
	for _, last := d.log.bounds(); end.Index < last && ctx.Err() == nil; {
		var entry raft.Log
		if err := d.log.GetLog(end.Index+1, &entry); errors.Is(err, raft.ErrLogNotFound) {
			return end, fmt.Errorf("%s: %w: entry %d is missing", dir, envelope.ErrDamaged, end.Index+1)
		} else if err != nil {
			return end, err
		}
		if end = (End{entry.Term, entry.Index}); entry.Type == raft.LogCommand {
			if _, err := machine.Apply(entry.Index, entry.Data); err != nil {
				return end, fmt.Errorf("%s: apply entry %d: %w", dir, entry.Index, err)
			}
		}
	}
	return end, ctx.Err()
}

// Refound makes a directory hold a lone voter with a machine's state, which is as of some
// end. A replica that is there is replaced in one step: Replay finds either, after a crash.
func Refound(ctx context.Context, fsys vfs.FS, dir, id string, machine StateMachine, end End) (err error) {
	d, err := openDirectory(fsys, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.log.close()) }()
	first, last := d.log.bounds()
	index := max(end.Index, last) + 1
	if s := d.snapshots.current(); s != nil {
		index = max(index, s.Index+1)
	}
	term, _ := d.stable.GetUint64([]byte(termKey)) // 0 if there is none
	term = max(term, end.Term, 1)
	if err := d.stable.SetUint64([]byte(termKey), term); err != nil {
		return err
	}
	alone := raft.Configuration{Servers: []raft.Server{{Suffrage: raft.Voter, ID: raft.ServerID(id), Address: raft.ServerAddress(id)}}}
	sink, err := d.snapshots.Create(raft.SnapshotVersionMax, index, term, alone, index, nil)
	if err != nil {
		return err
	}
	snapshot, err := machine.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Release()
	if err := sink.(*snapshotSink).save(ctx, snapshot); err != nil {
		return err
	}
	if err := d.log.DeleteRange(first, last); err != nil {
		return err
	}
	return d.stable.Set([]byte(idKey), []byte(id))
}
