package api

import "behest/internal/learn/suggest"

// Suggest names the runs to write a task from.
type Suggest struct {
	Runs []string `json:"runs" minItems:"1" maxItems:"1000"`
	Dir  string   `json:"dir,omitempty" doc:"Where the task will be saved. Unless that is beside the runs' own, a task with no steps gets absolute paths."`
}

func (p *Parts) suggestRoutes() {
	route(p, "POST /suggest", "suggest-task", "Write the narrowest task that allows what some runs did", func(c caller, in *body[Suggest]) (*suggest.Suggestion, error) {
		for _, run := range in.Body.Runs {
			if _, err := p.visible(c, run); err != nil {
				return nil, err
			}
		}
		return suggest.Task(c, p.Ledger, in.Body.Runs, in.Body.Dir)
	})
}
