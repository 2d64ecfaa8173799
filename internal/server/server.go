// Package server wires Behest together. It alone opens the vault, and hands each
// connector a resolver for that connector's own credentials. Start at [Start].
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"behest/internal/audit/stats"
	"behest/internal/auth/people"
	"behest/internal/auth/project"
	"behest/internal/auth/session"
	"behest/internal/connector/memory"
	"behest/internal/door/mcp"
	"behest/internal/gate"
	"behest/internal/gate/inflight"
	"behest/internal/gate/limit"
	"behest/internal/gate/receipt"
	"behest/internal/gate/recheck"
	"behest/internal/gate/request"
	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/panics"
	"behest/internal/run"
	"behest/internal/run/folders"
	"behest/internal/run/schedule"
	"behest/internal/run/trigger"
	"behest/internal/sandbox"
	"behest/internal/secret/granttoken"
	"behest/internal/secret/keys"
	"behest/internal/secret/oauth"
	"behest/internal/secret/vault"
	"behest/internal/server/connectors"
	"behest/internal/server/disk"
	"behest/internal/server/fleet"
	"behest/internal/server/home"
	"behest/internal/server/settings"
	"behest/internal/store"
	"behest/internal/upstream"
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
	disk        *disk.Keeper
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
	budget      *inflight.Budget
	access      *recheck.Checker
	gate        *gate.Gate
	requests    *request.Inbox
	receipts    *receipt.Keeper
	tools       *mcp.Door
	coordinator *run.Coordinator
	folders     *folders.Keeper
	triggers    *trigger.Store
	projects    *project.Store
	schedules   *schedule.Scheduler
	stats       *stats.Counter
	memory      *memory.Connector
	consoleKey  keys.Key
	node        node
	doors       doors
	fleet       *fleet.Fleet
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
	if err := sandbox.GuardMemory(); err != nil {
		return nil, err
	}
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

// Budget is for tests, which take its room without sending as many bytes.
func (s *Server) Budget() *inflight.Budget { return s.budget }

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
	s.pauseIfRestored()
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
	s.projects = project.NewStore(s.store, s.ledger, master.For("project permits"))
	s.sessions = session.New(s.store, s.ledger, master.For("sessions"))
	if err := s.tagRows(ctx); err != nil {
		return err
	}
	if err := s.keepNode(); err != nil {
		return err
	}
	aside := s.countCrashes(ctx)
	s.fleet = s.newFleet()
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
		Copies:       func() *folders.Keeper { return s.folders },
		MaxProcesses: func() int { return s.settings.Cached().Set.Config.MaxProcesses },
	})
	s.openGate()
	s.settings = s.newSettings(master.For("settings"))
	s.disk = s.newDiskKeeper()
	s.stats = stats.New(s.ledger.View, s.ledger.Projection(index.Stats))
	s.schedules = schedule.New(s.triggers, s.ledger.View)
	s.onClose(func() error {
		s.coordinator.Close()
		s.folders.Close()
		s.gate.Close(s.options.Patience)
		s.settings.Close()
		return s.fleet.Leave()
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
	if err := s.coordinator.TellOfAside(ctx, aside); err != nil {
		slog.Error("the owners could not be told of a run that is set aside", "error", err)
	}
	return h.Write(home.PublicKey, s.ledger.PublicKey())
}

func (s *Server) serve(ctx context.Context) error {
	h := s.options.Home
	if err := s.listen(); err != nil {
		return err
	}
	if err := s.fleet.Join(ctx); err != nil {
		return err
	}
	if err := s.settings.RecordStart(ctx, s.restoredFrom()); err != nil {
		return err
	}
	// One damaged tree must not keep the others from running, or `verify` from finding it.
	dueErr := s.coordinator.TakeUp(ctx)
	heldErr := s.gate.RedecideAllHeld(ctx)
	if err := errors.Join(dueErr, heldErr); err != nil {
		slog.Error("some work could not be taken up", "error", err)
	}

	life, end := context.WithCancel(context.Background())
	var working sync.WaitGroup
	s.doors.serve(&working, s.allRoutes(), s.agentRoutes(), s.ask)
	if s.store.Shared() {
		s.keepUp(life, &working)
		working.Go(panics.Restart(life, s.followCrashes))
	}
	working.Go(panics.Restart(life, s.ledger.KeepSealed))
	working.Go(panics.Restart(life, s.disk.Run))
	working.Go(panics.Restart(life, s.folders.Run))
	working.Go(panics.Restart(life, s.watchHome))
	working.Go(panics.Restart(life, s.watch))
	working.Go(panics.Restart(life, s.runJobs))
	s.onClose(func() error {
		_ = h.Announce(home.Address{URL: s.URL})
		s.drain()
		end()
		working.Wait()
		_, err := s.ledger.Seal(context.Background())
		return err
	})
	if err := h.Announce(home.Address{URL: s.URL, PID: os.Getpid()}); err != nil {
		return err
	}
	working.Go(panics.Guard(func() { s.clearUp(life) }))
	return nil
}

// issue is for the triggers, which are opened before the coordinator.
func (s *Server) issue(ctx context.Context, by people.Person, order run.Order) (string, error) {
	return s.coordinator.Issue(ctx, by, order)
}
