package lsmoctree

import (
	"slices"
	"sync"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

// Tree is an LSM-OCTree: the points of one time range, in a few runs.
type Tree struct {
	store *Store
	id    uint64
	shape Shape

	merging chan struct{} // holds a token during a merge: a tree has one at a time

	// writing puts writes, deletes and freezes in order.
	writing sync.Mutex
	writer  *c0Writer // of the open run

	// These are guarded by the engine's mu. The slices' elements never change, so a
	// reader keeps its slice without the lock.
	runs        []*run      // newest first
	deletes     []predicate // those that some run has yet to apply, oldest first
	firstDelete int         // the number of deletes[0]
	lastRun     int         // the number of the newest run that there has been
	feed        *Feed       // or nil
	changes     int64
	removals    int64

	// These change under both locks, and so may be read under either.
	open    *run     // the C0 that takes writes: runs[0], or nil
	names   []string // of every attribute ever written, sorted
	dropped bool

	// When to merge; guarded by the engine's mu. No answer depends on these.
	lastWrite, oldestDelete, mergeAfter time.Time
}

// Write stores a batch's points, each replacing any with its identity, and returns
// those that it rejects. Which those are depends only on the tree's earlier writes,
// so replicas agree. The batch is copied.
//
// Write waits while rolls or merges are too far behind. It fails, having stored
// nothing, if the batch is malformed, the tree is closed, or a roll has failed.
func (t *Tree) Write(b *point.Batch) ([]point.Rejection, error) {
	if err := b.Validate(); err != nil {
		return nil, err
	}
	if err := t.awaitRoom(); err != nil {
		return nil, err
	}
	t.writing.Lock()
	defer t.writing.Unlock()
	if t.dropped {
		return nil, ErrClosed
	}
	rejected, names := admit(b, t.shape, t.names)
	if len(rejected) == b.Len() {
		return rejected, nil
	}
	if t.writer == nil {
		t.writer = newC0Writer(t.shape, t.store.engine.leafPoints)
	}
	grown := t.writer.add(b.Without(rejected))

	e := t.store.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if t.open == nil {
		t.lastRun++
		t.open = &run{tree: t, number: t.lastRun, firstDelete: t.endDeleteLocked(), holders: 1}
		t.runs = slices.Concat([]*run{t.open}, t.runs)
		e.untidy[t] = struct{}{}
	}
	t.names, t.lastWrite, t.changes = names, time.Now(), t.changes+1
	if e.setC0Locked(t.open, grown); grown.bytes >= e.c0Limit() {
		t.freezeLocked()
	}
	return rejected, nil
}

// awaitRoom is the back-pressure. It waits only for work that the roller or the
// merger will surely do.
func (t *Tree) awaitRoom() error {
	e := t.store.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	for {
		switch {
		case t.dropped:
			return ErrClosed
		case t.store.failure != nil:
			return t.store.failure
		case e.c0Bytes > e.c0Budget && e.c0Bytes-e.stuckBytesLocked() > e.c0Budget:
			wake(e.rollWanted)
		case len(t.runs) >= stallRuns && len(t.tierLocked(time.Now())) > 0:
			wake(e.mergeWanted)
		default:
			return nil
		}
		began := time.Now()
		e.progress.Wait()
		e.done.Stalled += time.Since(began)
	}
}

// freeze ends writes to a run, if it is still the open C0.
func (t *Tree) freeze(r *run) {
	t.writing.Lock()
	defer t.writing.Unlock()
	t.store.engine.mu.Lock()
	defer t.store.engine.mu.Unlock()
	if r == t.open {
		t.freezeLocked()
	}
}

// freezeLocked needs both locks.
func (t *Tree) freezeLocked() {
	if t.open != nil {
		t.open, t.writer = nil, nil
		wake(t.store.engine.rollWanted)
	}
}

func (t *Tree) boundsLocked() (all bounds, found bool) {
	for i, r := range t.runs {
		b := layer{c0: r.c0, table: r.table}.bounds()
		if i > 0 {
			b = b.union(all)
		}
		all = b
	}
	return all, len(t.runs) > 0
}

// Summary is what is known of a tree without reading it.
type Summary struct {
	Tables int
	Bytes  int64 // in tables

	// Rows counts the points in tables, and Unrolled those in memory. A point is
	// counted again for each older or deleted version that no merge has removed yet.
	Rows, Unrolled int64
	Deletes        int // that no merge has applied yet

	// Changes rises at the moment that any write or delete can be seen. It starts anew when the tree is opened.
	Changes int64
	// Removals is the same in two summaries only if no point left the tree between them,
	// by a delete or a repair, or because it was dropped or closed.
	Removals int64

	// First, Last and Extent enclose every point, and are tight but for deletes that
	// no merge has applied yet. They mean nothing if the tree is Empty.
	Empty       bool
	First, Last int64
	Extent      geo.Box

	// Attrs names, in order, every attribute ever written. It must not be changed.
	Attrs []string
}

// Shape returns the one that the tree was created with.
func (t *Tree) Shape() Shape { return t.shape }

// Summary describes the tree as it is now.
func (t *Tree) Summary() Summary {
	t.store.engine.mu.Lock()
	defer t.store.engine.mu.Unlock()
	all, found := t.boundsLocked()
	s := Summary{Empty: !found, First: all.first, Last: all.last, Extent: all.box, Attrs: slices.Clip(t.names), Deletes: len(t.deletes), Changes: t.changes, Removals: t.removals}
	for _, r := range t.runs {
		if r.table != nil {
			s.Tables++
			s.Bytes += r.table.bytes
			s.Rows += r.table.points
		} else {
			s.Unrolled += r.c0.root.count
		}
	}
	return s
}
