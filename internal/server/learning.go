package server

import (
	"behest/internal/drill"
	"behest/internal/gate"
	"behest/internal/invocation"
	"behest/internal/kernel/tree"
	"behest/internal/people"
)

// coach is told who may see a request, and is handed nothing else of the gate.
func (s *Server) coach() *drill.Coach {
	return &drill.Coach{Store: s.store, Ledger: s.ledger, Concerns: func(p people.Person, run *tree.Run, r *tree.Request) bool {
		return gate.Concerns(s.worlds.Current(), p, run, r)
	}}
}

func (s *Server) invocations() *invocation.Book {
	return &invocation.Book{Store: s.store, Ledger: s.ledger}
}
