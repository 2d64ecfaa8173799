package why

import (
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"behest/internal/record/entry"
)

// A Cache keeps the indexes of a few trees, and none of a tree that would take too much memory.
const (
	cachedTrees   = 8
	cachedEntries = 100_000
)

// Cache explains the effects in one ledger. Entries never change, so it reads again only what a tree has gained.
// It keeps no payload.
type Cache struct {
	ledger  Ledger
	indexes *lru.Cache[string, *treeIndex]

	mu sync.Mutex
	// configured holds those of the home's entries, up to homeRead, that record the operator's file.
	configured []*entry.Entry
	homeRead   int64
}

// NewCache makes an empty one.
func NewCache(l Ledger) *Cache {
	indexes, _ := lru.New[string, *treeIndex](cachedTrees)
	return &Cache{ledger: l, indexes: indexes}
}

// open begins a reading of a tree, whose index is the caller's alone until it is released.
func (c *Cache) open(tree string) (*reading, error) {
	x := &treeIndex{about: map[string][]*entry.Entry{}, at: map[place][]*entry.Entry{}}
	if kept, found, _ := c.indexes.PeekOrAdd(tree, x); found {
		x = kept
	}
	x.mu.Lock()
	err := c.read(tree, int64(len(x.entries)), x.add)
	return &reading{treeIndex: x, cache: c, tree: tree, payloads: map[int64]any{}, erased: x.wiped}, err
}

func (c *Cache) release(rd *reading) {
	if len(rd.entries) > cachedEntries {
		c.indexes.Remove(rd.tree)
	}
	rd.mu.Unlock()
}

func (c *Cache) read(tree string, after int64, found func(*entry.Entry)) error {
	for {
		page, err := c.ledger.Records(tree, after, 1000)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, r := range page {
			found(new(r.Entry))
			after = r.Seq
		}
	}
}

// configurations lists the entries that record each version of the operator's file.
func (c *Cache) configurations() ([]*entry.Entry, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.read(entry.HomeTree, c.homeRead, func(e *entry.Entry) {
		c.homeRead = e.Seq
		if e.Kind == entry.HomeConfigured {
			c.configured = append(c.configured, e)
		}
	})
	return c.configured, err
}
