package vfs

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
)

// ReadFile returns a whole file.
func ReadFile(fsys FS, path string) (data []byte, err error) {
	f, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	data = make([]byte, size)
	_, err = io.ReadFull(io.NewSectionReader(f, 0, size), data)
	return data, err
}

// WriteFile replaces a file durably: a crash leaves the old contents or the
// new, and perhaps a stray path+".tmp". It also syncs the file's directory.
func WriteFile(fsys FS, path string, data []byte) error {
	temporary := path + ".tmp"
	if err := fsys.RemoveAll(temporary); err != nil {
		return err
	}
	f, err := fsys.Create(temporary)
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(data, 0); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return err
	}
	if err := fsys.Rename(temporary, path); err != nil {
		return err
	}
	return fsys.SyncDir(filepath.Dir(path))
}

// MakeDir makes a directory and its missing parents, durably.
func MakeDir(fsys FS, dir string) error {
	parent := filepath.Dir(filepath.Clean(dir))
	_, err := fsys.List(parent)
	if errors.Is(err, fs.ErrNotExist) && parent != filepath.Clean(dir) {
		err = MakeDir(fsys, parent)
	}
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if err := fsys.MkdirAll(dir); err != nil {
		return err
	}
	// A parent that we may not read was made, and synced, by someone else.
	if err := fsys.SyncDir(parent); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}
