package ledger

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"behest/internal/ledger/index"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/store"
)

// A tree is set aside when a server has died twice while working on it, with no entry added between. Only work counts: a
// tree that waits, even for a lock or a commit, has no mark. After a first crash the trees that had one take turns for a
// while, so that a second is laid to one of them alone.

const (
	// probation is how long after a start they take turns.
	probation = time.Minute
	// An agent can add an entry between two calls that each end the server. So many crashes set its tree aside all the same,
	// unless they are crashesLast apart.
	mostCrashes = 5
	crashesLast = time.Hour
)

// ErrSetAside marks work that is refused, since its like has ended the server.
var ErrSetAside = errors.New("it is set aside")

type workKey struct{}

// Moving gives a context for the transactions that make workflows' moves.
func Moving(ctx context.Context) context.Context {
	return context.WithValue(ctx, workKey{}, index.Moving)
}

type insistKey struct{}

// Insisting gives a context whose work is done even on a tree that is set aside. It is for a person who governs that.
func Insisting(ctx context.Context) context.Context { return context.WithValue(ctx, insistKey{}, true) }

func workOf(ctx context.Context) index.Work {
	if work, given := ctx.Value(workKey{}).(index.Work); given {
		return work
	}
	return index.Deciding
}

// crashes keeps the marks of this life, and what is known of earlier ones.
type crashes struct {
	now func() time.Time
	// marks is nil where crashes are not counted.
	marks atomic.Pointer[marks]
	known atomic.Pointer[map[string]index.Crash]
	// reading keeps an older reading of the table from replacing a newer.
	reading sync.Mutex
	turn    chan struct{}
}

func newCrashes(now func() time.Time) *crashes {
	c := &crashes{now: now, turn: make(chan struct{}, 1)}
	c.known.Store(&map[string]index.Crash{})
	return c
}

func (c *crashes) of(id string) index.Crash { return (*c.known.Load())[id] }

// admit refuses work on a tree that is set aside, and has a suspect wait for its turn unless the work is urgent.
// The caller must hold no lock.
func (c *crashes) admit(ctx context.Context, id string, work index.Work) (done func(), err error) {
	crash := c.of(id)
	switch {
	case crash.Count == 0, ctx.Value(insistKey{}) != nil:
		return func() {}, nil
	case crash.Aside != index.NoWork && work >= crash.Aside:
		return nil, problem.Conflict.Errorf("%s: %w", entry.RunID(id), asideError{crash})
	}
	left := min(crash.At.Add(probation).Sub(c.now()), probation)
	if left <= 0 || store.IsUrgent(ctx) {
		return func() {}, nil
	}
	select {
	case c.turn <- struct{}{}:
		return sync.OnceFunc(func() { <-c.turn }), nil
	case <-time.After(left):
		return func() {}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type asideError struct{ crash index.Crash }

func (e asideError) Error() string { return index.WhyAside(e.crash.Tree, e.crash.Aside) }

func (asideError) Unwrap() error { return ErrSetAside }

// mark notes work on a tree until done is called. The home's own tree is never set aside.
func (c *crashes) mark(id string, work index.Work) (done func()) {
	m := c.marks.Load()
	if m == nil || id == entry.HomeTree {
		return func() {}
	}
	return m.mark(id, work)
}

// IsSetAside reports whether any work on a tree is refused.
func (v *View) IsSetAside(id string) bool { return v.crashes.of(id).Aside != index.NoWork }

// ReadCrashes takes in what other nodes have learned of crashes, and what people have done about them there.
func (l *Ledger) ReadCrashes() error {
	l.crashes.reading.Lock()
	defer l.crashes.reading.Unlock()
	known, err := index.Crashes(l.store)
	if err != nil {
		return err
	}
	l.crashes.known.Store(&known)
	return nil
}

// CountCrashes lays the last crash, if there was one, to the trees that are marked in a file, and then keeps this process's
// marks there until stop is called. It gives the trees that it sets aside. Call it before any tree is worked on.
func (l *Ledger) CountCrashes(ctx context.Context, path string) (aside []index.Crash, stop func() error, err error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, nil, err
	}
	content, err := io.ReadAll(file)
	if err == nil {
		aside, err = l.blame(ctx, content)
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	m := newMarks(file, len(content))
	l.crashes.marks.Store(m)
	return aside, m.close, nil
}

func (l *Ledger) blame(ctx context.Context, content []byte) ([]index.Crash, error) {
	life, working := parseMarks(content)
	if len(working) == 0 {
		return nil, l.ReadCrashes()
	}
	var aside []index.Crash
	err := l.Update(ctx, entry.HomeTree, func(tx *Tx) error {
		aside = nil
		index.ForgetCrashes(tx.Tx, tx.Now.Add(-crashesLast))
		known, err := index.Crashes(tx)
		if err != nil {
			return err
		}
		for _, id := range slices.Sorted(maps.Keys(working)) {
			head, exists, err := store.HeadOf(tx, id)
			if err != nil {
				return err
			}
			last := known[id]
			if !exists || last.Life == life {
				continue
			}
			crash := next(last, index.Crash{Tree: id, Head: head.Seq, Life: life, At: tx.Now}, working[id])
			index.PutCrash(tx.Tx, crash)
			if crash.Aside != last.Aside {
				aside = append(aside, crash)
				subject := entry.Subject{Kind: entry.HomeRepair, State: "set_aside", Run: entry.RunID(id)}
				tx.Append(subject, map[string]any{"why": index.WhyAside(id, crash.Aside)})
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return aside, l.ReadCrashes()
}

// next counts a crash at some work, given a tree's last.
func next(last, crash index.Crash, work index.Work) index.Crash {
	crash.Count = last.Count + 1
	crash.Aside = last.Aside
	again := last.Count > 0 && last.Head == crash.Head
	// A workflow that adds entries is getting somewhere, and a busy one is at work whenever the server is killed.
	often := crash.Count >= mostCrashes && work != index.Moving
	if (again || often) && (crash.Aside == index.NoWork || work < crash.Aside) {
		crash.Aside = work
	}
	return crash
}

// TakeBack lets work on a tree that is set aside go on. One more crash before its next entry sets it aside again.
func (l *Ledger) TakeBack(ctx context.Context, by, id string) error {
	err := l.Update(ctx, entry.HomeTree, func(tx *Tx) error {
		known, err := index.Crashes(tx)
		if err != nil || known[id].Aside == index.NoWork {
			return err
		}
		head, _, err := store.HeadOf(tx, id)
		if err != nil {
			return err
		}
		index.PutCrash(tx.Tx, index.Crash{Tree: id, Head: head.Seq, Life: known[id].Life, At: tx.Now, Count: 1})
		tx.Append(entry.Subject{Kind: entry.HomeRepair, State: "taken_back", Run: entry.RunID(id), By: by}, map[string]any{})
		return nil
	})
	if err != nil {
		return err
	}
	return l.ReadCrashes()
}
