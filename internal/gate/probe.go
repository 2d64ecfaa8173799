package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"behest/internal/connector"
	"behest/internal/kernel/constraint"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/receipt"
	"behest/internal/record/tree"
)

// known describes an operation without reaching its connector, which may be down.
func (w *World) known(op string) *operation.Spec {
	name, _ := operation.Split(op)
	if kept, ok := w.offers.Load(name); ok {
		if spec, err := kept.(*Offer).Find(op); err == nil {
			return spec
		}
	}
	spec := &operation.Spec{Name: op, Traits: w.Config.Traits(op)}
	spec.Effect = cmp.Or(spec.Effect, operation.Irreversible)
	return spec
}

// probe tries each named permit, or of a whole grant the one that could do most. Its call is
// decided and recorded like any other and is never sent, so it does no harm even if it is allowed.
func probe(tx *ledger.Tx, w *World, s *receipt.Survey, permits []*grant.Permit) {
	permits = slices.DeleteFunc(slices.Clone(permits), func(p *grant.Permit) bool { return len(p.Ops) == 0 })
	if s.Receipt.Permits == nil && len(permits) > 0 {
		i := max(0, slices.IndexFunc(permits, func(p *grant.Permit) bool { return w.known(p.Ops[0]).Effect == operation.Irreversible }))
		permits = permits[i : i+1]
	}
	for _, p := range permits {
		op, call := p.Ops[0], &entry.Call{Args: example(p.Args), Origins: &origin.Label{Own: s.Run.Author}}
		// The last call that a permit allowed is sure to have fitted it.
		if seq := s.Run.Link.Usage.Of(p.Name).LastCall; seq > 0 && s.Receipt.Permits != nil {
			if last, err := ledger.Payload[entry.Decided](tx, seq); err == nil {
				all := tree.InOrder(tx.Tree.Effects)
				op, call = all[slices.IndexFunc(all, func(e *tree.Effect) bool { return e.CallEntry == seq })].Op, &entry.Call{Args: last.Call.Args, Origins: last.Call.Origins}
			}
		}
		spec := new(*w.known(op))
		spec.Effect = cmp.Or(p.Effect, spec.Effect)
		t, err := convene(tx, w, &tree.Effect{Run: s.Run.ID, Op: op, Call: call}, spec)
		if err != nil {
			s.Note(receipt.Probe, p.Name, receipt.Failed, op, "%s could not be decided: %v", op, err)
			continue
		}
		if p.Via != nil {
			t.Call.Act = p.Via[0]
		}
		decided := t.recordProbe()
		reason, denied := ending(decided, s.Run, s.Receipt.Permits)
		under := slices.IndexFunc(decided.Uses, func(u decision.Use) bool { return u.Link == s.Run.ID && u.Permit != p.Name })
		switch {
		case denied:
			s.Note(receipt.Probe, p.Name, receipt.Stopped, op, "the gate denied %s in entry %d: %s", op, tx.Tree.Seq, reason.Message)
		case s.Receipt.Permits == nil || decided.Verdict == decision.Allow && under < 0:
			s.Note(receipt.Probe, p.Name, receipt.Failed, op, "the gate did not deny %s as ended in entry %d; nothing was sent", op, tx.Tree.Seq)
		case decided.Verdict == decision.Allow:
			s.Note(receipt.Probe, p.Name, receipt.Open, op, "the gate would allow %s under the permit %s; nothing was sent", op, decided.Uses[under].Permit)
		default:
			s.Note(receipt.Probe, p.Name, receipt.NotChecked, op, "the gate did not allow %s in entry %d, but no call could be found that fits %s", op, tx.Tree.Seq, p.Name)
		}
	}
}

func (t *trial) recordProbe() *entry.Decided {
	decided := t.decide()
	decided.Call = t.effect.Call
	t.tx.Append(entry.Subject{Kind: entry.CallProbed, Run: t.run.ID, Op: t.Call.Op.Name, State: string(decided.Verdict), Codes: codes(decided.Reasons)}, decided)
	return decided
}

// example makes arguments that are likely to fit.
func example(fields *constraint.Fields) map[string]any {
	args := map[string]any{}
	for i := 0; fields != nil && i < len(fields.Named); i++ {
		if field := &fields.Named[i]; !field.Optional {
			args[field.Name] = exampleOf(&field.Constraint)
		}
	}
	return args
}

func exampleOf(c *constraint.Constraint) any {
	switch bound := cmp.Or(c.Max, c.Min); {
	case len(c.Eq)+len(c.In) > 0:
		return slices.Concat(c.Eq, c.In)[0]
	case bound != nil:
		if v, err := value.Parse([]byte(bound.String())); err == nil {
			return v
		}
		return bound.String()
	case c.Under != nil:
		return filepath.Join(c.Under[0], "probe")
	case c.URL != nil:
		return fmt.Sprint(c.URL[0])
	case c.Email != nil:
		return map[bool]string{true: "probe"}[c.Email[0][0] == '@'] + c.Email[0]
	case c.Fields != nil:
		return example(c.Fields)
	case c.Each != nil:
		return []any{}
	case c.AnyOf != nil:
		return exampleOf(c.AnyOf[0])
	}
	return ""
}

// probeProvider sends a loan's declared read with the revoked credential, and throws away any answer.
// The operator named the read, so it needs no permit. Policy still applies.
func (g *Gate) probeProvider(ctx context.Context, run string, loan Loan) (result, detail string) {
	w := g.World()
	op, err := g.Offer(ctx, w, loan.Connector).Find(loan.Probe)
	if err == nil && op.Effect != operation.Read {
		err = errors.New("it is not declared as a read")
	}
	var decided *entry.Decided
	if err == nil {
		err = g.ledger.UpdateRun(ctx, run, func(tx *ledger.Tx, r *tree.Run) error {
			call := &entry.Call{Args: map[string]any{}, Origins: &origin.Label{Own: r.Author}, Verifies: loan.ID}
			if loan.ProbeArgs != nil {
				call.Args = loan.ProbeArgs
			}
			t, err := convene(tx, w, &tree.Effect{Run: run, Op: op.Name, Call: call}, op)
			if err == nil {
				decided = t.recordProbe()
			}
			return err
		})
	}
	if err == nil && decided.Verdict != decision.Allow {
		err = errors.New(decision.Explain(decided.Reasons))
	}
	if err == nil {
		var answer operation.Result
		deadline, _ := ctx.Deadline()
		answer, err = w.connector(loan.Connector).Do(ctx, connector.Call{Warrant: decided.Warrant(), Effect: op.Effect, Run: run, Loan: loan.ID, Deadline: deadline.Add(-time.Second)})
		if errors.Is(err, connector.ErrRejected) {
			return receipt.Stopped, loan.Connector + " rejected " + op.Name + " with the revoked credential"
		} else if err == nil && !answer.IsError {
			return receipt.Failed, loan.Connector + " still answered " + op.Name + " with the revoked credential"
		}
		err = cmp.Or(err, errors.New("it answered with an error that is no rejection of the credential"))
	}
	return receipt.NotChecked, g.scrub(fmt.Sprintf("%s could not be tried with the revoked credential: %.300v", loan.Probe, err))
}
