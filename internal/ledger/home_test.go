package ledger_test

import (
	"bytes"
	"context"
	"database/sql"
	"sync/atomic"
	"testing"
	"time"

	"behest/internal/kernel/grant"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/secret/keys"
	"behest/internal/store"
	"behest/internal/store/storetest"
)

// epoch is far enough ahead that no alarm set by it rings during a test.
var epoch = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)

// home is a ledger in a real database, with a clock that tests move.
type home struct {
	*ledger.Ledger
	tb      testing.TB
	path    string
	master  keys.Master
	store   *store.Store
	elapsed atomic.Int64
}

func newHome(tb testing.TB) *home { return newHomeUnder(tb, keys.Master{}) }

func newHomeUnder(tb testing.TB, master keys.Master) *home {
	h := &home{tb: tb, path: storetest.Database(tb), master: master}
	h.open()
	tb.Cleanup(func() { h.must(h.store.Close()) })
	return h
}

func (h *home) must(err error) {
	h.tb.Helper()
	if err != nil {
		h.tb.Fatal(err)
	}
}

func (h *home) open() {
	var err error
	h.store, err = store.Open(h.tb.Context(), h.path, 5*time.Second)
	h.must(err)
	h.Ledger, err = ledger.Open(h.tb.Context(), h.store, h.master.Ledger(), func() time.Time { return epoch.Add(time.Duration(h.elapsed.Load())) })
	h.must(err)
}

func (h *home) reopen() {
	h.must(h.store.Close())
	h.open()
}

func (h *home) pass(d time.Duration) { h.elapsed.Add(int64(d)) }

func task(purpose string) *entry.Issued {
	return &entry.Issued{Purpose: purpose, Grant: &grant.Grant{Clocks: grant.Clocks{Expires: 24 * time.Hour}}, Abandon: 24 * time.Hour, Retain: time.Hour}
}

func (h *home) issue(purpose string) string { return h.issueAs("clerk", purpose) }

func (h *home) issueAs(issuer, purpose string) string {
	h.tb.Helper()
	run, _, err := h.Issue(h.tb.Context(), issuer, "", task(purpose))
	h.must(err)
	return run
}

func (h *home) update(run string, fn func(*ledger.Tx, *tree.Run)) {
	h.tb.Helper()
	h.must(h.UpdateRun(h.tb.Context(), run, func(tx *ledger.Tx, r *tree.Run) error { fn(tx, r); return nil }))
}

// deny appends a denied call, whose entry has most fields and whose payload holds memo.
func deny(tx *ledger.Tx, memo any) {
	tx.Append(entry.Subject{Kind: entry.CallDenied, Run: entry.RunID(tx.Tree.ID), Effect: entry.ID("eff", tx.Tree.ID, len(tx.Tree.Effects)+1),
		Op: "bank.transfer", State: string(tree.EffectDenied), Codes: []string{"outside"}},
		&entry.Decided{Call: &entry.Call{Args: map[string]any{"memo": memo}}})
}

func (h *home) call(run string, memo any) {
	h.tb.Helper()
	h.update(run, func(tx *ledger.Tx, _ *tree.Run) { deny(tx, memo) })
}

func (h *home) end(run string) {
	h.tb.Helper()
	h.update(run, func(tx *ledger.Tx, _ *tree.Run) {
		tx.Append(entry.Subject{Kind: entry.RunEnded, Run: run, State: string(tree.RunDone)}, &entry.Ended{})
	})
}

func (h *home) seal() string {
	h.tb.Helper()
	signed, err := h.Seal(h.tb.Context())
	h.must(err)
	return signed
}

func (h *home) export(payloads bool) []byte {
	h.tb.Helper()
	var file bytes.Buffer
	h.must(h.Export(h.tb.Context(), &file, payloads))
	return file.Bytes()
}

// whole fails the test unless the database verifies with this many entries.
func (h *home) whole(entries int64) {
	h.tb.Helper()
	if v := h.Verify(h.tb.Context(), ledger.Anchors{}); !v.OK || v.Entries != entries {
		h.tb.Fatalf("verdict %+v, want %d sound entries", v, entries)
	}
}

// editor is a connection of someone who goes round the ledger.
func (h *home) editor() *sql.DB { return storetest.Editor(h.tb, h.path) }

func (h *home) exec(db *sql.DB, query string, args ...any) {
	h.tb.Helper()
	_, err := db.Exec(query, args...)
	h.must(err)
}

func (h *home) onDisk(text []byte) bool { return bytes.Contains(storetest.Stored(h.tb, h.path), text) }

// checkAtCommit makes a table, orphans, in which any row fails the commit and nothing before it.
func (h *home) checkAtCommit() {
	h.must(h.store.Write(h.tb.Context(), func(tx *store.Tx) error {
		if !h.Shared() {
			// The pragma has no effect inside a transaction.
			tx.Exec(`COMMIT; PRAGMA foreign_keys = ON; BEGIN`)
		}
		tx.Exec(`CREATE TABLE orphans (tree TEXT REFERENCES trees (id) DEFERRABLE INITIALLY DEFERRED)`)
		return nil
	}))
}

// EraseIfDue erases a tree whose retain has run out.
func (h *home) EraseIfDue(ctx context.Context, id string) error {
	return h.Erase(ctx, id, "", func(tx *ledger.Tx) ([]string, error) {
		if at := tx.Tree.EraseAt(); at.IsZero() || tx.Now.Before(at) {
			return nil, ledger.ErrKept
		}
		return nil, nil
	})
}
