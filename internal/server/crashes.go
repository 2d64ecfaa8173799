package server

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"behest/internal/ledger/index"
	"behest/internal/server/home"
	"behest/internal/store"
)

// countCrashes gives the trees that the last crash sets aside. A server starts though it cannot count, as on a full disk.
func (s *Server) countCrashes(ctx context.Context) []index.Crash {
	aside, stop, err := s.ledger.CountCrashes(ctx, s.options.Home.Path(home.Working))
	if err != nil {
		slog.Error("crashes cannot be counted until the next start", "error", errors.Join(err, s.ledger.ReadCrashes()))
		return nil
	}
	s.onClose(stop)
	return aside
}

// followCrashes keeps up with the trees that other nodes set aside or take back.
func (s *Server) followCrashes(ctx context.Context) {
	ticks := time.Tick(store.HeartbeatEvery)
	for {
		select {
		case <-ticks:
			_ = s.ledger.ReadCrashes() // The heartbeat reports a database that is away.
		case <-ctx.Done():
			return
		}
	}
}
