package gate

import (
	"cmp"
	"slices"
	"time"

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
	// step is nil for an outside agent's call.
	step *tree.Step
	// effect need not be in the tree yet.
	effect *tree.Effect
}

// convene gathers the issuer's role as it is now, the grants of the run and those above it,
// the invocation's capability, and the history that they ask about.
func convene(tx *ledger.Tx, w *World, effect *tree.Effect, op *operation.Spec) (*trial, error) {
	run := tx.Tree.Runs[effect.Run]
	t := &trial{tx: tx, world: w, run: run, step: run.Steps[effect.Step], effect: effect, Question: decision.Question{
		Call:   decision.Call{Op: op, Args: effect.Call.Args, Origins: effect.Call.Origins, Proposer: run.Proposer, Key: effect.ID},
		Policy: slices.Clip(w.Config.Policy), History: tx.Tree, Now: tx.Now, Chain: make([]*grant.Link, 1, 4),
		People: map[string]decision.Person{}, Approvals: slices.Clip(effect.Approvals), Crowded: len(tx.Tree.Open) >= tree.MaxOpenRequests,
	}}
	if effect.Intent != nil {
		t.Charged = effect.Intent.Uses
	}
	names := []string{run.Issuer}
	for _, approval := range effect.Approvals {
		names = append(names, approval.By)
	}
	for _, r := range run.Chain() {
		link := r.Link
		if t.step != nil && !t.step.AsOf.IsZero() {
			link = new(*link)
			link.AsOf = t.step.AsOf
		}
		t.Chain, t.Policy = append(t.Chain, link), append(t.Policy, r.Policy...)
		for _, p := range link.Grant.Permits {
			if p.AddedBy != "" && p.Covers(op) {
				names = append(names, p.AddedBy)
			}
		}
	}
	if t.step != nil {
		if t.Call.Act = t.step.Act; t.permitted() {
			t.Chain = append(t.Chain, t.step.Capability)
		}
	}
	for _, name := range names {
		if err := t.involve(name); err != nil {
			return nil, err
		}
	}
	issuer := t.People[run.Issuer]
	t.Chain[0] = issuer.Link
	t.Run = decision.Run{ID: run.ID, Issuer: run.Issuer, Role: issuer.Role, Purpose: run.Chain()[0].Purpose, Input: run.Chain()[0].Grant.Input,
		Domains: tx.Tree.Domains, Origins: tx.Tree.Origins}
	for _, link := range t.Chain[1:] {
		if err := t.study(link); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// permitted reports whether the caller is an admitted Act with permits of its own, as every model has.
func (t *trial) permitted() bool {
	return t.step != nil && t.step.Capability != nil && (t.step.Chooses() || len(t.step.Capability.Grant.Permits) > 0)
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
	person, err := people.Find(tx, name)
	role := person.Role
	// A disabled issuer's grant is suspended, and keeps its state. The word of anyone else who is disabled no longer counts.
	if person.Disabled && name != run.Issuer {
		role = ""
	}
	link := &grant.Link{ID: roleLink + role, Level: grant.Role, Grant: cmp.Or(w.Config.Roles[role], &grant.Grant{}),
		Usage: tx.Tree.Usage(roleLink + role), Since: run.Chain()[0].Link.Since, Shared: map[string]value.Decimal{}}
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

// capability is the last link of a step's call: what its Act permits, or else this one call, once.
func (t *trial) capability() *grant.Link {
	var link grant.Link
	if t.step != nil && t.step.Capability != nil {
		link = *t.step.Capability
	} else {
		id := tree.CapabilityID(t.effect.ID)
		link = grant.Link{ID: id, Level: grant.Capability, Grant: &grant.Grant{}, Usage: t.tx.Tree.Usage(id)}
	}
	if !t.permitted() {
		permit := grant.Pin(t.Call.Op.Name, t.Call.Args, nil)
		permit.Times, link.Grant = 1, &grant.Grant{Permits: []*grant.Permit{permit}, Budget: link.Grant.Budget}
	}
	// A write in doubt may be sent again past its time, since that only settles what was begun.
	link.Ended = t.step != nil && (t.step.State != tree.Running || stopped(t.run, t.step, t.Now) && (!t.Resend || t.Call.Op.Effect == operation.Read))
	return &link
}

// stopped reports whether a step may begin nothing more.
func stopped(run *tree.Run, step *tree.Step, now time.Time) bool {
	return run.Stopping != nil && step.AsOf.IsZero() || !step.Deadline.IsZero() && !now.Before(step.Deadline)
}

func (t *trial) decide() *entry.Decided {
	q := t.Question
	switch {
	case t.effect.Call.Verifies != "":
		// The operator named this read, so it needs no permit. Policy still applies.
		q.Chain = []*grant.Link{t.capability()}
	case t.permitted():
		q.Chain = append(slices.Clone(q.Chain[:len(q.Chain)-1]), t.capability())
	case t.step != nil:
		q.Chain = append(slices.Clip(q.Chain), t.capability())
	}
	decided := &entry.Decided{Decision: decision.Decide(&q), Config: t.world.Config.Version, Roles: map[string]string{},
		Grant: t.run.GrantEntry, Operation: t.Call.Op.Version, Effect: t.Call.Op.Effect}
	for name, person := range t.People {
		decided.Roles[name] = person.Role
	}
	return decided
}
