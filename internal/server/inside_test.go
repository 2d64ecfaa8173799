package server

import "behest/internal/ledger"

// Ledger lets a benchmark fill a home without making each call.
func (s *Server) Ledger() *ledger.Ledger { return s.ledger }
