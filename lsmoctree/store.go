package lsmoctree

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Store is a set of trees that are checkpointed together.
type Store struct {
	engine *Engine
	dir    string

	closed  atomic.Bool    // set under the engine's mu; walks poll it without
	working sync.WaitGroup // counts views, saves and drops; added to under mu, before Close waits

	// Guarded by the engine's mu.
	trees   map[uint64]*Tree
	aside   map[*Tree]struct{}  // those that no id finds, and no checkpoint holds
	saved   map[*table]struct{} // the tables of the last checkpoint that was saved or opened
	failure error               // of a roll
}

// Open returns a store that holds what a saved checkpoint does, or nothing if
// checkpoint is "". It reads no table, and changes nothing in the checkpoint.
//
// The store keeps its tables in dir, which must be on the checkpoint's file system
// and used for nothing else. Nothing there outlives the store: Open removes any
// tables that a crash left, and Close removes the rest.
func (e *Engine) Open(dir, checkpoint string) (*Store, error) {
	var saved manifest
	if checkpoint != "" {
		var err error
		if saved, err = readManifest(e.fs, filepath.Join(checkpoint, manifestName)); err != nil {
			return nil, err
		}
	}
	s := &Store{engine: e, dir: dir, trees: make(map[uint64]*Tree), aside: make(map[*Tree]struct{}), saved: make(map[*table]struct{})}
	if err := e.fs.MkdirAll(dir); err != nil {
		return nil, err
	}
	if err := s.removeTables(); err != nil {
		return nil, err
	}
	for _, tree := range saved.Trees {
		if err := s.restore(tree, checkpoint); err != nil {
			return nil, errors.Join(err, s.removeTables())
		}
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil, ErrClosed
	}
	e.stores[s] = struct{}{}
	for _, t := range s.trees {
		e.untidy[t] = struct{}{}
	}
	wake(e.mergeWanted)
	return s, nil
}

// removeTables removes the tables in the store's directory, unless they are a checkpoint's.
func (s *Store) removeTables() error {
	names, err := s.engine.fs.List(s.dir)
	if err != nil {
		return err
	}
	if slices.Contains(names, manifestName) {
		return fmt.Errorf("%s holds a checkpoint: a store needs a directory of its own", s.dir)
	}
	for _, name := range names {
		if strings.HasSuffix(name, tableSuffix) {
			err = errors.Join(err, s.engine.fs.RemoveAll(filepath.Join(s.dir, name)))
		}
	}
	return err
}

func (s *Store) newTree(id uint64, shape Shape) *Tree {
	now := time.Now()
	return &Tree{store: s, id: id, shape: shape, merging: make(chan struct{}, 1), lastWrite: now, oldestDelete: now}
}

// CreateTree adds an empty tree.
func (s *Store) CreateTree(id uint64, shape Shape) (*Tree, error) {
	if err := shape.validate(); err != nil {
		return nil, err
	}
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	switch {
	case s.closed.Load():
		return nil, ErrClosed
	case s.trees[id] != nil:
		return nil, fmt.Errorf("tree %d exists already", id)
	}
	s.trees[id] = s.newTree(id, shape)
	return s.trees[id], nil
}

// Tree returns the tree with the given id, or nil if there is none.
func (s *Store) Tree(id uint64) *Tree {
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	return s.trees[id]
}

// sortedTrees returns the trees, by id.
func (s *Store) sortedTrees() (trees []*Tree) {
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(s.trees)) {
		trees = append(trees, s.trees[id])
	}
	return trees
}

// RetireTree takes a tree out of the store and its later checkpoints. Those who
// have the tree can go on reading it, until drop is called or the store closes.
func (s *Store) RetireTree(id uint64) (drop func()) {
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	t := s.trees[id]
	if t == nil {
		return func() {}
	}
	delete(s.trees, id)
	delete(s.engine.untidy, t)
	s.aside[t] = struct{}{}
	return t.drop
}

// drop removes a tree that has been set aside.
func (t *Tree) drop() {
	e := t.store.engine
	t.writing.Lock()
	e.mu.Lock()
	runs := t.runs
	delete(t.store.aside, t)
	delete(e.untidy, t)
	t.runs, t.open, t.writer, t.dropped, t.removals = nil, nil, nil, true, t.removals+1
	e.progress.Broadcast()
	if len(runs) > 0 { // Close must not finish first: the next store may have the same file names
		t.store.working.Add(1)
		defer t.store.working.Done()
	}
	e.mu.Unlock()
	t.writing.Unlock()
	e.release(layersOf(runs))
}

// Garbage returns the bytes of the tables that were merged away or dropped since
// the last checkpoint was saved. Saving another and removing that one frees them.
func (s *Store) Garbage() (bytes int64) {
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	for t := range s.saved {
		bytes += t.bytes
	}
	for _, t := range s.trees {
		for _, r := range t.runs {
			if _, saved := s.saved[r.table]; saved {
				bytes -= r.table.bytes
			}
		}
	}
	return bytes
}

// Close ends the work in progress with ErrClosed, waits for it, and removes the
// store's tables. What no saved checkpoint holds is lost.
func (s *Store) Close() error {
	e := s.engine
	e.mu.Lock()
	wasClosed := s.closed.Swap(true)
	delete(e.stores, s)
	trees := slices.AppendSeq(slices.Collect(maps.Values(s.trees)), maps.Keys(s.aside))
	clear(s.trees)
	e.mu.Unlock()
	if wasClosed {
		return nil
	}
	for _, t := range trees {
		t.drop()
	}
	s.working.Wait()
	return s.removeTables()
}
