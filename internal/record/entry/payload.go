package entry

import (
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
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

	// Files holds the tasks that its steps, or theirs, may start, with all that they refer to.
	Files map[string][]byte `json:"files,omitempty"`
	// Signals names those that it or any of them waits for, and Compensates says that one has a compensation.
	Signals     []string `json:"signals,omitempty"`
	Compensates bool     `json:"compensates,omitempty"`
	// Offer holds the Acts that an outside agent may call as tools.
	Offer map[string]*act.Contract `json:"offer,omitempty"`
	// Sandbox is what its programs and its agent see. Resume is the command that carries on for an agent that left.
	Sandbox *act.Sandbox `json:"sandbox,omitempty"`
	Resume  []string     `json:"resume,omitempty"`
	// Programs says that it, or a task that it starts, runs one.
	Programs bool `json:"programs,omitempty"`
	// Via is the key or the schedule that issued it in its issuer's name. A name may be used again, and ViaID never is.
	Via   string `json:"via,omitempty"`
	ViaID string `json:"via_id,omitempty"`
	// Origins labels the input. Where it is nil, the input is a person's.
	Origins *origin.Label `json:"origins,omitempty"`
	// Copies names the trees that its input was copied from, and Domains what they had read.
	Copies  []string `json:"copies,omitempty"`
	Domains []string `json:"domains,omitempty"`
	Child
}

// Child is what a run has from the run that started it.
type Child struct {
	Parent string `json:"parent,omitempty"`
	// Proposer is the Act that proposed its steps, and Literals the origins of what is written in them.
	Proposer  string     `json:"proposer,omitempty"`
	Literals  origin.Set `json:"literals,omitzero"`
	DecidedBy origin.Set `json:"decided_by,omitzero"`
	Deadline  time.Time  `json:"deadline,omitzero"`
	// Call is the agent's call of an offered Act, which the run carries out.
	Call *Call `json:"call,omitempty"`
}

// Timed is when a run next needs looking at; zero is never.
type Timed struct {
	At time.Time `json:"at,omitzero"`
}

// Signalled is an outside event.
type Signalled struct {
	Name string `json:"name"`
	Data any    `json:"data,omitempty"`
	// Key makes it idempotent. Via is the backend's key that sent it, if no person did.
	Key string `json:"key,omitempty"`
	Via string `json:"via,omitempty"`
}

// Started begins an attempt at a step.
type Started struct {
	Act     string `json:"act,omitempty"`
	Version string `json:"version,omitempty"`
	// Model is the connector of the model that runs it.
	Model string `json:"model,omitempty"`
	// Program says that a program runs it.
	Program bool `json:"program,omitempty"`
	// Attempt counts from 0.
	Attempt int `json:"attempt,omitempty"`
	// Until is the end of a sleep. Deadline is its own timeout, or that of a step around it.
	Until    time.Time     `json:"until,omitzero"`
	Signal   string        `json:"signal,omitempty"`
	Deadline time.Time     `json:"deadline,omitzero"`
	Lifetime time.Duration `json:"lifetime,omitempty"`
	// Undoable says that it has a compensation. In one, AsOf is when the step that it undoes began.
	Undoable bool      `json:"undoable,omitempty"`
	AsOf     time.Time `json:"as_of,omitzero"`
	// Input is an Act's envelope, a child run's input, or the list of an `each`.
	Input     origin.Value       `json:"input,omitzero"`
	DecidedBy origin.Set         `json:"decided_by,omitzero"`
	Recorded  *act.Circumstances `json:"recorded,omitempty"`
	// Fault is set when admission refused, or the input could not be built.
	Fault *act.Fault `json:"fault,omitempty"`
}

// Chooses reports whether the step's runner decides for itself which calls to make.
func (s *Started) Chooses() bool { return s.Model != "" || s.Program }

// Process is a program or an agent as it was started.
type Process struct {
	Command []string `json:"command,omitempty"`
	// Digest is the SHA-256 of a program's file or script.
	Digest     string       `json:"digest,omitempty"`
	Sandbox    *act.Sandbox `json:"sandbox,omitempty"`
	Unconfined bool         `json:"unconfined,omitempty"`
	// Origins holds the classes that it adds to whatever it writes.
	Origins []string `json:"origins,omitempty"`
}

// Ended is the end of a step or a run. A call's step omits Result, which its outcome holds.
type Ended struct {
	Result *origin.Value `json:"result,omitempty"`
	Fault  *act.Fault    `json:"fault,omitempty"`
	Note   string        `json:"note,omitempty"`
	// Undo is the compensation that the step leaves. Commit discards the earlier ones.
	Undo   *Undo `json:"undo,omitempty"`
	Commit bool  `json:"commit,omitempty"`
	// Signal names the one that the step took.
	Signal string `json:"signal,omitempty"`
}

// Undo is a compensation, with its input fixed when its step ended.
type Undo struct {
	Path  string       `json:"path"`
	Act   string       `json:"act"`
	Input origin.Value `json:"input,omitzero"`
	// Fault says why there is no input.
	Fault *act.Fault `json:"fault,omitempty"`
	AsOf  time.Time  `json:"as_of"`
}

// Admitted is the capability minted for an invocation.
type Admitted struct {
	Grant *grant.Grant `json:"grant"`
}

// Widening is more permits and budget.
type Widening struct {
	Permits []*grant.Permit          `json:"permits,omitempty"`
	Budget  map[string]value.Decimal `json:"budget,omitempty"`
	// Term is when the grant was last renewed. The added permits share that term.
	Term time.Time `json:"term,omitzero"`
}

// Call is a call as it is checked, shown and sent.
type Call struct {
	Args    map[string]any `json:"args"`
	Origins *origin.Label  `json:"origins,omitempty"`
	// Key is the caller's own name for the call.
	Key string `json:"key,omitempty"`
	// Claim is what the agent said about it.
	Claim string `json:"claim,omitempty"`
	// Verifies is the call in doubt that this read is to settle, on the operator's authority.
	Verifies string `json:"verifies,omitempty"`
}

// Decided is a decision, with the versions of all that it depended on.
type Decided struct {
	// Call is in the first entry about an effect only.
	Call *Call `json:"call,omitempty"`
	decision.Decision
	// Rules is the version of the rules that decided it. The first release recorded none.
	Rules int `json:"rules,omitempty"`
	// Afresh marks a call in doubt that is decided as a new call. Its earlier sends keep their charges and their approvals.
	Afresh bool `json:"afresh,omitempty"`
	// Kept marks the deferral of a call that did reach its upstream. That send keeps its charges and its approvals.
	Kept bool `json:"kept,omitempty"`
	// HeldAt is the time by which `expires` and `idle` were judged, for an approved call.
	HeldAt time.Time `json:"held_at,omitzero"`
	// After is the tree's last entry when it was made. The answer that led to it may be recorded in between.
	After int64 `json:"after"`
	// Act is the one in whose name a probe was made.
	Act string `json:"act,omitempty"`
	// Shared is what all trees had spent of each limit of each role involved.
	Shared map[string]map[string]value.Decimal `json:"shared,omitempty"`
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
	// Carrier is how that key was sent, if it was. Holds says that the call took a lock or a connector's turn.
	Carrier string `json:"carrier,omitempty"`
	Holds   bool   `json:"holds,omitempty"`
}

// Dropped says why a call will not be sent, or has no outcome.
type Dropped struct {
	Reasons []decision.Reason `json:"reasons"`
	// Next is when a doubt is to be taken up.
	Next time.Time `json:"next,omitzero"`
}

// Outcome is what came of an intent.
type Outcome struct {
	Result operation.Result `json:"result"`
	// Void means that the call is known not to have happened, so its charges return.
	Void bool `json:"void,omitempty"`
	// RolesKeep means that only a person who is no owner says so, and so nothing returns to any role.
	RolesKeep bool `json:"roles_keep,omitempty"`
	// Unproven marks the error of a write that cost something or was approved, and that may have been carried out all the same.
	Unproven bool `json:"unproven,omitempty"`
	// Recharged is what a late success charges, where its send was thought not to have happened.
	Recharged *Charged `json:"recharged,omitempty"`

	Trusted []value.Field `json:"trusted,omitempty"`
	// Provenance is that of the result but for its trusted fields. AsOf is how old it is, if older than the entry.
	operation.Provenance
	AsOf time.Time `json:"as_of,omitzero"`
	// Unused is what returns of a reservation.
	Unused []operation.Charge `json:"unused,omitempty"`
	// VerifiedBy is the read which showed that the call happened.
	VerifiedBy string `json:"verified_by,omitempty"`
}

// Refund is an owner's word that the sends of a settled call which are not known to have happened did not.
type Refund struct {
	// Charges is what the task gets back by it, and Sent when the last of those sends was charged.
	Charges []operation.Charge `json:"charges,omitempty"`
	Sent    time.Time          `json:"sent"`
}

// Charged is what one send costs, and the links that bear it.
type Charged struct {
	Charges []operation.Charge `json:"charges"`
	Uses    []decision.Use     `json:"uses"`
}

// The kinds of request.
const (
	Approval    = "approval"
	AskWidening = "widening"
	Renewal     = "renewal"
	Question    = "question"
	InDoubt     = "in_doubt"
	// AskNotice tells the owners of something. No run waits for it, and it outlives its run.
	AskNotice = "notice"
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
