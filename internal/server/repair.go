package server

import (
	"context"
	"errors"
)

// upkeep is what each sweep does once the trees have been looked at.
func (s *Server) upkeep(ctx context.Context) error {
	return errors.Join(s.coordinator.Unstick(ctx), s.stats.CatchUp(ctx), s.ledger.IndexEffects(ctx))
}
