package replay

import (
	"fmt"
	"time"

	"behest/internal/cache"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// keptValues bounds the values that the replay of one tree has at hand.
var keptValues = cache.Limits{Small: 32 << 20, Large: 16 << 20, InUse: time.Minute}

// payloads reads back those of one tree.
type payloads struct {
	source Source
	tree   string
}

func (p payloads) Payload(seq int64) (any, error) {
	records, err := p.source.Records(p.tree, seq-1, 1)
	if err != nil {
		return nil, err
	}
	if len(records) == 0 || records[0].Payload == nil {
		return nil, fmt.Errorf("entry %d of %s has no payload", seq, entry.RunID(p.tree))
	}
	return records[0].Decode()
}

// cache makes one for a tree that is to be replayed.
func (s *session) cache() tree.Cache {
	if s.any() {
		return changedValues{}
	}
	return recordedValues{cache.New[tree.Key, any](keptValues, time.Now)}
}

// recordedValues is a bounded cache of values that can be read from the record again.
type recordedValues struct{ *cache.Cache[tree.Key, any] }

func (c recordedValues) Put(key tree.Key, v any, bytes int) { c.Cache.Put("", key, v, bytes) }

// changedValues holds each value for as long as its tree needs it, since under a change the record may have another.
type changedValues map[tree.Key]any

func (c changedValues) Get(key tree.Key) (any, bool) {
	v, found := c[key]
	return v, found
}

func (c changedValues) Put(key tree.Key, v any, _ int) { c[key] = v }

func (c changedValues) Remove(key tree.Key) { delete(c, key) }
