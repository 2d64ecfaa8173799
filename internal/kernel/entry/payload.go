package entry

import (
	"time"

	"behest/internal/kernel/act"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
)

// Issued is a task as it was issued: inputs filled in, globs expanded, paths absolute.
type Issued struct {
	Purpose string `json:"purpose"`
	// File and Source are the task file; relative paths start at Dir.
	File   string           `json:"file"`
	Dir    string           `json:"dir"`
	Source string           `json:"source"`
	Grant  *grant.Grant     `json:"grant"`
	Policy []*decision.Rule `json:"policy,omitempty"`
	// Workflow is nil in a run that an outside agent drives.
	Workflow *act.Workflow `json:"workflow,omitempty"`
	// Unconfined records that the agent's process is not bound by Behest.
	Unconfined bool `json:"unconfined,omitempty"`

	Hold         *time.Duration `json:"hold,omitempty"`
	AnswerWithin time.Duration  `json:"answer_within"`
	Abandon      time.Duration  `json:"abandon"`
	Retain       time.Duration  `json:"retain,omitempty"`
}

// Started begins an attempt at a step.
type Started struct {
	Act     string `json:"act,omitempty"`
	Version string `json:"version,omitempty"`
	// Input is an Act's envelope, or the list of an `each`.
	Input     origin.Value `json:"input,omitzero"`
	DecidedBy origin.Set   `json:"decided_by,omitzero"`
	// Fault is set when admission refused, or the input could not be built.
	Fault *act.Fault `json:"fault,omitempty"`
}

// Ended is the end of a step or a run. A call's step omits Result, which its outcome holds.
type Ended struct {
	Result *origin.Value `json:"result,omitempty"`
	Fault  *act.Fault    `json:"fault,omitempty"`
	Note   string        `json:"note,omitempty"`
}

// Widening is more permits and budget.
type Widening struct {
	Permits []*grant.Permit          `json:"permits,omitempty"`
	Budget  map[string]value.Decimal `json:"budget,omitempty"`
}

// Renewed restarts the clocks of named permits.
type Renewed struct {
	Permits []string `json:"permits"`
}

// Call is a call as it is checked, shown and sent.
type Call struct {
	Args    map[string]any `json:"args"`
	Origins *origin.Label  `json:"origins,omitempty"`
	// Key is the caller's own name for the call.
	Key string `json:"key,omitempty"`
	// Claim is what the agent said about it.
	Claim string `json:"claim,omitempty"`
}

// Decided is a decision, with the versions of all that it depended on.
type Decided struct {
	// Call is in the first entry about an effect only.
	Call *Call `json:"call,omitempty"`
	decision.Decision
	// Config is the version of the operator's file, which holds policy and roles.
	Config string `json:"config"`
	// Roles gives the role that each person involved then had.
	Roles map[string]string `json:"roles"`
	// Grant is the entry that last changed the run's grant.
	Grant     int64            `json:"grant"`
	Operation string           `json:"operation"`
	Effect    operation.Effect `json:"effect"`
	// Deadline and IdempotencyKey are set in an intent.
	Deadline       time.Time `json:"deadline,omitzero"`
	IdempotencyKey string    `json:"idempotency_key,omitempty"`
}

// Dropped says why a call will not be sent, or has no outcome.
type Dropped struct {
	Reasons []decision.Reason `json:"reasons"`
}

// Outcome is what came of an intent.
type Outcome struct {
	Result operation.Result `json:"result"`
	// Void means that the call is known not to have happened, so its charges return.
	Void    bool          `json:"void,omitempty"`
	Trusted []value.Field `json:"trusted,omitempty"`
	Domain  string        `json:"domain,omitempty"`
}

// The kinds of request.
const (
	Approval    = "approval"
	AskWidening = "widening"
	Renewal     = "renewal"
	Question    = "question"
	InDoubt     = "in_doubt"
)

// Asked is a request.
type Asked struct {
	Kind    string            `json:"kind"`
	Lapses  time.Time         `json:"lapses"`
	Reasons []decision.Reason `json:"reasons,omitempty"`
	// Question is Behest's or an author's; Claim is the agent's own words.
	Question string    `json:"question,omitempty"`
	Claim    string    `json:"claim,omitempty"`
	Choices  []string  `json:"choices,omitempty"`
	Widening *Widening `json:"widening,omitempty"`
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
