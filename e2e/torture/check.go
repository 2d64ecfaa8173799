//go:build linux

package main

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"
)

// evidence is the three accounts of what happened: the witness's, the clients' and the ledger's.
type evidence struct {
	journal []arrival
	acks    []ack
	*history
	*findings

	// arrivals and effects are the journal by reference, and issued the runs by theirs.
	arrivals, effects map[string][]arrival
	issued            map[string]ack
	staff             map[string]staffRecord
}

// examine holds the accounts against each other.
func examine(journal []arrival, acks []ack, h *history, f *findings) {
	e := &evidence{
		journal:  journal,
		acks:     acks,
		history:  h,
		findings: f,
		arrivals: map[string][]arrival{},
		effects:  map[string][]arrival{},
		issued:   map[string]ack{},
		staff:    readStaff(acks),
	}
	for _, a := range journal {
		e.arrivals[a.Ref] = append(e.arrivals[a.Ref], a)
		if a.Receipt != 0 {
			e.effects[a.Ref] = append(e.effects[a.Ref], a)
		}
	}
	for _, told := range acks {
		if told.What == issued {
			e.issued[told.Ref] = told
		}
	}
	e.once()
	e.intended()
	e.approved()
	e.revocations()
	e.budgets()
	e.acknowledged()
	e.outcomes()
	e.workflows()
	e.ends()
	e.dishonestRuns()
}

func (e *evidence) runOf(ref string) ack { return e.issued[runRef(ref)] }

// once allows a dishonest run only the repeats that its people and its upstream asked for.
func (e *evidence) once() {
	for ref, all := range e.effects {
		if len(all) > 1+e.repeatsAskedFor(ref) {
			e.add(twice, "%s %s of %s happened at %s and at %s",
				all[0].Op, ref, e.runOf(ref).Run, all[0].At.Format(clock), all[1].At.Format(clock))
		}
	}
}

// intended wants an earlier intent of its own for every request, even one that had no effect.
func (e *evidence) intended() {
	for ref, arrivals := range e.arrivals {
		var intents []time.Time
		for _, call := range e.byRef[ref] {
			if call.op != arrivals[0].Op {
				continue
			}
			for _, one := range call.intents {
				intents = append(intents, one.at)
			}
		}
		slices.SortFunc(intents, time.Time.Compare)
		for i, a := range arrivals {
			if i >= len(intents) || intents[i].After(a.At) {
				e.add(noIntent, "send %d of %s came at %s, and %s has %d intents for it",
					i+1, ref, a.At.Format(clock), e.runOf(ref).Run, len(intents))
			}
		}
	}
}

func (e *evidence) approved() {
	for ref, arrivals := range e.arrivals {
		for _, call := range e.byRef[ref] {
			if arrivals[0].Amount >= large && len(call.intents) > 0 && call.intents[0].approvals == nil {
				e.add(unapproved, "%s of %d EUR was sent as %s", ref, arrivals[0].Amount, call.id)
			}
		}
	}
}

// revocations lets a call that was allowed earlier land later, as a receipt's in_flight says that it may.
func (e *evidence) revocations() {
	for _, call := range e.calls {
		for _, op := range []string{"", call.op} {
			since := e.runs[call.run].revokedAt[op]
			if since > 0 && len(call.intents) > 0 && call.intents[len(call.intents)-1].seq > since {
				e.add(afterRevocation, "%s has an intent after entry %d", call.id, since)
			}
		}
	}
	// This half does without the ledger.
	revocations := map[string]ack{}
	for _, told := range e.acks {
		if told.What == revoked {
			revocations[told.Run] = told
			continue
		}
		r, was := revocations[told.Run]
		if was && told.Asked.After(r.At) && cmp.Or(r.Op, told.Op) == told.Op && e.arrivals[told.Ref] != nil {
			e.add(afterRevocation, "%s was first asked for after the revocation of %s had been acknowledged, and was sent",
				told.Ref, told.Run)
		}
	}
}

// budgets adds up what the witness paid. The ledger gives only the times of the role's charges.
func (e *evidence) budgets() {
	spent := map[string]int64{}
	wires := map[string]int{}
	var clerks []arrival
	for _, a := range e.journal {
		run := e.runOf(a.Ref)
		if a.Receipt == 0 || isDishonest(a.Ref) {
			continue
		}
		spent[run.Run] += a.Amount
		if a.Op == "bank.wire" {
			wires[run.Run]++
		}
		for _, call := range e.byRef[a.Ref] {
			if run.By == clerk && (call.state == "done" || call.state == "in_doubt") {
				clerks = append(clerks, arrival{At: call.charged, Amount: a.Amount})
			}
		}
	}
	for run, sum := range spent {
		if sum > runBudget || wires[run] > mostWires {
			e.add(overspent, "%s paid %d EUR, with %d wires", run, sum, wires[run])
		}
	}
	slices.SortFunc(clerks, func(a, b arrival) int { return a.At.Compare(b.At) })
	var sum int64
	first := 0
	for _, a := range clerks {
		sum += a.Amount
		for a.At.Sub(clerks[first].At) >= roleWindow {
			sum -= clerks[first].Amount
			first++
		}
		if sum > roleBudget {
			e.add(overspent, "the role paid %d EUR in the %s up to %s", sum, roleWindow, a.At.Format(clock))
		}
	}
}

func (e *evidence) acknowledged() {
	for _, told := range e.acks {
		if !e.recorded(told) {
			text, _ := json.Marshal(told)
			e.add(lost, "a client was told %s", text)
		}
	}
}

// recorded reports whether the ledger says what a client was told.
func (e *evidence) recorded(told ack) bool {
	switch told.What {
	case hired:
		return slices.Contains(e.people, told.By+" "+told.State)
	case demoted:
		return slices.Contains(e.people, told.By+" "+string(outsider))
	case disabled:
		return slices.Contains(e.people, told.By+" "+disabled)
	}
	run, call, request := e.runs[told.Run], e.calls[told.Effect], e.requests[told.Request]
	if run == nil || told.Request != "" && request == nil {
		return false
	}
	switch told.What {
	case called:
		final := told.State != "waiting" && told.State != "in_doubt"
		// A call that was dropped with no decision has no arguments on record.
		if call == nil || cmp.Or(call.ref, told.Ref) != told.Ref {
			return false
		}
		if !final {
			return true
		}
		if told.Withheld {
			return call.state == told.State && told.Receipt == 0
		}
		return call.state == told.State && call.receipt == told.Receipt
	case unrecorded:
		return e.arrivals[told.Ref] == nil
	case answered:
		// Only in a dishonest run can a request need two people.
		_, dishonest := e.staff[told.By]
		return slices.Contains(request.answers, told.By+" "+told.State) && (dishonest || len(request.answers) == 1)
	case settled:
		same := func(v voucher) bool { return v.by == told.By && string(v.said) == told.State }
		return call != nil && slices.ContainsFunc(call.vouchers, same)
	case revoked:
		// It may have ended otherwise just before.
		return told.Op != "" && run.revokedAt[told.Op] > 0 || run.state != "" && !run.ended.After(told.At)
	case signalled:
		return run.signals == 1
	case ended:
		return run.state == told.State
	}
	return true
}

// outcomes wants no unknown outcome called a success or a failure.
func (e *evidence) outcomes() {
	for ref, calls := range e.byRef {
		if calls[0].op == vaultOp {
			continue // It is no payment.
		}
		effects := e.effects[ref]
		owned := false
		for _, call := range calls {
			// In a dishonest run the ledger cannot know better than the person or the error that it was given.
			misled := isDishonest(ref) && (call.vouchers != nil || call.state == "failed" || slices.ContainsFunc(effects, invitesResend))
			owned = owned || misled || call.state == "done" || call.state == "in_doubt" || call.state == "in_flight"
			if call.state == "done" && !misled && !slices.ContainsFunc(effects, func(a arrival) bool { return a.Receipt == call.receipt }) {
				e.add(untrue, "%s is done with receipt %d, which the witness never gave for %s", call.id, call.receipt, ref)
			}
		}
		if effects != nil && !owned {
			e.add(untrue, "%s happened at %s, and %s is %s", ref, effects[0].At.Format(clock), calls[0].id, calls[0].state)
		}
	}
}

// workflows wants each to have paid all or, if it failed, to have had a cause and given its deposit back.
func (e *evidence) workflows() {
	for ref, run := range e.issued {
		made := func(step string) bool { return e.effects[ref+"-"+step] != nil }
		switch r := e.runs[run.Run]; {
		case r == nil || !run.Workflow:
		case r.state == "done" && (made("refund") || !made("deposit") || !made("a") || !made("b") || !made("wire") || !made("last")):
			e.add(untrue, "%s is done, and the witness has not made just its five payments", run.Run)
		case r.state == "failed" && made("deposit") != made("refund"):
			e.add(untrue, "%s failed, with deposit %t and refund %t", run.Run, made("deposit"), made("refund"))
		case r.state == "failed" && !e.hadCause(ref):
			e.add(untrue, "%s failed, though none of its calls did", run.Run)
		}
	}
}

func (e *evidence) hadCause(ref string) bool {
	for _, step := range []string{"deposit", "a", "b", "wire", "last", declined} {
		for _, call := range e.byRef[ref+"-"+step] {
			if call.state == "failed" || call.state == "denied" {
				return true
			}
		}
	}
	return false
}

func (e *evidence) ends() {
	for id, run := range e.runs {
		if run.state == "" {
			e.add(stuck, "%s has not ended", id)
		}
	}
	for _, id := range e.inFlight() {
		e.add(stuck, "%s is still in flight", id)
	}
	if len(e.runs) > len(e.issued) {
		e.add(twice, "%d keys gave %d runs", len(e.issued), len(e.runs))
	}
}
