package decision

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"behest/internal/kernel/value"
)

// Code says which kind of rule a call misses.
type Code string

// The codes.
const (
	CodeEnded             Code = "ended"
	CodeOutsideRole       Code = "outside_role"
	CodeOutsideGrant      Code = "outside_grant"
	CodeOutsideCapability Code = "outside_capability"
	CodeSpent             Code = "spent"
	CodeExpired           Code = "expired"
	CodeSuspended         Code = "suspended"
	CodeRevoked           Code = "revoked"
	CodeCaution           Code = "grant_suspended"
	CodeOverBudget        Code = "over_budget"
	CodeBadAmount         Code = "bad_amount"
	CodeAskPermit         Code = "ask_permit"
	CodeAskRule           Code = "ask_rule"
	CodeDenyRule          Code = "deny_rule"
	CodeChanged           Code = "changed_tool"
	CodeAttention         Code = "attention"
	CodeError             Code = "rule_error"
	CodeHeld              Code = "held"
	// The gate gives the rest without a decision.
	CodeInvalid     Code = "invalid"
	CodeRefused     Code = "refused"
	CodeLapsed      Code = "lapsed"
	CodeUnavailable Code = "unavailable"
	CodeLogin       Code = "login"
	CodeFlood       Code = "flood"
)

// OfSum is the version of a reason that is about a permit's `sum`, and not about a meter of the same name.
const OfSum = "sum"

// OfWork is the version of the reason that a decision gives when it is past its limit of work.
const OfWork = "work"

// maxMessage bounds a reason's message, in characters.
const maxMessage = 10_000

// Reason is one thing that keeps a call from running.
type Reason struct {
	Code Code `json:"code"`
	// Denies is false for a reason that a person can waive.
	Denies bool   `json:"denies,omitempty"`
	Link   string `json:"link,omitempty"`
	// Name is the permit, rule or meter.
	Name    string `json:"name,omitempty"`
	Message string `json:"message"`
	// Line is the FILE:LINE that a person would edit.
	Line         string        `json:"line,omitempty"`
	Version      string        `json:"version,omitempty"`
	Approvers    []string      `json:"approvers,omitempty"`
	NotIssuer    bool          `json:"not_issuer,omitempty"`
	AnswerWithin time.Duration `json:"answer_within,omitempty"`
	// Governors means that only the run's issuer or an owner may waive it, whatever else bears their names.
	Governors bool `json:"governors,omitempty"`
}

// Key is the same in two decisions when the reason is.
func (r Reason) Key() string {
	return strings.Join([]string{string(r.Code), r.Link, r.Name, r.Version}, "|")
}

// Qualifies reports whether a person may waive the reason.
func (r Reason) Qualifies(p Person, issuer string) bool {
	if r.Governors {
		return p.Name == issuer || p.Role == Owner
	}
	named := len(r.Approvers) == 0 || slices.Contains(r.Approvers, p.Name) || slices.Contains(r.Approvers, p.Role)
	return named && (!r.NotIssuer || p.Name != issuer)
}

// Needs says whose approval lifts the reason, in a run that issuer issued.
func (r Reason) Needs(issuer string) string {
	who := "the approval of " + cmp.Or(strings.Join(r.Approvers, " or "), "a person whose role allows the call")
	if r.NotIssuer {
		who += ", other than " + issuer
	}
	return who
}

// Renews reports whether the reason is a permit that could be renewed.
func (r Reason) Renews() bool { return r.Code == CodeExpired || r.Code == CodeSuspended }

// Renews reports whether a request with these reasons is a renewal.
func Renews(reasons []Reason) bool { return slices.ContainsFunc(reasons, Reason.Renews) }

// Explain joins the messages of reasons.
func Explain(reasons []Reason) string {
	messages := make([]string, len(reasons))
	for i, r := range reasons {
		messages[i] = r.Message
	}
	return strings.Join(messages, "; ")
}

func (j *judge) deny(r Reason) {
	r.Denies = true
	r.Message = value.Shorten(r.Message, maxMessage)
	j.Reasons = append(j.Reasons, r)
}

func (j *judge) denied() bool {
	return slices.ContainsFunc(j.Reasons, func(r Reason) bool { return r.Denies })
}

// found reports whether the decision has such a reason so far, waived or not.
func (j *judge) found(such func(Reason) bool) bool {
	return slices.ContainsFunc(j.Reasons, such) || slices.ContainsFunc(j.Waived, such)
}

// askGovernors is ask for a reason that only those who could renew the grant may waive.
func (j *judge) askGovernors(r Reason) {
	r.Approvers = []string{j.Run.Issuer, Owner}
	r.Governors = !j.FirstRules
	j.ask(r)
}

// ask adds a reason, unless someone who qualifies has approved it as shown.
func (j *judge) ask(r Reason) {
	r.Message = value.Shorten(r.Message, maxMessage)
	for _, approval := range j.Approvals {
		if slices.Contains(approval.Shown, r.Key()) && r.Qualifies(j.People[approval.By], j.Run.Issuer) {
			j.Waived = append(j.Waived, r)
			return
		}
	}
	j.Reasons = append(j.Reasons, r)
}
