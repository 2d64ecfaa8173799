// Package cache keeps what is costly to compile, within a count of bytes. Start at [New].
package cache

import (
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
)

// entryBytes is what the cache itself takes for each entry.
const entryBytes = 200

// Cache forgets what was least recently used. It is safe for concurrent use.
type Cache[K comparable, V any] struct {
	entries *lru.Cache[K, entry[V]]
	// mu is held by whoever adds or removes entries.
	mu          sync.Mutex
	bytes, most int
}

type entry[V any] struct {
	value V
	bytes int
}

// New gives a cache that holds at most so many bytes.
func New[K comparable, V any](bytes int) *Cache[K, V] {
	// The count of entries is never the limit that is met first, and only a count below one is an error.
	entries, _ := lru.New[K, entry[V]](bytes/entryBytes + 2)
	return &Cache[K, V]{entries: entries, most: bytes}
}

// Get gives what is kept for key.
func (c *Cache[K, V]) Get(key K) (V, bool) {
	e, found := c.entries.Get(key)
	return e.value, found
}

// Add keeps a value, which together with its key takes so many bytes. One that would fill the cache is not kept.
func (c *Cache[K, V]) Add(key K, value V, bytes int) {
	bytes += entryBytes
	c.mu.Lock()
	defer c.mu.Unlock()
	if bytes > c.most || c.entries.Contains(key) {
		return
	}
	c.entries.Add(key, entry[V]{value: value, bytes: bytes})
	c.bytes += bytes
	for c.bytes > c.most {
		_, oldest, _ := c.entries.RemoveOldest()
		c.bytes -= oldest.bytes
	}
}
