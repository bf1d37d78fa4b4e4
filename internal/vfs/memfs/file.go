package memfs

import (
	"io"
	"io/fs"
	"slices"
	"syscall"
)

// file is an open file. It holds its inode, so it outlives the file's names.
type file struct {
	fs       *FS
	inode    *inode
	path     string
	writable bool
	hasLock  bool
	closed   bool
}

func (f *file) call(op string, mutates bool, do func() error) error {
	return f.fs.call(op, f.path, mutates, func() error {
		if f.closed {
			return fs.ErrClosed
		}
		return do()
	})
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.call("ReadAt", false, func() error {
		if offset < 0 {
			return fs.ErrInvalid
		}
		data := f.inode.bytes.data
		n = copy(p, data[min(offset, int64(len(data))):])
		return nil
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	if err := f.write("WriteAt", write{offset: int(offset), data: slices.Clone(p)}); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f *file) Truncate(size int64) error {
	return f.write("Truncate", write{offset: int(size), truncate: true})
}

func (f *file) write(op string, w write) error {
	return f.call(op, true, func() error {
		switch {
		case !f.writable:
			return syscall.EBADF
		case w.offset < 0:
			return fs.ErrInvalid
		case int64(w.offset+len(w.data)-len(f.inode.bytes.data)) > f.fs.free():
			return syscall.ENOSPC
		case w.truncate || len(w.data) > 0:
			f.inode.write(w)
		}
		return nil
	})
}

func (f *file) Size() (size int64, err error) {
	err = f.call("Size", false, func() error {
		size = int64(len(f.inode.bytes.data))
		return nil
	})
	return size, err
}

func (f *file) Sync() error {
	return f.call("Sync", true, func() error {
		f.inode.sync()
		return nil
	})
}

// Close closes the file even when the hook fails the call, as close(2) does.
func (f *file) Close() error {
	err := f.call("Close", false, func() error { return nil })
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if !f.closed {
		f.closed = true
		f.fs.openFiles--
		if f.hasLock {
			f.inode.locked = false
		}
	}
	return err
}
