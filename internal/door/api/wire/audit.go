package wire

import (
	"time"

	"behest/internal/audit/replay"
	"behest/internal/problem"
)

// Checkpoint is a signed statement of the whole ledger so far, to keep elsewhere.
type Checkpoint struct {
	Checkpoint string `json:"checkpoint"`
	PublicKey  string `json:"public_key"`
}

// ReplayRequest selects runs to replay, and says what to change.
type ReplayRequest struct {
	Runs   []string  `json:"runs,omitempty" maxItems:"10000" doc:"Without these, all of the caller's runs; for an owner, everyone's."`
	Since  time.Time `json:"since,omitzero" required:"false" doc:"Only runs that were issued at or after this."`
	Until  time.Time `json:"until,omitzero" required:"false" doc:"Only runs that were issued before this."`
	Task   *File     `json:"task,omitempty" doc:"A task in place of the runs' own."`
	Of     string    `json:"of,omitempty" doc:"With task and no runs: the path of the file whose runs it applies to. The default is its own."`
	Config *File     `json:"config,omitempty" doc:"An operator's file in place of those that were in force."`
}

// Query checks the request, and gives it as replay takes it.
func (r ReplayRequest) Query() (replay.Query, error) {
	q := replay.Query{Since: r.Since, Until: r.Until, Change: replay.Change{Of: r.Of}}
	if len(r.Runs) > 0 {
		q.Runs = r.Runs
	}
	switch {
	case q.Runs != nil && (!r.Since.IsZero() || !r.Until.IsZero()):
		return q, problem.Usage.Errorf("give runs or a period, not both")
	case r.Of != "" && (r.Task == nil || q.Runs != nil):
		return q, problem.Usage.Errorf("--of goes with --task, for a period or for all runs")
	case !r.Until.IsZero() && !r.Since.Before(r.Until):
		return q, problem.Usage.Errorf("the period ends before it begins")
	}
	if r.Task != nil {
		file, err := r.Task.Load()
		if err != nil {
			return q, err
		}
		q.Task = &file
	}
	if r.Config != nil {
		file, err := r.Config.Load()
		if err != nil {
			return q, err
		}
		q.Config = &file
	}
	return q, nil
}
