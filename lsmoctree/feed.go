package lsmoctree

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// Feed hands over a tree's points while writes go on, in rounds: first all of them,
// and then those written since the round before. Whoever writes the rounds to
// another tree, in order, ends with the same points.
//
// A round is the runs that the last one lacked, so a backlog costs no memory.
type Feed struct {
	tree *Tree

	// Guarded by the engine's mu.
	handed    int // the number of the newest run that a round has had; -1 before the first
	endDelete int
}

// Feed begins a feed, which the caller must close. A tree has one at a time, and
// this ends any other.
func (t *Tree) Feed() *Feed {
	t.store.engine.mu.Lock()
	defer t.store.engine.mu.Unlock()
	t.feed = &Feed{tree: t, handed: -1, endDelete: t.endDeleteLocked()}
	return t.feed
}

// Close lets merges join the runs that were handed over with those that were not.
func (f *Feed) Close() {
	e := f.tree.store.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if f.tree.feed == f {
		f.tree.feed = nil
		wake(e.mergeWanted)
	}
}

// Next yields a round, as Tree.Search would. It may repeat points of earlier ones.
// It fails once the tree has had a delete, which those may have missed. After a
// round that did not reach its end, the feed is of no more use.
func (f *Feed) Next(ctx context.Context) iter.Seq2[*point.Batch, error] {
	return func(yield func(*point.Batch, error) bool) {
		round, err := f.hold()
		if err != nil {
			yield(nil, err)
			return
		}
		defer round.release()
		look := func() (view, error) { return round.store.reopen(round.layers) }
		f.tree.search(ctx, look, query.Selection{}, query.Attrs{}, nil, new(Cursor), nil)(yield)
	}
}

func (f *Feed) hold() (view, error) {
	t := f.tree
	t.writing.Lock()
	defer t.writing.Unlock()
	t.store.engine.mu.Lock()
	defer t.store.engine.mu.Unlock()
	switch {
	case t.feed != f:
		return view{}, ErrClosed
	case t.endDeleteLocked() != f.endDelete:
		return view{}, errors.New("points were deleted meanwhile")
	}
	t.freezeLocked()
	round, err := t.viewLocked(t.runs[:t.newerThanLocked(f.handed)])
	f.handed = t.lastRun
	forgetC0s(round.layers)
	return round, err
}

// newerThanLocked returns how many runs hold writes that came after the run with a number.
func (t *Tree) newerThanLocked(number int) int {
	if n := slices.IndexFunc(t.runs, func(r *run) bool { return r.number <= number }); n >= 0 {
		return n
	}
	return len(t.runs)
}
