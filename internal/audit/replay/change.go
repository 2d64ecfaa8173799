package replay

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"go.yaml.in/yaml/v4"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/question"
	"behest/internal/record/tree"
)

// Under a change, a run goes on as it was recorded for as long as the record can say what came next.
// A call that would now ask is taken to be approved. One that would now be denied is charged to
// nothing and gives `from` nothing. One that would now be sent, and never was, stops the replay.

// fate is what became of a call, and what would have.
type fate struct {
	sent bool
	// verdict is empty until the call is decided. Settled means that its later decisions would not have been made.
	verdict decision.Verdict
	settled bool
	// approved is its decision once a person has said yes.
	approved *entry.Decided
	// then and now are its operation, as recorded and as changed.
	then, now *operation.Spec
}

// survey finds out which calls were ever sent.
func (p *player) survey() error {
	p.fates = map[string]*fate{}
	return Each(p.source, p.tree.ID, func(r *ledger.Record) error {
		if r.Kind == entry.CallIntent {
			p.fate(r.Effect).sent = true
		}
		return nil
	})
}

func (p *player) fate(effect string) *fate {
	if p.fates[effect] == nil {
		p.fates[effect] = &fate{}
	}
	return p.fates[effect]
}

// decideChanged decides a call. Whoever approved it is taken to approve what it would now ask.
func (p *player) decideChanged(l *line, h *question.Case) *entry.Decided {
	if args, err := decision.Prepare(&h.Question, p.tree.Runs[l.Run].Dir); err == nil {
		h.Call.Args = args
	}
	decided := h.Decide()
	if decided.Verdict != decision.Ask {
		return decided
	}
	// A rule may name its approvers, so the yes comes from one who stands for each of them in turn.
	asked := len(h.Approvals) > 0 || h.Resend
	h.People = maps.Clone(h.People)
	for i, reason := range decided.Reasons {
		stand := h.People[h.Run.Issuer]
		if stand.Name = fmt.Sprint("approver ", i); len(reason.Approvers) > 0 {
			stand.Role = reason.Approvers[0]
		}
		h.People[stand.Name], h.Approvals = stand, append(h.Approvals, decision.Approval{By: stand.Name, Shown: []string{reason.Key()}})
	}
	if p.fate(l.Effect).approved = h.Decide(); asked && l.Kind == entry.CallIntent {
		return p.fate(l.Effect).approved
	}
	return decided
}

// weigh reports a call whose verdict has changed, and has the entry charge what it would now.
func (p *player) weigh(l *line, recorded, replayed *entry.Decided) {
	f, was, folded := p.fate(l.Effect), verdictOf(l, recorded), *recorded
	ownCall := verdicts[l.Kind] != ""
	if effect := p.tree.Effects[l.Effect]; ownCall && effect != nil && f.verdict != decision.Deny && startsOver(effect, recorded) {
		f.settled = false
	}
	if was != replayed.Verdict && (!f.settled || !ownCall && f.verdict != decision.Deny) {
		p.differ(p.otherwise(l, was, replayed))
		if replayed.Verdict == decision.Allow && (!f.sent || !ownCall) {
			p.halt(l, l.Op+" would have been sent, and what it would have given was never recorded")
		}
	}
	if !ownCall {
		return
	}
	if folded.Uses = nil; !f.settled {
		f.verdict, f.settled = replayed.Verdict, replayed.Verdict == decision.Deny || replayed.Verdict == decision.Allow && was == decision.Ask
		charged := map[bool]*entry.Decided{true: f.approved, false: replayed}[replayed.Verdict == decision.Ask]
		folded.Uses, folded.Charges, folded.Effect = charged.Uses, charged.Charges, charged.Effect
		if f.sent && was == decision.Ask && replayed.Verdict == decision.Allow {
			// It goes at once, so its recorded intent will charge nothing more.
			l.Record = new(*l.Record)
			l.Kind = entry.CallIntent
		}
	}
	f.then, _ = p.home.spec(recorded.Operation)
	f.now, _ = p.operation(recorded.Operation)
	l.payload = &folded
}

// startsOver reports whether a decision is the first of a call that has been sent before and is now made as a new one.
func startsOver(effect *tree.Effect, recorded *entry.Decided) bool {
	return recorded.Afresh && !effect.Retrying || effect.Repeated && effect.Intent == nil && effect.Held.IsZero()
}

// alter puts in an entry's place what the change would have made of it.
func (p *player) alter(l *line) (err error) {
	switch payload := l.payload.(type) {
	case *entry.Issued:
		if p.Task != nil && payload.Parent == "" {
			l.payload, err = p.reissue(l, payload, payload.Grant.Input, l.At)
		}
	case *entry.Amended:
		if run := p.tree.Runs[l.Run]; p.Task != nil && run.Above == nil {
			var issued *entry.Issued
			if issued, err = p.reissue(l, run.Issued, payload.Grant.Input, run.Link.Since); err == nil {
				payload.Purpose, payload.Grant, payload.Policy = issued.Purpose, issued.Grant, issued.Policy
			}
		}
	case *entry.Renewed:
		if p.Task != nil && l.Run == entry.RunID(p.tree.ID) {
			payload.Narrowed = nil // They were narrowed from the permits that the change replaces.
		}
	case *entry.Widening:
		if r := p.tree.Requests[l.Request]; p.Trial || r != nil && r.Effect != nil && p.fate(r.Effect.ID).settled {
			l.payload = &entry.Widening{}
		}
	case *entry.Outcome:
		if effect := p.tree.Effects[l.Effect]; l.Kind == entry.CallOutcome && effect != nil {
			f := p.fate(l.Effect)
			if payload.Unused = usedOf(effect.Intent.Charges, payload); f.now == f.then || l.By != "" || payload.VerifiedBy != "" {
				break
			}
			if payload.Domains = slices.DeleteFunc(payload.Domains, func(d string) bool { return d == f.then.Domain }); f.now.Domain != "" {
				payload.Domains = append(payload.Domains, f.now.Domain)
			}
			if !payload.Result.IsError && effect.Call != nil {
				payload.Trusted = f.now.TrustedFields(effect.Call.Args)
			}
			if f.now.Price != nil && payload.Unused != nil {
				payload.Unused = unused(effect.Intent.Charges, f.now.Used(payload.Result))
			}
		}
	}
	return err
}

// usedOf keeps an outcome from returning to a meter that its call no longer charges.
func usedOf(charges []operation.Charge, outcome *entry.Outcome) []operation.Charge {
	return slices.DeleteFunc(outcome.Unused, func(u operation.Charge) bool {
		return !slices.ContainsFunc(charges, func(c operation.Charge) bool { return c.Meter == u.Meter })
	})
}

func unused(reserved, used []operation.Charge) (left []operation.Charge) {
	for i := 0; i < min(len(reserved), len(used)); i++ {
		left = append(left, operation.Charge{Meter: used[i].Meter, Amount: reserved[i].Amount.Sub(used[i].Amount)})
	}
	return left
}

// reissue reads the changed task with the run's own inputs. One with no steps gives a workflow only its grant.
func (p *player) reissue(l *line, was *entry.Issued, input map[string]any, since time.Time) (*entry.Issued, error) {
	var declared struct{ Input map[string]yaml.Node }
	_ = yaml.Unmarshal([]byte(load.Text(p.Task.Text)), &declared) // Loading says what is wrong with it.
	given := maps.Clone(input)
	maps.DeleteFunc(given, func(name string, v any) bool { _, named := declared.Input[name]; return !named || v == nil })
	issued, err := load.Task(*p.Task, load.Given{Values: given}, p.setting(p.home.at(l.At), since))
	if err != nil {
		return nil, err
	} else if issued.Workflow != nil && was.Workflow == nil {
		return nil, problem.Usage.Errorf("%s has steps, and %s was driven by an agent; give a task with none", p.Task.Path, l.Run)
	}
	issued.Workflow.AsRecorded(was.Workflow)
	if issued.Workflow == nil && was.Workflow != nil {
		issued.Workflow, issued.Dir, issued.Files, issued.Signals, issued.Sandbox = was.Workflow, was.Dir, was.Files, was.Signals, was.Sandbox
		maps.Copy(issued.Grant.Input, input)
	}
	issued.Via, issued.ViaID, issued.Origins, issued.Unconfined = was.Via, was.ViaID, was.Origins, was.Unconfined
	return issued, nil
}
