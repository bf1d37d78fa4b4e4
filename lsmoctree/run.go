package lsmoctree

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

// run is a set of points of one age in a tree. It begins as a C0 and is rolled,
// in place, to a table with the same points; or it is born a table, by a merge.
// Its memory or file lasts while its tree, a view or a checkpoint holds it.
type run struct {
	tree *Tree

	// number is that of the newest C0 in it. A tree numbers its C0s from 1.
	number int

	// firstDelete numbers the first of the tree's deletes that hides points of this
	// run. Earlier ones came before its points, or were applied in making it.
	firstDelete int

	rolling sync.Mutex

	// Guarded by the engine's mu.
	holders int
	c0      *c0    // until it is rolled
	table   *table // from then on
	damaged bool   // a read has found it so
}

// layer is a run as it stood at one moment, with the deletes that then hid its points.
type layer struct {
	run     *run
	c0      *c0 // one of these two is nil
	table   *table
	deletes []predicate
}

func (l layer) bounds() bounds {
	if l.c0 != nil {
		return l.c0.root.bounds
	}
	return l.table.bounds
}

// view holds a tree's runs, newest first, for one piece of work, and keeps the
// store from closing under it.
type view struct {
	store     *Store
	layers    []layer
	endDelete int // the number of the first delete that came after
}

func (t *Tree) view() (view, error) {
	t.store.engine.mu.Lock()
	defer t.store.engine.mu.Unlock()
	return t.viewLocked(t.runs)
}

// viewLocked returns a view of some of the tree's runs.
func (t *Tree) viewLocked(runs []*run) (view, error) {
	if t.dropped || t.store.closed.Load() {
		return view{}, ErrClosed
	}
	t.store.working.Add(1)
	return view{store: t.store, layers: t.holdLocked(runs), endDelete: t.endDeleteLocked()}, nil
}

func (v view) release() {
	v.store.engine.release(v.layers)
	v.store.working.Done()
}

// holdLocked returns the layers of some of the tree's runs, which the caller must release.
func (t *Tree) holdLocked(runs []*run) []layer {
	layers := make([]layer, len(runs))
	for i, r := range runs {
		r.holders++
		layers[i] = layer{run: r, c0: r.c0, table: r.table, deletes: t.deletes[r.firstDelete-t.firstDelete:]}
	}
	return layers
}

// forgetC0s lets the memory of C0s that are held for long go when they are rolled.
// Such layers are read through reopen.
func forgetC0s(layers []layer) {
	for i := range layers {
		layers[i].c0 = nil
	}
}

// reopen shows held runs as they now lie, in memory or rolled.
func (s *Store) reopen(held []layer) (view, error) {
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	if s.closed.Load() {
		return view{}, ErrClosed
	}
	s.working.Add(1)
	layers := slices.Clone(held)
	for i, l := range layers {
		l.run.holders++
		layers[i].c0, layers[i].table = l.run.c0, l.run.table
	}
	return view{store: s, layers: layers}, nil
}

// layersOf wraps runs that are held already, for release.
func layersOf(runs []*run) []layer {
	layers := make([]layer, len(runs))
	for i, r := range runs {
		layers[i].run = r
	}
	return layers
}

// release lets go of some runs, and frees those that nothing else holds.
func (e *Engine) release(layers []layer) {
	var unused []*table
	e.mu.Lock()
	for _, l := range layers {
		if l.run.holders--; l.run.holders > 0 {
			continue
		}
		if l.run.c0 != nil {
			e.setC0Locked(l.run, nil)
		} else {
			unused = append(unused, l.run.table)
		}
	}
	e.mu.Unlock()

	for _, t := range unused {
		e.forget(t)
		if err := e.fs.RemoveAll(t.path); err != nil {
			e.logger.Warn("an unused table stays until the store is next opened", "error", err)
		}
	}
}

// roll makes a frozen run a table, if it is not one yet, and returns that. The
// caller must hold the run. Deletes are not applied: the table must hold what the
// C0 did, for a checkpoint from before a delete may be waiting for it.
func (r *run) roll(ctx context.Context) (*table, error) {
	e := r.tree.store.engine
	r.rolling.Lock()
	defer r.rolling.Unlock()

	e.mu.Lock()
	frozen, rolled := r.c0, r.table
	e.mu.Unlock()
	if rolled != nil {
		return rolled, nil
	}
	rolled, _, err := r.tree.writeTable(ctx, []layer{{run: r, c0: frozen}})
	if err != nil {
		return nil, fmt.Errorf("roll of tree %d: %w", r.tree.id, err)
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	r.table = rolled
	e.done.Rolls, e.done.RolledBytes = e.done.Rolls+1, e.done.RolledBytes+rolled.bytes
	if e.setC0Locked(r, nil); len(r.tree.runs) >= minTier { // the merger looks at every tree
		wake(e.mergeWanted)
	}
	return rolled, nil
}
