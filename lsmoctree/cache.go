package lsmoctree

import (
	"container/list"
	"sync"
)

// cache keeps tables' decoded sections and pages within a number of bytes, dropping those
// used least recently. Chunks have their own, so that a long scan cannot push out what every search needs.
type cache struct {
	mu           sync.Mutex
	limit, bytes int64
	hits, misses int64
	entries      map[*table]map[int64]*list.Element
	order        list.List // of cacheEntry, most recently used first
}

type cacheKey struct {
	table *table
	part  int64 // a section, or what follows those
}

type cacheEntry struct {
	key   cacheKey
	value any
	bytes int64
}

// cacheEntryBytes is what the cache itself spends on an entry.
const cacheEntryBytes = 192

func newCache(limit int64) *cache {
	return &cache{limit: limit, entries: make(map[*table]map[int64]*list.Element)}
}

// get returns nil for what is not cached.
func (c *cache) get(key cacheKey) any {
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.entries[key.table][key.part]
	if element == nil {
		c.misses++
		return nil
	}
	c.hits++
	c.order.MoveToFront(element)
	return element.Value.(*cacheEntry).value
}

// put adds what is not cached. One that is too large counts as less, so that it
// stays beside the small ones that are used with it: its reader holds it anyway,
// and is about to ask again.
func (c *cache) put(key cacheKey, value any, bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[key.table][key.part] != nil {
		return
	}
	entry := &cacheEntry{key: key, value: value, bytes: min(bytes+cacheEntryBytes, c.limit/4*3)}
	c.bytes += entry.bytes
	c.trim()
	if c.entries[key.table] == nil {
		c.entries[key.table] = make(map[int64]*list.Element)
	}
	c.entries[key.table][key.part] = c.order.PushFront(entry)
}

func (c *cache) trim() {
	for c.bytes > c.limit && c.order.Len() > 0 {
		c.remove(c.order.Back())
	}
}

func (c *cache) totals() (bytes, hits, misses int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes, c.hits, c.misses
}

func (c *cache) forget(t *table) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, element := range c.entries[t] {
		c.remove(element)
	}
}

func (c *cache) remove(element *list.Element) {
	entry := c.order.Remove(element).(*cacheEntry)
	parts := c.entries[entry.key.table]
	if delete(parts, entry.key.part); len(parts) == 0 {
		delete(c.entries, entry.key.table)
	}
	c.bytes -= entry.bytes
}

func (e *Engine) forget(t *table) {
	e.sections.forget(t)
	e.chunks.forget(t)
	e.shareCaches()
}

// shareCaches leaves to chunks whatever sections do not use. A section costs far more to load again.
func (e *Engine) shareCaches() {
	used, _, _ := e.sections.totals()
	e.chunks.setLimit(e.cacheBudget - used)
}
