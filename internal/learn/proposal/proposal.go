// Package proposal finds changes to tasks that their runs argue for: a permit for what keeps being
// approved, and a cut of what is never used. It keeps no values: each proposal is worked out from the runs'
// own payloads when it is asked for. Start at [Finder.List].
package proposal

import "time"

// The kinds of proposal.
const (
	Permit = "permit"
	Cut    = "cut"
)

// Proposal is one change to a task.
type Proposal struct {
	ID      string `json:"id" doc:"It changes when the proposed permit does, so a yes is to exactly what was shown."`
	Kind    string `json:"kind" enum:"permit,cut"`
	Task    string `json:"task" doc:"The task's file."`
	Purpose string `json:"purpose" doc:"That of its latest run."`
	Op      string `json:"op"`
	Name    string `json:"name,omitempty" doc:"The permit to cut."`
	Why     string `json:"why"`
	YAML    string `json:"yaml,omitempty" doc:"The permit to add, as an item of permits."`
	Edit    string `json:"edit" doc:"What to do to the task's file, which Behest never writes."`
	// Evidence holds requests for a permit, and runs for a cut.
	Evidence []string  `json:"evidence" doc:"The approved requests, or the finished runs that did not use the permit."`
	Live     []string  `json:"live_runs" doc:"The task's live runs, to which it can be applied."`
	Latest   time.Time `json:"latest" doc:"The time of the latest evidence."`

	subject string
}

// Answer is what came of a person's answer to a proposal.
type Answer struct {
	Proposal
	State   string   `json:"state" enum:"accepted,dismissed"`
	Applied []string `json:"applied" doc:"The runs whose grants were changed."`
}
