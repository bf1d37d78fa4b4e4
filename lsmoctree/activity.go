package lsmoctree

import "time"

// Activity is what an engine holds, and what it has done since it started.
type Activity struct {
	C0Bytes, C0Budget int64 // writes wait while the first is above the second

	MergeDebt int64 // bytes in the tables that are due to be merged now
	MaxRuns   int   // of any tree with more than one; at 24, writes to it wait for merges

	Rolls, RolledBytes  int64         // the bytes are those of the tables made
	Merges, MergedBytes int64         // likewise
	Stalled             time.Duration // the sum of the waits of all writes

	CacheBytes, CacheHits, CacheMisses int64
}

// Activity reads no file.
func (e *Engine) Activity() Activity {
	e.mu.Lock()
	a, now := e.done, time.Now()
	a.C0Bytes, a.C0Budget = e.c0Bytes, e.c0Budget
	for t := range e.untidy {
		if len(t.runs) > 1 {
			a.MaxRuns = max(a.MaxRuns, len(t.runs))
		}
		due := t.tierLocked(now)
		if !t.tidyLocked() && t.dueToCompactLocked(now) {
			due = t.runs
		}
		for _, r := range due {
			if r.table != nil {
				a.MergeDebt += r.table.bytes
			}
		}
	}
	e.mu.Unlock()

	bytes, hits, misses := e.sections.totals()
	a.CacheBytes, a.CacheHits, a.CacheMisses = bytes+e.chunks.size(), hits+e.chunks.hits.Load(), misses+e.chunks.misses.Load()
	return a
}
