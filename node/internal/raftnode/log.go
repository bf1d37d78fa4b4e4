package raftnode

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"sort"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/octrail/octrail/internal/vfs"
)

// segmentBytes is the size past which a segment takes no more frames. Opening
// reads a segment whole, and starting one costs two more syncs.
const segmentBytes = 32 << 20

// segmentLog is a raft.LogStore in append-only files.
//
// Every change is synced before the next begins, so a crash leaves a run of
// entries with no gap, and at most one unfinished frame at its end.
type segmentLog struct {
	fs           vfs.FS
	dir          string
	segmentBytes int
	stable       *stableStore // records where the log ends

	// changing is held through a whole change, syncs and all.
	changing sync.Mutex
	writer   frameWriter
	sealed   bool  // the next frame starts a segment
	err      error // the first failed change but for noRoom, after which none is tried

	// mu is held only to publish a change, so that reads do not wait for syncs.
	// Either lock is enough to read these.
	mu       sync.RWMutex
	segments []*segment // oldest first; none is empty, and each begins where the last ends
	first    uint64     // lies in segments[0]; 0 if there is none
	recent   recent
}

// IsMonotonic tells raft to empty the log rather than leave a gap in it.
func (*segmentLog) IsMonotonic() bool { return true }

// bounds returns the first and last index, or zeros for an empty log.
func (l *segmentLog) bounds() (first, last uint64) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if len(l.segments) == 0 {
		return 0, 0
	}
	return l.first, l.newest().next() - 1
}

func (l *segmentLog) newest() *segment { return l.segments[len(l.segments)-1] }

func (l *segmentLog) FirstIndex() (uint64, error) {
	first, _ := l.bounds()
	return first, nil
}

func (l *segmentLog) LastIndex() (uint64, error) {
	_, last := l.bounds()
	return last, nil
}

func (l *segmentLog) bytes() (total int64) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, s := range l.segments {
		total += int64(s.bytes)
	}
	return total
}

// bytesIn returns the size of those of the entries [from, to] that the log has.
func (l *segmentLog) bytesIn(from, to uint64) (total int64) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, s := range l.segments {
		if first, end := max(from, s.first), min(to+1, s.next()); first < end {
			last := s.places[end-1-s.first]
			total += int64(last.offset + last.bytes - s.places[first-s.first].offset)
		}
	}
	return total
}

// oldestOnDisk returns the first index whose bytes are in a file, or 0 if none are.
func (l *segmentLog) oldestOnDisk() uint64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if len(l.segments) == 0 {
		return 0
	}
	return l.segments[0].first
}

func (l *segmentLog) GetLog(index uint64, entry *raft.Log) (err error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	i := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].next() > index })
	if index < l.first || i == len(l.segments) {
		return raft.ErrLogNotFound // raft compares with ==
	}
	if held := l.recent.get(index); held != nil {
		*entry = *held
		return nil
	}
	*entry, err = l.segments[i].read(index)
	return err
}

func (l *segmentLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs adds entries as one frame. An empty log may begin at any index.
func (l *segmentLog) StoreLogs(entries []*raft.Log) error {
	if len(entries) == 0 {
		return nil
	}
	return l.change(func() error {
		header, err := l.headerFor(entries)
		if err != nil {
			return err
		}
		if len(l.segments) == 0 || l.sealed || l.newest().bytes >= l.segmentBytes {
			return l.startSegment(header, entries)
		}
		return l.appendFrame(l.newest(), header, entries)
	})
}

// noRoom is a frame that the disk had no room for, and of which nothing is left.
// Unlike any other failure, it may be tried again.
type noRoom struct{ error }

func (e noRoom) Unwrap() error { return e.error }

// undone returns the failure of a change, given the outcome of taking that back.
func undone(failure, undoing error) error {
	if undoing == nil && vfs.IsFull(failure) {
		return noRoom{failure}
	}
	if n, ok := errors.AsType[noRoom](failure); ok {
		failure = n.error
	}
	return errors.Join(failure, undoing)
}

func (l *segmentLog) change(do func() error) error {
	l.changing.Lock()
	defer l.changing.Unlock()
	if l.err == nil {
		err := do()
		if _, undone := errors.AsType[noRoom](err); undone {
			return fmt.Errorf("log in %s: %w", l.dir, err)
		}
		if err != nil {
			l.err = fmt.Errorf("log in %s: %w", l.dir, err)
		}
	}
	return l.err
}

func (l *segmentLog) headerFor(entries []*raft.Log) (frameHeader, error) {
	first := max(entries[0].Index, 1)
	if len(l.segments) > 0 {
		first = l.newest().next()
	}
	bytes := 0
	for i, entry := range entries {
		if want := first + uint64(i); entry.Index != want {
			return frameHeader{}, fmt.Errorf("got entry %d where %d comes next", entry.Index, want)
		}
		if bytes += entryBytes(entry); bytes > maxFrameBytes {
			return frameHeader{}, fmt.Errorf("entries over the limit of %d bytes for a frame", maxFrameBytes)
		}
	}
	return frameHeader{first: first, bodyBytes: uint32(bytes)}, nil
}

// startSegment puts the file's header in place atomically, so that a bad one is
// always damage and never the trace of a crash.
func (l *segmentLog) startSegment(header frameHeader, entries []*raft.Log) (err error) {
	s := &segment{path: filepath.Join(l.dir, segmentName(header.first)), first: header.first, bytes: segmentHeaderBytes}
	if err := vfs.WriteFile(l.fs, s.path, segmentHeader(s.first)); vfs.IsFull(err) {
		return undone(err, errors.Join(l.fs.RemoveAll(s.path), l.fs.SyncDir(l.dir)))
	} else if err != nil {
		return err
	}
	if s.file, err = l.fs.OpenWritable(s.path); err != nil {
		return err
	}
	if err = l.appendFrame(s, header, entries); err == nil {
		err = l.recordEnd(s.first)
	}
	if vfs.IsFull(err) {
		l.forgetRecent() // other entries may come to have these indexes
		return undone(err, l.remove(s))
	} else if err != nil {
		return errors.Join(err, s.file.Close())
	}
	l.sealed = false
	l.publish(append(l.segments, s), l.first)
	return nil
}

func (l *segmentLog) appendFrame(s *segment, header frameHeader, entries []*raft.Log) error {
	err := l.writer.write(s.file, s.bytes, header, entries)
	if err == nil {
		err = s.file.Sync()
	}
	if err != nil {
		// After a failed sync the page cache may show a frame that the disk lacks.
		// The next process must not build on it.
		return undone(err, s.file.Truncate(int64(s.bytes)))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	s.addFrame(header.first, entries)
	l.recent.add(entries)
	return nil
}

func (l *segmentLog) forgetRecent() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recent = recent{maxBytes: l.recent.maxBytes}
}

// publish makes the log those entries of segments that are at first or later.
func (l *segmentLog) publish(segments []*segment, first uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments, l.first = segments, 0
	if len(segments) > 0 {
		l.first = max(first, segments[0].first)
	}
}

// seal keeps later entries out of the files that hold the present ones, so that
// deleting the present ones removes every byte of them. It returns the last index.
func (l *segmentLog) seal() uint64 {
	l.changing.Lock()
	defer l.changing.Unlock()
	l.sealed = true
	_, last := l.bounds()
	return last
}

// DeleteRange deletes the entries in [from, to], which must reach an end of the log.
//
// Deleting the end is durable. Deleting the start removes whole segments only, so
// some of those entries may be back after reopening; they are in a snapshot, and
// do no harm.
func (l *segmentLog) DeleteRange(from, to uint64) error {
	return l.change(func() error {
		switch first, last := l.bounds(); {
		case last == 0 || max(from, first) > min(to, last):
			return nil
		case to >= last && from <= first:
			return l.deleteFrom(0)
		case to >= last:
			return l.deleteFrom(from)
		case from <= first:
			return l.deleteBefore(to + 1)
		}
		return fmt.Errorf("deleting entries %d to %d would leave a gap", from, to)
	})
}

func (l *segmentLog) deleteBefore(index uint64) error {
	l.publish(l.segments, index)
	for l.segments[0].next() <= index {
		oldest := l.segments[0]
		l.publish(slices.Clone(l.segments[1:]), index)
		if err := l.remove(oldest); err != nil {
			return err
		}
	}
	return nil
}

func (l *segmentLog) deleteFrom(index uint64) error {
	if err := l.recordEndBefore(index); err != nil {
		return err
	}
	l.forgetRecent()
	for len(l.segments) > 0 && l.newest().first >= index {
		newest := l.newest()
		l.publish(slices.Clone(l.segments[:len(l.segments)-1]), l.first)
		if err := l.remove(newest); err != nil {
			return err
		}
	}
	if len(l.segments) == 0 || l.newest().next() == index {
		return nil
	}
	// The index may lie inside a frame, whose earlier entries must stay safe
	// through a crash. So the file is added to, not cut.
	return l.appendFrame(l.newest(), frameHeader{first: index}, nil)
}

// remove syncs the directory each time, since removals that a crash finds
// unsynced may have happened in any order, and leave a gap.
func (l *segmentLog) remove(s *segment) error {
	if err := errors.Join(s.file.Close(), l.fs.RemoveAll(s.path)); err != nil {
		return err
	}
	return l.fs.SyncDir(l.dir)
}

func (l *segmentLog) close() (err error) {
	l.changing.Lock()
	defer l.changing.Unlock()
	segments := l.segments
	l.publish(nil, 0)
	l.err = fs.ErrClosed
	for _, s := range segments {
		err = errors.Join(err, s.file.Close())
	}
	return err
}
