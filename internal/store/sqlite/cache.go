package sqlite

import (
	"sync"

	"behest/internal/store/driver"
)

// maxCached bounds the heads and answers in a cache.
const maxCached = 4096

// cache holds trees' heads as their last transactions left them, and the answers to queries of settled rows.
// One that may no longer be true is replaced and not emptied, so that a transaction which is running cannot refill it.
type cache struct {
	mu      sync.Mutex
	heads   map[string]*driver.Head
	answers map[string][][]any
}

func newCache() *cache {
	return &cache{heads: map[string]*driver.Head{}, answers: map[string][][]any{}}
}

func (c *cache) isFull() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.heads)+len(c.answers) > maxCached
}

// head gives nil for one that is not known.
func (c *cache) head(tree string) *driver.Head {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.heads[tree]
}

func (c *cache) keepHead(tree string, head *driver.Head) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heads[tree] = head
}

func (c *cache) answer(key string) ([][]any, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	values, cached := c.answers[key]
	return values, cached
}

func (c *cache) keepAnswer(key string, values [][]any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answers[key] = values
}
