// Package server wires Behest together. It alone opens the vault, and hands each
// connector a resolver for that connector's own credentials. Start at [Start].
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"behest/internal/audit/stats"
	"behest/internal/auth/apikey"
	"behest/internal/auth/people"
	"behest/internal/auth/session"
	"behest/internal/connector/memory"
	"behest/internal/door/api"
	"behest/internal/door/mcp"
	"behest/internal/door/signals"
	"behest/internal/gate"
	"behest/internal/gate/limit"
	"behest/internal/gate/receipt"
	"behest/internal/gate/recheck"
	"behest/internal/gate/request"
	"behest/internal/learn/proposal"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/run"
	"behest/internal/run/schedule"
	"behest/internal/run/trigger"
	"behest/internal/secret/granttoken"
	"behest/internal/secret/keys"
	"behest/internal/secret/oauth"
	"behest/internal/secret/vault"
	"behest/internal/server/connectors"
	"behest/internal/server/home"
	"behest/internal/server/settings"
	"behest/internal/store"
	"behest/internal/upstream"
	"behest/internal/watch/telemetry"
)

// Options say how to serve a home.
type Options struct {
	Home home.Home
	// Listen and Database override the operator's file.
	Listen, Database string
	// Paused starts the server with no effect allowed, until an owner unpauses it.
	Paused bool
	// NewToken names a person whose token is to be replaced and written to the home.
	NewToken string
	// TrustDatabase takes the database's word for every row that confers a right, and tags them all as they stand.
	TrustDatabase bool
	// Now is the clock. The default is the system's.
	Now func() time.Time
	// Patience is how long to wait for a locked database, and on closing for calls in flight. The default is 5s.
	Patience time.Duration
}

// Server is a running Behest.
type Server struct {
	// URL is always plain HTTP. SecureURL is set with `tls`, and AgentURL with `agent_listen`.
	URL, SecureURL, AgentURL string

	options     Options
	store       *store.Store
	ledger      *ledger.Ledger
	vault       *vault.Vault
	keeper      *oauth.Keeper
	grantTokens *granttoken.Store
	people      *people.Registry
	sessions    session.Store
	settings    *settings.Manager
	builder     *connectors.Builder
	background  *gate.Background
	upstreams   *upstream.Registry
	limits      *limit.Limiter
	access      *recheck.Checker
	gate        *gate.Gate
	requests    *request.Inbox
	receipts    *receipt.Keeper
	tools       *mcp.Door
	coordinator *run.Coordinator
	triggers    *trigger.Store
	schedules   *schedule.Scheduler
	stats       *stats.Counter
	memory      *memory.Connector
	consoleKey  keys.Key
	node        node
	doors       doors
	fleet       fleet
	watchers    watchers

	// asked ends once the server has been asked to stop.
	asked context.Context
	ask   context.CancelFunc
	// closing ends once its programs have had their time, and cuts what agents hold open.
	closing context.Context
	cut     context.CancelFunc
	// undo holds what Close does, in reverse.
	undo []func() error
}

// Start opens the home, creating it if need be, takes up unfinished work, and serves.
func Start(ctx context.Context, options Options) (*Server, error) {
	if options.Now == nil {
		options.Now = time.Now
	}
	options.Patience = cmp.Or(options.Patience, 5*time.Second)
	s := &Server{options: options}
	s.asked, s.ask = context.WithCancel(context.Background())
	s.closing, s.cut = context.WithCancel(context.Background())
	for _, step := range []func(context.Context) error{s.take, s.open, s.serve} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

// Ledger is for tests and benchmarks, which fill a home without making each call. The linter allows it nowhere else.
func (s *Server) Ledger() *ledger.Ledger { return s.ledger }

// Stopping is closed when someone has asked the server to stop, or its home is gone.
func (s *Server) Stopping() <-chan struct{} { return s.asked.Done() }

// Close stops the server. Calls in flight get a while to finish.
func (s *Server) Close() (err error) {
	s.ask()
	for _, undo := range slices.Backward(s.undo) {
		err = errors.Join(err, undo())
	}
	s.undo = nil
	return err
}

func (s *Server) onClose(undo func() error) { s.undo = append(s.undo, undo) }

func (s *Server) take(context.Context) error {
	h := s.options.Home
	if err := h.Create(); err != nil {
		return err
	}
	release, err := h.Take()
	if err != nil {
		return err
	}
	s.onClose(release)
	return nil
}

func (s *Server) open(ctx context.Context) error {
	h := s.options.Home
	master, err := s.openLedger(ctx)
	if err != nil {
		return err
	}
	s.people = people.New(s.store, s.ledger, master.For("run tokens"))
	s.triggers = trigger.NewStore(s.store, s.ledger, s.people, s.issue, master.For("standing orders"))
	s.sessions = session.New(s.store, s.ledger, master.For("sessions"))
	if err := s.tagRows(ctx); err != nil {
		return err
	}
	if err := s.keepNode(); err != nil {
		return err
	}
	if s.vault, err = vault.Open(s.store, s.ledger, master.For("vault")); err != nil {
		return err
	}
	s.keeper = s.newKeeper()
	s.grantTokens = granttoken.New(granttoken.Parts{Store: s.store, Ledger: s.ledger, Keeper: s.keeper, Key: master.For("loans"), Hide: s.vault.Hide})
	if err := s.grantTokens.Learn(); err != nil {
		return err
	}
	s.consoleKey = master.For("console")
	s.memory = memory.New(s.store, master.For("memory"), s.ledger.Now)
	s.builder = connectors.New(connectors.Parts{
		Home: h, Ledger: s.ledger, Secrets: s.vault, Keeper: s.keeper, GrantTokens: s.grantTokens, Memory: s.memory, Own: s.listensAt,
		MaxProcesses: func() int { return s.settings.Config().MaxProcesses },
	})
	s.openGate()
	s.settings = s.newSettings(master.For("settings"))
	s.stats = stats.NewCounter(s.store, s.ledger)
	s.schedules = schedule.New(s.triggers, s.ledger.View)
	s.onClose(func() error {
		s.coordinator.Close()
		s.gate.Close(s.options.Patience)
		s.settings.Close()
		return s.leave()
	})
	if err := s.settings.Open(); err != nil {
		return err
	}
	if err := s.openWatchers(ctx, master); err != nil {
		return err
	}
	if err := s.enrol(ctx); err != nil {
		return err
	}
	if err := s.settings.SuspendMisread(ctx); err != nil {
		return err
	}
	return h.Write(home.PublicKey, s.ledger.PublicKey())
}

func (s *Server) serve(ctx context.Context) error {
	h := s.options.Home
	if err := s.listen(); err != nil {
		return err
	}
	url, err := s.URL, s.join(ctx)
	if err != nil {
		return err
	}
	if err := s.settings.RecordStart(ctx); err != nil {
		return err
	}
	// One damaged tree must not keep the others from running, or `verify` from finding it.
	if err := errors.Join(s.coordinator.Ring(ctx, ""), s.gate.TakeUpAll(ctx)); err != nil {
		slog.Error("some work could not be taken up", "error", err)
	}

	mux := http.NewServeMux()
	mux.Handle(api.MCPPath, s.tools)
	s.serveConsole(mux)
	mux.Handle(signals.Route, signals.NewReceiver(s.ledger, s.signalStream))
	api.Register(mux, &api.Parts{Ledger: s.ledger, Gate: s.gate, Coordinator: s.coordinator, People: s.people, Credentials: s.settings.Credentials(), Logins: s.logins(),
		Upstreams: s.upstreams, Requests: s.requests, Receipts: s.receipts,
		Triggers: s.triggers, Keys: apikey.New(s.triggers, s.people, s.ledger.View), Schedules: s.schedules, Verify: s.verify,
		Sessions: s.sessions, Drills: s.coach(), Invocations: s.invocations(), Stats: s.stats, Watchers: s.watchRoutes(mux),
		Proposals: &proposal.Finder{Store: s.store, Ledger: s.ledger, Gate: s.requests, Runs: s.coordinator}, Ring: s.ring, Stop: s.ask, Unpause: s.settings.Unpause, Doctor: s.doctor, Config: s.settings.Problem})
	agents := http.NewServeMux()
	agents.Handle(api.MCPPath, s.tools)
	bridged := func(next *http.ServeMux) http.Handler {
		telemetry.Health(next, s.unready)
		return s.bridge(next)
	}

	life, end := context.WithCancel(context.Background())
	var working sync.WaitGroup
	s.doors.serve(&working, bridged(mux), bridged(agents), s.ask)
	if s.store.Shared() {
		s.keepUp(life, &working)
	}
	working.Go(func() { s.ledger.KeepSealed(life) })
	working.Go(func() { s.keepHouse(life) })
	working.Go(func() { s.watch(life) })
	working.Go(func() { s.runJobs(life) })
	s.onClose(func() error {
		_ = h.Announce(home.Address{URL: url})
		s.drain()
		end()
		working.Wait()
		_, err := s.ledger.Seal(context.Background())
		return err
	})
	return h.Announce(home.Address{URL: url, PID: os.Getpid()})
}

// issue is for the triggers, which are opened before the coordinator.
func (s *Server) issue(ctx context.Context, by people.Person, order run.Order) (string, error) {
	return s.coordinator.Issue(ctx, by, order)
}

// ring answers an alarm for a tree, for the home's schedules or, given no tree, for all that is due.
func (s *Server) ring(ctx context.Context, id string) (err error) {
	if (id == "" || id == entry.HomeTree) && !s.gate.Paused() {
		err = errors.Join(s.store.Alone(ctx, "schedules", func() error { return s.schedules.IssueDue(ctx) }), s.memory.Purge(ctx))
	}
	if id == "" || id == entry.HomeTree {
		err = errors.Join(err, s.upstreams.Mend(ctx, false))
		s.limits.Sweep()
	}
	if id == "" {
		defer func() { err = errors.Join(err, s.upkeep(ctx)) }()
		err = errors.Join(err, s.gate.TakeUpAll(ctx))
	}
	return errors.Join(err, s.coordinator.Ring(ctx, id))
}

// keepHouse lets go of idle trees, and stops a server whose home has been deleted, since no command could find it again.
// It also stops one that has lost its SQLite file.
func (s *Server) keepHouse(ctx context.Context) {
	database := s.options.Home.Path(home.Database)
	opened, _ := os.Stat(database)
	held, _ := os.Stat(s.options.Home.Path(home.Lock))
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-tick:
			s.ledger.EvictIdle(now)
		}
		if now, err := os.Stat(s.options.Home.Path(home.Lock)); errors.Is(err, os.ErrNotExist) || err == nil && !os.SameFile(held, now) {
			s.ask()
		}
		if opened != nil && lostWhileOpen(database, opened) {
			slog.Error("the database has been deleted, replaced or emptied, so the server stops", "file", database)
			s.gate.Pause(true)
			s.ask()
			return
		}
	}
}
