// Package question puts a call before the decision, with all that the decision depends on. The gate
// holds a hearing for each call, and replay holds the same one again. Start at [Convene].
package question

import (
	"cmp"
	"slices"
	"time"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/load"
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

// Env is where and when calls are heard.
type Env struct {
	Tree    *tree.Tree
	Now     time.Time
	Config  *load.Operator
	Witness Facts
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
}

// Build gathers the issuer's role as it is now, the grants of the run and those above it,
// the invocation's capability, and the history that they ask about.
func Build(c Env, effect *tree.Effect, op *operation.Spec) (*Case, error) {
	run := c.Tree.Runs[effect.Run]
	h := &Case{env: c, run: run, step: run.Steps[effect.Step], effect: effect, Question: decision.Question{
		Call:   decision.Call{Op: op, Args: effect.Call.Args, Origins: effect.Call.Origins, Proposer: run.Proposer, Key: effect.ID},
		Policy: slices.Clip(c.Config.Policy), History: c.Tree, Now: c.Now, Chain: make([]*grant.Link, 1, 4),
		People: map[string]decision.Person{}, Approvals: slices.Clip(effect.Approvals), Crowded: len(c.Tree.Open) >= tree.MaxOpenRequests,
		FirstRules: c.FirstRules,
	}}
	if effect.Intent != nil {
		h.Charged = effect.Intent.Uses
	}
	names := []string{run.Issuer}
	for _, approval := range effect.Approvals {
		names = append(names, approval.By)
	}
	for _, r := range run.Chain() {
		link := r.Link
		if h.step != nil && !h.step.AsOf.IsZero() {
			link = new(*link)
			link.AsOf = h.step.AsOf
		}
		h.Chain, h.Policy = append(h.Chain, link), append(h.Policy, r.Policy...)
		for _, p := range link.Grant.Permits {
			if p.AddedBy != "" && p.Covers(op) {
				names = append(names, p.AddedBy)
			}
		}
	}
	if h.step != nil {
		if h.Call.Act = h.step.Act; h.permitted() {
			h.Chain = append(h.Chain, h.step.Capability)
		}
	}
	for _, name := range names {
		if err := h.Involve(name); err != nil {
			return nil, err
		}
	}
	issuer := h.People[run.Issuer]
	h.Chain[0] = issuer.Link
	h.Run = decision.Run{ID: run.ID, Issuer: run.Issuer, Role: issuer.Role, Purpose: run.Chain()[0].Purpose, Input: run.Chain()[0].Grant.Input,
		Domains: c.Tree.Domains, Origins: c.Tree.Origins}
	for _, link := range h.Chain[1:] {
		if err := h.study(link); err != nil {
			return nil, err
		}
	}
	return h, nil
}

// StartAfresh has a call in doubt heard as a new one. The approvals that its earlier sends had do not count.
func (h *Case) StartAfresh() {
	h.Afresh = true
	h.Approvals = slices.Clip(h.effect.Unspent)
}

// Counted gives the approvals that still count. The yes of a person who has since been disabled, or whose role no
// longer allows the call, is as if it had not been given.
func (h *Case) Counted() []decision.Approval {
	if h.FirstRules {
		return h.Approvals
	}
	if h.Resend {
		return slices.DeleteFunc(slices.Clone(h.Approvals), func(a decision.Approval) bool { return !h.countedAtFirst(a) })
	}
	return slices.DeleteFunc(slices.Clone(h.Approvals), func(a decision.Approval) bool {
		approver := h.People[a.By]
		return approver.Link.ID != h.Chain[0].ID && len(decision.RoleObjections(&h.Question, approver.Link)) > 0
	})
}

// countedAtFirst reports whether a call that is sent again had passed an approver's role when it was first allowed.
func (h *Case) countedAtFirst(a decision.Approval) bool {
	if len(h.Charged) == 0 {
		return true // A replay under a change may have charged it nothing.
	}
	role := RoleLink + h.effect.Intent.Roles[a.By]
	return slices.ContainsFunc(h.Charged, func(u decision.Use) bool { return u.Link == role })
}

// heldAt is the time by which the grant's clocks are judged for an approved call that has yet to be sent, or zero.
func (h *Case) heldAt() time.Time {
	unsent := h.effect.State == tree.Waiting || h.effect.Retrying
	if h.FirstRules || !unsent || len(h.Approvals) == 0 {
		return time.Time{}
	}
	return h.effect.Held
}

// permitted reports whether the caller is an admitted Act with permits of its own, as every model has.
func (h *Case) permitted() bool {
	return h.step != nil && h.step.Capability != nil && (h.step.Chooses() || len(h.step.Capability.Grant.Permits) > 0)
}

// Involve looks up a person's role and what it has spent.
func (h *Case) Involve(name string) error {
	if _, known := h.People[name]; known {
		return nil
	}
	person, err := h.env.Person(h.run, name)
	if err != nil {
		return err
	}
	h.People[name] = person
	return h.study(person.Link)
}

// Person gives a role that the operator's file no longer has as one that permits nothing.
func (c Env) Person(run *tree.Run, name string) (decision.Person, error) {
	role, err := c.Witness.RoleOf(name, name == run.Issuer)
	link := &grant.Link{ID: RoleLink + role, Level: grant.Role, Grant: cmp.Or(c.Config.Roles[role], &grant.Grant{}),
		Usage: c.Tree.Usage(RoleLink + role), Since: run.Chain()[0].Link.Since, Shared: map[string]value.Decimal{}}
	for meter, limit := range link.Grant.Budget {
		if err == nil && !limit.Unlimited {
			link.Shared[meter], err = c.Witness.Spent(role, meter, limit.Since(c.Now))
		}
	}
	return decision.Person{Name: name, Role: role, Link: link}, err
}

// study indexes the results that a link's `from` constraints have not yet seen.
func (h *Case) study(link *grant.Link) (err error) {
	for _, p := range link.Grant.Permits {
		if !p.Covers(h.Call.Op) {
			continue
		}
		p.Args.Walk(func(c *constraint.Constraint) {
			if c.From != nil && err == nil {
				err = h.env.study(c.From)
			}
		})
	}
	return err
}

func (c Env) study(source *constraint.Source) error {
	for _, effect := range c.Tree.Unstudied(source) {
		args, result, err := c.Witness.Recall(effect)
		if err != nil {
			return err
		}
		c.Tree.Study(source, args, result)
	}
	return nil
}

// capability is the last link of a step's call: what its Act permits, or else this one call, once.
func (h *Case) capability() *grant.Link {
	var link grant.Link
	if h.step != nil && h.step.Capability != nil {
		link = *h.step.Capability
	} else {
		id := tree.CapabilityID(h.effect.ID)
		link = grant.Link{ID: id, Level: grant.Capability, Grant: &grant.Grant{}, Usage: h.env.Tree.Usage(id)}
	}
	if !h.permitted() {
		permit := grant.Pin(h.Call.Op.Name, h.Call.Args, nil)
		if !h.Afresh && !h.effect.Repeated {
			permit.Times = 1
		}
		link.Grant = &grant.Grant{Permits: []*grant.Permit{permit}, Budget: link.Grant.Budget}
	}
	link.Ended = h.step != nil && h.stepIsOver()
	return &link
}

func (h *Case) stepIsOver() bool {
	write := h.Call.Op.Effect != operation.Read
	switch {
	case h.step.State != tree.Running:
		return true
	case write && h.Resend:
		// It only settles what was begun.
		return false
	case write && h.Afresh:
		// A person who looks into a doubt takes longer than a step's timeout, so only a run that is stopping refuses.
		return h.run.Stopping != nil && h.step.AsOf.IsZero()
	}
	return Stopped(h.run, h.step, h.Now)
}

// Stopped reports whether a step may begin nothing more.
func Stopped(run *tree.Run, step *tree.Step, now time.Time) bool {
	return run.Stopping != nil && step.AsOf.IsZero() || !step.Deadline.IsZero() && !now.Before(step.Deadline)
}

// Decide gives the decision, with what it takes to make it again.
func (h *Case) Decide() *entry.Decided {
	q := h.Question
	q.Approvals = h.Counted()
	heldAt := h.heldAt()
	if !heldAt.IsZero() {
		q.Chain = asHeld(q.Chain, heldAt)
	}
	switch {
	case h.effect.Call.Verifies != "":
		// The operator named this read, so it needs no permit. Policy still applies.
		q.Chain = []*grant.Link{h.capability()}
	case h.permitted():
		q.Chain = append(slices.Clone(q.Chain[:len(q.Chain)-1]), h.capability())
	case h.step != nil:
		q.Chain = append(slices.Clip(q.Chain), h.capability())
	}
	decided := &entry.Decided{Decision: decision.Decide(&q), After: h.env.Tree.Seq, Config: h.env.Config.Version, Roles: map[string]string{},
		Grant: h.run.GrantEntry, Operation: h.Call.Op.Version, Effect: h.Call.Op.Effect, Rules: decision.Rules, Afresh: h.Afresh, HeldAt: heldAt}
	if h.step == nil {
		decided.Act = h.Call.Act
	}
	for name, person := range h.People {
		if decided.Roles[name] = person.Role; len(person.Link.Shared) == 0 {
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
