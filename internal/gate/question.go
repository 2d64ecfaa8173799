package gate

import (
	"cmp"
	"slices"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/entry"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/tree"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/people"
)

// trial is a call before the gate, with all that its decision depends on.
type trial struct {
	decision.Question
	tx    *ledger.Tx
	world *World
	run   *tree.Run
	// effect need not be in the tree yet.
	effect *tree.Effect
}

// convene gathers the issuer's role as it is now, the grant, and the history that they ask about.
func convene(tx *ledger.Tx, w *World, effect *tree.Effect, op *operation.Spec) (*trial, error) {
	run := tx.Tree.Runs[effect.Run]
	t := &trial{tx: tx, world: w, run: run, effect: effect, Question: decision.Question{
		Call:   decision.Call{Op: op, Args: effect.Call.Args, Origins: effect.Call.Origins},
		Policy: slices.Concat(w.Config.Policy, run.Policy), History: tx.Tree, Now: tx.Now,
		People: map[string]decision.Person{}, Approvals: slices.Clip(effect.Approvals), Crowded: len(tx.Tree.Open) >= tree.MaxOpenRequests,
	}}
	if step := run.Steps[effect.Step]; step != nil {
		t.Call.Act = step.Act
	}
	names := []string{run.Issuer}
	for _, approval := range effect.Approvals {
		names = append(names, approval.By)
	}
	for _, p := range run.Link.Grant.Permits {
		if p.AddedBy != "" && p.Covers(op) {
			names = append(names, p.AddedBy)
		}
	}
	for _, name := range names {
		if err := t.involve(name); err != nil {
			return nil, err
		}
	}
	issuer := t.People[run.Issuer]
	t.Chain = []*grant.Link{issuer.Link, run.Link}
	t.Run = decision.Run{ID: run.ID, Issuer: run.Issuer, Role: issuer.Role, Purpose: run.Purpose, Input: run.Grant.Input,
		Domains: tx.Tree.Domains, Origins: tx.Tree.Origins}
	return t, t.study(run.Link)
}

// involve looks up a person's role and what it has spent.
func (t *trial) involve(name string) error {
	if _, known := t.People[name]; known {
		return nil
	}
	person, err := standing(t.tx, t.world, t.run, name)
	if err != nil {
		return err
	}
	t.People[name] = person
	return t.study(person.Link)
}

// standing gives a role that the operator's file no longer has as one that permits nothing.
func standing(tx *ledger.Tx, w *World, run *tree.Run, name string) (decision.Person, error) {
	role, err := people.RoleOf(tx, name)
	link := &grant.Link{ID: roleLink + role, Level: grant.Role, Grant: cmp.Or(w.Config.Roles[role], &grant.Grant{}),
		Usage: tx.Tree.Usage(roleLink + role), Since: run.Link.Since, Shared: map[string]value.Decimal{}}
	for meter, limit := range link.Grant.Budget {
		if err == nil && !limit.Unlimited {
			link.Shared[meter], err = spent(tx, role, meter, limit.Since(tx.Now))
		}
	}
	return decision.Person{Name: name, Role: role, Link: link}, err
}

// study indexes the results that a link's `from` constraints have not yet seen.
func (t *trial) study(link *grant.Link) (err error) {
	for _, p := range link.Grant.Permits {
		if !p.Covers(t.Call.Op) {
			continue
		}
		p.Args.Walk(func(c *constraint.Constraint) {
			if c.From != nil && err == nil {
				err = study(t.tx, c.From)
			}
		})
	}
	return err
}

func study(tx *ledger.Tx, source *constraint.Source) error {
	for _, effect := range tx.Tree.Unstudied(source) {
		decided, err := ledger.Payload[entry.Decided](tx, effect.CallEntry)
		if err != nil {
			return err
		}
		outcome, err := ledger.Payload[entry.Outcome](tx, effect.ResultEntry)
		if err != nil {
			return err
		}
		tx.Tree.Study(source, decided.Call.Args, outcome.Result)
	}
	return nil
}

// decide adds a step's capability to the chain: this call, once, while the step runs.
func (t *trial) decide() *entry.Decided {
	q := t.Question
	if step := t.run.Steps[t.effect.Step]; step != nil {
		permit, id := grant.Pin(t.Call.Op.Name, t.Call.Args, nil), tree.CapabilityID(t.effect.ID)
		permit.Times = 1
		q.Chain = append(slices.Clip(q.Chain), &grant.Link{ID: id, Level: grant.Capability, Ended: step.State != tree.Running,
			Grant: &grant.Grant{Permits: []*grant.Permit{permit}}, Usage: t.tx.Tree.Usage(id)})
	}
	decided := &entry.Decided{Decision: decision.Decide(&q), Config: t.world.Config.Version, Roles: map[string]string{},
		Grant: t.run.GrantEntry, Operation: t.Call.Op.Version, Effect: t.Call.Op.Effect}
	for name, person := range t.People {
		decided.Roles[name] = person.Role
	}
	return decided
}
