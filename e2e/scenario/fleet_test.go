package scenario

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"behest/internal/server"
	"behest/internal/server/home"
	"behest/internal/store/storetest"
)

// newFleet gives the first node of a fleet.
func newFleet(t *testing.T, more string) *house {
	storetest.OnlyPostgres(t)
	return newPostgresHouse(t, more)
}

// newPostgresHouse is on PostgreSQL whichever database the suite is on.
func newPostgresHouse(t *testing.T, more string) *house {
	h := emptyHouse(t)
	if h.database == "" {
		h.database = storetest.Postgres(t)
	}
	h.configure(more)
	h.start(server.Options{})
	return h
}

func (h *house) read(file string) string {
	h.Helper()
	text, err := os.ReadFile(h.home.Path(file))
	if err != nil {
		h.Fatal(err)
	}
	return strings.TrimSpace(string(text))
}

// neighbour is a node that has not started, with copies of some of this one's files.
func (h *house) neighbour(files ...string) *house {
	other := *h
	other.home, other.server = home.Home(h.TempDir()), nil
	for _, file := range files {
		if err := other.home.Write(file, h.read(file)); err != nil {
			h.Fatal(err)
		}
	}
	h.Cleanup(other.stop)
	return &other
}

// node starts another node, which has no operator's file unless that is named.
func (h *house) node(files ...string) *house {
	other := h.neighbour(append(files, home.MasterKey, home.Token)...)
	other.start(server.Options{})
	return other
}

func (a *agent) at(h *house) *agent { return &agent{h, a.run, a.runToken} }

func (h *house) finding(check string) (said string) {
	for _, f := range h.must("GET /doctor", nil).at("checks").v.([]any) {
		if f := (doc{f}); f.get("check") == check {
			said += f.get("state") + ": " + f.get("detail") + "\n"
		}
	}
	return said
}

func (h *house) asked(run string) string {
	return h.until(run, func(d doc) bool { return d.get("requests.#") == "1" }).get("requests.0.id")
}

func TestAnyNodeServesAnyRun(t *testing.T) {
	a := newFleet(t, "")
	b, c := a.node(), a.node()
	agent, answered := a.open("hold: 1m\n"+payTask), make(chan doc)
	a.want(agent.at(c).pay("GB1", 5), "state", "done")
	go func() { answered <- agent.at(b).pay("XX1", 7) }()
	c.approve(a.asked(agent.run))
	a.want(<-answered, "state", "done")
	c.must("POST /runs/"+agent.run+"/revoke", nil)
	a.want(agent.pay("GB1", 6), "state", "denied")
	a.wantJournal(paid("GB1", 5), paid("XX1", 7))
	a.want(b.must("POST /verify", nil), "ok", "true")
	if nodes := b.finding("node"); strings.Count(nodes, "ok: ") != 3 {
		t.Errorf("the doctor sees\n%s", nodes)
	}
}

func TestNodesShareEveryLimitAndEveryKey(t *testing.T) {
	first := newFleet(t, "roles: {clerk: {permits: [{op: 'bank.*'}], budget: {EUR: 10}}}")
	token := first.person("clerk", "clerk").token
	nodes := []*house{first.as(token), first.node().as(token), first.node().as(token)}
	const task = "otherwise: deny\nbudget: {EUR: 100}\npermits: [{op: bank.transfer}, {op: bank.book, times: 7}]"
	agents := []*agent{nodes[0].open(task), nodes[1].open(task), nodes[2].open(task), nodes[0].open(task)}
	var all sync.WaitGroup
	for i := range 36 {
		node := nodes[i%len(nodes)]
		all.Go(func() { agents[i%len(agents)].at(node).pay(fmt.Sprint("GB", i), 1) })
		all.Go(func() { agents[0].at(node).call("bank_book", fmt.Sprintf(`{"seat":%d}`, i)) })
		all.Go(func() {
			order := node.order("permits: [{op: bank.unbook}]\nsteps: {a: {call: {op: bank.unbook}}}")
			order["key"] = "once"
			node.ended(node.must("POST /runs", order).get("run"))
		})
	}
	all.Wait()
	for tool, want := range map[string]int{"transfer": 10, "book": 7, "unbook": 1} {
		if got := len(first.bank.saw(tool)); got != want {
			t.Errorf("%s was called %d times, want %d", tool, got, want)
		}
	}
	first.want(first.must("POST /verify", nil), "ok", "true")
}

func TestACallWaitsForALockThatAnotherNodeHolds(t *testing.T) {
	a := newFleet(t, `      book: {lock: "${{ args.seat }}"}`)
	b := a.node()
	arrived, release := a.bank.hang(t)
	done := make(chan doc)
	for i, node := range []*house{a, b} {
		agent := node.open(anyCall)
		go func() { done <- agent.call("bank_book", `{"seat":1}`) }()
		if i == 0 {
			<-arrived
		}
	}
	select {
	case <-arrived:
		t.Fatal("two calls wrote one record at once")
	case <-time.After(300 * time.Millisecond):
	}
	release()
	for range 2 {
		select {
		case d := <-done:
			a.want(d, "state", "done")
		case <-time.After(30 * time.Second):
			t.Fatal("the second node did not see the lock given up")
		}
	}
}

func TestAChangeOnOneNodeBindsTheNextCallOnAnother(t *testing.T) {
	const roles = "roles: {clerk: {permits: [{op: 'bank.*'}]}, guest: {permits: []}}\n"
	a := newFleet(t, roles)
	b := a.node()
	agent := a.person("ann", "clerk").open(anyCall).at(b)
	echo := func(i int) doc { return agent.call("bank_echo", fmt.Sprintf(`{"n":%d,"text":"open sesame"}`, i)) }
	for i := range 5 {
		a.configure(roles + fmt.Sprintf("policy: [{deny: 'args.n == %d'}]", i))
		a.must("GET /status", nil)
		a.want(echo(i), "state", "denied")
		a.want(echo(i+1), "state", "done")
	}
	a.must("PUT /credentials/word", object{"secret": "open sesame"})
	a.want(echo(10), "value.text", "[secret word]")
	a.must("DELETE /credentials/word", nil)
	a.want(b.must("GET /credentials", nil), "#", "0")

	paused := a.neighbour(home.MasterKey, home.Token)
	paused.start(server.Options{Paused: true})
	a.want(echo(11), "state", "denied", "text", "~paused")
	a.restart()
	a.want(a.must("GET /status", nil), "paused", "true")
	a.must("POST /unpause", nil)
	a.want(agent.at(paused).call("bank_echo", `{"n":11}`), "state", "done")

	a.must("PATCH /people/ann", object{"role": "guest"})
	a.want(echo(12), "state", "denied")
}

func TestACallThatWaitedItsTurnMeetsTheRulesOfThatMoment(t *testing.T) {
	const lock = "      book: {lock: '${{ args.seat }}'}\n"
	h := newHouse(t, lock)
	arrived, release := h.bank.hang(t)
	first, second, done := h.open(anyCall), h.open(anyCall), make(chan doc)
	go first.call("bank_book", `{"seat":1}`)
	<-arrived
	go func() { done <- second.call("bank_book", `{"seat":1}`) }()
	time.Sleep(100 * time.Millisecond) // If it has not begun to wait, it is denied all the same.
	h.configure(lock + "policy: [{deny: 'true'}]")
	release()
	h.want(<-done, "state", "denied", "codes", `["deny_rule"]`)
	h.wantJournal(`book {"seat":1}`)
}

func TestARunErasedOnOneNodeIsErasedOnAll(t *testing.T) {
	a := newFleet(t, "")
	b := a.node()
	agent := b.open(anyCall)
	b.want(agent.call("bank_echo", `{"text":"a private word"}`), "state", "done")
	b.want(doc{object{"log": b.log(agent.run).String()}}, "log", "~a private word")
	b.must("POST /runs/"+agent.run+"/revoke", nil)
	a.want(a.must("POST /runs/"+agent.run+"/erase", nil), "not_covered", "~write-ahead log")
	if all := b.log(agent.run).String() + b.api("GET /runs/"+agent.run, nil).String() + agent.call("behest_grant", "{}").String(); strings.Contains(all, "private") {
		t.Errorf("the other node still gives %s", all)
	}
	b.want(b.must("POST /verify", nil), "ok", "true")
}

func TestAnOperationAcceptedOnOneNodeIsAcceptedOnAll(t *testing.T) {
	a := newFleet(t, "")
	a.bank.add(`{"name":"echo","description":"changed","inputSchema":{"type":"object"}}`, nil)
	a.restart()
	agent := a.node().open(anyCall)
	a.want(agent.call("bank_echo", `{"n":1}`), "state", "waiting")
	a.must("POST /operations/accept", object{"name": "bank.echo"})
	a.want(agent.call("bank_echo", `{"n":2}`), "state", "done")
}

func TestAStaleFileUndoesNothing(t *testing.T) {
	a := newFleet(t, "")
	stale, agent := a.node(home.Config), a.open(anyCall)
	newcomer := a.neighbour(home.MasterKey, home.Token, home.Config)
	expect := func(h *house, state string) {
		t.Helper()
		h.want(agent.at(h).call("bank_suppliers", fmt.Sprintf(`{"at":%d}`, time.Now().UnixNano())), "state", state)
	}
	a.configure("policy: [{deny: 'true'}]")
	expect(a, "denied")
	stale.restart()
	stale.configure("drain: 1s # Neither this nor a comment says anything to the fleet.")
	expect(stale, "denied")
	newcomer.start(server.Options{})
	expect(newcomer, "denied")
	if said := newcomer.finding("configuration"); !strings.Contains(said, "warning: another node") {
		t.Errorf("the doctor says %s", said)
	}
	newcomer.configureAll("drain: 1s")
	expect(newcomer, "denied")
	// To go back is an edit too, though it is made while the node is down.
	a.stop()
	a.configure("")
	a.start(server.Options{})
	expect(stale, "done")
}

func TestAHeldTunnelOpensWhereItsClientWaits(t *testing.T) {
	a := newFleet(t, "")
	port, reached := echoing(t)
	b, opened := a.node(), make(chan tunnel)
	task := fmt.Sprintf("permits: [{op: net.connect, ask: true, args: {host: 127.0.0.1, port: %d}}]", port)
	patient := a.open("hold: 1m\n" + task)
	go func() { opened <- patient.tunnel("127.0.0.1", port) }()
	b.approve(b.asked(patient.run))
	patient.wantTunnel(<-opened, "200")

	gone := a.open(task)
	gone.wantTunnel(gone.tunnel("127.0.0.1", port), "403")
	b.approve(b.asked(gone.run))
	if b.until(gone.run, func(d doc) bool { return d.get("recent.0.state") == "failed" }); reached.Load() != 1 {
		t.Errorf("%d connections were made", reached.Load())
	}
}

func TestNoBuiltInConnectorReachesAnotherNode(t *testing.T) {
	a := newFleet(t, "")
	page := a.url + "/healthz"
	a.want(a.node().open(fmt.Sprintf("permits: [{op: web.get, args: {url: %q}}]", page)).call("web_get", fmt.Sprintf(`{"url":%q}`, page)), "state", "failed", "text", "~Behest")
}

func TestANodeNeedsTheFleetsKey(t *testing.T) {
	other := newFleet(t, "").neighbour()
	for _, want := range []string{"master.key is missing", "master.key is not the master key"} {
		_, err := server.Start(t.Context(), server.Options{Home: other.home, Database: other.database, Listen: "127.0.0.1:0"})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "copy it from another node") {
			t.Errorf("got %v, want %s", err, want)
		}
		_ = other.home.Write(home.MasterKey, strings.Repeat("ab", 32))
	}
}

func TestTheFileNamesTheDatabaseAndABadOneChangesNothing(t *testing.T) {
	storetest.OnlyPostgres(t)
	h := emptyHouse(t)
	url, password := h.database, h.database[len("postgres://behest:"):strings.Index(h.database, "@")]
	h.database = ""
	h.configure("database: " + url)
	h.start(server.Options{})
	run := h.open(anyCall).run
	if all := h.log("home").String() + h.finding("database") + string(storetest.Stored(t, url)); strings.Contains(all, password) || !strings.Contains(all, "behest:xxxxx@") {
		t.Error("the ledger must hold the file, and not its password")
	}
	for _, text := range []string{"database: [", "{}"} {
		h.configureAll(text)
		h.restart()
		h.want(h.show(run), "run", run)
	}
}
