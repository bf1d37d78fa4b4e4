// Package disk keeps a node alive on a disk that fills up.
//
// It does so twice over. The disk counts as full while some room is left, so that
// new points are refused and all else goes on. And if something takes that room
// too, a reserve file is given up, to the small writes that elections and drops need.
//
// The package does not know what is written, nor who is refused.
package disk

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/octrail/octrail/internal/vfs"
)

// ReserveName is the reserve file's, in the data directory.
const ReserveName = "RESERVE"

const (
	// The room is a tenth of the disk, within these. It takes the writes in flight,
	// the C0s, and most merges.
	minRoomBytes = 4 << 20
	maxRoomBytes = 128 << 20

	reserveBytes = 256 << 10
	// smallBytes is the largest write that may use the reserve.
	smallBytes = 16 << 10
)

// Disk is a data directory's file system. It is safe for concurrent use.
type Disk struct {
	vfs.FS
	dir  string
	full atomic.Bool

	mu    sync.Mutex  // held while the reserve is made or removed
	spent atomic.Bool // the reserve was given up, and has not been made again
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

// KeepReserve makes the reserve file, if it is missing and there is room.
func (d *Disk) KeepReserve() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.Full() {
		return nil
	}
	d.spent.Store(false)
	path := filepath.Join(d.dir, ReserveName)
	if d.hasReserve(path) {
		return nil
	}
	if err := d.FS.RemoveAll(path); err != nil { // what a crash left of one
		return err
	}
	f, err := d.FS.Create(path)
	if err != nil {
		return err
	}
	filling := make([]byte, reserveBytes)
	_, _ = rand.Read(filling) // which a file system cannot compress
	_, err = f.WriteAt(filling, 0)
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, d.FS.RemoveAll(path))
	}
	return nil
}

func (d *Disk) hasReserve(path string) bool {
	f, err := d.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	size, _ := f.Size()
	return size == reserveBytes
}

// small makes a small change, giving up the reserve if that is what it takes.
func (d *Disk) small(change func() error) error {
	if err := change(); !vfs.IsFull(err) {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.spent.Store(true)
	if err := d.FS.RemoveAll(filepath.Join(d.dir, ReserveName)); err != nil {
		return err
	}
	return change()
}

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
	write := func() (err error) {
		n, err = f.File.WriteAt(p, offset)
		return err
	}
	if len(p) <= smallBytes {
		err = f.disk.small(write)
		return n, err
	}
	if f.disk.spent.Load() {
		if free, _, err := f.disk.Space(f.disk.dir); err == nil && free < int64(len(p))+reserveBytes {
			return 0, &fs.PathError{Op: "write", Path: f.path, Err: syscall.ENOSPC}
		}
	}
	err = write()
	return n, err
}
