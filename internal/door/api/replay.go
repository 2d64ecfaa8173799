package api

import (
	"behest/internal/audit/replay"
	"behest/internal/auth/access"
	"behest/internal/door/api/wire"
	"behest/internal/learn/suggest"
)

func (p *Parts) replayRoutes() {
	route(p, "POST /replay", "replay-runs",
		"Recompute runs from the ledger, as they were or under a change, and report differences", p.replay)
	route(p, "GET /runs/{run}/replay", "step-through-run",
		"Replay a run's tree, and give the state after each of a page of its entries", p.frames)
	route(p, "POST /suggest", "suggest-task", "Write the narrowest task that allows what some runs did", p.suggest)
}

// allVisible fails unless the caller may see each of some runs.
func (p *Parts) allVisible(c caller, runs []string) error {
	for _, id := range runs {
		if _, err := p.visible(c, id); err != nil {
			return err
		}
	}
	return nil
}

func (p *Parts) replay(c caller, in *body[*wire.ReplayRequest]) (*replay.Replayed, error) {
	query, err := optional(in.Body).Query()
	if err != nil {
		return nil, err
	}
	if err := p.allVisible(c, query.Runs); err != nil {
		return nil, err
	}
	query.Issuer = access.Scope(c.Person)
	return replay.Runs(c, p.Ledger, query)
}

type framesQuery struct {
	ByRun
	After int64 `query:"after" minimum:"0" doc:"The seq of the last entry already read."`
	Limit int   `query:"limit" default:"100" minimum:"1" maximum:"1000"`
}

func (p *Parts) frames(c caller, in *framesQuery) (*replay.FramePage, error) {
	return replay.Frames(c, p.Ledger, in.Run, in.After, in.Limit)
}

func (p *Parts) suggest(c caller, in *body[wire.SuggestRequest]) (*suggest.Suggestion, error) {
	if err := p.allVisible(c, in.Body.Runs); err != nil {
		return nil, err
	}
	return suggest.Task(c, p.Ledger, in.Body.Runs, in.Body.Dir)
}
