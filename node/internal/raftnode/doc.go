// Package raftnode hosts one replica of a hashicorp/raft group in a directory:
// its log, its term and vote, and its newest snapshot. The log is the state
// machine's write-ahead log; docs/formats/log.md draws the files.
//
// It keeps these true:
//
//   - A proposal that succeeded is synced, and applied again after any crash
//     unless a snapshot holds it.
//   - The snapshot and the log leave no index out between them. If they do, or
//     either is damaged before its last frame, the replica does not open.
//   - A replica votes only while it holds all that it has acknowledged: a new one
//     catches up first, and so does one whose log lost a damaged end.
//   - The first failure of the disk or the state machine stops the replica for
//     good. Nothing is retried, since a second sync can report success for bytes
//     that the first one lost. A full disk is no failure: what met it is taken
//     back, and written again when there is room.
//
// All file access goes through vfs.FS. The package must not know what entries
// mean or what a state machine keeps in a snapshot's directory.
package raftnode
