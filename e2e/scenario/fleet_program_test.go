//go:build real

package scenario

import (
	"testing"
)

func TestRealProgramOutlivesAnotherNodesRestartAndItsOwnNodesDrain(t *testing.T) {
	a := newPostgresHouse(t, "drain: 1m")
	b := a.node()
	arrived, release := a.bank.hang(t)
	run := a.must("POST /runs", a.order(anyCall+"steps: {a: {"+banking+program("tool bank_book {}; tool bank_unbook {}")+"}}")).get("run")
	<-arrived
	b.restart()
	closed := make(chan error)
	go func() { closed <- a.server.Close() }()
	a.untilHealth(503)
	release()
	b.want(b.ended(run), "state", "done")
	if a.wantJournal("book {}", "unbook {}"); <-closed != nil {
		t.Error("it did not stop cleanly")
	}
}

func TestRealProgramOfASilentNodeStartsAgainOnAnother(t *testing.T) {
	a := newPostgresHouse(t, "")
	frozen, relay := a.relayed()
	arrived, release := a.bank.hang(t)
	run := frozen.must("POST /runs", a.order(anyCall+"steps: {a: {"+banking+program("tool bank_echo {}; sleep 1; tool bank_book {}")+"}}")).get("run")
	<-arrived
	release()
	a.until(run, func(d doc) bool { return d.get("recent.0.state") == "done" })
	thaw := relay.Freeze()
	defer thaw()
	a.silence(frozen)
	a.want(a.ended(run), "state", "done")
	thaw()
	frozen.stop()
	if got := a.bank.saw("book"); len(got) != 1 {
		t.Errorf("the bank saw %q", got)
	}
}
