package lsmoctree

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/octrail/octrail/point"
)

// markDamaged notes a table that failed its checks, if that is what an error says.
// It is kept out of later tiers, so the tree's other tables are still merged.
func (t *Tree) markDamaged(err error) {
	if failed, ok := errors.AsType[*tableError](err); ok && errors.Is(err, ErrDamaged) {
		t.setDamaged(func(table *table) bool { return table == failed.table }, true)
	}
}

func (t *Tree) setDamaged(is func(*table) bool, damaged bool) {
	t.store.engine.mu.Lock()
	defer t.store.engine.mu.Unlock()
	for _, r := range t.runs {
		if r.table != nil && is(r.table) {
			r.damaged = damaged
		}
	}
}

func (t *Tree) damagedLocked() bool {
	return slices.ContainsFunc(t.runs, func(r *run) bool { return r.damaged })
}

// Suspect takes the table with a file name for damaged, until Verify finds it sound.
// It is for one whose copy has failed its checks elsewhere.
func (s *Store) Suspect(name string) {
	for _, t := range s.sortedTrees() {
		t.setDamaged(func(table *table) bool { return filepath.Base(table.path) == name }, true)
	}
}

// Damaged returns the trees in which any read has found a damaged table, in order.
func (s *Store) Damaged() (ids []uint64) {
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	for id, t := range s.trees {
		if t.damagedLocked() {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// Repair replaces what a tree holds by a sound copy from elsewhere, while writes go on.
//
// Fetch passes the copy's points to write. The copy must have every write and delete
// that this tree had at the call. It may have later ones too, if this tree has had
// them by the time that fetch returns: it goes beneath the runs that hold those.
func (t *Tree) Repair(ctx context.Context, fetch func(write func(*point.Batch) error) error) error {
	s, e := t.store, t.store.engine
	copied := s.newTree(t.id, t.shape)
	t.writing.Lock()
	e.mu.Lock()
	t.freezeLocked()
	replaced, firstDelete, closed := t.lastRun, t.endDeleteLocked(), t.dropped || s.closed.Load()
	s.aside[copied] = struct{}{}
	e.mu.Unlock()
	t.writing.Unlock()
	defer copied.drop()
	if closed {
		return ErrClosed
	}

	err := fetch(func(b *point.Batch) error {
		rejected, err := copied.Write(b)
		if len(rejected) > 0 {
			return fmt.Errorf("the copy is not of this tree: %w", rejected[0].Reason)
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := copied.Compact(ctx); err != nil {
		return err
	}
	unlock, err := t.lockMerges(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	old, err := t.adopt(copied, replaced, firstDelete)
	e.release(layersOf(old))
	return err
}

// adopt takes another tree's one table, if it has any, in place of the runs up to a
// number, which it returns for release.
func (t *Tree) adopt(from *Tree, replaced, firstDelete int) (old []*run, err error) {
	e := t.store.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case t.dropped || from.dropped:
		return nil, ErrClosed
	case firstDelete < t.firstDelete:
		return nil, errors.New("the tree has forgotten deletes that the copy may lack")
	}
	kept := t.newerThanLocked(replaced)
	old, t.runs = t.runs[kept:], slices.Clone(t.runs[:kept])
	for _, r := range from.runs {
		t.runs = append(t.runs, &run{tree: t, number: replaced, firstDelete: firstDelete, holders: 1, table: r.table})
	}
	from.runs, t.changes, t.removals = nil, t.changes+1, t.removals+1
	t.forgetDeletesLocked()
	e.untidy[t] = struct{}{}
	e.progress.Broadcast()
	return old, nil
}
