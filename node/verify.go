package node

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/octrail/octrail/node/internal/group"
)

// verifyFiles checks the files that the next start would read: the identity, and
// each replica's log, vote and snapshot. Tables are checked through their trees.
func (n *Node) verifyFiles() []error {
	d := n.directory
	problems := slices.Concat(n.verifyPath(d.join(identityFile)), n.verifyPath(d.join(catalogDir)))
	var cut []string
	if c := n.catalog.Load(); c != nil {
		cut = c.PossibleLoss()
	}
	for id, g := range n.replicas.all() {
		problems = append(problems, n.verifyPath(group.DurableDir(d.groupDir(id)))...)
		cut = append(cut, g.PossibleLoss()...)
	}
	for _, path := range cut {
		if _, err := readMagic(d.fs, path); err == nil {
			problems = append(problems, fmt.Errorf("%s: a damaged end was cut from the log, so acknowledged writes may be lost; "+
				"write the newest points again, then delete this file", path))
		}
	}
	return problems
}

// verifyPath checks a file, or all in a directory. The replicas go on meanwhile,
// so it passes over what is half made, or gone since it was listed.
func (n *Node) verifyPath(path string) (problems []error) {
	if ext := filepath.Ext(path); ext == ".sst" || ext == ".tmp" {
		return nil
	}
	names, err := n.directory.fs.List(path)
	if err != nil { // not a directory
		if err := inspect(io.Discard, n.directory.fs, path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return []error{err}
		}
	}
	for _, name := range names {
		problems = append(problems, n.verifyPath(filepath.Join(path, name))...)
	}
	return problems
}
