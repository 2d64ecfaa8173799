package server

import (
	"context"

	"behest/internal/auth/people"
	"behest/internal/learn/drill"
	"behest/internal/learn/eval"
)

// coach is told who may see a request, and is handed nothing else of the gate.
func (s *Server) coach() *drill.Trainer {
	return &drill.Trainer{Store: s.store, Ledger: s.ledger, Concerns: func(p people.Person, request string) (bool, error) {
		return s.gate.ConcernsID(context.Background(), s.worlds.Current(), p, request)
	}}
}

func (s *Server) invocations() *eval.Store {
	return &eval.Store{Store: s.store, Ledger: s.ledger}
}
