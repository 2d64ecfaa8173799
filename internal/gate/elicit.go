package gate

import (
	"context"
	"errors"
	"fmt"

	"behest/internal/connector"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// maxForm bounds, in bytes of JSON, what an upstream can put before a person.
const maxForm = 64 << 10

// The answers to a form with no fields.
const (
	yes = "yes"
	no  = "no"
)

// Ask puts an upstream's question to a person, as a request about the call. One call asks one at a time.
func (l *line) Ask(ctx context.Context, message string, form map[string]any) (connector.Answer, error) {
	asked, err := l.question(message, form)
	if err != nil {
		return connector.Answer{}, err
	}
	l.asking.Lock()
	defer l.asking.Unlock()
	g, f := l.gate, l.flight
	grown, stop := g.ledger.Watch(entry.TreeOf(f.effect.Run))
	defer stop()
	defer l.pause()()
	var id string
	w := g.World()
	err = g.ledger.UpdateRun(ctx, f.effect.Run, func(tx *ledger.Tx, run *tree.Run) (err error) {
		id = ""
		if e := tx.Tree.Effects[f.effect.ID]; e.State == tree.InFlight && e.Sends == f.effect.Sends && e.Verifies == nil && run.Stopping == nil {
			g.wake(tx, run)
			id, _, err = g.OpenAgentRequest(tx, w, about("", e), asked)
		}
		return err
	})
	if err != nil || id == "" {
		return connector.Answer{}, errors.Join(errors.New("no person can be asked"), err)
	}
	l.noteAsked()
	return l.answer(ctx, id, grown)
}

// question words the request. All that the upstream wrote is shown as its claim.
func (l *line) question(message string, form map[string]any) (asked *entry.Asked, err error) {
	asked = &entry.Asked{Kind: entry.Question, Claim: fmt.Sprintf("%.2000s", l.gate.scrub(message)),
		Question: fmt.Sprintf("%s is under way, and its server asks for an answer. The claim and the form are that server's words, and the answer goes to it.", l.flight.op.Name)}
	fields, _ := scrubbed(form["properties"], l.gate.scrub).(map[string]any)
	if len(fields) == 0 {
		asked.Choices = []string{yes, no}
		return asked, nil
	}
	// Only the fields are taken, so that nothing binds an answer which the person is not shown.
	source := map[string]any{"type": "object", "properties": fields, "additionalProperties": false}
	if required := form["required"]; required != nil {
		source["required"] = scrubbed(required, l.gate.scrub)
	}
	if len(value.Text(source)) > maxForm {
		return nil, errors.New("the form is too large")
	}
	asked.Form, err = schema.New(source)
	return asked, err
}

// answer waits for a request to close, and closes it if the upstream stops waiting first.
func (l *line) answer(ctx context.Context, id string, grown <-chan struct{}) (connector.Answer, error) {
	g := l.gate
	for {
		select {
		case <-grown:
		case <-ctx.Done():
		}
		var r tree.Request
		err := g.ledger.UpdateRun(context.WithoutCancel(ctx), l.flight.effect.Run, func(tx *ledger.Tx, run *tree.Run) error {
			if open := tx.Tree.Open[id]; open != nil && ctx.Err() != nil {
				g.Drop(tx, open)
				g.wake(tx, run)
			}
			r = *tx.Tree.Requests[id]
			return nil
		})
		switch {
		case err != nil && ctx.Err() != nil:
			return connector.Answer{}, err
		case err != nil || r.State == tree.Open:
		case r.State == tree.Denied || r.Last().Value == no:
			return connector.Answer{Declined: true}, nil
		case r.State != tree.Answered:
			return connector.Answer{}, errors.New(closure(r.State, "", "").Message)
		case r.Form == nil:
			return connector.Answer{Fields: map[string]any{}}, nil
		default:
			fields, _ := r.Last().Value.(map[string]any)
			return connector.Answer{Fields: fields}, nil
		}
	}
}

// mayGoOn refuses an answer that would carry on a call which policy or a role has since ruled out.
func (g *Gate) mayGoOn(a *answering) error {
	_, decided, err := g.reconsider(a.tx, a.world, a.request.Effect, a.offer, false)
	if err == nil && decided.Verdict != decision.Allow {
		err = notAllowed(decided)
	}
	// The call has its turn already.
	if _, busy := errors.AsType[*Busy](err); errors.Is(err, ErrOutdated) || errors.Is(err, ErrPaused) {
		return err
	} else if err != nil && !busy {
		return fmt.Errorf("%s can only be denied now, since %w", a.request.ID, err)
	}
	return nil
}

// dropQuestion closes what a call asked, once no answer can reach it.
func (g *Gate) dropQuestion(tx *ledger.Tx, effect *tree.Effect) {
	if effect.Question != nil {
		g.Drop(tx, effect.Question)
	}
}

// questionReason leaves out the upstream's words, which are for the person alone.
var questionReason = decision.Reason{Code: entry.Question, Message: "its server has a question for them"}
