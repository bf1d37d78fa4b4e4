// Package memfs is a vfs.FS in memory, for tests that crash the machine or fail
// the disk at any call.
//
// It promises no more than package vfs does. A file's bytes survive a crash once
// the file is synced, a name once its directory is, and nothing else is ordered:
// of two unsynced changes, the later may survive without the earlier.
//
// The root directory exists from the start, and relative paths begin at it.
package memfs
