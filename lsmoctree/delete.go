package lsmoctree

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/query"
)

// Delete removes the selected points: from answers at once, and from files when
// merges reach them. Points written afterwards are not affected. The selection may
// not filter by attribute, since versions of a point could then fare differently.
// Its IDs are kept, and must not change: trees that share them store them once.
func (t *Tree) Delete(s query.Selection) error { return t.DeleteAlong(s, hilbert.All()) }

// DeleteAlong is Delete for only the points whose Hilbert values are in a range.
func (t *Tree) DeleteAlong(s query.Selection, values hilbert.Range) error {
	if len(s.Where) > 0 {
		return errors.New("a delete selects by id, region and time, not by attribute")
	}
	if err := s.Validate(); err != nil {
		return err
	}
	deleted := predicateOf(s)
	if values != hilbert.All() {
		deleted.curve = &values
	}
	return t.hide(deleted, false)
}

// Expire deletes the points before a time, and lets a Feed go on. Whoever takes
// the feed may so be left with some of them, and must expire them too.
func (t *Tree) Expire(before int64) error {
	return t.hide(predicateOf(query.Selection{To: new(time.UnixMicro(before))}), true)
}

func (t *Tree) hide(deleted predicate, spareFeed bool) error {
	e := t.store.engine
	t.writing.Lock()
	defer t.writing.Unlock()
	if t.dropped {
		return ErrClosed
	}
	e.mu.Lock()
	all, found := t.boundsLocked()
	e.mu.Unlock()
	// This may index a polygon, which other trees must not wait for. No write can widen the bounds meanwhile.
	if !found || deleted.relate(all) == geo.Outside {
		return nil
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	t.freezeLocked()
	if len(t.deletes) == 0 {
		t.oldestDelete = time.Now()
	}
	t.deletes, t.changes, t.removals = append(t.deletes, deleted), t.changes+1, t.removals+1
	t.forgetDeletesLocked() // a merge may just have left no run
	if spareFeed && t.feed != nil {
		t.feed.endDelete++
	}
	e.untidy[t] = struct{}{}
	wake(e.mergeWanted)
	return nil
}

func (t *Tree) endDeleteLocked() int { return t.firstDelete + len(t.deletes) }

// forgetDeletesLocked drops the deletes that every run has applied.
func (t *Tree) forgetDeletesLocked() {
	needed := t.endDeleteLocked()
	for _, r := range t.runs {
		needed = min(needed, r.firstDelete)
	}
	t.deletes, t.firstDelete = slices.Clone(t.deletes[needed-t.firstDelete:]), needed
}

// AwaitRemovals returns once the tables that were merged away or dropped before the
// call have left the store's directory. Each stays while a read or a checkpoint holds it.
func (s *Store) AwaitRemovals(ctx context.Context) error {
	const lookEvery = 10 * time.Millisecond
	waiting, err := s.strayTables()
	for err == nil && len(waiting) > 0 {
		if !wait.For(ctx, lookEvery) {
			return ctx.Err()
		}
		var stray []string
		stray, err = s.strayTables()
		waiting = slices.DeleteFunc(waiting, func(name string) bool { return !slices.Contains(stray, name) })
	}
	return err
}

// strayTables names the files that are in no tree: any more, or yet.
func (s *Store) strayTables() ([]string, error) {
	names, err := s.engine.fs.List(s.dir)
	used := make(map[string]bool)
	note := func(t *Tree) {
		for _, r := range t.runs {
			if r.table != nil {
				used[filepath.Base(r.table.path)] = true
			}
		}
	}
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	for _, t := range s.trees {
		note(t)
	}
	for t := range s.aside {
		note(t)
	}
	return slices.DeleteFunc(names, func(name string) bool { return used[name] || !strings.HasSuffix(name, tableSuffix) }), err
}
