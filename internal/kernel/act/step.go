package act

import (
	"cmp"

	"behest/internal/kernel/expr"
)

// MaxItems bounds one `each`.
const MaxItems = 100_000

// Workflow is a task's steps and the Acts that they name.
type Workflow struct {
	Acts map[string]*Contract `json:"acts,omitempty"`
	// Root is a group: the task's steps and output.
	Root *Step `json:"root"`
}

// Step is a fan-out (Each), a group (Steps) or an invocation (Act or Inline).
type Step struct {
	Name string     `json:"name,omitempty"`
	Line string     `json:"line,omitempty"`
	If   *expr.Expr `json:"if,omitempty"`
	// After holds every sibling that the step reads or needs; Needs, those that it names in `needs`.
	After []string `json:"after,omitempty"`
	Needs []string `json:"needs,omitempty"`
	// OnError is keyed by refusal or by kind of fault.
	OnError map[string]*Handler `json:"on_error,omitempty"`

	Each        *expr.Template `json:"each,omitempty"`
	Body        *Step          `json:"body,omitempty"`
	Parallel    int            `json:"parallel,omitempty"`
	MaxFailures int            `json:"max_failures,omitempty"`

	Steps  []*Step        `json:"steps,omitempty"`
	Output *expr.Template `json:"output,omitempty"`

	Act    string         `json:"act,omitempty"`
	With   *expr.Template `json:"with,omitempty"`
	Inline *Contract      `json:"inline,omitempty"`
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

// Contract is the Act that a step invokes, or nil.
func (w *Workflow) Contract(s *Step) *Contract { return cmp.Or(s.Inline, w.Acts[s.Act]) }
