// Package decisioninput gathers all that the decision of one call depends on, from a tree and from some [Facts].
// The gate builds a [Case] for each call, and replay builds the same one again. Start at [Build].
package decisioninput

import (
	"cmp"
	"slices"
	"time"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// RoleLink begins the id of a role's link.
const RoleLink = decision.RoleLink

// Facts tells what a tree's state does not hold.
type Facts interface {
	// RoleOf gives the role in which a person counts, as a run's issuer or as anyone else.
	RoleOf(person string, issuer bool) (string, error)
	// Spent is what all trees have charged to a role's meter after a time.
	Spent(role, meter string, since time.Time) (value.Decimal, error)
	// Recall gives the arguments and the result of a call that succeeded.
	Recall(*tree.Effect) (map[string]any, operation.Result, error)
}

// Rules is what a decision needs of the operator's file.
type Rules struct {
	Version string
	Policy  []*decision.Rule
	Roles   map[string]*grant.Grant
}

// Env is where and when calls are decided.
type Env struct {
	Tree  *tree.Tree
	Now   time.Time
	Rules Rules
	Facts Facts
	// FirstRules is for replaying what the first release decided.
	FirstRules bool
}

// Case is one call, ready to be decided.
type Case struct {
	decision.Question
	env Env
	run *tree.Run
	// step is nil for an outside agent's call.
	step *tree.Step
	// effect need not be in the tree yet.
	effect *tree.Effect
	// verifies means that the call is a read that the operator named to settle a doubt.
	verifies bool
}

// Build gathers the issuer's role as it is now, the grants of the run and those above it,
// the invocation's capability, and the history that they ask about.
func Build(env Env, effect *tree.Effect, op *operation.Spec) (*Case, error) {
	env.Tree.ForgetDelegatedIndexes()
	run := env.Tree.Runs[effect.Run]
	call := effect.Call()
	if err := env.Tree.Err(); err != nil {
		return nil, err
	}
	c := &Case{env: env, run: run, step: run.Steps[effect.Step], effect: effect, verifies: call.Verifies != ""}
	c.Question = decision.Question{
		Call:    decision.Call{Op: op, Args: call.Args, Origins: call.Origins, Proposer: run.Proposer, Key: effect.ID},
		Policy:  slices.Clip(env.Rules.Policy),
		History: env.Tree,
		Now:     env.Now,
		// The first link is the issuer's role, which is filled in below.
		Chain:      make([]*grant.Link, 1, 4),
		People:     map[string]decision.Person{},
		Approvals:  slices.Clip(effect.Approvals),
		Crowded:    len(env.Tree.Open) >= tree.MaxOpenRequests,
		FirstRules: env.FirstRules,
	}
	if operation.OnFolder(op.Name) {
		c.Folders = foldersOf(run, len(call.Approvals) > 0)
		c.Approvals = slices.Clip(call.Approvals)
	}
	if effect.Intent != nil {
		c.Charged = effect.Intent.Uses
	}
	names := []string{run.Issuer}
	for _, approval := range c.Approvals {
		names = append(names, approval.By)
	}
	for _, r := range run.Chain() {
		link := r.Link
		if c.step != nil && !c.step.AsOf.IsZero() {
			link = new(*link)
			link.AsOf = c.step.AsOf
		}
		c.Chain = append(c.Chain, link)
		c.Policy = append(c.Policy, r.Policy...)
		for _, p := range link.Grant.Permits {
			if p.AddedBy != "" && p.Covers(op) {
				names = append(names, p.AddedBy)
			}
		}
	}
	if c.step != nil {
		c.Call.Act = c.step.Act
		if c.permitted() {
			c.Chain = append(c.Chain, c.step.Capability)
		}
	}
	for _, name := range names {
		if err := c.Involve(name); err != nil {
			return nil, err
		}
	}
	issuer := c.People[run.Issuer]
	c.Chain[0] = issuer.Link
	root := run.Chain()[0]
	c.Run = decision.Run{
		ID:      run.ID,
		Issuer:  run.Issuer,
		Role:    issuer.Role,
		Purpose: root.Purpose,
		Input:   root.Grant.Input,
		Domains: env.Tree.Domains,
		Origins: env.Tree.Origins,
	}
	for _, link := range c.Chain[1:] {
		if err := c.indexSources(link); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// StartAfresh has a call in doubt decided as a new one. The approvals that its earlier sends had do not count.
func (c *Case) StartAfresh() {
	c.Afresh = true
	c.Approvals = slices.Clip(c.effect.Unspent)
}

// Counted gives the approvals that still count. The yes of a person who has since been disabled, or whose role no
// longer allows the call, is as if it had not been given.
func (c *Case) Counted() []decision.Approval {
	if c.FirstRules || c.Folders != nil {
		return c.Approvals
	}
	if c.Resend {
		return slices.DeleteFunc(slices.Clone(c.Approvals), func(a decision.Approval) bool { return !c.countedAtFirst(a) })
	}
	return slices.DeleteFunc(slices.Clone(c.Approvals), func(a decision.Approval) bool {
		approver := c.People[a.By]
		return approver.Link.ID != c.Chain[0].ID && len(decision.RoleObjections(&c.Question, approver.Link)) > 0
	})
}

// countedAtFirst reports whether a call that is sent again had passed an approver's role when it was first allowed.
func (c *Case) countedAtFirst(a decision.Approval) bool {
	if len(c.Charged) == 0 {
		return true // A replay under a change may have charged it nothing.
	}
	role := RoleLink + c.effect.Intent.Roles[a.By]
	return slices.ContainsFunc(c.Charged, func(u decision.Use) bool { return u.Link == role })
}

// heldAt is the time by which the grant's clocks are judged for an approved call that has yet to be sent, or zero.
func (c *Case) heldAt() time.Time {
	unsent := c.effect.State == tree.EffectWaiting || c.effect.Retrying
	if c.FirstRules || !unsent || len(c.Approvals) == 0 {
		return time.Time{}
	}
	return c.effect.Held
}

// permitted reports whether the caller is an admitted Act with permits of its own, as every model has.
func (c *Case) permitted() bool {
	return c.step != nil && c.step.Capability != nil && (c.step.Chooses() || len(c.step.Capability.Grant.Permits) > 0)
}

// Involve looks up a person's role and what it has spent.
func (c *Case) Involve(name string) error {
	if _, known := c.People[name]; known {
		return nil
	}
	person, err := c.env.Person(c.run, name)
	if err != nil {
		return err
	}
	c.People[name] = person
	return c.indexSources(person.Link)
}

// Person gives a role that the operator's file no longer has as one that permits nothing.
func (env Env) Person(run *tree.Run, name string) (decision.Person, error) {
	role, err := env.Facts.RoleOf(name, name == run.Issuer)
	if err != nil {
		return decision.Person{}, err
	}
	link := &grant.Link{
		ID:     RoleLink + role,
		Level:  grant.Role,
		Grant:  cmp.Or(env.Rules.Roles[role], &grant.Grant{}),
		Usage:  env.Tree.Usage(RoleLink + role),
		Since:  run.Chain()[0].Link.Since,
		Shared: map[string]value.Decimal{},
	}
	for meter, limit := range link.Grant.Budget {
		if limit.Unlimited {
			continue
		}
		link.Shared[meter], err = env.Facts.Spent(role, meter, limit.Since(env.Now))
		if err != nil {
			return decision.Person{}, err
		}
	}
	return decision.Person{Name: name, Role: role, Link: link}, nil
}

// indexSources indexes the results that a link's `from` constraints have not yet seen.
func (c *Case) indexSources(link *grant.Link) error {
	var sources []*constraint.Source
	for _, p := range link.Grant.Permits {
		if !p.Covers(c.Call.Op) {
			continue
		}
		p.Args.Walk(func(limit *constraint.Constraint) {
			if limit.From != nil {
				sources = append(sources, limit.From)
			}
		})
	}
	for _, source := range sources {
		if err := c.env.indexResults(source); err != nil {
			return err
		}
	}
	return nil
}

func (env Env) indexResults(source *constraint.Source) error {
	// The list empties at once if the index goes past a limit.
	for len(env.Tree.Unindexed(source)) > 0 {
		args, result, err := env.Facts.Recall(env.Tree.Unindexed(source)[0])
		if err != nil {
			return err
		}
		env.Tree.IndexResult(source, args, result)
	}
	return nil
}

// capability is the last link of a step's call: what its Act permits, or else this one call, once.
func (c *Case) capability() *grant.Link {
	var link grant.Link
	if c.step != nil && c.step.Capability != nil {
		link = *c.step.Capability
	} else {
		id := tree.CapabilityID(c.effect.ID)
		link = grant.Link{ID: id, Level: grant.Capability, Grant: &grant.Grant{}, Usage: c.env.Tree.Usage(id)}
	}
	if !c.permitted() {
		permit := grant.Pin(c.Call.Op.Name, c.Call.Args, nil)
		if !c.Afresh && !c.effect.Repeated {
			permit.Times = 1
		}
		link.Grant = &grant.Grant{Permits: []*grant.Permit{permit}, Budget: link.Grant.Budget}
	}
	link.Ended = c.step != nil && c.stepIsOver()
	return &link
}

func (c *Case) stepIsOver() bool {
	write := c.Call.Op.Effect != operation.Read
	switch {
	case c.step.State != tree.StepRunning:
		return true
	case write && c.Resend:
		// It only settles what was begun.
		return false
	case write && c.Afresh:
		// A person who looks into a doubt takes longer than a step's timeout, so only a run that is stopping refuses.
		return c.run.Stopping != nil && c.step.AsOf.IsZero()
	}
	return Stopped(c.run, c.step, c.Now)
}

// Stopped reports whether a step may begin nothing more.
func Stopped(run *tree.Run, step *tree.Step, now time.Time) bool {
	return run.Stopping != nil && step.AsOf.IsZero() || !step.Deadline.IsZero() && !now.Before(step.Deadline)
}

// Decide gives the decision, with what it takes to make it again.
func (c *Case) Decide() *entry.Decided {
	q := c.Question
	q.Approvals = c.Counted()
	heldAt := c.heldAt()
	if !heldAt.IsZero() {
		q.Chain = asHeld(q.Chain, heldAt)
	}
	switch {
	case c.verifies:
		// The operator named this read, so it needs no permit. Policy still applies.
		q.Chain = []*grant.Link{c.capability()}
	case c.permitted():
		q.Chain = append(slices.Clone(q.Chain[:len(q.Chain)-1]), c.capability())
	case c.step != nil:
		q.Chain = append(slices.Clip(q.Chain), c.capability())
	}
	decided := &entry.Decided{
		Decision:  decision.Decide(&q),
		After:     c.env.Tree.Seq,
		Config:    c.env.Rules.Version,
		Roles:     map[string]string{},
		Grant:     c.run.GrantEntry,
		Operation: c.Call.Op.Version,
		Effect:    c.Call.Op.Effect,
		Rules:     decision.Rules,
		Afresh:    c.Afresh,
		HeldAt:    heldAt,
	}
	if c.step == nil {
		decided.Act = c.Call.Act
	}
	for name, person := range c.People {
		decided.Roles[name] = person.Role
		if len(person.Link.Shared) == 0 {
			continue
		}
		if decided.Shared == nil {
			decided.Shared = map[string]map[string]value.Decimal{}
		}
		decided.Shared[person.Role] = person.Link.Shared
	}
	return decided
}

// asHeld gives a chain whose grants' clocks stand at an earlier time.
func asHeld(chain []*grant.Link, at time.Time) []*grant.Link {
	held := slices.Clone(chain)
	for i, link := range held {
		if link.Level == grant.Task {
			held[i] = new(*link)
			held[i].HeldAt = at
		}
	}
	return held
}
