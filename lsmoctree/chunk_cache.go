package lsmoctree

import (
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/octrail/octrail/internal/kernel"
)

// chunk is a leaf's points or its attributes.
//
// Cached bytes hang from it, already checked, so a search finds them with no lock, look-up
// or copy. Those took a fifth of a count's time, and touched columns that it had no need of.
type chunk struct {
	bytes atomic.Pointer[byte] // the first of size + kernel.Padding, or nil
	extent
	used atomic.Bool // since the cache last came by
}

// cached returns bytes that never change, or nil.
func (c *chunk) cached() []byte {
	first := c.bytes.Load()
	if first == nil {
		return nil
	}
	return unsafe.Slice(first, int(c.size)+kernel.Padding)[:c.size]
}

// cost allows for the allocator's rounding, and for the octant that the cache keeps alive.
func (c *chunk) cost() int64 { return int64(c.size)*9/8 + kernel.Padding + octantBytes }

// chunkCache keeps the cached chunks within a number of bytes. It drops the oldest,
// but gives another turn to one that has been used meanwhile.
type chunkCache struct {
	hits, misses atomic.Int64

	mu           sync.Mutex
	limit, bytes int64
	queue        []cachedChunk  // oldest first
	tables       map[*table]int // how many of them each has
}

type cachedChunk struct {
	*chunk
	table *table
}

func newChunkCache(limit int64) *chunkCache {
	return &chunkCache{limit: limit, tables: make(map[*table]int)}
}

// put keeps a chunk's bytes, which have kernel.Padding to spare.
func (c *chunkCache) put(t *table, k *chunk, data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if k.bytes.CompareAndSwap(nil, &data[0]) {
		c.queue, c.bytes = append(c.queue, cachedChunk{k, t}), c.bytes+k.cost()
		c.tables[t]++
		c.trim()
	}
}

func (c *chunkCache) setLimit(limit int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.limit = limit
	c.trim()
}

func (c *chunkCache) trim() {
	for turns := len(c.queue); c.bytes > c.limit && len(c.queue) > 0; turns-- {
		oldest := c.queue[0]
		c.queue[0], c.queue = cachedChunk{}, c.queue[1:]
		if oldest.used.Swap(false) && turns > 0 {
			c.queue = append(c.queue, oldest)
		} else {
			c.drop(oldest)
		}
	}
}

func (c *chunkCache) drop(k cachedChunk) {
	k.bytes.Store(nil)
	c.bytes -= k.cost()
	if c.tables[k.table]--; c.tables[k.table] == 0 {
		delete(c.tables, k.table)
	}
}

func (c *chunkCache) forget(t *table) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tables[t] == 0 {
		return
	}
	c.queue = slices.DeleteFunc(c.queue, func(k cachedChunk) bool {
		if k.table == t {
			c.drop(k)
		}
		return k.table == t
	})
}

func (c *chunkCache) size() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes
}
