package gate

import (
	"context"
	"errors"
	"time"

	"behest/internal/connector"
	"behest/internal/gate/facts"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// Probe decides a call and records the decision, and sends nothing even if it is allowed. Act is the Act that it is made in, or empty.
func Probe(tx *ledger.Tx, set *upstream.Set, run string, op *operation.Spec, call *entry.Call, act string) (*entry.Decided, error) {
	c, err := facts.Case(tx, set, tree.NewEffect("", run, "", op.Name, call), op)
	if err != nil {
		return nil, err
	}
	c.Call.Act = act
	decided := c.Decide()
	decided.Call = call
	subject := entry.Subject{Kind: entry.CallProbed, Run: run, Op: op.Name, State: string(decided.Verdict), Codes: codes(decided.Reasons)}
	tx.Append(subject, decided)
	return decided, nil
}

// TryToken sends a read with a tree's revoked token, and reports whether the upstream still answered it. The answer is
// thrown away. The operator named the read, so it needs no permit. Policy still applies. The context must have a deadline.
func (g *Gate) TryToken(ctx context.Context, run, token, read string, args map[string]any) (answered bool, _ error) {
	set := g.upstreams.Current()
	name, _ := operation.Split(read)
	op, err := g.upstreams.Catalog(ctx, set, name).Find(read)
	if err != nil {
		return false, err
	}
	if op.Effect != operation.Read {
		return false, errors.New("it is not declared as a read")
	}
	if args == nil {
		args = map[string]any{}
	}
	var decided *entry.Decided
	err = g.ledger.UpdateRun(ctx, run, func(tx *ledger.Tx, r *tree.Run) error {
		var err error
		decided, err = Probe(tx, set, run, op, &entry.Call{Args: args, Origins: &origin.Label{Own: r.Author}, Verifies: token}, "")
		return err
	})
	if err != nil {
		return false, err
	}
	if decided.Verdict != decision.Allow {
		return false, errors.New(decision.Explain(decided.Reasons))
	}
	deadline, _ := ctx.Deadline()
	call := connector.Call{Warrant: decided.Warrant(), Effect: op.Effect, Run: run, RecalledToken: token, Deadline: deadline.Add(-time.Second)}
	result, err := set.Connector(name).Do(ctx, call)
	if err != nil {
		return false, err
	}
	return !result.IsError, nil
}
