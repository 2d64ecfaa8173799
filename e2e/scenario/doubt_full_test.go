package scenario

import (
	"cmp"
	"testing"
	"time"

	"behest/internal/server/home"
	"behest/internal/store/storetest"
)

func TestADoubtThatMetAFullDiskIsTakenUpOnceThereIsRoom(t *testing.T) {
	storetest.OnlySQLite(t, "no patrol between its sweeps")
	h := emptyHouse(t)
	h.bank.add(`{"name":"rebook","inputSchema":{"type":"object","required":["token"],"properties":{"token":{}}}}`, nil)
	h.configure(keyedBook)
	h.restart()
	arrived, _ := h.bank.hang(t)
	run := h.must("POST /runs", h.order(anyCall+"steps: {a: {call: {op: bank.rebook}}}")).get("run")
	<-arrived
	h.stop()
	db := storetest.Editor(t, cmp.Or(h.database, h.home.Path(home.Database)))
	exec := func(statement string) {
		if _, err := db.Exec(statement); err != nil {
			t.Fatal(err)
		}
	}
	exec(`CREATE TRIGGER full BEFORE INSERT ON entries WHEN NEW.entry LIKE '%call.intent%' BEGIN SELECT RAISE(ABORT, 'database or disk is full'); END`)
	h.bank.on(nil)
	h.restart()
	time.Sleep(time.Second) // The start's own look and the doubt's alarm have come to nothing by then.
	exec(`DROP TRIGGER full`)
	// The next sweep is a minute away.
	for began := time.Now(); h.show(run).get("state") != "done"; time.Sleep(20 * time.Millisecond) {
		if time.Since(began) > 30*time.Second {
			t.Fatalf("the run is still %s", h.show(run).get("state"))
		}
	}
}
