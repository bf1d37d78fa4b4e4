package vfs

import (
	"errors"
	"fmt"
	"math"
	"os"
	"syscall"
)

// ErrLocked means that another holder has the lock.
var ErrLocked = errors.New("locked")

// Positions are personal data, so only the owner may read what is stored.
const (
	fileMode = 0o600
	dirMode  = 0o700
)

// OS returns the real file system.
func OS() FS { return osFS{} }

type osFS struct{}

func (osFS) Create(path string) (File, error) {
	return openFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL)
}

func (osFS) Open(path string) (File, error)         { return openFile(path, os.O_RDONLY) }
func (osFS) OpenWritable(path string) (File, error) { return openFile(path, os.O_RDWR) }
func (osFS) Link(oldPath, newPath string) error     { return os.Link(oldPath, newPath) }
func (osFS) Rename(oldPath, newPath string) error   { return os.Rename(oldPath, newPath) }
func (osFS) RemoveAll(path string) error            { return os.RemoveAll(path) }
func (osFS) MkdirAll(path string) error             { return os.MkdirAll(path, dirMode) }

func (osFS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

func (osFS) SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func (osFS) Lock(path string) (File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, fileMode)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = ErrLocked
		}
		return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), f.Close())
	}
	return osFile{f}, nil
}

func (osFS) Space(dir string) (free, total int64, err error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil {
		return 0, 0, fmt.Errorf("measure the disk of %s: %w", dir, err)
	}
	block := uint64(stat.Bsize)
	return int64(min(stat.Bavail*block, math.MaxInt64)), int64(min(stat.Blocks*block, math.MaxInt64)), nil
}

type osFile struct{ *os.File }

func openFile(path string, flags int) (File, error) {
	f, err := os.OpenFile(path, flags, fileMode)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
