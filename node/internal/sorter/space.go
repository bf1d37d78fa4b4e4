package sorter

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/octrail/octrail/internal/vfs"
)

// Space is the memory and the scratch directory that a node's sorters share.
type Space struct {
	fs       vfs.FS
	dir      string
	spare    *semaphore.Weighted // bytes that sorters may borrow
	lastFile atomic.Uint64
	buffers  sync.Pool // of *buffers

	floorBytes int // what a sorter holds without borrowing
	blockBytes int // the unit in which runs are written and read
	fanIn      int // runs merged at once, each holding a block in memory
}

// NewSpace empties dir of whatever a crash left there.
func NewSpace(fsys vfs.FS, dir string, spareBytes int64) (*Space, error) {
	if err := errors.Join(fsys.RemoveAll(dir), fsys.MkdirAll(dir)); err != nil {
		return nil, fmt.Errorf("empty the scratch directory: %w", err)
	}
	// Every open query may hold a floor, or as much in a merge, so together they must not dwarf what is spare.
	const fanIn = 32
	floorBytes := int(min(max(spareBytes/64, 256<<10), 2<<20))
	return &Space{
		fs: fsys, dir: dir, spare: semaphore.NewWeighted(spareBytes),
		floorBytes: floorBytes, blockBytes: floorBytes / fanIn, fanIn: fanIn,
	}, nil
}

func (s *Space) createFile() (*spillFile, error) {
	path := filepath.Join(s.dir, fmt.Sprintf("%d.spill", s.lastFile.Add(1)))
	f, err := s.fs.Create(path)
	if err != nil {
		return nil, fmt.Errorf("spill sorted points: %w", err)
	}
	return &spillFile{space: s, path: path, file: f}, nil
}
