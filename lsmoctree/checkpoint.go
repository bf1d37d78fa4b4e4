package lsmoctree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

// Checkpoint is a store as it stood at one moment. Later writes, deletes and
// merges do not change it.
type Checkpoint struct {
	store    *Store
	trees    []heldTree
	released bool
}

type heldTree struct {
	tree    *Tree
	names   []string
	deletes []predicate
	layers  []layer
}

// Checkpoint freezes every C0 and holds every run. It does no I/O, so it can be
// called between two writes to mark an exact place in the caller's log. A write
// or delete that is in progress is in the checkpoint whole or not at all. The
// caller must Release the checkpoint.
func (s *Store) Checkpoint() *Checkpoint {
	c := &Checkpoint{store: s}
	for _, t := range s.sortedTrees() {
		t.writing.Lock()
		s.engine.mu.Lock()
		if t.freezeLocked(); !t.dropped {
			layers := t.holdLocked(t.runs)
			forgetC0s(layers)
			c.trees = append(c.trees, heldTree{tree: t, names: t.names, deletes: t.deletes, layers: layers})
		}
		s.engine.mu.Unlock()
		t.writing.Unlock()
	}
	return c
}

// Release lets go of the checkpoint's runs. What Save wrote stays. It must not be
// called during Save.
func (c *Checkpoint) Release() {
	for _, held := range c.trees {
		c.store.engine.release(held.layers)
	}
	c.trees, c.released = nil, true
}

// Points yields all that a tree held at the checkpoint, as Tree.Search would, and
// nothing for a tree that was not there. It must end before Release is called.
func (c *Checkpoint) Points(ctx context.Context, tree uint64) iter.Seq2[*point.Batch, error] {
	i, found := slices.BinarySearchFunc(c.trees, tree, func(held heldTree, id uint64) int { return cmp.Compare(held.tree.id, id) })
	if !found {
		return func(func(*point.Batch, error) bool) {}
	}
	held := c.trees[i]
	return held.tree.search(ctx, func() (view, error) { return c.store.reopen(held.layers) }, query.Selection{}, query.Attrs{}, nil, new(Cursor), nil)
}

// Save makes the checkpoint durable in dir, for Engine.Open. It copies no data:
// it rolls the frozen C0s, hard-links the tables and writes a manifest, last, so a
// directory with a manifest is whole. Dir is made if need be, and must not hold
// another checkpoint.
func (c *Checkpoint) Save(ctx context.Context, dir string) error {
	e := c.store.engine
	if err := c.begin(); err != nil {
		return err
	}
	defer c.store.working.Done()

	path := filepath.Join(dir, manifestName)
	if err := vfs.MakeDir(e.fs, dir); err != nil {
		return err
	}
	if names, err := e.fs.List(dir); err != nil || slices.Contains(names, manifestName) {
		return cmp.Or(err, fmt.Errorf("%s holds a checkpoint already", dir))
	}
	if err := c.rollSmall(ctx); err != nil {
		return err
	}
	var m manifest
	linked := make(map[*table]struct{})
	for _, held := range c.trees {
		tree := describeTree(held)
		for _, l := range held.layers {
			t, err := l.run.roll(ctx)
			if err == nil {
				err = e.fs.Link(t.path, filepath.Join(dir, filepath.Base(t.path)))
			}
			if err != nil {
				return err
			}
			linked[t] = struct{}{}
			tree.Tables = append(tree.Tables, describeTable(t, len(held.deletes)-len(l.deletes)))
		}
		m.Trees = append(m.Trees, tree)
	}
	if err := e.fs.SyncDir(dir); err != nil {
		return err
	}
	if err := writeManifest(e.fs, path, m); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	c.store.saved = linked
	return nil
}

// rollSmall rolls the small C0s several at a time, since each waits for its sync longer than it works.
func (c *Checkpoint) rollSmall(ctx context.Context) error {
	const atOnce = 8
	e := c.store.engine
	var small []*run
	e.mu.Lock()
	for _, held := range c.trees {
		for _, l := range held.layers {
			if l.run.c0 != nil && l.run.c0.bytes <= e.c0Limit()/atOnce {
				small = append(small, l.run)
			}
		}
	}
	e.mu.Unlock()
	if len(small) < atOnce {
		return nil
	}
	rolls, ctx := errgroup.WithContext(ctx)
	rolls.SetLimit(atOnce)
	for i := 0; i < len(small) && ctx.Err() == nil; i++ {
		rolls.Go(func() error {
			_, err := small[i].roll(ctx)
			return err
		})
	}
	return rolls.Wait()
}

// begin counts a save as work in progress. A store that is closed by now may have
// been closing when the checkpoint was taken, with some of its trees gone.
func (c *Checkpoint) begin() error {
	c.store.engine.mu.Lock()
	defer c.store.engine.mu.Unlock()
	switch {
	case c.released:
		return errors.New("the checkpoint was released")
	case c.store.closed.Load():
		return ErrClosed
	}
	c.store.working.Add(1)
	return nil
}

// restore adds a tree from the manifest of the checkpoint in dir.
func (s *Store) restore(saved manifestTree, dir string) error {
	t := s.newTree(saved.ID, saved.shape())
	t.names = saved.Attrs
	for _, d := range saved.Deletes {
		t.deletes = append(t.deletes, d.predicate())
	}
	for _, entry := range saved.Tables {
		table := entry.table(s.dir)
		err := s.engine.fs.Link(filepath.Join(dir, entry.Name), table.path)
		missing := errors.Is(err, fs.ErrNotExist)
		if missing { // an empty file stands in, and fails just the searches that meet it
			err = vfs.WriteFile(s.engine.fs, table.path, nil)
		}
		if err != nil {
			return err
		}
		s.saved[table] = struct{}{}
		t.runs = append(t.runs, &run{tree: t, firstDelete: entry.FirstDelete, holders: 1, table: table, damaged: missing})
	}
	s.trees[t.id] = t
	return nil
}
