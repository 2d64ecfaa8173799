package entry

import (
	"time"

	"behest/internal/kernel/grant"
	"behest/internal/kernel/origin"
	"behest/internal/record/act"
)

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
	Recorded  *act.EnvelopeFacts `json:"recorded,omitempty"`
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
