package why

import (
	"cmp"

	"behest/internal/ledger"
	"behest/internal/record/entry"
)

// Ledger reads a tree's entries. It is a [ledger.View].
type Ledger interface {
	Entries(tree string, first, last int64, found func(entry.Entry)) error
	Outlines(tree string, after int64, limit int) ([]*ledger.Record, error)
	Records(tree string, after int64, limit int) ([]*ledger.Record, error)
}

// maxKeptPayload is the length past which a reading does not keep a payload, unless it is a task.
const maxKeptPayload = 64 << 10

// reading is one pass over a tree's index. It reads an entry or a payload only if that is needed.
type reading struct {
	*treeIndex
	cache *Cache
	tree  string
	// These hold what has been read: entries and outlines by number, and lists of entries by id.
	entries  map[int64]*entry.Entry
	outlines map[int64]any
	lists    map[string][]*entry.Entry
	// home holds the payloads of the home's own tree, once one is needed.
	home *reading

	erased, truncated bool
	// err is the first failure to read. What is built after it is thrown away.
	err error
}

func (c *Cache) newReading(tree string) *reading {
	return &reading{cache: c, tree: tree, entries: map[int64]*entry.Entry{}, outlines: map[int64]any{}, lists: map[string][]*entry.Entry{}}
}

// fail keeps the first error.
func (rd *reading) fail(err error) {
	if rd.err == nil {
		rd.err = err
	}
}

// entry gives an empty one if it cannot be read.
func (rd *reading) entry(seq int64) *entry.Entry {
	if rd.entries[seq] != nil {
		return rd.entries[seq]
	}
	found := &entry.Entry{Seq: seq}
	rd.fail(rd.cache.ledger.Entries(rd.tree, seq, seq, func(e entry.Entry) { *found = e }))
	rd.entries[seq] = found
	return found
}

// filter reads some entries, and gives those that are wanted.
func (rd *reading) filter(seqs []int64, wanted func(*entry.Entry) bool) (all []*entry.Entry) {
	for _, seq := range seqs {
		if e := rd.entry(seq); wanted(e) {
			all = append(all, e)
		}
	}
	return all
}

// about lists the entries of an effect or a request, or a run's start, its widenings and its end.
func (rd *reading) about(id string) []*entry.Entry {
	if list, listed := rd.lists[id]; listed || id == "" {
		return list
	}
	name := hash(id)
	seqs := rd.find(0, func(m *mark) bool { return m.effect == name || m.request == name || m.ofRun && m.run == name })
	rd.lists[id] = rd.filter(seqs, func(e *entry.Entry) bool { return e.Effect == id || e.Request == id || ofRun(e) && e.Run == id })
	return rd.lists[id]
}

// firstAbout gives an empty entry if there is none.
func (rd *reading) firstAbout(id string) *entry.Entry {
	if list := rd.about(id); len(list) > 0 {
		return list[0]
	}
	return &entry.Entry{}
}

// at lists the entries of a step.
func (rd *reading) at(p place) []*entry.Entry {
	name := hash(p)
	seqs := rd.find(0, func(m *mark) bool { return m.place == name })
	return rd.filter(seqs, func(e *entry.Entry) bool { return e.Run == p.run && e.Step == p.step && e.Kind != entry.RunIssued })
}

// record reads an entry with its payload, by one of the ledger's two ways.
func (rd *reading) record(e *entry.Entry, read func(tree string, after int64, limit int) ([]*ledger.Record, error)) *ledger.Record {
	page, err := read(rd.tree, e.Seq-1, 1)
	rd.fail(err)
	if len(page) == 0 {
		return &ledger.Record{Entry: *e}
	}
	if e.Digest != "" && page[0].Payload == nil {
		rd.erased = true
	}
	return page[0]
}

// decode gives nil for a record with no payload.
func (rd *reading) decode(r *ledger.Record) any {
	decoded, err := r.Decode()
	rd.fail(err)
	return decoded
}

// payload gives an entry's, which may lack its arguments, input or result. It is empty if there is no entry, or it has no payload of that type.
func payload[T any](rd *reading, e *entry.Entry) *T {
	if e == nil {
		return new(T)
	}
	decoded, read := rd.outlines[e.Seq]
	if !read {
		r := rd.record(e, rd.cache.ledger.Outlines)
		decoded = rd.decode(r)
		if len(r.Payload) <= maxKeptPayload || e.Kind == entry.RunIssued {
			rd.outlines[e.Seq] = decoded
		}
	}
	p, _ := decoded.(*T)
	return cmp.Or(p, new(T))
}

// wholePayload is [payload] with all its values. It reads them each time.
func wholePayload[T any](rd *reading, e *entry.Entry) *T {
	if e == nil {
		return new(T)
	}
	p, _ := rd.decode(rd.record(e, rd.cache.ledger.Records)).(*T)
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
	return payload[entry.Issued](rd, first(rd.about(run), entry.RunIssued))
}

// begins reports whether an entry is the first about its effect.
func (rd *reading) begins(e *entry.Entry) bool { return rd.marks[e.Seq-1].begins }

// call is an effect's, or nil if it was dropped before that was recorded.
func (rd *reading) call(effect string) *entry.Call {
	e := rd.firstAbout(effect)
	if e.Kind == entry.RunIssued {
		return payload[entry.Issued](rd, e).Call
	}
	return wholePayload[entry.Decided](rd, e).Call
}

// attempt gives the entries of the attempt at a step that e is part of, from its start.
func (rd *reading) attempt(e *entry.Entry) (entries []*entry.Entry) {
	for _, other := range rd.at(place{e.Run, e.Step}) {
		if other.Kind == entry.StepStarted {
			if other.Seq > e.Seq {
				break
			}
			entries = nil
		}
		entries = append(entries, other)
	}
	if len(entries) == 0 {
		return []*entry.Entry{e} // Its entries could not be read.
	}
	return entries
}
