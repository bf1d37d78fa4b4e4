package roster

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/query"
)

const (
	// minTrees make a roster worth its memory.
	minTrees = 8

	// minIDs make it worth enrolling trees, rather than asking their Bloom filters.
	minIDs = 64

	// A roster is made again, in order, if that may spare a search one in so many of its trees.
	vagueShare = 4

	// A roster that has been unused for maxIdle goes when another changes, since its stream may be gone.
	maxIdle = time.Hour
)

// Key names a roster. Searches for the same objects should share one, but no answer depends on that.
type Key struct{ Group, Stream uint64 }

// Cache holds a node's rosters within a number of bytes, dropping those used least
// recently. One at a time may be growing, to as much again. It is safe for concurrent use.
type Cache struct {
	maxBytes int64
	growing  sync.Mutex

	mu      sync.Mutex
	entries map[Key]*entry
}

type entry struct {
	busy   chan struct{} // holds a token while roster is in use
	roster *roster

	// Guarded by the cache's mu.
	bytes  int64
	usedAt time.Time
}

// take reports whether it got the token.
func (e *entry) take(ctx context.Context, mayWait bool) bool {
	select {
	case e.busy <- struct{}{}:
		return true
	default:
		if !mayWait {
			return false
		}
	}
	select {
	case e.busy <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// NewCache returns an empty cache.
func NewCache(maxBytes int64) *Cache {
	return &Cache{maxBytes: maxBytes, entries: make(map[Key]*entry)}
}

// Search calls search with those of some trees that may hold a selected object's last
// point in them all. Only the selection's ids and times count. If one of the trees
// loses points meanwhile, what search found may be wrong, and it is called again, with every tree.
func (c *Cache) Search(ctx context.Context, key Key, trees []*lsmoctree.Tree, sel query.Selection, search func([]Lead) error) error {
	if len(trees) < minTrees {
		return search(everyLead(len(trees)))
	}
	all := make([]asked, len(trees))
	for i, t := range trees {
		all[i] = asked{t, t.Summary()}
	}
	leads, err := c.leads(ctx, c.entry(key), all, sel)
	if err == nil {
		err = search(leads)
	}
	sawAll := len(leads) == len(trees) && !slices.ContainsFunc(leads, func(l Lead) bool { return l.Only != nil })
	if err != nil || sawAll || !slices.ContainsFunc(all, func(t asked) bool { return t.Summary().Removals != t.then.Removals }) {
		return err
	}
	return search(everyLead(len(trees)))
}

func (c *Cache) entry(key Key) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[key] == nil {
		c.entries[key] = &entry{busy: make(chan struct{}, 1), roster: newRoster()}
	}
	c.entries[key].usedAt = time.Now()
	return c.entries[key]
}

func (c *Cache) leads(ctx context.Context, e *entry, trees []asked, sel query.Selection) ([]Lead, error) {
	enrolls := len(sel.IDs) == 0 || len(sel.IDs) >= minIDs
	if !e.take(ctx, enrolls) { // for a few ids it is quicker to look everywhere than to wait
		return everyLead(len(trees)), ctx.Err()
	}
	defer func() { <-e.busy }()
	r := e.roster
	defer func() { c.weigh(e, r.bytes()) }()

	if r.dismiss(); !enrolls {
		leads, _ := r.leads(trees, sel)
		return leads, nil
	}
	if len(r.lacking(trees)) > 0 {
		c.grow(func() { r.enrollAll(ctx, trees, c.maxBytes) })
	}
	leads, vague := r.leads(trees, sel)
	if vague*vagueShare > len(trees) {
		c.grow(func() {
			r.remake(ctx, trees, c.maxBytes)
			leads, _ = r.leads(trees, sel)
		})
	}
	return leads, ctx.Err()
}

// grow does nothing while another roster grows: a search had better do without than wait for another stream's.
func (c *Cache) grow(do func()) {
	if c.growing.TryLock() {
		defer c.growing.Unlock()
		do()
	}
}

// weigh notes the size of a roster, and makes room for it.
func (c *Cache) weigh(e *entry, bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e.bytes == bytes {
		return
	}
	e.bytes = bytes
	keys := slices.SortedFunc(maps.Keys(c.entries), func(a, b Key) int { return c.entries[b].usedAt.Compare(c.entries[a].usedAt) })
	var kept int64
	for _, key := range keys {
		if other := c.entries[key]; kept+other.bytes > c.maxBytes || time.Since(other.usedAt) > maxIdle {
			delete(c.entries, key)
		} else {
			kept += other.bytes
		}
	}
}
