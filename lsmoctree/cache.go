package lsmoctree

import (
	"container/list"
	"sync"
)

// cache keeps the decoded sections of tables within a number of bytes, dropping
// those used least recently. Leaves are left to the operating system's page cache,
// where they stay compressed.
type cache struct {
	limit int64

	mu      sync.Mutex
	bytes   int64
	entries map[cacheKey]*list.Element
	order   list.List // of cacheEntry, most recently used first
}

type cacheKey struct {
	table   *table
	section section
}

type cacheEntry struct {
	key   cacheKey
	value any
	bytes int64
}

// cacheEntryBytes is what the cache itself spends on an entry.
const cacheEntryBytes = 192

func newCache(limit int64) *cache {
	return &cache{limit: limit, entries: make(map[cacheKey]*list.Element)}
}

// get returns nil for what is not cached.
func (c *cache) get(key cacheKey) any {
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.entries[key]
	if element == nil {
		return nil
	}
	c.order.MoveToFront(element)
	return element.Value.(*cacheEntry).value
}

// put adds what is not cached. It is kept even if it is over the limit by itself:
// its reader holds it anyway, and is about to ask again.
func (c *cache) put(key cacheKey, value any, bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := &cacheEntry{key: key, value: value, bytes: bytes + cacheEntryBytes}
	c.bytes += entry.bytes
	for c.bytes > c.limit && c.order.Len() > 0 {
		c.remove(c.order.Back())
	}
	c.entries[key] = c.order.PushFront(entry)
}

func (c *cache) forget(t *table) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for s := range sections {
		if element := c.entries[cacheKey{t, s}]; element != nil {
			c.remove(element)
		}
	}
}

func (c *cache) remove(element *list.Element) {
	entry := c.order.Remove(element).(*cacheEntry)
	delete(c.entries, entry.key)
	c.bytes -= entry.bytes
}
