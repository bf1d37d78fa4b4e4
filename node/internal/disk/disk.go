// Package disk keeps a node alive on a disk that fills up.
//
// It does so twice over. The disk counts as full while some room is left, so that
// new points are refused and all else goes on. And if something takes that room
// too, a reserve file is given up, to the small writes that elections and drops need.
//
// The package does not know what a log holds: whoever logs points asks RoomForPoints first.
package disk

import (
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/octrail/octrail/internal/vfs"
)

const (
	// The room is a tenth of the disk, within these. It takes the writes in flight,
	// the C0s, and most merges.
	minRoomBytes = 4 << 20
	maxRoomBytes = 128 << 20
)

// Disk is a data directory's file system. It is safe for concurrent use.
type Disk struct {
	vfs.FS
	dir  string
	full atomic.Bool

	mu    sync.Mutex  // held while the reserve grows or shrinks
	short atomic.Bool // the reserve is not whole
}

// New touches no file.
func New(fsys vfs.FS, dir string) *Disk { return &Disk{FS: fsys, dir: dir} }

// Full looks at the disk, and reports whether new points should be refused. One
// that cannot be measured is taken to have room.
func (d *Disk) Full() bool {
	free, total, err := d.Space(d.dir)
	room := min(max(total/10, minRoomBytes), maxRoomBytes)
	if d.full.Load() { // so that it does not turn with each write
		room += room / 4
	}
	full := err == nil && total > 0 && free < room
	d.full.Store(full)
	return full
}

func (d *Disk) small(change func() error) error { return d.spend(0, change) }

// Create implements vfs.FS.
func (d *Disk) Create(path string) (f vfs.File, err error) {
	err = d.small(func() (err error) {
		f, err = d.FS.Create(path)
		return err
	})
	return d.wrap(f, path, err)
}

// OpenWritable implements vfs.FS.
func (d *Disk) OpenWritable(path string) (vfs.File, error) {
	f, err := d.FS.OpenWritable(path)
	return d.wrap(f, path, err)
}

// Lock implements vfs.FS.
func (d *Disk) Lock(path string) (vfs.File, error) {
	f, err := d.FS.Lock(path)
	return d.wrap(f, path, err)
}

// Link implements vfs.FS.
func (d *Disk) Link(oldPath, newPath string) error {
	return d.small(func() error { return d.FS.Link(oldPath, newPath) })
}

// Rename implements vfs.FS.
func (d *Disk) Rename(oldPath, newPath string) error {
	return d.small(func() error { return d.FS.Rename(oldPath, newPath) })
}

// MkdirAll implements vfs.FS.
func (d *Disk) MkdirAll(path string) error {
	return d.small(func() error { return d.FS.MkdirAll(path) })
}

func (d *Disk) wrap(f vfs.File, path string, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	return file{f, d, path}, nil
}

type file struct {
	vfs.File
	disk *Disk
	path string
}

func (f file) WriteAt(p []byte, offset int64) (n int, err error) {
	bulk := len(p) > smallBytes || filepath.Ext(f.path) == ".sst"
	var keep int64
	if bulk {
		keep = bulkKeepsBytes
	}
	err = f.disk.spend(keep, func() (err error) {
		if bulk && !f.disk.leavesEnough(int64(len(p))) {
			return noRoom(f.path)
		}
		n, err = f.File.WriteAt(p, offset)
		return err
	})
	return n, err
}
