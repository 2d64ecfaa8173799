package wire

import "behest/internal/learn/eval"

// DrillRequest asks for a drill.
type DrillRequest struct {
	Kind string `json:"kind,omitempty" doc:"The kind of request. The default is the one that the caller has neglected most."`
}

// DrillAnswer is one of the answers that a drill lists.
type DrillAnswer struct {
	Answer string `json:"answer"`
}

// EvalRequest asks for a changed contract to be tried on labelled envelopes.
type EvalRequest struct {
	File
	eval.Filter
	Budget map[string]string `json:"budget,omitempty" doc:"The most that its model calls may use, by meter. The caller's role limits them too."`
}

// Acceptance says where a proposal is to take effect now.
type Acceptance struct {
	Runs []string `json:"runs,omitempty" maxItems:"500" doc:"Live runs of its task. With none, the yes is only recorded."`
}

// SuggestRequest names the runs to write a task from.
type SuggestRequest struct {
	Runs []string `json:"runs" minItems:"1" maxItems:"1000"`
	Dir  string   `json:"dir,omitempty" doc:"Where the task will be saved. Unless that is beside the runs' own, a task with no steps gets absolute paths."`
}
