package steered

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/octrail/octrail/internal/vfs"
)

// Disk is the real file system, which fails as its knobs say and keeps a journal for LosePower.
type Disk struct {
	vfs.FS
	Knobs   *Knobs
	journal *os.File
}

// OpenDisk wraps the real file system. Its knobs and journal are in dir.
func OpenDisk(dir string, system vfs.FS) (*Disk, error) {
	knobs, err := OpenKnobs(dir)
	if err != nil {
		return nil, err
	}
	journal, err := openJournal(dir)
	if err != nil {
		return nil, errors.Join(err, knobs.Close())
	}
	return &Disk{FS: system, Knobs: knobs, journal: journal}, nil
}

// Close ends the use of the disk and of its files.
func (d *Disk) Close() error { return errors.Join(d.journal.Close(), d.Knobs.Close()) }

// Create implements vfs.FS.
func (d *Disk) Create(path string) (vfs.File, error) { return d.open(d.FS.Create, path, synced) }

// OpenWritable implements vfs.FS.
func (d *Disk) OpenWritable(path string) (vfs.File, error) {
	return d.open(d.FS.OpenWritable, path, bounded)
}

// Open implements vfs.FS. A file that is open for reading can be synced too.
func (d *Disk) Open(path string) (vfs.File, error) {
	opened, err := d.FS.Open(path)
	if err != nil {
		return nil, err
	}
	return &file{File: opened, disk: d, path: path}, nil
}

func (d *Disk) open(open func(string) (vfs.File, error), path string, e event) (vfs.File, error) {
	opened, err := open(path)
	if err != nil {
		return nil, err
	}
	f := &file{File: opened, disk: d, path: path}
	info, err := f.stat()
	if err == nil {
		err = record(d.journal, e, inode(info), info.Size())
	}
	if err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	return f, nil
}

// RemoveAll implements vfs.FS. On a full disk, it frees the files that have no other name.
func (d *Disk) RemoveAll(path string) error {
	if d.Knobs.Full.Load() > 0 {
		_ = filepath.Walk(path, func(_ string, info fs.FileInfo, err error) error { // it never fails
			if err == nil && !info.IsDir() && info.Sys().(*syscall.Stat_t).Nlink == 1 {
				d.Knobs.FreeBytes.Add(info.Size())
			}
			return nil
		})
	}
	return d.FS.RemoveAll(path)
}

// Space implements vfs.FS.
func (d *Disk) Space(dir string) (free, total int64, err error) {
	if free, total, err = d.FS.Space(dir); d.Knobs.Full.Load() > 0 {
		free = min(free, d.Knobs.FreeBytes.Load())
	}
	return free, total, err
}

// SyncDir implements vfs.FS.
func (d *Disk) SyncDir(dir string) error {
	if err := d.admitSync(dir); err != nil {
		return err
	}
	return d.FS.SyncDir(dir)
}

func (d *Disk) admitSync(path string) error {
	for d.Knobs.HungSyncs.Load() > 0 {
		time.Sleep(10 * time.Millisecond)
	}
	if d.Knobs.FailingSyncs.Load() > 0 {
		return d.refuse("sync", path, syscall.EIO)
	}
	return nil
}

func (d *Disk) refuse(op, path string, why syscall.Errno) error {
	d.Knobs.Refusals.Add(1)
	return &fs.PathError{Op: op, Path: path, Err: why}
}

// take returns how many of so many new bytes there is room for, and uses that room.
func (d *Disk) take(bytes int64) int64 {
	for d.Knobs.Full.Load() > 0 {
		free := d.Knobs.FreeBytes.Load()
		if taken := min(bytes, free); d.Knobs.FreeBytes.CompareAndSwap(free, free-taken) {
			return taken
		}
	}
	return bytes
}

type file struct {
	vfs.File
	disk *Disk
	path string
}

func (f *file) stat() (fs.FileInfo, error) {
	return f.File.(interface{ Stat() (fs.FileInfo, error) }).Stat()
}

// WriteAt writes as much as there is room for, as the kernel does.
func (f *file) WriteAt(data []byte, offset int64) (int, error) {
	if f.disk.Knobs.FailingWrites.Load() > 0 {
		return 0, f.disk.refuse("write", f.path, syscall.EIO)
	}
	size, err := f.Size()
	if err != nil {
		return 0, err
	}
	growth := min(max(offset+int64(len(data))-size, 0), int64(len(data)))
	short := int(growth - f.disk.take(growth))
	n, err := f.File.WriteAt(data[:len(data)-short], offset)
	if err == nil && short > 0 {
		err = f.disk.refuse("write", f.path, syscall.ENOSPC)
	}
	return n, err
}

func (f *file) Truncate(size int64) error {
	info, err := f.stat()
	if err != nil {
		return err
	}
	if err := f.File.Truncate(size); err != nil {
		return err
	}
	f.disk.Knobs.FreeBytes.Add(max(info.Size()-size, 0))
	return record(f.disk.journal, bounded, inode(info), size)
}

func (f *file) Sync() error {
	if err := f.disk.admitSync(f.path); err != nil {
		return err
	}
	info, err := f.stat() // first, since what is written during a sync may miss it
	if err != nil {
		return err
	}
	if err := f.File.Sync(); err != nil {
		return err
	}
	return record(f.disk.journal, synced, inode(info), info.Size())
}
