package server

import (
	"context"

	"behest/internal/auth/people"
	"behest/internal/learn/drill"
	"behest/internal/learn/eval"
)

// coach is told who may see a request, and is handed nothing else of the gate.
func (s *Server) coach() *drill.Coach {
	return &drill.Coach{Store: s.store, Ledger: s.ledger, Concerns: func(p people.Person, request string) (bool, error) {
		return s.gate.ConcernsID(context.Background(), s.worlds.Current(), p, request)
	}}
}

func (s *Server) invocations() *eval.Book {
	return &eval.Book{Store: s.store, Ledger: s.ledger}
}
