package lsmoctree

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// When tables are merged.
const (
	// A tier is minTier to maxTier adjacent tables, none more than twice the size
	// of the newer ones together. Merging tiers rewrites a point a logarithmic
	// number of times, and keeps a logarithmic number of runs.
	minTier = 4
	maxTier = 16

	// stallRuns is where writes to a tree wait for its merges, since every run makes
	// searches slower.
	stallRuns = 24

	// A tree is merged to one table when it has had no write for quietAfter, when a
	// delete has waited that long to be applied, or when maxDeletes are waiting.
	quietAfter = 10 * time.Minute
	maxDeletes = 64

	// mergeRetry is how long a tree is left alone after a merge fails, and how often
	// the merger looks for quiet trees.
	mergeRetry = time.Minute
)

// pickTier returns the newest tier, as [from, to), among runs of the given sizes,
// newest first. A run of size 0 cannot be merged. From == to if there is no tier.
func pickTier(sizes []int64) (from, to int) {
	for from = range sizes {
		sum := sizes[from]
		for to = from + 1; to < min(len(sizes), from+maxTier) && sizes[to] > 0 && sizes[to] <= 2*sum; to++ {
			sum += sizes[to]
		}
		if to-from >= minTier {
			return from, to
		}
	}
	return 0, 0
}

// tierLocked returns the runs that the merger should merge now, if any.
func (t *Tree) tierLocked(now time.Time) []*run {
	if len(t.runs) < minTier || now.Before(t.mergeAfter) {
		return nil
	}
	sizes := make([]int64, len(t.runs))
	for i, r := range t.runs {
		if r.table != nil && !r.damaged {
			sizes[i] = r.table.bytes
		}
	}
	fresh := 0 // a tier that crossed this border would make a feed repeat old points
	if t.feed != nil {
		fresh = t.newerThanLocked(t.feed.handed)
	}
	if from, to := pickTier(sizes[:fresh]); from < to {
		return t.runs[from:to]
	}
	from, to := pickTier(sizes[fresh:])
	return t.runs[fresh+from : fresh+to]
}

func (t *Tree) tidyLocked() bool {
	return len(t.runs) == 0 || len(t.runs) == 1 && t.runs[0].table != nil && len(t.deletes) == 0
}

func (t *Tree) dueToCompactLocked(now time.Time) bool {
	if now.Before(t.mergeAfter) || t.feed != nil || t.damagedLocked() {
		return false
	}
	return now.Sub(t.lastWrite) >= quietAfter || len(t.deletes) >= maxDeletes ||
		len(t.deletes) > 0 && now.Sub(t.oldestDelete) >= quietAfter
}

func (e *Engine) mergeInBackground(ctx context.Context) {
	ticker := time.NewTicker(mergeRetry)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.mergeWanted:
		case <-ticker.C:
		}
		for more := true; more && ctx.Err() == nil; {
			more = e.mergeNext(ctx)
		}
	}
}

// mergeNext does the most pressing merge, and reports false if there was none.
func (e *Engine) mergeNext(ctx context.Context) bool {
	t, compact := e.nextMerge()
	if t == nil {
		return false
	}
	var err error
	if compact {
		err = t.Compact(ctx)
	} else {
		err = t.merge(ctx, func() []*run { return t.tierLocked(time.Now()) })
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, ErrClosed) {
		e.logger.Error("a merge failed; its tables are kept", "error", err)
		e.mu.Lock()
		defer e.mu.Unlock()
		t.mergeAfter = time.Now().Add(mergeRetry)
		e.progress.Broadcast()
	}
	return true
}

// nextMerge chooses, of the trees that have a tier, the one with most runs; or
// else one that is due to be compacted.
func (e *Engine) nextMerge() (next *Tree, compact bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := time.Now()
	var due *Tree
	for t := range e.untidy {
		switch {
		case t.tidyLocked():
			delete(e.untidy, t)
		case len(t.tierLocked(now)) > 0 && (next == nil || len(t.runs) > len(next.runs)):
			next = t
		case t.dueToCompactLocked(now):
			due = t
		}
	}
	if next != nil {
		return next, false
	}
	return due, true
}

// Compact merges all that was written before the call to one table, and so
// removes what was deleted or rewritten from the tree's files.
func (t *Tree) Compact(ctx context.Context) error {
	if err := t.rollAll(ctx); err != nil {
		return err
	}
	return t.merge(ctx, func() []*run {
		from := len(t.runs)
		for from > 0 && t.runs[from-1].table != nil {
			from--
		}
		if runs := t.runs[from:]; len(runs) > 1 || len(runs) == 1 && runs[0].firstDelete < t.endDeleteLocked() {
			return runs
		}
		return nil
	})
}

func (t *Tree) lockMerges(ctx context.Context) (unlock func(), err error) {
	select {
	case t.merging <- struct{}{}:
		return func() { <-t.merging }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// merge replaces some adjacent tables by one. Pick chooses them, under the engine's mu.
func (t *Tree) merge(ctx context.Context, pick func() []*run) error {
	e := t.store.engine
	unlock, err := t.lockMerges(ctx)
	if err != nil {
		return err
	}
	defer unlock()

	e.mu.Lock()
	runs := pick()
	view, err := t.viewLocked(runs)
	e.mu.Unlock()
	if err != nil {
		return err
	}
	defer view.release()
	if len(runs) == 0 {
		return nil
	}

	merged, stats, err := t.writeTable(ctx, view.layers)
	if err != nil {
		t.markDamaged(err)
		return fmt.Errorf("merge of tree %d: %w", t.id, err)
	}
	e.logger.Debug("merged", "tree", t.id, "tables", len(runs), "points_decoded", stats.PointsRead)
	return t.replace(view, merged)
}

// replace swaps a view's runs for the table merged from them, which is nil if
// nothing was left. Since the view, runs were added only in front of them.
func (t *Tree) replace(old view, merged *table) error {
	var replacement []*run
	if merged != nil {
		replacement = []*run{{tree: t, number: old.layers[0].run.number, firstDelete: old.endDelete, holders: 1, table: merged}}
	}
	e := t.store.engine
	e.mu.Lock()
	if t.dropped {
		e.mu.Unlock()
		e.release(layersOf(replacement))
		return ErrClosed
	}
	if e.done.Merges++; merged != nil {
		e.done.MergedBytes += merged.bytes
	}
	at := slices.Index(t.runs, old.layers[0].run)
	t.runs = slices.Concat(t.runs[:at], replacement, t.runs[at+len(old.layers):])
	t.forgetDeletesLocked()
	e.progress.Broadcast()
	e.mu.Unlock()
	e.release(old.layers) // the tree's own hold
	return nil
}
