package raftnode

import (
	"cmp"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// maxLag is how far behind a follower may be, and count as caught up. Under
// writes, none is ever level with its leader.
const maxLag = 2 * time.Second

// followers is what a leader knows of how far the other replicas have got, which
// raft keeps to itself. No guarantee rests on it, only the timing of changes.
type followers struct {
	mu   sync.Mutex
	term uint64
	of   map[raft.ServerID]*progress // those whose last call succeeded

	// lost has when each of the others was last up to date, if that was since began.
	lost  map[raft.ServerID]time.Time
	began time.Time // of the term

	// shipped holds the index of the snapshot that each follower is being sent, or was
	// sent and has yet to catch up from.
	shipped map[raft.ServerID]uint64
}

type progress struct {
	matched  uint64 // the last index that it is known to have
	goal     uint64 // the commit index at goalAt
	goalAt   time.Time
	upToDate time.Time // it has all that was committed by then
	told     uint64    // the commit index that it was last told, if it was then up to date
}

// heard records the outcome of a call.
func (f *followers) heard(id raft.ServerID, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse, err error, committed uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if req.Term > f.term {
		f.term, f.of, f.shipped = req.Term, make(map[raft.ServerID]*progress), nil
		f.lost, f.began = make(map[raft.ServerID]time.Time), time.Now()
	}
	if req.Term < f.term {
		return
	}
	if err != nil || !resp.Success {
		if p := f.of[id]; p != nil && !p.upToDate.IsZero() {
			f.lost[id] = p.upToDate
		}
		delete(f.of, id)
		return
	}
	if isHeartbeat(req) { // it does not show that the logs match
		return
	}
	p, now := f.of[id], time.Now()
	if p == nil {
		p = &progress{goal: committed, goalAt: now}
		f.of[id] = p
	}
	matched := req.PrevLogEntry + uint64(len(req.Entries))
	switch {
	case matched >= committed:
		*p = progress{goal: committed, goalAt: now, upToDate: now, told: req.LeaderCommitIndex}
		delete(f.shipped, id)
	case matched >= p.goal:
		*p = progress{goal: committed, goalAt: now, upToDate: p.goalAt}
		delete(f.shipped, id)
	}
	p.matched = matched
}

// haveAll reports whether every follower that keeps up has the log up to an index.
func (f *followers) haveAll(index, term uint64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.of {
		if term == f.term && p.matched < index && time.Since(p.upToDate) < maxLag {
			return false
		}
	}
	return true
}

// has reports whether a follower is known to have the log up to an index.
func (f *followers) has(id raft.ServerID, term, index uint64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return term == f.term && f.of[id] != nil && f.of[id].matched >= index
}

func (f *followers) isCaughtUp(id raft.ServerID, term uint64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return term == f.term && f.of[id] != nil && time.Since(f.of[id].upToDate) < maxLag
}

// lag returns how long ago a follower was last known to have all that was committed.
func (f *followers) lag(id raft.ServerID, term, committed uint64) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch p := f.of[id]; {
	case term != f.term, p != nil && p.matched >= committed && time.Since(p.upToDate) < maxLag:
		return 0
	case p != nil && !p.upToDate.IsZero():
		return time.Since(p.upToDate)
	}
	return time.Since(cmp.Or(f.lost[id], f.began))
}

// knows reports whether a call would only repeat the last one, which succeeded.
func (f *followers) knows(id raft.ServerID, req *raft.AppendEntriesRequest) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.of[id]
	return req.Term == f.term && p != nil && len(req.Entries) == 0 && p.told == req.LeaderCommitIndex && p.told == req.PrevLogEntry
}

func (f *followers) ship(id raft.ServerID, index uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.shipped == nil {
		f.shipped = make(map[raft.ServerID]uint64)
	}
	f.shipped[id] = index
}

// oldestNeeded returns the least of an index and those of the snapshots shipped,
// which it forgets first if told to give up on them.
func (f *followers) oldestNeeded(index uint64, giveUp bool) uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	if giveUp {
		clear(f.shipped)
	}
	for _, shipped := range f.shipped {
		index = min(index, shipped)
	}
	return index
}
