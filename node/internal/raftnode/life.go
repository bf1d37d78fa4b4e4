package raftnode

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/wait"
)

// roomEvery is how often a full disk is tried again.
const roomEvery = 200 * time.Millisecond

// life lasts until the replica is closed or first fails, and keeps the reason.
type life struct {
	ctx  context.Context
	stop context.CancelCauseFunc

	halted     chan struct{} // closed once halt has ended a goroutine of raft's
	markHalted func()

	stalled atomic.Int32 // goroutines of raft's that are waiting for room on the disk
	opening atomic.Bool  // Open has not returned, so nobody could be told of such a wait
}

func newLife() *life {
	l := &life{halted: make(chan struct{})}
	l.ctx, l.stop = context.WithCancelCause(context.Background())
	l.markHalted = sync.OnceFunc(func() { close(l.halted) })
	return l
}

func (l *life) err() error { return context.Cause(l.ctx) }

// check stops the replica if err is not nil, and returns err.
func (l *life) check(err error) error {
	if err != nil {
		l.stop(err)
	}
	return err
}

// awaitRoom waits until a full disk is worth trying again, and reports false if the replica stops first.
func (l *life) awaitRoom(full error) bool {
	if l.opening.Load() {
		l.stop(full)
	}
	l.stalled.Add(1)
	defer l.stalled.Add(-1)
	return wait.For(l.ctx, roomEvery)
}

// halt stops the replica if err is not nil, and then ends the calling goroutine.
//
// Raft panics when it cannot store its term or read a committed entry, which
// would take down every group in the process, and no answer but the truth is safe
// to give it. So those calls do not return. Raft's deferred calls still run, and
// its Shutdown still finishes.
func (l *life) halt(err error) {
	if err != nil {
		l.stop(err)
		l.markHalted()
		runtime.Goexit()
	}
}

// Stalled reports whether the replica is waiting for room on the disk.
func (h *Host) Stalled() bool { return h.life.stalled.Load() > 0 }

// admitBulk refuses a frame with bulk entries that there is no room for.
func (c Config) admitBulk(entries []*raft.Log) error {
	if c.RoomForBulk == nil {
		return nil
	}
	var bytes int64
	for _, entry := range entries {
		bytes += int64(entryBytes(entry))
	}
	err := c.RoomForBulk(bytes)
	if err != nil && slices.ContainsFunc(entries, func(e *raft.Log) bool { return e.Type == raft.LogCommand && c.IsBulk(e.Data) }) {
		return err
	}
	return nil
}

// stoppingLog is a log whose failures stop the replica. Only raft may call it.
type stoppingLog struct {
	*segmentLog
	snapshots *snapshotStore
	life      *life
	leads     func() bool
	admit     func([]*raft.Log) error
}

func (l stoppingLog) GetLog(index uint64, entry *raft.Log) error {
	err := l.segmentLog.GetLog(index, entry)
	if !errors.Is(err, raft.ErrLogNotFound) {
		l.life.halt(err)
		return nil
	}
	// After taking a leader's snapshot raft empties the log, but believes that it
	// still ends where it did. If that is past the snapshot, it would refuse every
	// entry that it cannot compare with the old one. One of no term differs from all.
	if _, last := l.bounds(); last == 0 {
		if s := l.snapshots.current(); s != nil && index > s.Index {
			*entry = raft.Log{Index: index, Type: raft.LogNoop}
			return nil
		}
	}
	return err
}

func (l stoppingLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs waits for room on a full disk, unless it is a leader with proposals. Told of
// the failure, that steps down for one that has room. Raft would mishandle it
// anywhere else: in a change of members, or after it has cut a follower's log.
func (l stoppingLog) StoreLogs(entries []*raft.Log) error {
	for {
		err := undone(l.admit(entries), nil)
		if err == nil {
			err = l.segmentLog.StoreLogs(entries)
		}
		if _, undone := errors.AsType[noRoom](err); !undone {
			return l.life.check(err)
		}
		changesMembers := slices.ContainsFunc(entries, func(e *raft.Log) bool { return e.Type == raft.LogConfiguration })
		if l.leads() && !changesMembers && !l.life.opening.Load() || !l.life.awaitRoom(err) {
			return err
		}
	}
}

func (l stoppingLog) DeleteRange(from, to uint64) error {
	for {
		err := l.segmentLog.DeleteRange(from, to)
		if _, undone := errors.AsType[noRoom](err); !undone || !l.life.awaitRoom(err) {
			return l.life.check(err)
		}
	}
}

// stoppingStable is a stable store whose failures stop the replica, but for a full
// disk, which it waits out. Only raft may call it.
type stoppingStable struct {
	*stableStore
	life *life
}

func (s stoppingStable) Set(key, value []byte) error {
	err := s.stableStore.Set(key, value)
	for vfs.IsFull(err) && s.life.awaitRoom(err) {
		err = s.stableStore.Set(key, value)
	}
	s.life.halt(err)
	return nil
}

func (s stoppingStable) SetUint64(key []byte, value uint64) error {
	return s.Set(key, strconv.AppendUint(nil, value, 10))
}
