package server

import (
	"context"

	"behest/internal/auth/people"
	"behest/internal/learn/drill"
	"behest/internal/learn/eval"
	"behest/internal/ledger/index"
)

// coach is told who may see a request, and is handed nothing else of the gate.
func (s *Server) coach() *drill.Trainer {
	concerns := func(p people.Person, request string) (bool, error) {
		return s.requests.ConcernsID(context.Background(), s.settings.Current(), p, request)
	}
	return drill.NewTrainer(s.ledger.View, s.ledger.Projection(index.Drills), s.ledger.Notes(index.Drills), concerns)
}

func (s *Server) invocations() *eval.Store {
	return eval.New(s.ledger.View, s.ledger.Projection(index.Invocations))
}
