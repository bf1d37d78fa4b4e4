// Package vfs is the one door to the file system for everything that Octrail
// stores, so that tests can crash it or fail it at any call.
//
// Nothing is durable until it is synced: a file's bytes by File.Sync, and its
// name (after Create, Link, Rename, Remove or MkdirAll) by SyncDir on the
// directory that holds it.
package vfs

import (
	"errors"
	"io"
	"syscall"
)

// FS is a file system. Errors for missing and existing files match
// fs.ErrNotExist and fs.ErrExist.
type FS interface {
	// Create makes a new file for reading and writing, and fails if it exists.
	Create(path string) (File, error)
	// Open opens a file for reading.
	Open(path string) (File, error)
	// OpenWritable opens an existing file for reading and writing.
	OpenWritable(path string) (File, error)
	// Link gives a file a second name.
	Link(oldPath, newPath string) error
	// Rename moves a file or directory, replacing a file at newPath.
	Rename(oldPath, newPath string) error
	// RemoveAll removes a file, or a directory and all in it. A missing one is no error.
	RemoveAll(path string) error
	// MkdirAll makes a directory and its missing parents.
	MkdirAll(path string) error
	// List returns the names in a directory, sorted.
	List(dir string) ([]string, error)
	// SyncDir makes a directory's entries durable.
	SyncDir(dir string) error
	// Lock creates a file if need be and takes an exclusive lock on it, which
	// ends when the file is closed or the process dies. It fails with ErrLocked
	// rather than wait.
	Lock(path string) (File, error)
	// Space returns the bytes that may still be written to a directory's disk, and its size.
	Space(dir string) (free, total int64, err error)
}

// IsFull reports whether an error means that the disk, or the quota, has no room.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// File is an open file. ReadAt may be called concurrently with any method.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	Truncate(size int64) error
	Sync() error
}
