package why

import (
	"cmp"
	"sync"

	"behest/internal/ledger"
	"behest/internal/record/entry"
)

// Ledger gives a page of a tree's entries after a given one.
type Ledger interface {
	Records(tree string, after int64, limit int) ([]*ledger.Record, error)
}

// place is a step of a run.
type place struct{ run, step string }

// treeIndex is a tree's entries, by what they are about.
type treeIndex struct {
	mu      sync.Mutex
	entries []*entry.Entry
	// about holds the entries of each effect and each request, and of each run's start and end.
	about map[string][]*entry.Entry
	at    map[place][]*entry.Entry
	// wiped means that one of them records the tree's erasure.
	wiped bool
}

// reading is one pass over a tree's index. Payloads may be large, so each is read again only if it is needed.
type reading struct {
	*treeIndex
	cache    *Cache
	tree     string
	payloads map[int64]any
	// home holds the payloads of the home's own tree, once one is needed.
	home *reading

	erased, truncated bool
	// err is the first failure to read. What is built after it is thrown away.
	err error
}

func (x *treeIndex) add(e *entry.Entry) {
	x.entries = append(x.entries, e)
	if e.Kind == entry.TreeErased {
		x.wiped = true
	}
	ids := []string{e.Effect, e.Request}
	switch e.Kind {
	case entry.RunIssued, entry.RunEnded, entry.GrantWidened:
		ids = append(ids, e.Run)
	}
	for _, id := range ids {
		if id != "" {
			x.about[id] = append(x.about[id], e)
		}
	}
	if e.Step != "" && e.Kind != entry.RunIssued {
		x.at[place{e.Run, e.Step}] = append(x.at[place{e.Run, e.Step}], e)
	}
}

// fail keeps the first error.
func (rd *reading) fail(err error) {
	if rd.err == nil {
		rd.err = err
	}
}

// record reads an entry with its payload.
func (rd *reading) record(e *entry.Entry) *ledger.Record {
	page, err := rd.cache.ledger.Records(rd.tree, e.Seq-1, 1)
	rd.fail(err)
	if len(page) == 0 {
		return &ledger.Record{Entry: *e}
	}
	if e.Digest != "" && page[0].Payload == nil {
		rd.erased = true
	}
	return page[0]
}

// payload gives an entry's. It is empty if there is no entry, or it has no payload of that type.
func payload[T any](rd *reading, e *entry.Entry) *T {
	if e == nil {
		return new(T)
	}
	if _, read := rd.payloads[e.Seq]; !read {
		if raw := rd.record(e).Payload; raw != nil {
			decoded, err := e.Kind.Decode(raw)
			rd.fail(err)
			rd.payloads[e.Seq] = decoded
		}
	}
	p, _ := rd.payloads[e.Seq].(*T)
	return cmp.Or(p, new(T))
}

// first is the earliest of some entries that is of one of the kinds, or nil.
func first(entries []*entry.Entry, kinds ...entry.Kind) *entry.Entry {
	for _, e := range entries {
		for _, kind := range kinds {
			if e.Kind == kind {
				return e
			}
		}
	}
	return nil
}

func (rd *reading) issued(run string) *entry.Issued {
	return payload[entry.Issued](rd, first(rd.about[run], entry.RunIssued))
}

// begins reports whether an entry is the first about its effect.
func (rd *reading) begins(e *entry.Entry) bool { return e.Effect != "" && rd.about[e.Effect][0] == e }

// call is an effect's, or nil if it was dropped before that was recorded.
func (rd *reading) call(effect string) *entry.Call {
	e := rd.about[effect][0]
	return cmp.Or(payload[entry.Decided](rd, e).Call, payload[entry.Issued](rd, e).Call)
}

// attempt gives the entries of the attempt at a step that e is part of, from its start.
func (rd *reading) attempt(e *entry.Entry) (entries []*entry.Entry) {
	for _, other := range rd.at[place{e.Run, e.Step}] {
		if other.Kind == entry.StepStarted {
			if other.Seq > e.Seq {
				break
			}
			entries = nil
		}
		entries = append(entries, other)
	}
	return entries
}
