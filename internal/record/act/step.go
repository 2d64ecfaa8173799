package act

import (
	"cmp"
	"time"

	"behest/internal/kernel/expr"
	"behest/internal/kernel/origin"
)

// MaxItems bounds one `each`.
const MaxItems = 100_000

// Workflow is a task's steps and the Acts that they name.
type Workflow struct {
	Acts map[string]*Contract `json:"acts,omitempty"`
	// Root is a group: the task's steps and output.
	Root *Step `json:"root"`
}

// Step is a fan-out or a loop over Body, a group (Steps), an invocation (Act or
// Inline), a wait (Sleep or Signal) or a child run (Task or Plan).
type Step struct {
	Name string     `json:"name,omitempty"`
	Line string     `json:"line,omitempty"`
	If   *expr.Expr `json:"if,omitempty"`
	// After holds every sibling that the step reads or needs; Needs, those that it names in `needs`.
	After []string `json:"after,omitempty"`
	Needs []string `json:"needs,omitempty"`
	// OnError is keyed by refusal or by kind of fault.
	OnError map[string]*Handler `json:"on_error,omitempty"`
	Timeout time.Duration       `json:"timeout,omitempty"`
	// Attempts is how often a failing step is tried. The wait between them doubles from Backoff.
	Attempts int           `json:"attempts,omitempty"`
	Backoff  time.Duration `json:"backoff,omitempty"`
	// Compensate invokes the Act that undoes the step.
	Compensate *Step `json:"compensate,omitempty"`
	Commit     bool  `json:"commit,omitempty"`

	Each        *expr.Template `json:"each,omitempty"`
	Body        *Step          `json:"body,omitempty"`
	Parallel    int            `json:"parallel,omitempty"`
	MaxFailures int            `json:"max_failures,omitempty"`
	Repeat      *Repeat        `json:"repeat,omitempty"`
	// Unread marks an `each` whose result no expression reads.
	Unread bool `json:"unread,omitempty"`

	Steps  []*Step        `json:"steps,omitempty"`
	Output *expr.Template `json:"output,omitempty"`

	Act    string         `json:"act,omitempty"`
	With   *expr.Template `json:"with,omitempty"`
	Inline *Contract      `json:"inline,omitempty"`
	// Recorded is set where the step repeats an invocation of another tree.
	Recorded *EnvelopeFacts `json:"recorded,omitempty"`

	Sleep  *expr.Template `json:"sleep,omitempty"`
	Signal string         `json:"signal,omitempty"`
	// Task is the path of a file that was snapshotted with the root run.
	Task string `json:"task,omitempty"`
	Plan *Plan  `json:"plan,omitempty"`
}

// EnvelopeFacts are what an envelope holds beside its input.
type EnvelopeFacts struct {
	// Of names the invocation, where they were recorded.
	Of      string                   `json:"of,omitempty"`
	Ages    map[string]time.Duration `json:"ages"`
	Mandate origin.Value             `json:"mandate"`
}

// Repeat runs a step's body again, Every so often, Until a condition holds.
type Repeat struct {
	Until *expr.Expr    `json:"until,omitempty"`
	Max   int           `json:"max"`
	Every time.Duration `json:"every,omitempty"`
}

// Plan runs steps that were proposed as data.
type Plan struct {
	Steps *expr.Template `json:"steps"`
	// Acts lists all that they may invoke.
	Acts []string `json:"acts"`
	Max  int      `json:"max"`
}

// Composite reports whether the step is made of others, so that trying it again would repeat those that succeeded.
func (s *Step) Composite() bool {
	return s.Body != nil || s.Steps != nil || s.Task != "" || s.Plan != nil
}

// What a handler, or a person asked by one, may do about a fault.
const (
	DoFail  = "fail"
	DoSkip  = "skip"
	DoAsk   = "ask"
	DoRetry = "retry"
)

// Handler is what to do about a fault: Do, or run Step in its place.
type Handler struct {
	Do   string `json:"do,omitempty"`
	Step *Step  `json:"step,omitempty"`
}

// Handler chooses how the step deals with a fault.
func (s *Step) Handler(f *Fault) *Handler {
	return cmp.Or(s.OnError[f.Code], s.OnError[f.Kind], &Handler{Do: DoFail})
}

// All gives the step and every one inside it, those that handle its faults included.
func (s *Step) All() []*Step {
	if s == nil {
		return nil
	}
	all := append([]*Step{s}, s.Body.All()...)
	for _, child := range s.Steps {
		all = append(all, child.All()...)
	}
	for _, handler := range s.OnError {
		all = append(all, handler.Step.All()...)
	}
	return all
}

// Contract is the Act that a step invokes, or nil.
func (w *Workflow) Contract(s *Step) *Contract { return cmp.Or(s.Inline, w.Acts[s.Act]) }
