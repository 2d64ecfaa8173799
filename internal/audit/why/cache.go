package why

import (
	"math"
	"sync"
	"time"

	"behest/internal/cache"
	"behest/internal/record/entry"
)

// keptIndexes bounds the indexes of trees that a [Cache] keeps.
var keptIndexes = cache.Limits{Small: 4 << 20, Large: 16 << 20, InUse: 10 * time.Second}

// Cache explains the effects in one ledger. Entries never change, so it indexes only what a tree has gained.
// It keeps no payload.
type Cache struct {
	ledger  Ledger
	indexes *cache.Cache[string, *treeIndex]

	mu sync.Mutex
	// configured holds those of the home's entries, up to homeRead, that record the operator's file.
	configured []*entry.Entry
	homeRead   int64
}

// NewCache makes an empty one.
func NewCache(l Ledger) *Cache {
	return &Cache{ledger: l, indexes: cache.New[string, *treeIndex](keptIndexes, time.Now)}
}

// open begins a reading of a tree, whose index is the caller's alone until it is released.
func (c *Cache) open(tree string) (*reading, error) {
	x := c.indexes.GetOrPut(tree, tree, &treeIndex{}, 0)
	x.mu.Lock()
	err := c.ledger.Entries(tree, int64(len(x.marks))+1, math.MaxInt64, x.add)
	rd := c.newReading(tree)
	rd.treeIndex = x
	rd.erased = x.wiped
	return rd, err
}

func (c *Cache) release(rd *reading) {
	c.indexes.Resize(rd.tree, len(rd.marks)*markBytes)
	rd.mu.Unlock()
}

// configurations lists the entries that record each version of the operator's file.
func (c *Cache) configurations() ([]*entry.Entry, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.ledger.Entries(entry.HomeTree, c.homeRead+1, math.MaxInt64, func(e entry.Entry) {
		c.homeRead = e.Seq
		if e.Kind == entry.HomeConfigured {
			c.configured = append(c.configured, &e)
		}
	})
	return c.configured, err
}
