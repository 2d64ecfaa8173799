package replay

import (
	"context"
	"fmt"

	"behest/internal/ledger"
	"behest/internal/panics"
	"behest/internal/record/entry"
)

// page is how many entries are read at once.
const page = 512

// line is an entry with its payload decoded.
type line struct {
	*ledger.Record
	payload any
	// err says why the payload cannot be read.
	err error
}

func decode(r *ledger.Record) *line {
	l := &line{Record: r}
	if r.Payload != nil {
		l.payload, l.err = r.Decode()
	}
	return l
}

// absent reports whether the entry had a payload which is not there.
func (l *line) absent() bool { return l.Digest != "" && l.Payload == nil }

// tape reads a tree's entries in order. A long one is read and decoded ahead, by other goroutines.
type tape struct {
	lines []*line
	// next gives one more page, or none at the end.
	next func() ([]*line, error)
	err  error
}

// newTape reads until the tree or ctx ends.
func newTape(ctx context.Context, source Source, tree string) *tape {
	first, err := source.Records(tree, 0, page)
	t := &tape{lines: decodeAll(first), err: err}
	if len(first) == 0 {
		return t
	}
	if len(first) < page {
		after := first[len(first)-1].Seq
		t.next = func() ([]*line, error) {
			records, err := source.Records(tree, after, page)
			after += int64(len(records))
			return decodeAll(records), err
		}
		return t
	}
	pages := make(chan chan []*line, 2)
	var failure error
	go func() {
		defer close(pages)
		defer panics.Into(&failure)
		for after := first[len(first)-1].Seq; ; {
			records, err := source.Records(tree, after, page)
			if err != nil || len(records) == 0 {
				failure = err
				return
			}
			after += int64(len(records))
			decoded := make(chan []*line, 1)
			go func() {
				defer panics.Recover(func(err error) { decoded <- []*line{{Record: records[0], err: err}} })
				decoded <- decodeAll(records)
			}()
			select {
			case pages <- decoded:
			case <-ctx.Done():
				failure = ctx.Err()
				return
			}
		}
	}()
	t.next = func() ([]*line, error) {
		if decoded, more := <-pages; more {
			return <-decoded, nil
		}
		return nil, failure
	}
	return t
}

func decodeAll(records []*ledger.Record) []*line {
	lines := make([]*line, len(records))
	for i, r := range records {
		lines[i] = decode(r)
	}
	return lines
}

// peek gives the entry i places after the next, or nil past the end.
func (t *tape) peek(i int) *line {
	for i >= len(t.lines) && t.next != nil && t.err == nil {
		var more []*line
		more, t.err = t.next()
		if len(more) == 0 {
			t.next = nil
		}
		t.lines = append(t.lines, more...)
	}
	if i < len(t.lines) {
		return t.lines[i]
	}
	return nil
}

func (t *tape) advance() { t.lines = t.lines[1:] }

// Each gives a tree's entries in order, with their payloads as they are stored.
func Each(source Source, tree string, found func(*ledger.Record) error) error {
	for after := int64(0); ; {
		records, err := source.Records(tree, after, page)
		if err != nil || len(records) == 0 {
			return err
		}
		for _, r := range records {
			if err := found(r); err != nil {
				return err
			}
		}
		after += int64(len(records))
	}
}

// payloadAt reads back one entry's payload.
func payloadAt[T any](source Source, tree string, seq int64) (*T, error) {
	read, err := payloads{source: source, tree: tree}.Payload(seq)
	if err != nil {
		return nil, err
	}
	payload, ok := read.(*T)
	if !ok {
		return nil, fmt.Errorf("entry %d of %s has another kind of payload", seq, entry.RunID(tree))
	}
	return payload, nil
}
