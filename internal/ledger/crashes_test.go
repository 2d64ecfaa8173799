package ledger_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// lives is a home whose process can be taken for dead in the middle of some work.
type lives struct {
	*home
	t    *testing.T
	path string
	stop func() error
	// left is the marks file as the last death left it.
	left []byte
}

func newLives(t *testing.T) *lives {
	l := &lives{home: newHome(t), t: t, path: filepath.Join(t.TempDir(), "marks"), stop: func() error { return nil }}
	l.restart()
	t.Cleanup(func() { _ = l.stop() })
	return l
}

func (l *lives) die() { l.left, _ = os.ReadFile(l.path) }

// restart gives how many trees it sets aside.
func (l *lives) restart() int {
	l.t.Helper()
	err := errors.Join(l.stop(), os.WriteFile(l.path, l.left, 0o600))
	if err != nil {
		l.t.Fatal(err)
	}
	l.reopen()
	var aside []index.Crash
	aside, l.stop, err = l.CountCrashes(l.t.Context(), l.path)
	if err != nil {
		l.t.Fatal(err)
	}
	return len(aside)
}

// work does some of a kind, and calls during in its midst.
func (l *lives) work(ctx context.Context, run string, kind index.Work, during func()) error {
	if kind == index.Reading {
		return l.ReadRun(ctx, run, func(*ledger.Snapshot, *tree.Run) error { during(); return nil })
	}
	if kind == index.Moving {
		ctx = ledger.Moving(ctx)
	}
	return l.UpdateRun(ctx, run, func(*ledger.Tx, *tree.Run) error { during(); return nil })
}

func (l *lives) crash(run string, kind index.Work) int {
	l.t.Helper()
	if err := l.work(l.t.Context(), run, kind, l.die); err != nil {
		l.t.Fatal(err)
	}
	return l.restart()
}

func TestTwoCrashesSetATreeAsideFromThatWorkAndAllThatNeedsIt(t *testing.T) {
	kinds := []index.Work{index.Reading, index.Deciding, index.Moving}
	for _, fatal := range kinds {
		l := newLives(t)
		run, other := l.issue("poison"), l.issue("innocent")
		// A start that dies before it has begun a file of its own finds the same crash again.
		if l.crash(run, fatal) != 0 || l.restart() != 0 || l.crash(run, fatal) != 1 {
			t.Fatalf("work %d: it was not set aside at the second crash", fatal)
		}
		for _, kind := range kinds {
			err := l.work(t.Context(), run, kind, func() {})
			if errors.Is(err, ledger.ErrSetAside) != (kind >= fatal) {
				t.Errorf("after crashes at work %d, work %d gave %v", fatal, kind, err)
			}
			if err := errors.Join(l.work(t.Context(), other, kind, func() {}), l.work(ledger.Insisting(t.Context()), run, kind, func() {})); err != nil {
				t.Errorf("another tree's work, or a person's, gave %v", err)
			}
		}
		if err := l.TakeBack(t.Context(), "olga", entry.TreeOf(run)); err != nil || l.crash(run, fatal) != 1 {
			t.Errorf("work %d: once taken back (%v), one more crash did not set it aside", fatal, err)
		}
	}
}

func TestCrashesWithEntriesBetween(t *testing.T) {
	for kind, want := range map[index.Work]bool{index.Deciding: true, index.Moving: false} {
		l := newLives(t)
		run := l.issue("busy")
		for crashes := 1; crashes <= 5; crashes++ {
			l.update(run, func(tx *ledger.Tx, _ *tree.Run) { deny(tx, "memo") })
			if aside := l.crash(run, kind) == 1; aside != (want && crashes == 5) {
				t.Errorf("work %d, crash %d: set aside is %v", kind, crashes, aside)
			}
		}
	}
}

func TestWorkThatHasEndedOrWasStoppedLeavesNoMark(t *testing.T) {
	l := newLives(t)
	run := l.issue("innocent")
	for range 2 {
		if err := l.work(t.Context(), run, index.Moving, func() {}); err != nil {
			t.Fatal(err)
		}
		l.die()
		if l.restart() != 0 {
			t.Fatal("it was set aside")
		}
	}
	err := l.work(t.Context(), run, index.Moving, func() {
		_ = l.stop()
		l.die()
	})
	if err != nil || len(l.left) > 0 {
		t.Errorf("a stop left %q, and the work gave %v", l.left, err)
	}
}

func TestTreesThatWereAtOneCrashTakeTurns(t *testing.T) {
	l := newLives(t)
	first, second := l.issue("one"), l.issue("two")
	var inner error
	outer := l.work(t.Context(), first, index.Reading, func() { inner = l.work(t.Context(), second, index.Reading, l.die) })
	if err := errors.Join(outer, inner); err != nil || l.restart() != 0 {
		t.Fatal("one crash set a tree aside", err)
	}
	outer = l.work(t.Context(), first, index.Reading, func() {
		brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		inner = l.work(brief, second, index.Deciding, func() {})
		if err := l.work(ledger.Urgent(t.Context()), second, index.Deciding, func() {}); err != nil {
			t.Errorf("urgent work gave %v", err)
		}
		l.die()
	})
	if outer != nil || !errors.Is(inner, context.DeadlineExceeded) {
		t.Fatalf("the second did not wait for the first: %v, %v", outer, inner)
	}
	if l.restart() != 1 || l.IsSetAside(entry.TreeOf(second)) {
		t.Error("the second crash was not laid to the first alone")
	}
}
