package raftnode

import (
	"context"
	"errors"
	"runtime"
	"sync"

	"github.com/hashicorp/raft"
)

// life lasts until the replica is closed or first fails, and keeps the reason.
type life struct {
	ctx  context.Context
	stop context.CancelCauseFunc

	halted     chan struct{} // closed once halt has ended a goroutine of raft's
	markHalted func()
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

// stoppingLog is a log whose failures stop the replica. Only raft may call it.
type stoppingLog struct {
	*segmentLog
	snapshots *snapshotStore
	life      *life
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

func (l stoppingLog) StoreLog(entry *raft.Log) error {
	return l.life.check(l.segmentLog.StoreLog(entry))
}

func (l stoppingLog) StoreLogs(entries []*raft.Log) error {
	return l.life.check(l.segmentLog.StoreLogs(entries))
}

func (l stoppingLog) DeleteRange(from, to uint64) error {
	return l.life.check(l.segmentLog.DeleteRange(from, to))
}

// stoppingStable is a stable store whose failures stop the replica. Only raft may call it.
type stoppingStable struct {
	*stableStore
	life *life
}

func (s stoppingStable) Set(key, value []byte) error {
	s.life.halt(s.stableStore.Set(key, value))
	return nil
}

func (s stoppingStable) SetUint64(key []byte, value uint64) error {
	s.life.halt(s.stableStore.SetUint64(key, value))
	return nil
}
