package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/raftnode"
)

// rewriteWithin is how long a check waits for damaged files to be written anew. The work then goes on unwatched.
const rewriteWithin = 5 * time.Second

// verifyFiles returns what is wrong with the node's files other than tables, and mends what it can.
func (n *Node) verifyFiles() []error {
	problems := n.mendFiles(context.Background())
	for _, warning := range n.Warnings() {
		problems = append(problems, errors.New(warning))
	}
	return problems
}

// Warnings returns a line for each sign that the node has lost acknowledged writes.
func (n *Node) Warnings() (warnings []string) {
	for _, h := range n.hosts() {
		for _, path := range h.PossibleLoss() {
			if _, err := readMagic(n.directory.fs, path); err == nil {
				warnings = append(warnings, path+": a damaged end was cut from the log, so acknowledged writes may be lost; "+
					"write the newest points again, then delete this file")
			}
		}
	}
	slices.Sort(warnings)
	return warnings
}

// hosts returns the replicas that run, the catalog's too, by their directories.
func (n *Node) hosts() map[string]*raftnode.Host {
	hosts := make(map[string]*raftnode.Host)
	if c := n.catalog.Load(); c != nil {
		hosts[n.directory.join(catalogDir)] = c.Host
	}
	for id, g := range n.replicas.all() {
		hosts[group.DurableDir(n.directory.groupDir(id))] = g.Host
	}
	return hosts
}

// mendFiles checks the files that the next start would read: the identity, and each
// replica's log, vote and snapshot. All that they hold is in memory too, so it writes
// the damaged ones anew. It returns what it found. Tables are checked through their trees.
func (n *Node) mendFiles(ctx context.Context) (problems []error) {
	mend := func(found []error, rewrite func(context.Context) error) {
		damage, outcome := errors.Join(found...), ""
		if errors.Is(damage, envelope.ErrDamaged) {
			ctx, cancel := context.WithTimeout(ctx, rewriteWithin)
			defer cancel()
			n.logger.Warn("a file is damaged, and is being written anew", "damage", damage)
			outcome = "; it has now been written anew from memory"
			if err := rewrite(ctx); err != nil {
				outcome = fmt.Sprintf("; it has not been written anew yet: %v", err)
				n.logger.Warn("a damaged file could not be replaced yet", "error", err)
			}
		}
		for _, problem := range found {
			if errors.Is(problem, envelope.ErrDamaged) {
				problem = fmt.Errorf("%w%s", problem, outcome)
			}
			problems = append(problems, problem)
		}
	}
	mend(n.verifyPath(n.directory.join(identityFile)), func(context.Context) error { return n.directory.rewrite() })
	for dir, h := range n.hosts() {
		if h.Err() == nil { // one that has stopped may be being removed
			mend(slices.Concat(h.LostFiles(), n.verifyPath(dir)), h.Rewrite)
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
