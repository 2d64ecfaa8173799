package ledger

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/secret/keys"
	"behest/internal/store"
)

// Record is an entry as it is stored.
type Record struct {
	entry.Entry
	// Line is the exact bytes that Hash covers.
	Line []byte
	Hash string
	// Payload is nil if the entry has none, or it was erased.
	Payload json.RawMessage
}

// head is a tree's row.
type head struct {
	seq     int64
	hash    string
	tag     string
	marks   store.Marks
	erased  bool
	unheard bool
	wrapped []byte
	treeKeys
}

type treeKeys struct {
	box     keys.Box
	digests keys.Key
}

// folded is a tree's state as of the entry with this hash.
type folded struct {
	tree *tree.Tree
	hash string
	treeKeys
	// keptUntil is when [Ledger.Shed] may drop it.
	keptUntil atomic.Pointer[time.Time]
}

// keep has it stay in memory the longer, the more it would take to fold again.
func (f *folded) keep() {
	f.keptUntil.Store(new(time.Now().Add(time.Second + time.Duration(f.tree.Seq)*100*time.Millisecond)))
}

func (f *folded) idle(now time.Time) bool { return now.After(*f.keptUntil.Load()) }

// EvictIdle drops from memory the trees that have not been used lately, so that a waiting run is only rows.
func (l *Ledger) EvictIdle(now time.Time) {
	for _, id := range l.folded.Keys() {
		if f, kept := l.folded.Peek(id); kept && f.idle(now) {
			l.folded.Remove(id)
		}
	}
	l.evictIdle(now)
}

func digest(key keys.Key, payload []byte) string {
	return base64.StdEncoding.EncodeToString(key.Sum(payload))
}

func (v *View) row(q store.Querier, id string) (h head, wrapped []byte, err error) {
	row, found, err := store.HeadOf(q, id)
	if err == nil && !found {
		err = problem.NotFound.Errorf("there is no run %q; `behest runs` lists them", entry.RunID(id))
	}
	return head{seq: row.Seq, marks: row.Marks, hash: row.Hash, tag: row.Tag, erased: row.Key == nil, unheard: row.Unheard, wrapped: row.Key}, row.Key, err
}

func (v *View) head(q store.Querier, id string) (head, error) {
	h, wrapped, err := v.row(q, id)
	if err == nil && !h.erased {
		h.treeKeys, err = v.unwrap(id, wrapped)
	}
	return h, err
}

func (v *View) unwrap(id string, wrapped []byte) (treeKeys, error) {
	raw, _, err := v.openTreeKey(id, wrapped)
	if err != nil {
		return treeKeys{}, err
	}
	return treeKeys{keys.Key(raw).For("payloads").Box(), keys.Key(raw).For("digests")}, nil
}

// fold brings f up to the tree's head, starting afresh if f is nil or is no part of its chain.
func (v *View) fold(q store.Querier, id string, f *folded) (*folded, head, error) {
	h, wrapped, err := v.row(q, id)
	switch {
	case err != nil:
		return nil, h, err
	case h.erased:
		return nil, h, problem.Conflict.Errorf("run %s: %w", entry.RunID(id), ErrErased)
	case f != nil && f.hash == h.hash:
		return f, h, nil
	}
	if err := v.checkHead(id, h); err != nil {
		return nil, h, err
	}
	if h.treeKeys, err = v.unwrap(id, wrapped); err != nil {
		return nil, h, err
	}
	if f == nil || f.extend(q, h) != nil {
		f = &folded{tree: tree.New(id), treeKeys: h.treeKeys}
		err = f.extend(q, h)
	}
	return f, h, err
}

func (f *folded) extend(q store.Querier, h head) error {
	err := h.records(q, f.tree.ID, f.tree.Seq+1, h.seq, func(r *Record) error {
		if r.Prev != f.hash || r.Digest != "" && r.Digest != digest(f.digests, r.Payload) {
			return fmt.Errorf("entry %d of tree %s was altered; run `behest verify`", r.Seq, f.tree.ID)
		}
		payload, err := decode(r.Kind, r.Payload)
		if f.hash = r.Hash; err != nil {
			return err
		}
		return f.tree.Apply(&r.Entry, payload)
	})
	if err == nil && f.hash != h.hash {
		err = fmt.Errorf("the last entries of tree %s were altered or removed; run `behest verify`", f.tree.ID)
	}
	return err
}

// decode gives back what was appended: nil where that was no payload, if the kind is known.
func decode(kind entry.Kind, payload []byte) (any, error) {
	if payload == nil {
		_, err := kind.Decode([]byte("null"))
		return nil, err
	}
	return kind.Decode(payload)
}

// records reads a tree's entries from first to last. The tree may have been erased since h was read.
func (h head) records(q store.Querier, id string, first, last int64, found func(*Record) error) error {
	var seq int64
	var line, sealed []byte
	var erased bool
	return store.Each(q, `SELECT seq, entry, payload, (SELECT key IS NULL FROM trees WHERE id = $1)
		FROM entries WHERE tree = $1 AND seq BETWEEN $2 AND $3 ORDER BY seq`,
		[]any{id, first, last}, []any{&seq, &line, &sealed, &erased}, func() (err error) {
			r := &Record{Line: line, Hash: tlog.RecordHash(line).String()}
			if err := jsonv2.Unmarshal(line, &r.Entry); err != nil {
				return fmt.Errorf("entry %d of tree %s was altered: %w", seq, id, err)
			}
			if r.Seq != seq || r.Tree != id || sealed != nil && (r.Digest == "" || erased) {
				return fmt.Errorf("entry %d of tree %s was altered; run `behest verify`", seq, id)
			}
			if r.Digest != "" && !h.erased && !erased {
				if r.Payload, err = h.box.Open(payloadName(id, seq), sealed); err != nil {
					return err
				}
			}
			return found(r)
		})
}

// Records gives a page of a tree's entries after a given one: at most limit, and
// fewer where payloads are large.
func (v *View) Records(id string, after int64, limit int) (page []*Record, err error) {
	const pageBytes = 16 << 20
	h, err := v.head(v.db, id)
	if err != nil {
		return nil, err
	}
	after = min(max(after, 0), h.seq)
	size, full := 0, errors.New("the page is full")
	err = h.records(v.db, id, after+1, after+min(int64(limit), h.seq-after), func(r *Record) error {
		page = append(page, r)
		if size += len(r.Payload); size > pageBytes {
			return full
		}
		return nil
	})
	if errors.Is(err, full) {
		err = nil
	}
	return page, err
}

// Entries reads a tree's entries from first to last without their payloads, so an erased tree's too.
func (v *View) Entries(id string, first, last int64, found func(entry.Entry)) error {
	return eachEntry(v.db, `SELECT entry FROM entries WHERE tree = $1 AND seq BETWEEN $2 AND $3 ORDER BY seq`, []any{id, first, last}, found)
}

func eachEntry(q store.Querier, query string, args []any, found func(entry.Entry)) error {
	var line []byte
	return store.Each(q, query, args, []any{&line}, func() error {
		var e entry.Entry
		err := json.Unmarshal(line, &e)
		if err == nil {
			found(e)
		}
		return err
	})
}

// Length is how many entries a tree has.
func (v *View) Length(id string) (n int64, err error) {
	_, err = store.One(v.db, `SELECT head FROM trees WHERE id = $1`, []any{id}, &n)
	return n, err
}
