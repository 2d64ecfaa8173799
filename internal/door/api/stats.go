package api

import "behest/internal/audit/stats"

func (p *Parts) statsRoutes() {
	route(p, "GET /stats", "fleet-stats", "Give interventions, spend and time to answer over all runs", func(c caller, in *struct {
		Days int `query:"days" default:"30" minimum:"1" maximum:"3660"`
	}) (stats.Fleet, error) {
		return p.Stats.Fleet(c, in.Days)
	})
}
