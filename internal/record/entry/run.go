package entry

import (
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/origin"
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
	// RetainIsDefault says that Retain is the operator's, since the task names none.
	RetainIsDefault bool `json:"retain_is_default,omitempty"`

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
	// Profile names the agent, if a command such as `behest claude` issued it.
	Profile string `json:"profile,omitempty"`
	// Origins labels the input. Where it is nil, the input is a person's.
	Origins *origin.Label `json:"origins,omitempty"`
	// Copies names the trees that its input was copied from, and Domains what they had read.
	Copies  []string `json:"copies,omitempty"`
	Domains []string `json:"domains,omitempty"`
	Child
}

// ProjectTask is the name under which state and permits are kept for the task's later runs: its file, or the command of
// its profile, so that an agent keeps them when its project gains a task of its own.
func (i *Issued) ProjectTask() string {
	if i.Profile != "" {
		return "behest " + i.Profile
	}
	return i.File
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
