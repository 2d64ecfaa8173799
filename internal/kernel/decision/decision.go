// Package decision decides calls. [Decide] is a pure function of a [Question],
// and the only maker of the [Warrant] that a connector asks for.
package decision

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/expr"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
)

// MaxChain is the most links that a chain may have.
const MaxChain = 16

// The versions of the rules that decide a call.
const (
	// SecondRules came after [Question.FirstRules]. Neither limited a decision's work: see [Question.Unbounded].
	SecondRules = 2
	// Rules is today's.
	Rules = 3
)

// RoleLink begins the id of a role's link.
const RoleLink = "role:"

// Owner is the role that may govern every run.
const Owner = "owner"

// Verdict is what becomes of a call.
type Verdict string

// The verdicts. Deny outranks Ask.
const (
	Allow Verdict = "allow"
	Ask   Verdict = "ask"
	Deny  Verdict = "deny"
)

// Call is a call whose arguments have been through [Prepare].
type Call struct {
	Op      *operation.Spec
	Args    map[string]any
	Origins *origin.Label
	// Act names the Act that makes the call, if one does, and Proposer the Act whose plan it is part of.
	Act, Proposer string
	// Key is the call's idempotency key.
	Key string
}

// Run is what policy knows of the caller. Domains and Origins belong to its whole tree.
type Run struct {
	ID, Issuer, Role, Purpose string
	Input                     map[string]any
	Domains                   []string
	Origins                   origin.Set
}

// Person is someone who has a say in a call, with their role as it is now.
type Person struct {
	Name, Role string
	Link       *grant.Link
}

// Approval is one person's yes to the reasons that they were shown.
type Approval struct {
	By    string   `json:"by"`
	Shown []string `json:"shown"`
}

// Question is everything that a decision depends on.
type Question struct {
	Call    Call
	Run     Run
	Policy  []*Rule
	Chain   []*grant.Link
	History constraint.History
	Now     time.Time
	// People holds each approver, and each person who added a permit to the chain.
	People    map[string]Person
	Approvals []Approval
	// Crowded means that the run may open no more requests.
	Crowded bool
	// Resend marks a call that was allowed before, and Charged is to what. It has only
	// to pass policy, roles, revocation and suspension again.
	Resend  bool
	Charged []Use
	// Afresh marks a call in doubt that is decided as a new one.
	// A person is dealing with it already, so it needs no `requests` budget.
	Afresh bool
	// FirstRules is for replaying what the first release decided. It showed an approver neither the state of an `ask`
	// permit nor the grant's expiry, and took a role for the issuer whose name it shared.
	FirstRules bool
	// Unbounded is for replaying what was decided with no limit on the work of a decision.
	Unbounded bool
	// Redirect marks where an allowed call is being sent on to. It must fit the grant, and uses none of it.
	Redirect bool
	// Folders is set for a call of which [operation.OnFolder] holds.
	Folders *Folders
}

// Use is one link's share in a call.
type Use struct {
	Link string `json:"link"`
	// Permit is empty when only an approval lets the call through this link.
	Permit string         `json:"permit,omitempty"`
	SumKey string         `json:"sum_key,omitempty"`
	Sum    *value.Decimal `json:"sum,omitempty"`
}

// OfRole reports whether the link is a role.
func (u Use) OfRole() bool { return strings.HasPrefix(u.Link, RoleLink) }

// Balance is what a decision saw of one limit, before the call.
type Balance struct {
	Link  string        `json:"link"`
	Meter string        `json:"meter"`
	Spent value.Decimal `json:"spent"`
	Max   value.Decimal `json:"max"`
}

// Decision is a verdict with all its reasons.
type Decision struct {
	Verdict Verdict  `json:"verdict"`
	Reasons []Reason `json:"reasons,omitempty"`
	// Waived holds the reasons that an approval lifted.
	Waived   []Reason           `json:"waived,omitempty"`
	Charges  []operation.Charge `json:"charges,omitempty"`
	Uses     []Use              `json:"uses,omitempty"`
	Balances []Balance          `json:"balances,omitempty"`

	warrant Warrant
}

// Warrant is an allowed call. The zero Warrant names no operation.
type Warrant struct {
	op   string
	args map[string]any
}

// Op is the operation's name within its connector.
func (w Warrant) Op() string {
	_, name := operation.Split(w.op)
	return name
}

// Args is exactly what was checked, with the idempotency key if an argument carries that.
func (w Warrant) Args() map[string]any { return w.args }

// Warrant is zero unless [Decide] itself returned this decision and allowed the call.
func (d *Decision) Warrant() Warrant { return d.warrant }

// judge is one decision under way.
type judge struct {
	*Question
	Decision
	env   constraint.Env
	input map[string]any
	links []*grant.Link
	// budget is for all that the verdict depends on, and explaining for the words that say how a call misses its permits.
	budget, explaining *work.Budget
	// origins is the variable of that name, once it has been read.
	origins map[string]any
}

// newBudget gives the budget of one decision, or of preparing its arguments.
func (q *Question) newBudget(subject string) *work.Budget {
	if q.Unbounded {
		return work.Unlimited()
	}
	return work.Standard(subject)
}

// Decide gives the verdict on a call. The call must pass every link and every rule.
// All of them share one budget of work, and a call that runs it out is denied.
func Decide(q *Question) Decision { return decide(q, q.newBudget("the decision"), nil) }

// decide makes a budget for explaining when it needs one, unless it is given one.
func decide(q *Question, budget, explaining *work.Budget) Decision {
	j := &judge{Question: q, links: slices.Clip(q.Chain), budget: budget, explaining: explaining}
	j.env = constraint.Env{Now: q.Now, History: q.History, Vars: j.variable, Budget: budget}
	j.Uses = make([]Use, 0, len(q.Chain))
	if len(q.Chain) == 0 || len(q.Chain) > MaxChain {
		j.deny(Reason{Code: CodeError, Message: fmt.Sprintf("a chain has from 1 to %d links", MaxChain)})
	}
	if q.Folders != nil && !j.denied() {
		j.passFolder()
	} else {
		j.passCall()
	}
	j.denyIfOverworked()
	j.conclude()
	return j.Decision
}

// passCall judges a call by its permits, its cost and policy.
func (j *judge) passCall() {
	charges, err := j.cost()
	if err != nil {
		j.deny(Reason{Code: CodeBadAmount, Message: "the call's cost cannot be charged: " + err.Error()})
	}
	j.Charges = charges
	for _, approval := range j.Approvals {
		j.include(approval.By)
	}
	// Passing a link can append another: the role of whoever added the permit that matched.
	for i := 0; i < len(j.links); i++ {
		j.passLink(j.links[i])
	}
	j.passPolicy(j.Policy)
	if op := j.Call.Op; op.Changed {
		j.ask(Reason{Code: CodeChanged, Version: op.Version, Message: op.Name + " has changed its schema or description since it was accepted"})
	}
}

func (j *judge) writes() bool { return j.Call.Op.Effect != operation.Read }

func (j *judge) cost() ([]operation.Charge, error) {
	if j.Call.Op.Price != nil {
		return j.Call.Op.Reserve(j.Call.Args)
	}
	scope := expr.Scope{Budget: j.budget}
	if len(j.Call.Op.Cost) > 0 {
		scope.Values = map[string]origin.Value{"args": {V: j.Call.Args}}
	}
	return j.Call.Op.Charges(scope)
}

// include puts a person's role into the chain, once.
func (j *judge) include(name string) {
	person, known := j.People[name]
	if !known {
		j.deny(Reason{Code: CodeOutsideRole, Message: name + " has no role"})
		return
	}
	if !slices.ContainsFunc(j.links, func(l *grant.Link) bool { return l.ID == person.Link.ID }) {
		j.links = append(j.links, person.Link)
	}
}

// denyIfOverworked puts one reason in place of all the others, which may rest on tests that were cut short.
func (j *judge) denyIfOverworked() {
	if err := j.budget.Err(); err != nil {
		j.Reasons = nil
		j.Waived = nil
		j.deny(Reason{Code: CodeError, Version: OfWork, Message: err.Error() + "; send less in one call, or use simpler permits"})
	}
}

// conclude turns the reasons into a verdict.
func (j *judge) conclude() {
	if len(j.Reasons) > 0 && !j.denied() && len(j.Approvals) == 0 && !j.Resend && !j.Afresh && j.Folders == nil {
		onlyRenews := !slices.ContainsFunc(j.Reasons, func(r Reason) bool { return !r.Renews() })
		j.Reasons = append(j.Reasons, Attention(j.Chain, j.Crowded, onlyRenews, j.Now)...)
	}
	switch {
	case j.denied():
		j.Verdict = Deny
		j.Uses = nil
	case len(j.Reasons) > 0:
		j.Verdict = Ask
		j.Uses = nil
	default:
		j.Verdict = Allow
		j.warrant = Warrant{op: j.Call.Op.Name, args: j.Call.Args}
		if arg := j.Call.Op.OnDoubt.Arg; arg != "" {
			j.warrant.args = maps.Clone(j.Call.Args)
			j.warrant.args[arg] = j.Call.Key
		}
	}
}

// Attention says why a run may not ask a person now, if it may not. A renewal
// needs no budget, since without one the run could never go on.
func Attention(chain []*grant.Link, crowded, renewal bool, now time.Time) (reasons []Reason) {
	if crowded {
		reasons = append(reasons, Reason{Code: CodeAttention, Denies: true, Message: "too many requests are open; wait for an answer to one"})
	}
	for _, link := range chain {
		limit, named := link.Grant.Budget[operation.MeterRequests]
		if !named || limit.Unlimited || renewal {
			continue
		}
		if link.Spent(operation.MeterRequests, limit, now).Add(value.Int(1)).Cmp(limit.Max) > 0 {
			reasons = append(reasons, Reason{Code: CodeAttention, Denies: true, Link: link.ID, Name: operation.MeterRequests,
				Message: fmt.Sprintf("the budget of %s requests to a person is spent", limit.Max)})
		}
	}
	return reasons
}
