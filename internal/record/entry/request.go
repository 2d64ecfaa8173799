package entry

import (
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/schema"
)

// RequestKind is what a request asks of a person.
type RequestKind string

// The kinds of request.
const (
	AskApproval RequestKind = "approval"
	AskWidening RequestKind = "widening"
	AskRenewal  RequestKind = "renewal"
	AskQuestion RequestKind = "question"
	AskInDoubt  RequestKind = "in_doubt"
	// AskNotice tells the owners of something.
	AskNotice RequestKind = "notice"
	// AskChanges is about a run's held changes to its folders.
	AskChanges RequestKind = "changes"
)

// Outlives reports whether a request of this kind outlives its run. No run waits for it, and no budget counts it.
func (k RequestKind) Outlives() bool { return k == AskNotice || k == AskChanges }

// Asked is a request.
type Asked struct {
	Kind    RequestKind       `json:"kind"`
	Lapses  time.Time         `json:"lapses"`
	Reasons []decision.Reason `json:"reasons,omitempty"`
	// Question is Behest's or an author's; Claim is the agent's own words.
	Question string    `json:"question,omitempty"`
	Claim    string    `json:"claim,omitempty"`
	Choices  []string  `json:"choices,omitempty"`
	Widening *Widening `json:"widening,omitempty"`
	Changes  *Changes  `json:"changes,omitempty"`
	// Renews holds, by run, the permits that a yes renews beside those that Reasons name.
	Renews map[string][]string `json:"renews,omitempty"`
	// Form is what the answer must fit, and Input what the person is shown with the question.
	Form  *schema.Schema `json:"form,omitempty"`
	Input origin.Value   `json:"input,omitzero"`
}

// Raises reports whether it is Behest's own request for a larger `requests` budget.
func (a *Asked) Raises() bool {
	return a.Kind == AskWidening && len(a.Reasons) > 0 && a.Reasons[0].Code == decision.CodeAttention
}

// The verdicts of a person.
const (
	Approve = "approve"
	Deny    = "deny"
	Reply   = "answer"
)

// Answered is one person's answer.
type Answered struct {
	Verdict string `json:"verdict"`
	// Shown holds the keys of the reasons that the request showed.
	Shown []string `json:"shown,omitempty"`
	Value any      `json:"value,omitempty"`
	Note  string   `json:"note,omitempty"`
}
