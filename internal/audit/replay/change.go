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
	"behest/internal/load/syntax"
	"behest/internal/load/task"
	"behest/internal/problem"
	"behest/internal/record/decisioninput"
	"behest/internal/record/entry"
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

// findSent finds out which calls were ever sent.
func (p *player) findSent() error {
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
func (p *player) decideChanged(l *line, q *decisioninput.Case) *entry.Decided {
	if args, err := decision.Prepare(&q.Question, p.tree.Runs[l.Run].Dir); err == nil {
		q.Call.Args = args
	}
	decided := q.Decide()
	if decided.Verdict != decision.Ask {
		return decided
	}
	// A rule may name its approvers, so the yes comes from one who stands for each of them in turn.
	asked := len(q.Approvals) > 0 || q.Resend
	q.People = maps.Clone(q.People)
	for i, reason := range decided.Reasons {
		stand := q.People[q.Run.Issuer]
		stand.Name = fmt.Sprint("approver ", i)
		if len(reason.Approvers) > 0 {
			stand.Role = reason.Approvers[0]
		}
		q.People[stand.Name] = stand
		q.Approvals = append(q.Approvals, decision.Approval{By: stand.Name, Shown: []string{reason.Key()}})
	}
	approved := q.Decide()
	p.fate(l.Effect).approved = approved
	if asked && l.Kind == entry.CallIntent {
		return approved
	}
	return decided
}

// compareChanged reports a call whose verdict has changed, and has the entry charge what it would now.
func (p *player) compareChanged(l *line, recorded, replayed *entry.Decided) {
	f := p.fate(l.Effect)
	was := verdictOf(l, recorded)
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
	folded := *recorded
	folded.Uses = nil
	if !f.settled {
		f.verdict = replayed.Verdict
		f.settled = replayed.Verdict == decision.Deny || replayed.Verdict == decision.Allow && was == decision.Ask
		charged := replayed
		if replayed.Verdict == decision.Ask {
			charged = f.approved
		}
		folded.Uses = charged.Uses
		folded.Charges = charged.Charges
		folded.Effect = charged.Effect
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
func (p *player) alter(l *line) error {
	switch payload := l.payload.(type) {
	case *entry.Issued:
		if p.Task == nil || payload.Parent != "" {
			return nil
		}
		issued, err := p.reissue(l, payload, payload.Grant.Input, l.At)
		if err != nil {
			return err
		}
		l.payload = issued
	case *entry.Amended:
		run := p.tree.Runs[l.Run]
		if p.Task == nil || run.Above != nil {
			return nil
		}
		issued, err := p.reissue(l, run.Issued, payload.Grant.Input, run.Link.Since)
		if err != nil {
			return err
		}
		payload.Purpose = issued.Purpose
		payload.Grant = issued.Grant
		payload.Policy = issued.Policy
	case *entry.Renewed:
		if p.Task != nil && l.Run == entry.RunID(p.tree.ID) {
			payload.Narrowed = nil // They were narrowed from the permits that the change replaces.
		}
	case *entry.Widening:
		if r := p.tree.Requests[l.Request]; p.OnItsOwn || r != nil && r.Effect != nil && p.fate(r.Effect.ID).settled {
			l.payload = &entry.Widening{}
		}
	case *entry.Outcome:
		if effect := p.tree.Effects[l.Effect]; l.Kind == entry.CallOutcome && effect != nil {
			p.alterOutcome(l, effect, payload)
		}
	}
	return nil
}

// alterOutcome labels and prices a result as its operation's changed traits would have.
func (p *player) alterOutcome(l *line, effect *tree.Effect, outcome *entry.Outcome) {
	f := p.fate(l.Effect)
	outcome.Unused = usedOf(effect.Intent.Charges, outcome)
	if f.now == f.then || l.By != "" || outcome.VerifiedBy != "" {
		return
	}
	outcome.Domains = slices.DeleteFunc(outcome.Domains, func(d string) bool { return d == f.then.Domain })
	if f.now.Domain != "" {
		outcome.Domains = append(outcome.Domains, f.now.Domain)
	}
	if !outcome.Result.IsError {
		outcome.Trusted = f.now.TrustedFields(effect.Call().Args)
	}
	if f.now.Price != nil && outcome.Unused != nil {
		outcome.Unused = unused(effect.Intent.Charges, f.now.Used(outcome.Result))
	}
}

// usedOf keeps an outcome from returning to a meter that its call no longer charges.
func usedOf(charges []operation.Charge, outcome *entry.Outcome) []operation.Charge {
	return slices.DeleteFunc(outcome.Unused, func(u operation.Charge) bool {
		return !slices.ContainsFunc(charges, func(c operation.Charge) bool { return c.Meter == u.Meter })
	})
}

func unused(reserved, used []operation.Charge) (left []operation.Charge) {
	for i := range min(len(reserved), len(used)) {
		left = append(left, operation.Charge{Meter: used[i].Meter, Amount: reserved[i].Amount.Sub(used[i].Amount)})
	}
	return left
}

// reissue reads the changed task with the run's own inputs. One with no steps gives a workflow only its grant.
func (p *player) reissue(l *line, was *entry.Issued, input map[string]any, since time.Time) (*entry.Issued, error) {
	var declared struct{ Input map[string]yaml.Node }
	_ = yaml.Unmarshal([]byte(syntax.Text(p.Task.Text)), &declared) // Loading says what is wrong with it.
	given := maps.Clone(input)
	maps.DeleteFunc(given, func(name string, v any) bool {
		_, named := declared.Input[name]
		return !named || v == nil
	})
	issued, err := task.Load(*p.Task, task.Given{Values: given}, p.setting(p.home.at(l.At), since))
	if err != nil {
		return nil, err
	}
	if issued.Workflow != nil && was.Workflow == nil {
		return nil, problem.Usage.Errorf("%s has steps, and %s was driven by an agent; give a task with none", p.Task.Path, l.Run)
	}
	issued.Workflow.AsRecorded(was.Workflow)
	if issued.Workflow == nil && was.Workflow != nil {
		issued.Workflow = was.Workflow
		issued.Dir = was.Dir
		issued.Files = was.Files
		issued.Signals = was.Signals
		issued.Sandbox = was.Sandbox
		maps.Copy(issued.Grant.Input, input)
	}
	issued.Via = was.Via
	issued.ViaID = was.ViaID
	issued.Profile = was.Profile
	issued.Origins = was.Origins
	issued.Unconfined = was.Unconfined
	return issued, nil
}
