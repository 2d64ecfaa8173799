package api

import (
	"time"

	"behest/internal/audit/replay"
	"behest/internal/auth/access"
	"behest/internal/load"
	"behest/internal/problem"
)

// Replay selects runs to replay, and says what to change.
type Replay struct {
	Runs   []string  `json:"runs,omitempty" maxItems:"10000" doc:"Without these, all of the caller's runs; for an owner, everyone's."`
	Since  time.Time `json:"since,omitzero" required:"false" doc:"Only runs that were issued at or after this."`
	Until  time.Time `json:"until,omitzero" required:"false" doc:"Only runs that were issued before this."`
	Task   *File     `json:"task,omitempty" doc:"A task in place of the runs' own."`
	Of     string    `json:"of,omitempty" doc:"With task and no runs: the path of the file whose runs it applies to. The default is its own."`
	Config *File     `json:"config,omitempty" doc:"An operator's file in place of those that were in force."`
}

// Query checks the request, and gives it as replay takes it.
func (r Replay) Query() (q replay.Query, err error) {
	q = replay.Query{Since: r.Since, Until: r.Until, Change: replay.Change{Of: r.Of}}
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
	read := func(f *File) *load.File {
		if f == nil || err != nil {
			return nil
		}
		var file load.File
		file, err = f.load()
		return &file
	}
	q.Task, q.Config = read(r.Task), read(r.Config)
	return q, err
}

func (p *Parts) replayRoutes() {
	route(p, "POST /replay", "replay-runs", "Recompute runs from the ledger, as they were or under a change, and report differences", p.replay)
	route(p, "GET /runs/{run}/replay", "step-through-run", "Replay a run's tree, and give the state after each of a page of its entries", func(c caller, in *struct {
		ByRun
		After int64 `query:"after" minimum:"0" doc:"The seq of the last entry already read."`
		Limit int   `query:"limit" default:"100" minimum:"1" maximum:"1000"`
	}) (*replay.FramePage, error) {
		return replay.Frames(c, p.Ledger, in.Run, in.After, in.Limit)
	})
}

func (p *Parts) replay(c caller, in *struct{ Body *Replay }) (*replay.Replayed, error) {
	q, err := optional(in.Body).Query()
	for i := 0; i < len(q.Runs) && err == nil; i++ {
		_, err = p.visible(c, q.Runs[i])
	}
	if err != nil {
		return nil, err
	}
	q.Issuer = access.Scope(c.Person)
	return replay.Runs(c, p.Ledger, q)
}
