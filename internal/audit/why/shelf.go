package why

import (
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"behest/internal/record/entry"
)

// A shelf keeps the indexes of a few trees, and none of a tree that would take too much memory.
const shelvedTrees, shelvedEntries = 8, 100_000

// Cache explains the effects in one ledger. Entries never change, so it reads again only what a tree has gained. It keeps no payload.
type Cache struct {
	ledger  Ledger
	indexes *lru.Cache[string, *index]

	mu sync.Mutex
	// configured holds those of the home's entries, up to homeRead, that record the operator's file.
	configured []*entry.Entry
	homeRead   int64
}

// NewCache makes an empty one.
func NewCache(l Ledger) *Cache {
	indexes, _ := lru.New[string, *index](shelvedTrees)
	return &Cache{ledger: l, indexes: indexes}
}

// open gives a tree's book, which is the caller's alone until it is put back.
func (s *Cache) open(tree string) (*book, error) {
	x := &index{about: map[string][]*entry.Entry{}, at: map[place][]*entry.Entry{}}
	if kept, found, _ := s.indexes.PeekOrAdd(tree, x); found {
		x = kept
	}
	x.mu.Lock()
	err := s.read(tree, int64(len(x.entries)), x.add)
	return &book{index: x, shelf: s, tree: tree, payloads: map[int64]any{}, erased: x.wiped}, err
}

func (s *Cache) putBack(b *book) {
	if len(b.entries) > shelvedEntries {
		s.indexes.Remove(b.tree)
	}
	b.mu.Unlock()
}

func (s *Cache) read(tree string, after int64, found func(*entry.Entry)) error {
	for {
		page, err := s.ledger.Records(tree, after, 1000)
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
func (s *Cache) configurations() ([]*entry.Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.read(entry.HomeTree, s.homeRead, func(e *entry.Entry) {
		if s.homeRead = e.Seq; e.Kind == entry.HomeConfigured {
			s.configured = append(s.configured, e)
		}
	})
	return s.configured, err
}
