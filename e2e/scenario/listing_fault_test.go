package scenario

import (
	"cmp"
	"testing"
	"time"

	"behest/internal/server"
	"behest/internal/server/home"
	"behest/internal/store/storetest"
)

// spoilOperations restarts the server on a database in which the bank's operations must be recorded anew, and cannot be.
func (h *house) spoilOperations() (mend func()) {
	spoil, undo := `CREATE TRIGGER full BEFORE INSERT ON operations BEGIN SELECT RAISE(ROLLBACK, 'database or disk is full'); END`, `DROP TRIGGER full`
	if storetest.OnPostgres() {
		spoil, undo = `ALTER TABLE operations ADD CONSTRAINT no_room CHECK (FALSE) NOT VALID`, `ALTER TABLE operations DROP CONSTRAINT no_room`
	}
	h.stop()
	db := storetest.Editor(h, cmp.Or(h.database, h.home.Path(home.Database)))
	exec := func(statement string) {
		if _, err := db.Exec(statement); err != nil {
			h.Fatal(err)
		}
	}
	exec(`UPDATE operations SET recorded = ''`)
	exec(spoil)
	h.start(server.Options{})
	return func() { exec(undo) }
}

func TestADatabaseThatFailsWhileATaskIsReadIsNoMistakeInTheTask(t *testing.T) {
	h := newHouse(t, "")
	mend := h.spoilOperations()
	order := h.order(anyCall + "steps: {a: {call: {op: bank.suppliers}}}")
	h.want(h.api("POST /runs", order), "status", "503", "problems", "null")
	mend()
	h.want(h.settled(h.must("POST /runs", order).get("run")), "state", "done")
}

func TestAStepOutlastsADatabaseThatFailsWhileItsConnectorIsListed(t *testing.T) {
	h := newHouse(t, "")
	run := h.run(anyCall + "steps: {nap: {sleep: 1m}, a: {needs: nap, call: {op: bank.suppliers}}}").get("run")
	mend := h.spoilOperations()
	h.pass(time.Minute)
	time.Sleep(500 * time.Millisecond) // The step has met the fault by then, which leaves no trace to wait for.
	mend()
	h.want(h.until(run, func(d doc) bool { return d.get("state") == "done" || d.get("state") == "failed" }), "state", "done")
}
