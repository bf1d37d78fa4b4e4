package memfs

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"path"
	"strings"
	"sync"
	"syscall"

	"github.com/octrail/octrail/internal/vfs"
)

// FS is a file system in memory. It is safe for concurrent use.
type FS struct {
	mu        sync.Mutex // also guards every inode and open file
	root      *inode
	hook      func(Call) error
	calls     int
	openFiles int
	size      int64 // see SetSize
}

var _ vfs.FS = (*FS)(nil)

// Call describes a call that is about to be made.
type Call struct {
	N       int    // counts calls from 0, since SetHook
	Op      string // the method of vfs.FS or vfs.File, such as "Sync"
	Path    string // for Link and Rename the new path; for an open file the path it was opened by
	Mutates bool   // whether the call can change what a crash leaves
}

// New returns an empty file system.
func New() *FS { return &FS{root: newDirectory()} }

// SetHook sets a function to run before every call, or none if it is nil. An
// error from it fails the call, which then has no effect. It runs on the caller's
// goroutine and outside the file system's lock, so it may block or call Crash.
func (m *FS) SetHook(hook func(Call) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hook, m.calls = hook, 0
}

// Crash returns what a power cut now would leave, with no hook and no locks held;
// m itself goes on. With a nil r that is only what was synced. Otherwise each
// unsynced change to a directory may survive too, and each unsynced write may
// survive whole, cut short, or at full length with its end never written.
func (m *FS) Crash(r *rand.Rand) *FS {
	m.mu.Lock()
	defer m.mu.Unlock()
	return &FS{root: m.root.crash(r, map[*inode]*inode{})}
}

// OpenFiles returns how many files have been opened and not closed.
func (m *FS) OpenFiles() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.openFiles
}

// call runs the hook, and then do under the lock.
func (m *FS) call(op, name string, mutates bool, do func() error) (err error) {
	m.mu.Lock()
	hook, n := m.hook, m.calls
	m.calls++
	m.mu.Unlock()
	if hook != nil {
		err = hook(Call{N: n, Op: op, Path: name, Mutates: mutates})
	}
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		err = do()
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: name, Err: err}
	}
	return nil
}

func clean(name string) string { return path.Clean("/" + name) }

func elements(name string) []string {
	return strings.FieldsFunc(clean(name), func(r rune) bool { return r == '/' })
}

func (m *FS) find(name string) (*inode, error) {
	n := m.root
	for _, element := range elements(name) {
		if !n.isDirectory() {
			return nil, syscall.ENOTDIR
		}
		if n = n.entries[element]; n == nil {
			return nil, syscall.ENOENT
		}
	}
	return n, nil
}

func (m *FS) findDirectory(name string) (*inode, error) {
	n, err := m.find(name)
	if err == nil && !n.isDirectory() {
		return nil, syscall.ENOTDIR
	}
	return n, err
}

func (m *FS) findFile(name string) (*inode, error) {
	n, err := m.find(name)
	if err == nil && n.isDirectory() {
		return nil, syscall.EISDIR
	}
	return n, err
}

// findParent returns the directory that holds a path, and the path's name in it.
func (m *FS) findParent(name string) (*inode, string, error) {
	dir, base := path.Split(clean(name))
	if base == "" {
		return nil, "", syscall.EBUSY
	}
	parent, err := m.findDirectory(dir)
	return parent, base, err
}

func (m *FS) add(name string, n *inode) error {
	parent, base, err := m.findParent(name)
	if err != nil {
		return err
	}
	if parent.entries[base] != nil {
		return syscall.EEXIST
	}
	parent.edit(entries{base: n})
	return nil
}

// open completes f with the inode that find gives.
func (m *FS) open(op string, mutates bool, f *file, find func(string) (*inode, error)) (vfs.File, error) {
	f.fs = m
	err := m.call(op, f.path, mutates, func() (err error) {
		if f.inode, err = find(f.path); err == nil {
			m.openFiles++
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (m *FS) create(name string) (*inode, error) {
	n := &inode{}
	return n, m.add(name, n)
}

// Create implements vfs.FS.
func (m *FS) Create(name string) (vfs.File, error) {
	return m.open("Create", true, &file{path: name, writable: true}, m.create)
}

// Open implements vfs.FS.
func (m *FS) Open(name string) (vfs.File, error) {
	return m.open("Open", false, &file{path: name}, m.findFile)
}

// OpenWritable implements vfs.FS.
func (m *FS) OpenWritable(name string) (vfs.File, error) {
	return m.open("OpenWritable", false, &file{path: name, writable: true}, m.findFile)
}

// Lock implements vfs.FS.
func (m *FS) Lock(name string) (vfs.File, error) {
	return m.open("Lock", true, &file{path: name, writable: true, hasLock: true}, m.lock)
}

func (m *FS) lock(name string) (*inode, error) {
	n, err := m.findFile(name)
	if missing(err) {
		n, err = m.create(name)
	}
	if err != nil {
		return nil, err
	}
	if n.locked {
		return nil, vfs.ErrLocked
	}
	n.locked = true
	return n, nil
}

func missing(err error) bool { return errors.Is(err, fs.ErrNotExist) }

// Link implements vfs.FS.
func (m *FS) Link(oldName, newName string) error {
	return m.call("Link", newName, true, func() error {
		n, err := m.findFile(oldName)
		if err != nil {
			return err
		}
		return m.add(newName, n)
	})
}

// Rename implements vfs.FS. Within one directory it is atomic across a crash.
func (m *FS) Rename(oldName, newName string) error {
	return m.call("Rename", newName, true, func() error {
		from, oldBase, err := m.findParent(oldName)
		if err != nil {
			return err
		}
		to, newBase, err := m.findParent(newName)
		if err != nil {
			return err
		}
		switch n, target := from.entries[oldBase], to.entries[newBase]; {
		case n == nil:
			return syscall.ENOENT
		case target != nil && target.isDirectory():
			return syscall.EEXIST
		case target != nil && n.isDirectory():
			return syscall.ENOTDIR
		case strings.HasPrefix(clean(newName), clean(oldName)+"/"):
			return syscall.EINVAL
		case n == target: // two names of one file: rename(2) leaves both
		case from == to:
			to.edit(entries{oldBase: nil, newBase: n})
		default:
			from.edit(entries{oldBase: nil})
			to.edit(entries{newBase: n})
		}
		return nil
	})
}

// RemoveAll implements vfs.FS. A crash may leave a directory partly emptied.
func (m *FS) RemoveAll(name string) error {
	return m.call("RemoveAll", name, true, func() error {
		parent, base, err := m.findParent(name)
		if err == nil && parent.entries[base] != nil {
			remove(parent, base)
		}
		if missing(err) {
			return nil
		}
		return err
	})
}

func remove(parent *inode, name string) {
	n := parent.entries[name]
	for _, child := range n.entries.names() {
		remove(n, child)
	}
	parent.edit(entries{name: nil})
}

// MkdirAll implements vfs.FS.
func (m *FS) MkdirAll(name string) error {
	return m.call("MkdirAll", name, true, func() error {
		n := m.root
		for _, element := range elements(name) {
			if n.entries[element] == nil {
				n.edit(entries{element: newDirectory()})
			}
			if n = n.entries[element]; !n.isDirectory() {
				return syscall.ENOTDIR
			}
		}
		return nil
	})
}

// List implements vfs.FS.
func (m *FS) List(dir string) (names []string, err error) {
	err = m.call("List", dir, false, func() error {
		n, err := m.findDirectory(dir)
		if err == nil {
			names = n.entries.names()
		}
		return err
	})
	return names, err
}

// SyncDir implements vfs.FS.
func (m *FS) SyncDir(dir string) error {
	return m.call("SyncDir", dir, true, func() error {
		n, err := m.findDirectory(dir)
		if err == nil {
			n.sync()
		}
		return err
	})
}
