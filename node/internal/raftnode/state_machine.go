package raftnode

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/octrail/octrail/internal/vfs"
)

// StateMachine is what a group replicates. But for Copy, its methods are called
// one at a time, and an error from any of them stops the replica.
type StateMachine interface {
	// Restore replaces the whole state by a snapshot: the directory and the state
	// that Save made. Open calls it before anything else, with "" and nil if there
	// is no snapshot. The directory goes when a newer snapshot is saved, so files
	// to be kept must be linked elsewhere.
	Restore(dir string, state []byte) error

	// Apply applies a committed entry, which it may keep but not change, and gives
	// the proposer's result. A refusal that every replica would make alike is a
	// result; an error means that this replica cannot go on.
	Apply(index uint64, data []byte) (result any, err error)

	// Snapshot pins the state as of the last entry applied. Apply waits for it, so
	// slow work belongs in Save.
	Snapshot() (Snapshot, error)

	// Copy fills to.Dir with the files of a leader's snapshot, whose state is
	// to.State, and checks and syncs them. It gets them from fetch or, where they are
	// as good, from own: this replica's snapshot, whose Dir is "" if it has none. The
	// directory may hold what an earlier call left.
	Copy(ctx context.Context, to, own Saved, fetch func(name string, w io.Writer) error) error
}

// Saved is a snapshot on disk.
type Saved struct {
	Dir   string
	State []byte
}

// Snapshot is a pinned state. It is saved while later entries are applied.
type Snapshot interface {
	// Save returns the state that is small enough for memory. It may put more in
	// files in dir, an empty directory that is renamed afterwards; it must sync
	// those, and name none SNAPSHOT. The context ends when the replica stops.
	Save(ctx context.Context, dir string) (state []byte, err error)

	// Release is called last, whether or not Save was.
	Release()
}

// fsm is a StateMachine as raft wants it.
type fsm struct {
	machine       StateMachine
	life          *life
	snapshotBytes int64
	appliedBytes  atomic.Int64  // since the last snapshot
	snapshotDue   chan struct{} // a hint to look at wantsSnapshot

	applied  atomic.Uint64 // the index of the last entry, or of the snapshot
	mu       sync.Mutex
	members  []raft.Server // as of applied
	advanced chan struct{} // closed when applied changes; nil if nobody waits
}

func (f *fsm) advance(index uint64) {
	f.applied.Store(index)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.advanced != nil {
		close(f.advanced)
		f.advanced = nil
	}
}

// await waits for something that applying entries brings about.
func (f *fsm) await(ctx context.Context, done func() bool) error {
	for !done() {
		f.mu.Lock()
		if f.advanced == nil {
			f.advanced = make(chan struct{})
		}
		advanced := f.advanced
		f.mu.Unlock()
		if done() {
			break
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return ctx.Err()
		case <-f.life.ctx.Done():
			return f.life.err()
		}
	}
	return nil
}

// StoreConfiguration must be here, or raft would refuse a snapshot for as long as
// the last entry is a change of members.
func (f *fsm) StoreConfiguration(index uint64, c raft.Configuration) {
	f.advanceMembers(index, c.Servers)
}

func (f *fsm) advanceMembers(index uint64, members []raft.Server) {
	f.mu.Lock()
	f.members = members
	f.mu.Unlock()
	f.advance(index)
}

func (f *fsm) hasApplied(members []raft.Server) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Equal(f.members, members)
}

// notApplied is the result of an entry that came after the replica stopped.
type notApplied struct{}

func (f *fsm) wantsSnapshot() bool { return f.appliedBytes.Load() >= f.snapshotBytes }

func (f *fsm) Apply(entry *raft.Log) any {
	if f.life.err() != nil {
		return notApplied{}
	}
	result, err := f.machine.Apply(entry.Index, entry.Data)
	if err != nil {
		f.life.stop(fmt.Errorf("apply entry %d: %w", entry.Index, err))
		return notApplied{}
	}
	f.advance(entry.Index)
	if f.appliedBytes.Add(int64(entryBytes(entry))); f.wantsSnapshot() {
		select {
		case f.snapshotDue <- struct{}{}:
		default:
		}
	}
	return result
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	// Raft counts the entries that Apply skipped, and would delete them.
	if err := f.life.err(); err != nil {
		return nil, err
	}
	snapshot, err := f.machine.Snapshot()
	if err != nil {
		return nil, f.life.check(fmt.Errorf("snapshot: %w", err))
	}
	f.appliedBytes.Store(0)
	return fsmSnapshot{Snapshot: snapshot, life: f.life}, nil
}

// Restore takes a snapshot that a leader sent.
func (f *fsm) Restore(stream io.ReadCloser) error {
	source := stream.(raft.ReadCloserWrapper).WrappedReadCloser().(*snapshotSource)
	f.appliedBytes.Store(0)
	if err := f.life.check(f.machine.Restore(source.Dir, source.State)); err != nil {
		return err
	}
	f.advanceMembers(source.meta.Index, source.meta.Servers)
	return nil
}

type fsmSnapshot struct {
	Snapshot
	life *life
}

func (s fsmSnapshot) Persist(sink raft.SnapshotSink) error {
	if err := sink.(*snapshotSink).save(s.life.ctx, s.Snapshot); vfs.IsFull(err) {
		return err // the log is kept, so nothing is lost
	} else if err != nil {
		return s.life.check(fmt.Errorf("save snapshot %s: %w", sink.ID(), err))
	}
	return nil
}
