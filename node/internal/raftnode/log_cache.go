package raftnode

import "github.com/hashicorp/raft"

// recent holds a log's last entries. A leader would otherwise read each once for
// every follower, and the very last again at every heartbeat; a follower would read
// each to apply it. Raft's own cache is bounded by count, not by bytes.
type recent struct {
	entries []*raft.Log
	bytes   int

	maxBytes int // about what a follower that keeps up has yet to be sent
}

func (r *recent) add(entries []*raft.Log) {
	for _, entry := range entries {
		r.entries, r.bytes = append(r.entries, new(*entry)), r.bytes+heldBytes(entry)
	}
	old := 0
	for ; r.bytes > r.maxBytes; old++ {
		r.bytes -= heldBytes(r.entries[old])
	}
	clear(r.entries[:old])
	r.entries = r.entries[old:]
}

func (r *recent) get(index uint64) *raft.Log {
	if len(r.entries) == 0 || index < r.entries[0].Index || index-r.entries[0].Index >= uint64(len(r.entries)) {
		return nil
	}
	return r.entries[index-r.entries[0].Index]
}

func heldBytes(entry *raft.Log) int {
	const structBytes = 128
	return structBytes + entryBytes(entry)
}
