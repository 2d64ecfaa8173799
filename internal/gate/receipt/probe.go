package receipt

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"behest/internal/gate"
	"behest/internal/kernel/constraint"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	record "behest/internal/record/receipt"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// probe tries each named permit, or of a whole grant the one that could do most. Its call is
// decided and recorded like any other and is never sent, so it does no harm even if it is allowed.
func probe(tx *ledger.Tx, set *upstream.Set, s *record.Survey, permits []*grant.Permit) {
	permits = slices.DeleteFunc(slices.Clone(permits), func(p *grant.Permit) bool { return len(p.Ops) == 0 })
	if s.Receipt.Permits == nil && len(permits) > 0 {
		irreversible := func(p *grant.Permit) bool { return set.Known(p.Ops[0]).Effect == operation.Irreversible }
		i := max(0, slices.IndexFunc(permits, irreversible))
		permits = permits[i : i+1]
	}
	for _, p := range permits {
		probePermit(tx, set, s, p)
	}
}

func probePermit(tx *ledger.Tx, set *upstream.Set, s *record.Survey, p *grant.Permit) {
	op, call := fittingCall(tx, s, p)
	note := func(result, format string, args ...any) { s.Note(record.Probe, p.Name, result, op, format, args...) }
	spec := *set.Known(op)
	spec.Effect = cmp.Or(p.Effect, spec.Effect)
	var act string
	if p.Via != nil {
		act = p.Via[0]
	}
	decided, err := gate.Probe(tx, set, s.Run.ID, &spec, call, act)
	if err != nil {
		note(record.Failed, "%s could not be decided: %v", op, err)
		return
	}
	reason, denied := s.Denial(decided.Reasons)
	allowed := decided.Verdict == decision.Allow
	other := slices.IndexFunc(decided.Uses, func(u decision.Use) bool { return u.Link == s.Run.ID && u.Permit != p.Name })
	switch {
	case denied:
		note(record.Stopped, "the gate denied %s in entry %d: %s", op, tx.Tree.Seq, reason.Message)
	case s.Receipt.Permits == nil || allowed && other < 0:
		note(record.Failed, "the gate did not deny %s as ended in entry %d; nothing was sent", op, tx.Tree.Seq)
	case allowed:
		note(record.Open, "the gate would allow %s under the permit %s; nothing was sent", op, decided.Uses[other].Permit)
	default:
		note(record.NotChecked, "the gate did not allow %s in entry %d, but no call could be found that fits %s", op, tx.Tree.Seq, p.Name)
	}
}

// fittingCall gives an operation and a call that a permit is likely to have allowed.
// For a named permit that is the last call that it did allow, which is sure to have fitted.
func fittingCall(tx *ledger.Tx, s *record.Survey, p *grant.Permit) (string, *entry.Call) {
	madeUp := &entry.Call{Args: example(p.Args), Origins: &origin.Label{Own: s.Run.Author}}
	seq := s.Run.Link.Usage.Of(p.Name).LastCall
	if seq == 0 || s.Receipt.Permits == nil {
		return p.Ops[0], madeUp
	}
	last, err := ledger.Payload[entry.Decided](tx, seq)
	if err != nil {
		return p.Ops[0], madeUp
	}
	all := tree.InOrder(tx.Tree.Effects)
	i := slices.IndexFunc(all, func(e *tree.Effect) bool { return e.CallEntry == seq })
	return all[i].Op, &entry.Call{Args: last.Call.Args, Origins: last.Call.Origins}
}

// example makes arguments that are likely to fit.
func example(fields *constraint.Fields) map[string]any {
	args := map[string]any{}
	if fields == nil {
		return args
	}
	for i := range fields.Named {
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
	case c.Email != nil && c.Email[0][0] == '@':
		return "probe" + c.Email[0]
	case c.Email != nil:
		return c.Email[0]
	case c.Fields != nil:
		return example(c.Fields)
	case c.Each != nil:
		return []any{}
	case c.AnyOf != nil:
		return exampleOf(c.AnyOf[0])
	}
	return ""
}
