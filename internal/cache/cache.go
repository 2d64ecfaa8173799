// Package cache keeps what is costly to make again, within a bound in bytes. Start at [New].
//
// Every item has an owner, which is a tree. Small items share one bound, of which no owner gets more than a quarter,
// so none can push the others out. Large items have a bound of their own, and so never push out a small one.
// That bound gives way to a large item while it is in use: to make it again at each use would take the same memory, and more time.
package cache

import (
	"container/list"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// shares is how many owners it takes to fill the bound on small items.
	shares = 4
	// itemsInShare is how many small items an owner has room for at least.
	itemsInShare = 8
	// itemBytes is what the cache itself takes for an item.
	itemBytes = 250
	// maxSpared is how many of one owner's large items may stay past the bound.
	maxSpared = 4
	// oftenUsed is the number of uses from which a large item is taken to be needed again.
	oftenUsed = 4
)

// Limits bound a cache.
type Limits struct {
	// Small and Large bound the bytes of each sort of item. An item is large if it takes more than a 32nd of Small.
	Small, Large int
	// InUse is how long after its last use a large item may stay past the bound.
	InUse time.Duration
}

// Cache is safe for concurrent use.
type Cache[K comparable, V any] struct {
	limits Limits
	now    func() time.Time

	mu    sync.Mutex
	items map[K]*item[K, V]
	// owned holds each owner's small items.
	owned        map[string]*queue
	small, large queue
	// evicted remembers the large items that were lately pushed out, so that their uses go on counting when they come back.
	evicted map[K]usage
}

type item[K comparable, V any] struct {
	key   K
	value V
	owner string
	bytes int
	usage
	// inAll is its place among the small or the large items. InOwned is nil for a large one.
	inAll, inOwned *list.Element
}

type usage struct {
	uses int
	last time.Time
}

// queue lists items from the most recently used on.
type queue struct {
	list.List
	bytes int
}

// New makes an empty cache.
func New[K comparable, V any](limits Limits, now func() time.Time) *Cache[K, V] {
	return &Cache[K, V]{limits: limits, now: now, items: map[K]*item[K, V]{}, owned: map[string]*queue{}, evicted: map[K]usage{}}
}

// Get finds an item, and notes its use.
func (c *Cache[K, V]) Get(key K) (value V, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	it := c.items[key]
	if it == nil {
		return value, false
	}
	c.use(it)
	return it.value, true
}

// Put adds an item of about so many bytes, in place of any with the same key.
func (c *Cache[K, V]) Put(owner string, key K, value V, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.put(owner, key, value, bytes)
}

// GetOrPut gives the item with a key, after adding this one if there was none.
func (c *Cache[K, V]) GetOrPut(owner string, key K, value V, bytes int) V {
	c.mu.Lock()
	defer c.mu.Unlock()
	if it := c.items[key]; it != nil {
		c.use(it)
		return it.value
	}
	c.put(owner, key, value, bytes)
	return value
}

// Resize says that an item has grown or shrunk. It does nothing if the item has gone.
func (c *Cache[K, V]) Resize(key K, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if it := c.items[key]; it != nil {
		c.put(it.owner, key, it.value, bytes)
	}
}

// Remove drops an item.
func (c *Cache[K, V]) Remove(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if it := c.items[key]; it != nil {
		c.remove(it)
	}
}

// RemoveOwner drops all of an owner's items.
func (c *Cache[K, V]) RemoveOwner(owner string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.owned[owner] != nil {
		c.remove(c.oldest(c.owned[owner]))
	}
	for _, it := range c.listLarge() {
		if it.owner == owner {
			c.remove(it)
		}
	}
}

// Sweep drops the items that are idle, given the time of their last use, and the large ones that are past the bound and out of use.
// Idle must not use the cache.
func (c *Cache[K, V]) Sweep(idle func(value V, used time.Time) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, it := range c.items {
		if idle(it.value, it.last) {
			c.remove(it)
		}
	}
	c.trimLarge()
}

// Bytes is what all items take.
func (c *Cache[K, V]) Bytes() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.small.bytes + c.large.bytes
}

func (c *Cache[K, V]) use(it *item[K, V]) {
	it.uses++
	it.last = c.now()
	if it.inOwned == nil {
		c.large.MoveToFront(it.inAll)
		return
	}
	c.small.MoveToFront(it.inAll)
	c.owned[it.owner].MoveToFront(it.inOwned)
}

func (c *Cache[K, V]) put(owner string, key K, value V, bytes int) {
	uses := c.evicted[key].uses
	delete(c.evicted, key)
	if earlier := c.items[key]; earlier != nil {
		uses = earlier.uses
		c.remove(earlier)
	}
	it := &item[K, V]{key: key, value: value, owner: owner, bytes: bytes + itemBytes, usage: usage{uses: uses + 1, last: c.now()}}
	c.items[key] = it

	share := c.limits.Small / shares
	if it.bytes > share/itemsInShare {
		it.inAll = c.large.PushFront(it)
		c.large.bytes += it.bytes
		c.trimLarge()
		return
	}
	own := c.owned[owner]
	if own == nil {
		own = &queue{}
		c.owned[owner] = own
	}
	it.inOwned = own.PushFront(it)
	own.bytes += it.bytes
	it.inAll = c.small.PushFront(it)
	c.small.bytes += it.bytes
	for own.bytes > share {
		c.remove(c.oldest(own))
	}
	for c.small.bytes > c.limits.Small {
		c.remove(c.oldest(&c.small))
	}
}

func (c *Cache[K, V]) oldest(q *queue) *item[K, V] { return q.Back().Value.(*item[K, V]) }

func (c *Cache[K, V]) remove(it *item[K, V]) {
	delete(c.items, it.key)
	if it.inOwned == nil {
		c.large.Remove(it.inAll)
		c.large.bytes -= it.bytes
		return
	}
	c.small.Remove(it.inAll)
	c.small.bytes -= it.bytes
	own := c.owned[it.owner]
	own.Remove(it.inOwned)
	own.bytes -= it.bytes
	if own.Len() == 0 {
		delete(c.owned, it.owner)
	}
}

// listLarge lists the large items from the most recently used on.
func (c *Cache[K, V]) listLarge() (all []*item[K, V]) {
	for at := c.large.Front(); at != nil; at = at.Next() {
		all = append(all, at.Value.(*item[K, V]))
	}
	return all
}

// trimLarge drops large items, oldest first, until they are within their bound or all are in use.
// Those of an owner that are in use are its latest, and a few more that it has used often.
func (c *Cache[K, V]) trimLarge() {
	since := c.now().Add(-c.limits.InUse)
	maps.DeleteFunc(c.evicted, func(_ K, u usage) bool { return u.last.Before(since) })
	if c.large.bytes <= c.limits.Large {
		return
	}
	spared := map[string]int{}
	var unused []*item[K, V]
	for _, it := range c.listLarge() {
		needed := spared[it.owner] == 0 || it.uses >= oftenUsed && spared[it.owner] < maxSpared
		if needed && it.last.After(since) {
			spared[it.owner]++
		} else {
			unused = append(unused, it)
		}
	}
	for _, it := range slices.Backward(unused) {
		if c.large.bytes <= c.limits.Large {
			return
		}
		c.remove(it)
		c.evicted[it.key] = it.usage
	}
}
