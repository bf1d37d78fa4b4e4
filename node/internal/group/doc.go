// Package group is one replica of a Raft group that stores subdomains: a state
// machine over an lsmoctree.Store, whose write-ahead log is the Raft log.
//
// A group serves only the subdomains that its own log made active, remembers
// those that it dropped, and answers a caller who names any other with
// ErrStale, or refuses that part of a write. Applying an entry uses no clock and nothing outside the log, so
// replay and other replicas reach the same points. An entry that cannot be
// applied stops the replica, since going on would make it differ from them.
//
// The package knows a stream only as a number on its writes, and nothing of shards, the
// catalog, or where its callers run.
package group
