package ledger_test

import (
	"database/sql"
	"strings"
	"testing"

	"github.com/tidwall/sjson"

	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// tamperer edits a home's database, and undoes each edit once it has been judged.
type tamperer struct {
	*home
	db *sql.DB
}

var ledgerTables = []string{"trees", "entries", "log", "checkpoint"}

func (h *home) tamper() tamperer {
	db := h.editor()
	for _, table := range ledgerTables {
		h.exec(db, "CREATE TABLE kept_"+table+" AS SELECT * FROM "+table)
	}
	return tamperer{h, db}
}

func (m tamperer) found(anchors ledger.Anchors, edit string, args ...any) {
	m.tb.Helper()
	m.exec(m.db, edit, args...)
	if m.Verify(m.tb.Context(), anchors).OK {
		m.tb.Errorf("not found: %s %q", edit, args)
	}
	for _, table := range ledgerTables {
		m.exec(m.db, "DELETE FROM "+table+"; INSERT INTO "+table+" SELECT * FROM kept_"+table)
	}
}

func TestEveryEditOfAnEntryIsFound(t *testing.T) {
	for _, sealed := range []bool{false, true} {
		h, _ := busyHome(t)
		if sealed {
			h.seal()
		}
		lines, err := store.Strings(h.store, `SELECT entry FROM entries`)
		h.must(err)
		m := h.tamper()
		for _, line := range lines {
			edit := func(set string, args ...any) {
				m.found(ledger.Anchors{}, `UPDATE entries SET `+set+` WHERE entry = $1`, append([]any{line}, args...)...)
			}
			rewrite := func(edited string, err error) { h.must(err); edit(`entry = $2`, edited) }
			fields, err := value.Parse([]byte(line))
			h.must(err)
			for name, field := range fields.(map[string]any) {
				var other any = "2101-01-01T00:00:00Z" // It fits a time as well as a name.
				switch field.(type) {
				case value.Number:
					other = 9
				case []any:
					other = []string{"other"}
				}
				rewrite(sjson.Set(line, name, other))
				rewrite(sjson.Delete(line, name))
			}
			rewrite(sjson.Set(line, "step", "added"))
			edit(`entry = entry || ' '`)
			edit(`entry = replace(entry, ',', ', ')`)
			edit(`seq = seq + 10`)
			edit(`tree = 'other'`)
			edit(`payload = (SELECT payload FROM entries WHERE entry != $1 AND payload IS NOT NULL LIMIT 1)`)
			if strings.Contains(line, `"digest"`) {
				edit(`payload = NULL`)
				edit(`payload = substr(payload, 1, length(payload) - 1)`)
			}
			m.found(ledger.Anchors{}, `DELETE FROM entries WHERE entry = $1`, line)
		}
		h.whole(6)
	}
}

func TestEditsAroundTheEntriesAreFound(t *testing.T) {
	h, run := busyHome(t)
	h.seal()
	m := h.tamper()
	for _, edit := range []string{
		`UPDATE trees SET hash = 'other' WHERE id = $1`,
		`UPDATE trees SET head = head - 1 WHERE id = $1`,
		`UPDATE trees SET sealed = sealed - 1 WHERE id = $1`,
		`UPDATE trees SET key = '0' WHERE id = $1`,
		`UPDATE trees SET key = NULL WHERE id = $1; UPDATE entries SET payload = NULL WHERE tree = $1`,
		`DELETE FROM trees WHERE id = $1`,
		`DELETE FROM trees WHERE id = $1; DELETE FROM entries WHERE tree = $1; DELETE FROM log WHERE tree = $1`,
		`DELETE FROM log WHERE tree = $1`,
		`UPDATE log SET position = -1 - position `,
		`DELETE FROM checkpoint`,
		"UPDATE checkpoint SET note = replace(note, '\n6', '\n5')",
	} {
		m.found(ledger.Anchors{}, strings.ReplaceAll(edit, "$1", "'"+entry.TreeOf(run)+"'"))
	}
	h.whole(6)
}

func TestAnEditedFrontierIsNeverSigned(t *testing.T) {
	h, run := busyHome(t)
	root := strings.Split(h.seal(), "\n")[2]
	// The root alone hashes to the signed root too.
	h.exec(h.editor(), `UPDATE checkpoint SET frontier = $1`, `{"size":6,"roots":["`+root+`"]}`)
	h.call(run, "more")
	if _, err := h.Seal(t.Context()); err == nil || !strings.Contains(err.Error(), "altered") {
		t.Fatalf("got %v", err)
	}
}

func TestACutTailIsFoundAgainstAKeptCheckpoint(t *testing.T) {
	h, run := busyHome(t)
	h.seal()
	m := h.tamper()
	h.call(run, "to be cut")
	kept := ledger.Anchors{Checkpoint: h.seal()}
	m.found(kept, `DELETE FROM entries WHERE seq = 5`)
	// The database is now its own earlier self, which only the kept checkpoint can tell.
	if h.whole(6); h.Verify(t.Context(), kept).OK {
		t.Error("a shorter log passed")
	}
	h.call(run, "in its place")
	if h.whole(7); h.Verify(t.Context(), kept).OK {
		t.Error("a rewritten log passed")
	}
}

func TestAnEditedTreeIsNotActedOn(t *testing.T) {
	for _, seq := range []int{2, 4} {
		h, run := busyHome(t)
		h.exec(h.editor(), `UPDATE entries SET entry = replace(entry, 'bank.transfer', 'files.read') WHERE seq = $1`, seq)
		h.reopen()
		if err := h.UpdateRun(t.Context(), run, nil); err == nil || !strings.Contains(err.Error(), "behest verify") {
			t.Errorf("entry %d: %v", seq, err)
		}
	}
}

func TestALongTreeIsSealedInBatches(t *testing.T) {
	h, run := busyHome(t)
	h.update(run, func(tx *ledger.Tx, _ *tree.Run) {
		for range 2100 {
			tx.Append(entry.Subject{Kind: entry.RunWaiting, Run: run}, nil)
		}
	})
	h.whole(2106)
}
