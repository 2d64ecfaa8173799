package gate

import (
	"fmt"
	"slices"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// Some needs are those of a whole run: more of its `requests` budget, or a renewal after it has waited past
// its time. One request asks for that. The calls of steps are deferred behind it, and decided afresh once it has closed.

func lacksAttention(r decision.Reason) bool { return r.Code == decision.CodeAttention }

// withoutAttention deals with a call that would ask a person, in a run that may open no more requests.
func (a *Attempt) withoutAttention() error {
	reasons := a.Decided.Reasons
	raise, mendable := planRaise(a.tx, reasons)
	if mendable && a.step != nil {
		reason := reasons[slices.IndexFunc(reasons, lacksAttention)]
		reason.Denies = false
		if err := a.deferBehind(reason); err != nil {
			return err
		}
	} else {
		a.recordDenial()
	}
	return a.gate.openRaise(a.tx, a.set, raise)
}

// raise is a request for more of a run's `requests` budget that has yet to be opened.
type raise struct {
	run    string
	reason decision.Reason
	more   value.Decimal
}

// planRaise reports whether an answer can give a run the attention that it lacks, and then says so in its reasons.
// The raise is nil if no new request is needed.
func planRaise(tx *ledger.Tx, reasons []decision.Reason) (planned *raise, mendable bool) {
	last := tx.Tree.Raise
	var spent []*decision.Reason
	for i, reason := range reasons {
		if !lacksAttention(reason) || reason.Link == "" {
			continue
		}
		// No answer lifts a role or a capability, and a budget of none means that nobody is to be asked.
		run := tx.Tree.Runs[reason.Link]
		if run == nil {
			return nil, false
		}
		limit := run.Link.Grant.Budget[operation.MeterRequests]
		declined := last != nil && (last.State == tree.RequestDenied || last.State == tree.RequestLapsed) && last.Opened.After(limit.Since(tx.Now))
		if limit.Max.Sign() == 0 || declined || raisedInVain(tx, run) {
			return nil, false
		}
		// Renewals and doubts may have passed the limit, so it is raised to as many again as are spent. The last run is the lowest.
		more := run.Link.Spent(operation.MeterRequests, limit, tx.Now)
		if planned != nil && planned.more.Cmp(more) > 0 {
			more = planned.more
		}
		reason.Denies = false
		planned = &raise{run: run.ID, reason: reason, more: more}
		spent = append(spent, &reasons[i])
	}
	id := nextRequest(tx)
	if last != nil && last.State == tree.RequestOpen {
		id = last.ID
		planned = nil
	}
	for _, reason := range spent {
		reason.Message += ", and " + id + " asks a person to raise it"
	}
	return planned, true
}

// raisePause is how long after a raise that closed unanswered no delegated run may ask for another.
const raisePause = 10 * time.Minute

// raisedInVain keeps an agent from troubling a person for nothing by delegating one run after another, each of which asks and ends.
func raisedInVain(tx *ledger.Tx, run *tree.Run) bool {
	last := tx.Tree.Raise
	delegated := run.Above != nil && run.Workflow == nil
	return delegated && last != nil && last.State == tree.RequestClosed && tx.Now.Sub(last.Opened) < raisePause
}

func (g *Gate) openRaise(tx *ledger.Tx, set *upstream.Set, r *raise) error {
	const question = "The run has more to ask. May it make %s more requests? With a no, the calls that would need one are denied."
	if r == nil {
		return nil
	}
	_, err := g.Open(tx, set, entry.Subject{Run: r.run}, &entry.Asked{
		Kind:     entry.AskWidening,
		Reasons:  []decision.Reason{r.reason},
		Widening: &entry.Widening{Budget: map[string]value.Decimal{operation.MeterRequests: r.more}},
		Question: fmt.Sprintf(question, r.more),
	})
	return err
}

// overtaken gives, by run, the permits that have run out in the runs of a chain that waited for a person past their time.
func overtaken(run *tree.Run, now time.Time) (lapsed map[string][]string) {
	for _, r := range run.Chain() {
		names := r.Link.Lapsed(now)
		if !r.ExpiredWhileAsking || names == nil {
			continue
		}
		if lapsed == nil {
			lapsed = map[string][]string{}
		}
		lapsed[r.ID] = names
	}
	return lapsed
}

// coveringRenewal finds the open request whose yes would renew all that a step's call needs renewed, or nil.
// Whatever else the call must ask is asked afterwards.
func (a *Attempt) coveringRenewal() *tree.Request {
	reasons := a.Decided.Reasons
	if a.step == nil || a.Case.Afresh || !decision.Renews(reasons) {
		return nil
	}
	for _, r := range tree.InOrder(a.tx.Tree.Open) {
		uncovered := func(reason decision.Reason) bool {
			return reason.Renews() && (reason.Version != "" || !slices.Contains(r.Renews[reason.Link], reason.Name))
		}
		if !slices.ContainsFunc(reasons, uncovered) {
			return r
		}
	}
	return nil
}

// deferBehind has a call wait for the answer to a request that is not its own.
func (a *Attempt) deferBehind(reason decision.Reason) error {
	return a.gate.deferCall(a.tx, a.effect, &absence{Reason: reason}, undecided(a.Decided))
}

// stillBehind reports whether a call that was deferred behind a request has yet to wait.
func stillBehind(t *tree.Tree, effect *tree.Effect, now time.Time) bool {
	reason := effect.Reasons()[0]
	if lacksAttention(reason) {
		return len(t.Open) >= tree.MaxOpenRequests || t.Raise != nil && t.Raise.State == tree.RequestOpen
	}
	// Its permit may have been renewed while that request stays open.
	link := t.Runs[reason.Link].Link
	if p := link.Grant.Find(reason.Name); p != nil && !link.TimedOut(p, p.Writes, now) {
		return false
	}
	for _, r := range t.Open {
		if slices.Contains(r.Renews[reason.Link], reason.Name) {
			return true
		}
	}
	return false
}
