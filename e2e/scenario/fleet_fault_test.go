package scenario

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"behest/internal/record/entry"
	"behest/internal/server"
	"behest/internal/server/home"
	"behest/internal/store/storetest"
)

const twoBookings = anyCall + "steps: {a: {call: {op: bank.book, args: {n: 1}}}, b: {needs: a, call: {op: bank.book, args: {n: 2}}}}"

// relayed starts another node, whose way to the database can be made to fail.
func (h *house) relayed() (*house, *storetest.Relay) {
	relay := storetest.NewRelay(h.TB, h.database)
	other := h.neighbour(home.MasterKey, home.Token)
	other.database = relay.URL
	other.start(server.Options{})
	return other, relay
}

// silence has a node's last beat lie a minute back, and waits until this one has noticed.
func (h *house) silence(node *house) {
	h.Helper()
	_, err := storetest.Editor(h.TB, h.database).Exec(`UPDATE nodes SET steady = 0, seen = CASE WHEN strpos(about, $1) > 0 THEN seen - 60e6 ELSE seen END`,
		`"Listen":"`+node.url[len("http://"):]+`"`)
	if err != nil {
		h.Fatal(err)
	}
	h.want(doc{object{"said": h.finding("node")}}, "said", "~is silent")
}

func TestARestartDisturbsOnlyItsOwnNodesCalls(t *testing.T) {
	a := newFleet(t, "")
	b := a.node()
	arrived, release := a.bank.hang(t)
	mine, theirs := a.must("POST /runs", a.order(twoBookings)).get("run"), b.must("POST /runs", a.order(twoBookings)).get("run")
	<-arrived
	<-arrived
	b.restart()
	a.want(b.settled(theirs), "state", "waiting", "requests.0.kind", "in_doubt")
	a.want(b.show(mine), "state", "running", "requests.#", "0")
	release()
	a.want(b.ended(mine), "state", "done")
}

func TestASilentNodesCallIsInDoubtOnlyPastItsDeadline(t *testing.T) {
	a := newFleet(t, "      book: {on_doubt: safe, timeout: 1h}")
	frozen, relay := a.relayed()
	arrived, release := a.bank.hang(t)
	run := frozen.must("POST /runs", a.order(twoBookings)).get("run")
	<-arrived
	a.bank.on(nil)
	thaw := relay.Freeze()
	defer thaw()
	a.silence(frozen)
	a.pass(time.Hour - time.Minute)
	a.want(a.show(run), "state", "running")
	a.wantJournal(`book {"n":1}`)

	// Nothing is told to look, and by the database's clock no alarm is due.
	a.ahead.Add(int64(time.Minute + 5*time.Second))
	a.want(a.ended(run), "state", "done")
	thaw()
	release()
	a.until(run, func(doc) bool { return strings.Contains(a.log(run).String(), "call.late") })
	a.wantJournal(`book {"n":1}`, `book {"n":1}`, `book {"n":2}`)
	a.want(frozen.must("POST /verify", nil), "ok", "true")
}

func TestACommitWhoseAnswerIsLostIsFoundOut(t *testing.T) {
	node, relay := newFleet(t, "").relayed()
	agent := node.open(payTask)
	for i, c := range []struct {
		entry   string
		arrives bool
		state   string
	}{{"call.intent", true, "done"}, {"call.intent", false, "denied"}, {"call.outcome", true, "done"}} {
		relay.Break(c.entry, c.arrives)
		if node.want(agent.pay("GB1", i+1), "state", c.state); !relay.Broke() {
			t.Fatal("the connection did not break")
		}
	}
	node.wantJournal(paid("GB1", 1), paid("GB1", 3))
	node.want(node.show(agent.run), "budget.0.spent", "4", "calls", "2")
	node.want(node.must("POST /verify", nil), "ok", "true")
}

func TestANodeThatStoodStillSendsNothingPastItsDeadline(t *testing.T) {
	a := newFleet(t, "")
	node, relay := a.relayed()
	agent, done := node.open(payTask), make(chan doc)
	node.want(agent.pay("GB1", 1), "state", "done")
	// The intent is committed, and the node learns so only once the test lets it.
	var thaw func()
	stopped := make(chan struct{})
	relay.After("call.intent", func() { thaw = relay.Freeze(); close(stopped) })
	go func() { done <- agent.pay("GB1", 2) }()
	<-stopped
	a.ahead.Add(int64(time.Hour))
	thaw()
	a.want(<-done, "state", "failed", "text", "~deadline passed")
	a.wantJournal(paid("GB1", 1))
}

func TestANodeThatStoodStillDecidesByTheRulesThatItWakesTo(t *testing.T) {
	for want, change := range map[string]func(*house){
		"deny_rule":   func(a *house) { a.configure("policy: [{deny: 'true'}]"); a.must("GET /status", nil) },
		"unavailable": func(a *house) { a.neighbour(home.MasterKey, home.Token).start(server.Options{Paused: true}) },
	} {
		t.Run(want, func(t *testing.T) {
			a := newFleet(t, "")
			node, relay := a.relayed()
			agent, done := node.open(payTask), make(chan doc)
			node.want(agent.pay("GB1", 1), "state", "done")
			a.until(agent.run, func(doc) bool { return strings.Contains(a.log(agent.run).String(), "call.delivered") })
			// It has read the rules by the time that it asks for the tree's lock, with the id in an array of text.
			stopped, thaw := make(chan struct{}), make(chan struct{})
			relay.After("\x00\x00\x00\x01\x00\x00\x00\x0c"+entry.TreeOf(agent.run), func() { close(stopped); <-thaw })
			go func() { done <- agent.pay("GB1", 2) }()
			<-stopped
			change(a)
			close(thaw)
			a.want(<-done, "state", "denied", "codes.0", want)
			a.wantJournal(paid("GB1", 1))
		})
	}
}

func TestTheDatabaseMayRestartUnderItsNodes(t *testing.T) {
	storetest.OnlyPostgres(t)
	a := emptyHouse(t)
	db, err := storetest.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	a.database = db.URL
	a.configure("")
	a.start(server.Options{})
	defer func() { a.replayAll(); a.stop(); a.server = nil }()
	b := a.node()
	defer b.stop()
	arrived, release := a.bank.hang(t)
	run, agent := a.must("POST /runs", a.order(twoBookings)).get("run"), b.open(payTask)
	<-arrived
	if err := db.Crash(); err != nil {
		t.Fatal(err)
	}
	release()
	b.want(agent.pay("GB1", 1), "state", "denied", "codes", `["unavailable"]`)
	b.untilHealth(http.StatusServiceUnavailable)
	if err := db.Up(); err != nil {
		t.Fatal(err)
	}
	b.untilHealth(http.StatusOK)
	b.want(b.ended(run), "state", "done")
	b.want(agent.pay("GB1", 2), "state", "done")
	a.wantJournal(`book {"n":1}`, `book {"n":2}`, paid("GB1", 2))
	a.want(a.must("POST /verify", nil), "ok", "true")
}

// untilHealth waits for a status, where zero is no answer.
func (h *house) untilHealth(want int) {
	h.Helper()
	for deadline := time.Now().Add(time.Minute); status(http.DefaultClient, h.url+"/readyz", "") != want; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.Fatalf("its health never came to %d", want)
		}
	}
}

func TestADrainingNodeFinishesItsCallAndAnotherGoesOn(t *testing.T) {
	a := newFleet(t, "drain: 1m")
	b := a.node()
	arrived, release := a.bank.hang(t)
	run, agent, done := a.must("POST /runs", a.order(twoBookings)).get("run"), a.open(payTask), make(chan doc)
	<-arrived
	go func() { done <- agent.pay("GB1", 1) }()
	<-arrived
	closed := make(chan error)
	go func() { closed <- a.server.Close() }()
	a.untilHealth(0)
	release()
	a.want(<-done, "state", "done")
	if err := <-closed; err != nil {
		t.Error(err)
	}
	b.want(b.ended(run), "state", "done")
	a.wantJournal(`book {"n":1}`, paid("GB1", 1), `book {"n":2}`)
}
