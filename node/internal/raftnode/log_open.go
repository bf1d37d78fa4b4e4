package raftnode

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/octrail/octrail/internal/envelope"
	"github.com/octrail/octrail/internal/vfs"
)

// keptSuffix ends the name of a file that holds a bad last frame, cut from the log.
const keptSuffix = ".cut"

// listSuffix returns the paths in dir that end in suffix, sorted.
func listSuffix(fsys vfs.FS, dir, suffix string) ([]string, error) {
	names, err := fsys.List(dir)
	paths := slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, suffix) })
	for i, name := range paths {
		paths[i] = filepath.Join(dir, name)
	}
	return paths, err
}

// openLog checks every byte of the log in dir, and mends a bad end.
func openLog(fsys vfs.FS, dir string, segmentBytes int) (*segmentLog, error) {
	paths, err := listSuffix(fsys, dir, segmentSuffix)
	if err != nil {
		return nil, err
	}
	l := &segmentLog{fs: fsys, dir: dir, segmentBytes: segmentBytes}
	if l.stable, err = openStable(fsys, dir); err != nil {
		return nil, err
	}
	if err := l.checkEnd(paths); err != nil {
		return nil, err
	}
	for i, path := range paths {
		if err := l.openSegment(path, i == len(paths)-1); err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", path, err), l.close())
		}
	}
	if err := l.recordEndBefore(math.MaxUint64); err != nil {
		return nil, errors.Join(err, l.close())
	}
	return l, nil
}

func (l *segmentLog) openSegment(path string, isLast bool) error {
	data, err := vfs.ReadFile(l.fs, path)
	if err != nil {
		return err
	}
	s, end, err := scanSegment(data, nil)
	switch {
	case err != nil:
		return err
	case s.first == 0 || segmentName(s.first) != filepath.Base(path):
		return fmt.Errorf("%w: begins at entry %d, which its name does not say", envelope.ErrDamaged, s.first)
	case len(l.segments) > 0 && s.first != l.newest().next():
		return fmt.Errorf("%w: begins at entry %d, but the segment before it ends at %d", envelope.ErrDamaged, s.first, l.newest().next()-1)
	case end == endsDamaged, end != endsClean && !isLast:
		return fmt.Errorf("%w: bad frame at offset %d, before the end of the log", envelope.ErrDamaged, s.bytes)
	case end == endsBad:
		if err := l.keepAside(s.next(), data[s.bytes:]); err != nil {
			return err
		}
	}
	s.path = path
	if s.file, err = l.fs.OpenWritable(path); err != nil {
		return err
	}
	if len(s.places) == 0 && isLast {
		if err := l.recordEndBefore(s.first); err != nil {
			return errors.Join(err, s.file.Close())
		}
		return l.remove(s)
	}
	l.publish(append(l.segments, s), l.first)
	if !isLast {
		return nil
	}
	if end != endsClean {
		if err := s.file.Truncate(int64(s.bytes)); err != nil {
			return err
		}
	}
	// A killed process may have left a whole frame that it never synced.
	return s.file.Sync()
}

// keepAside names the file by its contents too, so that it neither replaces an
// earlier one nor is made twice when a crash comes before the frame is cut.
func (l *segmentLog) keepAside(index uint64, frame []byte) error {
	name := fmt.Sprintf("%020d-%08x%s", index, envelope.Checksum(frame), keptSuffix)
	return vfs.WriteFile(l.fs, filepath.Join(l.dir, name), keptFormat().Seal(frame))
}

func keptFormat() envelope.Format { return envelope.Format{Magic: "OCTRLCUT", Version: 1} }
