package api

import (
	"behest/internal/audit/replay"
	"behest/internal/auth/access"
	"behest/internal/door/api/wire"
)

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

func (p *Parts) replay(c caller, in *struct{ Body *wire.ReplayRequest }) (*replay.Replayed, error) {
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
