package raftnode

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/wait"
)

// Scour removes the old data that a snapshot does not: what an unfinished copy from
// a leader left, and the bytes of frames cut from the log, whose files stay to tell
// of the loss. It then waits for older snapshots that are still being sent.
func (h *Host) Scour(ctx context.Context) error {
	const lookEvery = 10 * time.Millisecond
	d := h.directory
	if err := errors.Join(d.snapshots.removeIncoming(), d.emptyKept()); err != nil {
		return err
	}
	for newest := d.snapshots.current(); newest != nil && d.snapshots.isReadBefore(newest); {
		if !wait.For(ctx, lookEvery) {
			return ctx.Err()
		}
	}
	return nil
}

// removeIncoming leaves a copy that is under way. One that is whole but not yet
// taken is made again.
func (s *snapshotStore) removeIncoming() error {
	if !s.staging.TryLock() {
		return nil
	}
	defer s.staging.Unlock()
	s.staged = 0
	return s.fs.RemoveAll(filepath.Join(s.dir, incomingName))
}

// isReadBefore reports whether a reader keeps a snapshot that is older than m.
func (s *snapshotStore) isReadBefore(m *snapshotMeta) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for path := range s.pins {
		if path < s.path(m) {
			return true
		}
	}
	return false
}

func (d *directory) emptyKept() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, path := range d.kept {
		_, err := readMagic(d.fs, path)
		if err == nil {
			err = vfs.WriteFile(d.fs, path, keptFormat().Seal(nil))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // an operator may have deleted it
			return err
		}
	}
	return nil
}
