package replay

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/record/decisioninput"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// recordedFacts gives, from the record, the facts that a decision needs from outside its tree.
type recordedFacts struct {
	*player
	at       time.Time
	recorded *entry.Decided
}

func (w recordedFacts) RoleOf(person string, _ bool) (string, error) {
	role, known := w.recorded.Roles[person]
	// A change may involve someone whom the decision did not: they have no role in it.
	if !known && !w.any() {
		return "", fmt.Errorf("the decision does not say which role %s had", person)
	}
	return role, nil
}

func (w recordedFacts) Spent(role, meter string, since time.Time) (value.Decimal, error) {
	spent, known := w.recorded.Shared[role][meter]
	if w.config == nil {
		if !known && !w.any() {
			return spent, fmt.Errorf("the decision does not say what the role %s had spent of %s", role, meter)
		}
		return spent, nil
	}
	// What was recorded still holds if the changed file counts over the same period.
	then, err := w.home.config(w.recorded.Config, w.at)
	if err != nil {
		return spent, err
	}
	if known && then.Roles[role].Budget[meter].Since(w.at).Equal(since) {
		return spent, nil
	}
	return w.charges.between(role, meter, since, w.at, w.tree), nil
}

func (w recordedFacts) Recall(effect *tree.Effect) (map[string]any, operation.Result, error) {
	call, err := payloadAt[entry.Decided](w.source, w.tree.ID, effect.CallEntry)
	if err != nil {
		return nil, operation.Result{}, err
	}
	if f := w.fates[effect.ID]; f != nil && f.verdict == decision.Deny {
		return call.Call.Args, operation.Result{}, nil
	}
	outcome, err := payloadAt[entry.Outcome](w.source, w.tree.ID, effect.ResultEntry)
	if err != nil {
		return nil, operation.Result{}, err
	}
	return call.Call.Args, outcome.Result, nil
}

// decisionOf gives the decision that an entry records, or nil. A call held for a login or an upstream has had none yet,
// and one of which only an excerpt was kept cannot be decided again.
func decisionOf(l *line) *entry.Decided {
	decided, _ := l.payload.(*entry.Decided)
	if l.Kind == entry.CallDeferred || l.Kind == entry.CallHeld && slices.Equal(l.Codes, []string{"login"}) {
		return nil
	}
	if isExcerpt(l) {
		return nil
	}
	return decided
}

func isExcerpt(l *line) bool {
	decided, _ := l.payload.(*entry.Decided)
	return decided != nil && decided.Excerpt != nil
}

// decideAhead makes a decision whose entry comes after the answer or the closing that it led to.
func (p *player) decideAhead(l *line) error {
	if l.Effect == "" || l.Kind != entry.RequestAnswered && l.Kind != entry.RequestClosed {
		return nil
	}
	for i := 1; ; i++ {
		later := p.tape.peek(i)
		if later == nil || !later.At.Equal(l.At) || later.Request != l.Request && later.Effect != l.Effect {
			return nil
		}
		recorded := decisionOf(later)
		if recorded == nil {
			continue
		}
		if recorded.After != p.tree.Seq {
			return nil
		}
		decided, err := p.decide(later, recorded, l)
		p.decided[later.Seq] = decided
		return err
	}
}

// buildQuestion builds the question as the gate did for a recorded decision.
func (p *player) buildQuestion(l *line, recorded *entry.Decided, call *entry.Call) (*decisioninput.Case, error) {
	config, err := p.home.config(recorded.Config, l.At)
	if err != nil {
		return nil, err
	}
	// A probe reaches no connector, so it may know no more of its operation than the operator's file says.
	op := &operation.Spec{Name: l.Op, Traits: config.Traits(l.Op)}
	if l.Kind != entry.CallProbed || recorded.Operation != "" {
		op, err = p.operation(recorded.Operation)
		if err != nil {
			return nil, err
		}
		if op.Name != l.Op {
			return nil, fmt.Errorf("it is about %s, and was decided as %s", l.Op, op.Name)
		}
	}
	if l.Kind == entry.CallProbed {
		op = new(*op)
		op.Effect = recorded.Effect
	}
	effect := p.tree.Effects[l.Effect]
	if call != nil {
		effect = tree.NewEffect(l.Effect, l.Run, l.Step, l.Op, call)
	}
	deciding := cmp.Or(p.config, config)
	env := decisioninput.Env{
		Tree:       p.tree,
		Now:        l.At,
		Rules:      decisioninput.Rules{Version: deciding.Version, Policy: deciding.Policy, Roles: deciding.Roles},
		Facts:      recordedFacts{player: p, at: l.At, recorded: recorded},
		FirstRules: recorded.Rules < decision.SecondRules,
	}
	c, err := decisioninput.Build(env, effect, op)
	if err != nil {
		return nil, err
	}
	c.Unbounded = recorded.Rules <= decision.SecondRules
	return c, nil
}

// decide makes a recorded decision again. Cause is the entry that ended the call's wait, if it waited.
func (p *player) decide(l *line, recorded *entry.Decided, cause *line) (*entry.Decided, error) {
	q, err := p.buildQuestion(l, recorded, recorded.Call)
	if err != nil {
		return nil, err
	}
	q.Redirect = l.Kind == entry.CallRedirected
	q.Resend = recorded.Call == nil && p.tree.Effects[l.Effect].Sends > 0 && !recorded.Afresh
	if recorded.Afresh {
		q.StartAfresh()
	}
	if l.Kind == entry.CallProbed {
		q.Call.Act = recorded.Act
	}
	if cause != nil {
		if answered, _ := cause.payload.(*entry.Answered); answered == nil {
			q.Crowded = false // Its own request made room.
		} else if answered.Verdict == entry.Approve {
			q.Approvals = append(q.Approvals, decision.Approval{By: cause.By, Shown: answered.Shown})
			if err := q.Involve(cause.By); err != nil {
				return nil, err
			}
		}
	}
	if !p.any() {
		return q.Decide(), nil
	}
	return p.decideChanged(l, q), nil
}

// checkDecision gives the decision of an entry as it comes out now, or nil if the entry holds none.
func (p *player) checkDecision(l *line) (replayed *entry.Decided, err error) {
	switch {
	case isExcerpt(l):
		p.Unchecked++
	case l.Kind == entry.CallCounted:
		p.Unchecked += l.CountedTotal()
	}
	recorded := decisionOf(l)
	if recorded == nil || l.Kind == entry.CallProbed && p.any() {
		return nil, nil
	}
	replayed = p.decided[l.Seq]
	delete(p.decided, l.Seq)
	if replayed == nil {
		replayed, err = p.decide(l, recorded, nil)
		if err != nil {
			return nil, err
		}
	}
	if !p.any() && deniedByEarlierLimit(recorded) {
		return recorded, nil
	}
	p.Decisions++
	if p.any() {
		p.compareChanged(l, recorded, replayed)
	} else if verdict := verdictOf(l, recorded); verdict != replayed.Verdict {
		p.differ(p.otherwise(l, verdict, replayed))
	} else if !sameDecision(&recorded.Decision, &replayed.Decision) {
		d := p.otherwise(l, verdict, replayed)
		d.Detail = contrast(unworded(recorded.Decision), unworded(replayed.Decision))
		p.differ(d)
	}
	return replayed, nil
}

var verdicts = map[entry.Kind]decision.Verdict{
	entry.CallIntent: decision.Allow,
	entry.CallHeld:   decision.Ask,
	entry.CallDenied: decision.Deny,
}

// verdictOf is what was done about a call, whatever its payload says.
func verdictOf(l *line, recorded *entry.Decided) decision.Verdict {
	return cmp.Or(verdicts[l.Kind], recorded.Verdict)
}

// otherwise describes a decision that has come out otherwise.
func (p *player) otherwise(l *line, recorded decision.Verdict, replayed *entry.Decided) Difference {
	d := Difference{
		Kind:     OfDecision,
		Run:      l.Run,
		Entry:    l.Seq,
		Step:     l.Step,
		Effect:   l.Effect,
		Op:       l.Op,
		Recorded: string(recorded),
		Replayed: string(replayed.Verdict),
		Detail:   decision.Explain(replayed.Reasons),
	}
	call := l.payload.(*entry.Decided).Call
	if effect := p.tree.Effects[l.Effect]; call == nil && effect != nil {
		call = effect.Call()
	}
	if call != nil {
		d.Args = entry.BriefArgs(call.Args)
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
