package server

import (
	"net/http"
	"runtime"

	"behest/internal/connector/files"
	"behest/internal/connector/memory"
	"behest/internal/door/api/wire"
	"behest/internal/door/bridge"
	"behest/internal/door/mcp"
	"behest/internal/gate"
	"behest/internal/gate/inflight"
	"behest/internal/gate/limit"
	"behest/internal/gate/receipt"
	"behest/internal/gate/recheck"
	"behest/internal/gate/request"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run"
	"behest/internal/run/folders"
	"behest/internal/run/invocation"
	"behest/internal/server/home"
	"behest/internal/upstream"
)

// openGate makes the gate, the parts below it and the parts above it, from the bottom up.
func (s *Server) openGate() {
	scrub := s.vault.Scrub
	s.background = gate.NewBackground()
	s.upstreams = upstream.New(upstream.Parts{
		Ledger:     s.ledger,
		Store:      s.store,
		Current:    s.currentSet,
		Scrub:      scrub,
		Background: s.background,
	})
	s.limits = limit.New(limit.Parts{Store: s.store, Now: s.ledger.Now, GaveWay: s.upstreams.GaveWay, Life: s.background.Context()})
	s.budget = inflight.New(memoryTarget(), runtime.GOMAXPROCS(0))
	s.access = recheck.New(s.ledger, s.upstreams)
	s.gate = gate.New(gate.Parts{
		Ledger:     s.ledger,
		Upstreams:  s.upstreams,
		Limits:     s.limits,
		Access:     s.access,
		Background: s.background,
		Budget:     s.budget,
		Above:      aboveGate{s},
		Scrub:      scrub,
		Paused:     s.options.Paused,
	})
	s.requests = request.New(request.Parts{
		Ledger:    s.ledger,
		Gate:      s.gate,
		Upstreams: s.upstreams,
		Limits:    s.limits,
		Projects:  s.projects,
		Scrub:     scrub,
		ReadFile: func(path string, limit int64) ([]byte, error) {
			return files.Content(path, limit, string(s.options.Home))
		},
	})
	s.receipts = receipt.New(receipt.Parts{
		Ledger:     s.ledger,
		Gate:       s.gate,
		Upstreams:  s.upstreams,
		Background: s.background,
		Tokens:     grantTokens{s},
		Scrub:      scrub,
	})
	s.folders = folders.New(folders.Parts{
		Dir:       s.options.Home.Path(home.Folders),
		Ledger:    s.ledger,
		Gate:      s.gate,
		Upstreams: s.upstreams,
		Hidden:    s.options.Home.Hidden,
		Scrub:     scrub,
		URL:       func() string { return s.URL },
	})
	s.coordinator = run.New(run.Parts{
		Ledger:    s.ledger,
		Gate:      s.gate,
		Upstreams: s.upstreams,
		Limits:    s.limits,
		Budget:    s.budget,
		Receipts:  s.receipts,
		Projects:  s.projects,
		Folders:   s.folders,
		Scrub:     scrub,
		Host: run.Host{
			URL:     func() string { return s.URL },
			Home:    string(s.options.Home),
			Tools:   func(from *invocation.Process, named []string) http.Handler { return s.tools.Act(from, named) },
			TokenOf: s.people.RunToken,
			Forget:  memory.EraseSome,
		},
	})
	s.tools = mcp.New(mcp.Parts{
		Version:   wire.Version(),
		Ledger:    s.ledger,
		Gate:      s.gate,
		Upstreams: s.upstreams,
		Requests:  s.requests,
		Access:    s.access,
		Budget:    s.budget,
		Runs:      s.coordinator,
		Align:     s.folders.Align,
		RunOf:     s.people.RunOf,
		TokenOf:   s.people.RunToken,
	})
}

// bridge puts the model endpoints and the proxy in front of a listener's other routes.
func (s *Server) bridge(next http.Handler) http.Handler {
	return bridge.New(bridge.Parts{
		Ledger:     s.ledger,
		Gate:       s.gate,
		Upstreams:  s.upstreams,
		Access:     s.access,
		Receipts:   s.receipts,
		Background: s.background,
		Budget:     s.budget,
		RunOf:      s.people.RunOf,
		Life:       s.closing,
		Next:       next,
	})
}

// aboveGate is [gate.Above]: it passes the gate's calls on to the parts that are made after it.
type aboveGate struct{ server *Server }

func (a aboveGate) Wake(id string) { a.server.coordinator.Wake(id) }

func (a aboveGate) Spawn(tx *ledger.Tx, above *tree.Run, subject entry.Subject, issued *entry.Issued) (*tree.Run, error) {
	return a.server.coordinator.Spawn(tx, above, subject, issued)
}

func (a aboveGate) Settled(tx *ledger.Tx) { a.server.receipts.Review(tx) }

func (a aboveGate) Ending(tx *ledger.Tx, ending *tree.Run, state tree.RunState, by string) func() {
	return a.server.receipts.Ending(tx, ending, state, by)
}
