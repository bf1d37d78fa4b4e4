package raftnode

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
)

// lastSegmentKey is where the stable store holds the first index of the last segment,
// or 0. Without it a log that has lost that file would pass for a shorter one.
//
// It is raised after a segment is made and before its entries are acknowledged, and
// lowered before one is removed. So a crash leaves it too low, and never too high.
const lastSegmentKey = "LastSegment"

func (l *segmentLog) recordedEnd() uint64 {
	first, _ := l.stable.GetUint64([]byte(lastSegmentKey)) // 0 if there is none
	return first
}

func (l *segmentLog) recordEnd(first uint64) error {
	if first == l.recordedEnd() {
		return nil
	}
	return undone(l.stable.SetUint64([]byte(lastSegmentKey), first), nil)
}

// recordEndBefore records the last segment that begins before an index.
func (l *segmentLog) recordEndBefore(index uint64) error {
	var first uint64
	for _, s := range l.segments {
		if s.first < index {
			first = s.first
		}
	}
	return l.recordEnd(first)
}

// checkEnd is given the sorted paths of the segments that are there.
func (l *segmentLog) checkEnd(paths []string) error {
	first := l.recordedEnd()
	if path := filepath.Join(l.dir, segmentName(first)); first > 0 && (len(paths) == 0 || paths[len(paths)-1] < path) {
		return fmt.Errorf("%s: %w: the last segment of the log is missing, and held acknowledged writes", path, envelope.ErrDamaged)
	}
	return nil
}

// LostFiles returns an error for each segment, and for the term and vote, that has
// been deleted or cut short while the replica runs. Rewrite mends them.
func (h *Host) LostFiles() (problems []error) {
	l := h.directory.log
	l.mu.RLock() // a segment is in the list only while its file is there
	defer l.mu.RUnlock()
	check := func(path string, bytes int) {
		if err := checkSize(l.fs, path, int64(bytes)); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", path, err))
		}
	}
	check(l.stable.path, 1)
	for _, s := range l.segments {
		check(s.path, s.bytes)
	}
	return problems
}

func checkSize(fsys vfs.FS, path string, atLeast int64) error {
	f, err := fsys.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: the file is missing", envelope.ErrDamaged)
	} else if err != nil {
		return err
	}
	size, err := f.Size()
	if err == nil && size < atLeast {
		err = fmt.Errorf("%w: the file is cut short, to %d bytes", envelope.ErrDamaged, size)
	}
	return errors.Join(err, f.Close())
}
