package group

import (
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/octrail/octrail/lsmoctree"
)

// ownership is which subdomains a group holds. The store has a tree for each.
type ownership struct {
	held    map[uint64]*subdomain
	dropped map[uint64]bool // so that a delayed Activate or Chunk cannot bring one back
}

// subdomain is what a group keeps of one that it holds.
type subdomain struct {
	tree    *lsmoctree.Tree
	writers writers
	written atomic.Int64  // points stored, repeats included
	changed atomic.Uint64 // the index of the last entry that changed its points, once it has

	// chunks has the number of the last from each source, while the subdomain is a
	// transfer's target. Once it is active, and not before, chunks is nil.
	chunks map[uint64]uint64

	// As a transfer's source.
	frozen, thawed uint64 // the transfer that it is frozen for, or 0; the last that was undone
	leastTurn      uint64 // see takes

	// These are this replica's alone.
	readers atomic.Int64 // calls that are reading the tree
	read    atomic.Int64 // what queries have cost, in points
	feed    *feed        // guarded by the machine's mu
}

// takes reports whether a write is to be stored. Once a subdomain has refused one, it
// refuses all of that turn, even if it thaws: a later batch must not overtake one
// that its writer has yet to send again.
func (s *subdomain) takes(turn uint64) bool {
	if s.frozen != 0 {
		s.leastTurn = max(s.leastTurn, turn+1)
	}
	return turn >= s.leastTurn
}

func (m *machine) serves(id uint64) error {
	switch sub := m.held[id]; {
	case sub != nil && sub.chunks == nil:
		return nil
	case m.dropped[id]:
		return fmt.Errorf("subdomain %d was dropped, and is %w", id, ErrStale)
	}
	return fmt.Errorf("subdomain %d is %w", id, ErrStale)
}

// The methods below are for any goroutine.

// hold finds each subdomain, and keeps it readable through a transfer until release.
// One that the group has never heard of is an error or, if it is to be skipped, nil.
func (m *machine) hold(ids []uint64, skipUnknown bool) (subs []*subdomain, release func(), err error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	subs = make([]*subdomain, len(ids))
	for i, id := range ids {
		subs[i] = m.held[id]
		if err := m.serves(id); err != nil && (!skipUnknown || subs[i] != nil || m.dropped[id]) {
			return nil, nil, err
		}
	}
	count := func(n int64) {
		for _, sub := range subs {
			if sub != nil {
				sub.readers.Add(n)
			}
		}
	}
	count(1)
	return subs, func() { count(-1) }, nil
}

// IsBeingRead reports whether closing the replica would cut a read short.
func (g *Group) IsBeingRead() bool {
	m := &g.machine
	m.mu.RLock()
	defer m.mu.RUnlock()
	isRead := slices.ContainsFunc(m.retirees, func(r retiree) bool { return r.readers.Load() > 0 })
	for _, sub := range m.held {
		isRead = isRead || sub.readers.Load() > 0
	}
	return isRead && g.Err() == nil
}

func (m *machine) isDropped(id uint64) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.dropped[id]
}

// subdomains lists the active ones.
func (m *machine) subdomains() []uint64 {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.held)), func(id uint64) bool { return m.serves(id) != nil })
}

// currentStore returns a store that may be closed at any time.
func (m *machine) currentStore() *lsmoctree.Store {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.store
}

// retiree is a transfer's source that has been dropped, and is kept for the reads that had begun.
type retiree struct {
	*subdomain
	id     uint64
	stream string
	at     time.Time
	drop   func()
}

// dropRetirees drops those that nobody reads, and any others that are due.
func (m *machine) dropRetirees(isDue func(retiree) bool) {
	var due []retiree
	m.mu.Lock()
	m.retirees = slices.DeleteFunc(m.retirees, func(r retiree) bool {
		if r.readers.Load() > 0 && !isDue(r) {
			return false
		}
		due = append(due, r)
		return true
	})
	m.mu.Unlock()
	for _, r := range due {
		r.drop() // removes files, so not under the lock
	}
}
