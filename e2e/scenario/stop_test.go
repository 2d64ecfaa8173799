package scenario

import (
	"strings"
	"testing"
)

func TestAnAddedPermitDoesNotGetAroundASuspension(t *testing.T) {
	for name, stop := range map[string]func(*house, *agent){
		"an event":        func(h *house, _ *agent) { h.must("POST /connectors/bank/events", object{"kind": "recovery"}) },
		"the whole grant": func(_ *house, a *agent) { a.do("suspend", nil) },
	} {
		t.Run(name, func(t *testing.T) {
			h, a := tripHouse(t)
			before := a.pay("XX9", 1).get("request")
			stop(h, a)
			always := object{"always": true, "free": []string{"amount"}}
			h.person("clerk2", "clerk").must("POST /requests/"+before+"/approve", always)
			h.want(a.pay("XX9", 2), "state", "waiting", "codes", `["suspended"]`)
			h.wantJournal()

			// The issuer, who is shown the suspension, may add one.
			a.must("POST /requests/"+a.pay("YY8", 1).get("request")+"/approve", always)
			h.want(a.pay("YY8", 2), "state", "done")
		})
	}
}

// undoable has a permit that has completed, and that a compensation needs if the run is cancelled.
const undoable = `
permits: [{op: bank.book}, {op: other.echo}, {name: undo, op: bank.unbook, ends_on: b}]
steps:
  a: {call: {op: bank.book, args: {what: seat}}, compensate: {call: {op: bank.unbook, args: {what: seat}}}}
  b: {needs: a, call: {op: other.echo}}
  c: {needs: b, signal: go}`

func TestASuspensionStopsACompensationUnderACompletedPermit(t *testing.T) {
	for name, stop := range map[string]func(*agent){
		"an event":        func(a *agent) { a.must("POST /connectors/bank/events", object{"kind": "ownership_change"}) },
		"the whole grant": func(a *agent) { a.do("suspend", nil) },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHouse(t, twoBanks)
			h.must("PUT /credentials/other", object{"secret": "first secret"})
			a := &agent{house: h, run: h.run(undoable).get("run")}
			stop(a)
			a.do("cancel", nil)
			h.want(h.until(a.run, func(d doc) bool { return d.get("requests.#") == "1" || d.get("state") == "cancelled" }), "requests.0.kind", "renewal")
			h.wantJournal(booked("seat"), "echo {}")
			a.do("renew", nil)
			h.want(h.ended(a.run), "state", "cancelled")
			h.wantJournal(booked("seat"), "echo {}", unbooked("seat"))
		})
	}
}

func TestAReceiptNamesTheCallsThatCanStillFollow(t *testing.T) {
	h := newHouse(t, twoBanks)
	h.must("PUT /credentials/other", object{"secret": "first secret"})
	a := &agent{house: h, run: h.run(undoable).get("run")}
	h.want(rows(h.must("GET /runs/"+a.run+"/receipt?permit=undo", nil)), "grant.detail", "~except to compensate")
	if detail := rows(a.do("revoke", only("undo"))).get("grant.detail"); strings.Contains(detail, "except") {
		t.Errorf("once it is revoked: %s", detail)
	}
	failed := h.run(anyCall + "steps: {a: {" + fails + "}}").get("run")
	h.want(rows(h.receipt(failed)), "grant.detail", "~unless the run is resumed")
}

func TestAFailedRunHearsOfEventsForAPermitThatHasYetToStart(t *testing.T) {
	h := newHouse(t, twoBanks)
	h.must("PUT /credentials/other", object{"secret": "first secret"})
	h.bank.failFirst("book", 1)
	a := &agent{house: h, run: h.run(`
expires: 30d
permits: [{name: book, op: bank.book, idle: 1h}, {op: other.echo, starts_on: a, idle: 1h}]
steps: {a: {call: {op: bank.book, args: {}}}, b: {needs: a, call: {op: other.echo}}}`).get("run")}
	h.drift(day)
	h.must("POST /connectors/other/events", object{"kind": "ownership_change"})
	h.resume(a.run)
	h.approve(h.settled(a.run).get("requests.0.id"))
	h.want(h.until(a.run, func(d doc) bool { return d.get("requests.0.op") == "other.echo" || d.get("state") == "done" }), "requests.0.kind", "renewal")
}
