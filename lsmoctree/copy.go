package lsmoctree

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
)

// Source is a saved checkpoint that lies elsewhere, such as on another machine.
type Source struct {
	// Fetch writes one of the checkpoint's files to w.
	Fetch func(name string, w io.Writer) error

	// Local is a saved checkpoint on this file system, or "". Same reports whether it
	// holds a tree with the very points that the source's has, which then is not fetched.
	Local string
	Same  func(tree uint64) bool
	// Damaged lists the trees of Local whose tables must not be used, whatever Same says.
	Damaged []uint64
}

// Copy makes an existing directory a saved checkpoint with the points of another.
// It checks every table that it fetches, as Verify would. Tables that an
// unfinished Copy left in dir, or that Local has, are not fetched again,
// and all else there is removed.
func (e *Engine) Copy(ctx context.Context, dir string, from Source) error {
	m, local, err := e.readManifests(from)
	if err != nil {
		return err
	}
	isDamaged := func(tree manifestTree) bool { return slices.Contains(from.Damaged, tree.ID) }
	isSound := make(map[string]bool) // for each of Local's tables, whose name is never another's, and which never changes
	for _, tree := range local.Trees {
		for _, t := range tree.Tables {
			isSound[t.Name] = !isDamaged(tree)
		}
	}
	isLocal := make(map[string]bool) // for each table that the copy needs
	for i, tree := range m.Trees {
		j, found := slices.BinarySearchFunc(local.Trees, tree.ID, func(t manifestTree, id uint64) int { return cmp.Compare(t.ID, id) })
		if found && !isDamaged(tree) && from.Same(tree.ID) {
			m.Trees[i] = local.Trees[j]
		}
		for _, t := range m.Trees[i].Tables {
			isLocal[t.Name] = isSound[t.Name]
		}
	}
	present, err := e.fs.List(dir)
	present = slices.DeleteFunc(present, func(name string) bool {
		_, needed := isLocal[name]
		if sound, held := isSound[name]; needed && (sound || !held) { // an unfinished Copy may have linked a damaged one
			return false
		}
		err = errors.Join(err, e.fs.RemoveAll(filepath.Join(dir, name)))
		return true
	})
	for _, tree := range m.Trees {
		for _, t := range tree.Tables {
			switch _, isPresent := slices.BinarySearch(present, t.Name); {
			case err != nil || isPresent:
			case isLocal[t.Name]:
				err = e.fs.Link(filepath.Join(from.Local, t.Name), filepath.Join(dir, t.Name))
			default:
				err = e.fetchTable(ctx, t.table(dir), from)
			}
		}
	}
	if err != nil {
		return err
	}
	if err := e.fs.SyncDir(dir); err != nil {
		return err
	}
	return writeManifest(e.fs, filepath.Join(dir, manifestName), m)
}

func (e *Engine) readManifests(from Source) (theirs, local manifest, err error) {
	var fetched bytes.Buffer
	if err := from.Fetch(manifestName, &fetched); err != nil {
		return theirs, local, err
	}
	if theirs, err = openManifest(fetched.Bytes()); err != nil {
		return theirs, local, fmt.Errorf("the fetched manifest: %w", err)
	}
	if from.Local != "" {
		local, err = readManifest(e.fs, filepath.Join(from.Local, manifestName))
	}
	return theirs, local, err
}

// fetchTable gives a table its name only once it is synced and checked.
func (e *Engine) fetchTable(ctx context.Context, t *table, from Source) error {
	path := t.path
	t.path += ".tmp"
	f, err := e.fs.Create(t.path)
	if err != nil {
		return err
	}
	if err = from.Fetch(filepath.Base(path), io.NewOffsetWriter(f, 0)); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	if err := e.verifyTable(t, ctx.Err); err != nil {
		return err
	}
	return e.fs.Rename(t.path, path)
}
