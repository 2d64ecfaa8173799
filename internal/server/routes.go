package server

import (
	"context"
	"net/http"

	"behest/internal/auth/apikey"
	"behest/internal/auth/people"
	"behest/internal/door/api"
	"behest/internal/door/api/wire"
	"behest/internal/door/console"
	"behest/internal/door/signals"
	"behest/internal/kernel/credential"
	"behest/internal/learn/drill"
	"behest/internal/learn/eval"
	"behest/internal/learn/proposal"
	"behest/internal/ledger/index"
	"behest/internal/watch/telemetry"
)

// agentRoutes is what `agent_listen` serves: MCP, the model endpoints, the proxy and the health checks.
func (s *Server) agentRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle(wire.MCPPath, s.tools)
	mux.Handle(wire.BytesPath, s.tools)
	telemetry.Health(mux, s.unready)
	return s.bridge(mux)
}

// allRoutes adds to those the API, the console and the shared signals.
func (s *Server) allRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle(wire.MCPPath, s.tools)
	mux.Handle(wire.BytesPath, s.tools)
	s.addConsole(mux)
	mux.Handle(signals.Route, signals.NewReceiver(s.ledger, s.signalStream))
	s.addAPI(mux)
	telemetry.Health(mux, s.unready)
	return s.bridge(mux)
}

func (s *Server) addAPI(mux *http.ServeMux) {
	api.Register(mux, &api.Parts{
		Ledger:      s.ledger.View,
		Signer:      s.ledger,
		Gate:        s.gate,
		Coordinator: s.coordinator,
		Folders:     s.folders,
		Upstreams:   s.upstreams,
		Requests:    s.requests,
		Receipts:    s.receipts,
		Budget:      s.budget,

		People:      s.people,
		Sessions:    s.sessions,
		Triggers:    s.triggers,
		Projects:    s.projects,
		Keys:        apikey.New(s.triggers, s.people, s.ledger.View),
		Schedules:   s.schedules,
		Credentials: s.settings.Credentials(),
		Logins:      s.logins(),

		Drills:      s.newTrainer(),
		Invocations: eval.New(s.ledger.View, s.ledger.Projection(index.Invocations)),
		Proposals:   proposal.NewFinder(s.ledger.View, s.ledger.Notes(index.Proposals)),
		Stats:       s.stats,
		Watchers:    s.watchRoutes(mux),

		RunDue:    s.ring,
		Stop:      s.ask,
		Unpause:   s.unpause,
		WhyPaused: s.WhyPaused,
		DiskFull:  s.disk.Full,
		Doctor:    s.doctor,
		Verify:    s.verify,
		Config:    s.settings.Problem,
	})
}

// addConsole adds the console beside the API that it calls.
func (s *Server) addConsole(mux *http.ServeMux) {
	mux.Handle(wire.ConsolePath+"/", console.New(console.Parts{
		API:      mux,
		Budget:   s.budget,
		Sessions: s.sessions,
		Now:      s.ledger.Now,
		Key:      s.consoleKey,
		Config:   s.settings.Config,
		Secret: func(ctx context.Context, reference string) (string, error) {
			return s.vault.Resolver(credential.Named(reference))(ctx, reference)
		},
	}))
	mux.Handle("GET /{$}", http.RedirectHandler(wire.ConsolePath+"/", http.StatusSeeOther))
}

// newTrainer tells the drills who may see a request, and hands them nothing else of the gate.
func (s *Server) newTrainer() *drill.Trainer {
	concerns := func(p people.Person, request string) (bool, error) {
		return s.requests.ConcernsID(context.Background(), s.settings.Current(), p, request)
	}
	return drill.NewTrainer(s.ledger.View, s.ledger.Projection(index.Drills), s.ledger.Notes(index.Drills), concerns)
}
