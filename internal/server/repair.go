package server

import (
	"context"
	"errors"

	"behest/internal/door/api"
	"behest/internal/gate"
	"behest/internal/ledger"
)

// upkeep is what each sweep does once the trees have been looked at.
func (s *Server) upkeep(ctx context.Context) error {
	return errors.Join(s.coordinator.Unstick(ctx), s.stats.CatchUp(ctx), s.ledger.IndexEffects(ctx))
}

// examineRepairs reports what Behest is holding back, and what it could not mend.
func (s *Server) examineRepairs(f *findings) {
	connectors, err := s.gate.Health()
	for _, h := range connectors {
		if h.State == gate.Throttled {
			f.add("connector "+h.Connector, api.Warning, "it is sent at most %d calls at once, since %s", h.Limit, h.Why)
		}
	}
	stuck, listing := s.ledger.Runs(ledger.Filter{Stuck: true})
	for _, run := range stuck {
		f.add("runs", api.Warning, "%s is stuck: %s", run.Run, run.Stuck)
	}
	if err = errors.Join(err, listing); err != nil {
		f.try("runs", err, "")
	}
}
