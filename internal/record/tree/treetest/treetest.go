// Package treetest folds trees for tests that have no ledger. Start at [New].
package treetest

import (
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Log keeps payloads as a ledger would, and has no cache. So its tree reads every value back each time that it needs one.
type Log struct {
	Tree *tree.Tree
	// Outlines has the tree given only the outline of each payload that has one.
	Outlines bool
	// Fail, if set, is the error of every read.
	Fail error

	entries []*entry.Entry
	texts   [][]byte
	// whole is the same tree, given whole payloads. It is where the notes on an outline come from.
	whole *tree.Tree
}

// New makes an empty log.
func New(id string) *Log {
	l := &Log{}
	l.Tree = tree.New(id, l, noCache{})
	l.whole = tree.New(id, l, noCache{})
	return l
}

// Apply folds in an entry, with its payload as it would come back from the ledger.
func (l *Log) Apply(e *entry.Entry, payload any) error {
	text := []byte(value.Text(payload))
	stored, err := e.Kind.Decode(text)
	if err != nil {
		return err
	}
	l.entries = append(l.entries, e)
	l.texts = append(l.texts, text)
	if err := l.whole.Apply(e, stored); err != nil {
		return err
	}
	if outline := entry.Outline(e.Kind, stored); l.Outlines && outline != nil {
		return l.Tree.ApplyOutline(e, outline, l.whole.NotesOn(e, len(text)))
	}
	return l.Tree.Apply(e, stored)
}

// Refold folds the entries so far into a new tree, which prepare is given first.
func (l *Log) Refold(prepare func(*tree.Tree)) (*tree.Tree, error) {
	t := tree.New(l.Tree.ID, l, noCache{})
	prepare(t)
	for _, e := range l.entries {
		payload, err := l.Payload(e.Seq)
		if err != nil {
			return nil, err
		}
		if err := t.Apply(e, payload); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// Payload makes a Log a [tree.Payloads].
func (l *Log) Payload(seq int64) (any, error) {
	if l.Fail != nil {
		return nil, l.Fail
	}
	return l.entries[seq-1].Kind.Decode(l.texts[seq-1])
}

type noCache struct{}

func (noCache) Get(tree.Key) (any, bool) { return nil, false }
func (noCache) Put(tree.Key, any, int)   {}
func (noCache) Remove(tree.Key)          {}
