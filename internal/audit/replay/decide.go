package replay

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"behest/internal/audit/report"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
	"behest/internal/record/question"
	"behest/internal/record/tree"
)

// witness answers a hearing from the record.
type witness struct {
	*player
	at       time.Time
	recorded *entry.Decided
}

func (w witness) RoleOf(person string, _ bool) (string, error) {
	role, known := w.recorded.Roles[person]
	// A change may involve someone whom the decision did not: they have no role in it.
	if !known && !w.any() {
		return "", fmt.Errorf("the decision does not say which role %s had", person)
	}
	return role, nil
}

func (w witness) Spent(role, meter string, since time.Time) (value.Decimal, error) {
	spent, known := w.recorded.Shared[role][meter]
	if w.config != nil {
		then, err := w.home.config(w.recorded.Config, w.at)
		if err != nil || known && then.Roles[role].Budget[meter].Since(w.at).Equal(since) {
			return spent, err
		}
		return w.charges.between(role, meter, since, w.at, w.tree), nil
	} else if !known && !w.any() {
		return spent, fmt.Errorf("the decision does not say what the role %s had spent of %s", role, meter)
	}
	return spent, nil
}

func (w witness) Recall(effect *tree.Effect) (map[string]any, operation.Result, error) {
	call, err := payloadAt[entry.Decided](w.source, w.tree.ID, effect.CallEntry)
	if err != nil {
		return nil, operation.Result{}, err
	} else if f := w.fates[effect.ID]; f != nil && f.verdict == decision.Deny {
		return call.Call.Args, operation.Result{}, nil
	}
	outcome, err := payloadAt[entry.Outcome](w.source, w.tree.ID, effect.ResultEntry)
	if err != nil {
		return nil, operation.Result{}, err
	}
	return call.Call.Args, outcome.Result, nil
}

// decisionOf gives the decision that an entry records, or nil. A call held for a login or an upstream has had none yet.
func decisionOf(l *line) *entry.Decided {
	decided, _ := l.payload.(*entry.Decided)
	if l.Kind == entry.CallDeferred || l.Kind == entry.CallHeld && slices.Equal(l.Codes, []string{"login"}) {
		return nil
	}
	return decided
}

// decideAhead makes a decision whose entry comes after the answer or the closing that it led to.
func (p *player) decideAhead(l *line) (err error) {
	if l.Effect == "" || l.Kind != entry.RequestAnswered && l.Kind != entry.RequestClosed {
		return nil
	}
	for i := 1; ; i++ {
		later := p.tape.peek(i)
		if later == nil || !later.At.Equal(l.At) || later.Request != l.Request && later.Effect != l.Effect {
			return nil
		} else if recorded := decisionOf(later); recorded != nil {
			if recorded.After == p.tree.Seq {
				p.decided[later.Seq], err = p.decide(later, recorded, l)
			}
			return err
		}
	}
}

// convene holds a hearing as the gate did for a recorded decision.
func (p *player) convene(l *line, recorded *entry.Decided, call *entry.Call) (*question.Case, error) {
	config, err := p.home.config(recorded.Config, l.At)
	if err != nil {
		return nil, err
	}
	// A probe reaches no connector, so it may know no more of its operation than the operator's file says.
	config, op := cmp.Or(p.config, config), &operation.Spec{Name: l.Op, Traits: config.Traits(l.Op)}
	if l.Kind != entry.CallProbed || recorded.Operation != "" {
		if op, err = p.operation(recorded.Operation); err != nil {
			return nil, err
		} else if op.Name != l.Op {
			return nil, fmt.Errorf("it is about %s, and was decided as %s", l.Op, op.Name)
		}
	}
	if l.Kind == entry.CallProbed {
		op = new(*op)
		op.Effect = recorded.Effect
	}
	effect := p.tree.Effects[l.Effect]
	if call != nil {
		effect = &tree.Effect{ID: l.Effect, Run: l.Run, Step: l.Step, Op: l.Op, Call: call}
	}
	return question.Build(question.Env{Tree: p.tree, Now: l.At, Config: config, Witness: witness{p, l.At, recorded},
		FirstRules: recorded.Rules < decision.Rules}, effect, op)
}

// decide makes a recorded decision again. Cause is the entry that ended the call's wait, if it waited.
func (p *player) decide(l *line, recorded *entry.Decided, cause *line) (*entry.Decided, error) {
	h, err := p.convene(l, recorded, recorded.Call)
	if err != nil {
		return nil, err
	}
	h.Redirect = l.Kind == entry.CallRedirected
	h.Resend = recorded.Call == nil && p.tree.Effects[l.Effect].Sends > 0 && !recorded.Afresh
	if recorded.Afresh {
		h.StartAfresh()
	}
	if l.Kind == entry.CallProbed {
		h.Call.Act = recorded.Act
	}
	if cause != nil {
		if answered, _ := cause.payload.(*entry.Answered); answered == nil {
			h.Crowded = false // Its own request made room.
		} else if answered.Verdict == entry.Approve {
			h.Approvals, err = append(h.Approvals, decision.Approval{By: cause.By, Shown: answered.Shown}), h.Involve(cause.By)
		}
	}
	if err != nil || !p.any() {
		return h.Decide(), err
	}
	return p.decideChanged(l, h), nil
}

// checkDecision gives the decision of an entry as it comes out now, or nil if the entry holds none.
func (p *player) checkDecision(l *line) (replayed *entry.Decided, err error) {
	recorded := decisionOf(l)
	if recorded == nil || l.Kind == entry.CallProbed && p.any() {
		return nil, nil
	}
	if replayed = p.decided[l.Seq]; replayed != nil {
		delete(p.decided, l.Seq)
	} else if replayed, err = p.decide(l, recorded, nil); err != nil {
		return nil, err
	}
	p.Decisions++
	if p.any() {
		p.weigh(l, recorded, replayed)
	} else if verdict := verdictOf(l, recorded); verdict != replayed.Verdict {
		p.differ(p.otherwise(l, verdict, replayed))
	} else if !sameDecision(&recorded.Decision, &replayed.Decision) {
		d := p.otherwise(l, verdict, replayed)
		d.Detail = contrast(unworded(recorded.Decision), unworded(replayed.Decision))
		p.differ(d)
	}
	return replayed, nil
}

var verdicts = map[entry.Kind]decision.Verdict{entry.CallIntent: decision.Allow, entry.CallHeld: decision.Ask, entry.CallDenied: decision.Deny}

// verdictOf is what was done about a call, whatever its payload says.
func verdictOf(l *line, recorded *entry.Decided) decision.Verdict {
	return cmp.Or(verdicts[l.Kind], recorded.Verdict)
}

func (p *player) otherwise(l *line, recorded decision.Verdict, replayed *entry.Decided) Difference {
	d := Difference{Kind: OfDecision, Run: l.Run, Entry: l.Seq, Step: l.Step, Effect: l.Effect, Op: l.Op,
		Recorded: string(recorded), Replayed: string(replayed.Verdict), Detail: decision.Explain(replayed.Reasons)}
	if call := cmp.Or(l.payload.(*entry.Decided).Call, cmp.Or(p.tree.Effects[l.Effect], &tree.Effect{}).Call); call != nil {
		d.Args = report.Brief(call.Args)
	}
	for _, use := range replayed.Uses {
		if use.Link == entry.RunID(p.tree.ID) && use.Permit != "" {
			d.Detail = "permit " + use.Permit + " allows it"
		}
	}
	for _, reason := range replayed.Reasons {
		d.Codes = append(d.Codes, reason.Code)
	}
	return d
}
