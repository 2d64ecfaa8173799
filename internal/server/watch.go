package server

import (
	"cmp"
	"context"
	"crypto/subtle"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"behest/internal/door/api/wire"
	"behest/internal/load/config"
	"behest/internal/panics"
	"behest/internal/server/doctor"

	"behest/internal/auth/access"
	"behest/internal/auth/people"
	"behest/internal/door/api"
	"behest/internal/kernel/credential"
	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/secret/keys"
	"behest/internal/store/jobs"
	"behest/internal/watch/notify"
	"behest/internal/watch/telemetry"
)

// watchers are the parts that follow the ledger and tell the outside of it.
type watchers struct {
	notifier *notify.Notifier
	tracer   *telemetry.Tracer
	metrics  *telemetry.Metrics
	// scrapeKey gives the token for /metrics, and from is where the feed stood as the server started.
	scrapeKey keys.Key
	from      int64
}

// openWatchers builds them, once the operator's file is in force.
func (s *Server) openWatchers(ctx context.Context, master keys.Master) (err error) {
	w := &s.watchers
	w.scrapeKey = master.For("metrics")
	w.notifier = notify.New(notify.Parts{
		Ledger:  s.ledger.View,
		Outbox:  s.ledger.Projection(index.Notify),
		Config:  func() *config.Config { return s.settings.Config() },
		URL:     func() string { return cmp.Or(s.SecureURL, s.URL) },
		Key:     master.For("webhooks"),
		Resolve: s.resolveSetting,
		Scrub:   s.vault.Scrub,
		Paused:  s.gate.Paused,
	})
	w.from, err = s.ledger.FeedEnd()
	if err != nil {
		return err
	}
	w.metrics = telemetry.NewMetrics(s.ledger.View, w.from, wire.Version(), w.notifier.Statuses)
	w.metrics.WatchDisk(s.store.Disk, s.disk.Unwritable)
	s.ledger.TimeWrites(w.metrics.Committed)
	w.tracer, err = telemetry.NewTracer(ctx, telemetry.TracerParts{
		Ledger:  s.ledger.View,
		Feed:    s.ledger.Projection(index.Traces),
		Version: wire.Version(),
		// The tracer asks twice a second, which is no reason to put a file in force that someone is still editing.
		File:    func() *config.Traces { return s.settings.Cached().Set.Config.Telemetry.Traces },
		Resolve: s.resolveSetting,
	})
	return err
}

// resolveSetting fills in the credentials that a setting names. Only the operator's file is ever resolved, so it may name any.
func (s *Server) resolveSetting(ctx context.Context, setting string) (string, error) {
	return s.vault.Resolver(credential.Named(setting))(ctx, setting)
}

// rewatch has them begin or end with the edit that names them.
func rewatch(tx *ledger.Tx, before, after *config.Config) error {
	err := index.Within(tx.Tx, index.Notify, func(own *index.Tx) error { return notify.Configure(own, tx.Now, before.Notify, after.Notify) })
	if err != nil {
		return err
	}
	return index.Within(tx.Tx, index.Traces, func(own *index.Tx) error { return telemetry.Configure(own, after.Telemetry.Traces) })
}

// watch runs them until ctx ends.
func (s *Server) watch(ctx context.Context) {
	var working sync.WaitGroup
	working.Go(panics.Restart(ctx, s.watchers.notifier.Run))
	working.Go(panics.Restart(ctx, s.watchers.tracer.Run))
	working.Go(panics.Restart(ctx, func(ctx context.Context) { telemetry.LogEntries(ctx, s.ledger.View, s.watchers.from) }))
	working.Wait()
}

// watchRoutes adds the routes that monitoring systems use, and gives the API its part.
func (s *Server) watchRoutes(mux *http.ServeMux) api.Watchers {
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		if !s.mayScrape(r) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "this needs an owner's token, or the one that `behest metrics token` prints", http.StatusUnauthorized)
			return
		}
		s.watchers.metrics.ServeHTTP(w, r)
	})
	return api.Watchers{Notifier: s.watchers.notifier, ScrapeToken: func() string {
		if s.settings.Config().Telemetry.MetricsToken != "" {
			return ""
		}
		return s.scrapeToken(context.Background())
	}}
}

// scrapeToken is empty while the credential that the operator's file names for it is not set.
func (s *Server) scrapeToken(ctx context.Context) string {
	if own := s.settings.Config().Telemetry.MetricsToken; own != "" {
		token, _ := s.resolveSetting(ctx, own)
		return token
	}
	return "bhm_" + s.watchers.scrapeKey.Text()
}

func (s *Server) mayScrape(r *http.Request) bool {
	token := people.Bearer(r.Header.Get("Authorization"))
	if token == "" {
		return false
	}
	if subtle.ConstantTimeCompare([]byte(token), []byte(s.scrapeToken(r.Context()))) == 1 {
		return true
	}
	person, err := s.people.Authenticate(token)
	return err == nil && access.May(person, access.ReadMetrics, "")
}

// unready tells a balancer why not to send work here. Anyone may ask, so it makes no query.
func (s *Server) unready() string {
	switch {
	case s.asked.Err() != nil:
		return "stopping"
	case s.disk.Full():
		return "disk"
	case s.fleet.CutOff(), s.disk.Unwritable():
		return "database"
	case s.gate.Paused():
		return "paused"
	}
	return ""
}

func (s *Server) examineWatchers(ctx context.Context, f *doctor.Findings) {
	receivers, err := s.watchers.notifier.Statuses(ctx)
	if err != nil {
		f.Try("notify", err, "")
	}
	for _, r := range receivers {
		check := "notify " + r.Name
		if r.Problem != "" {
			f.Add(check, wire.Failed, "%s; messages waiting: %d; `behest notify test %s` tries it", r.Problem, r.Backlog, r.Name)
		} else {
			f.Add(check, wire.OK, "messages waiting: %d", r.Backlog)
		}
		if !r.DroppedAt.IsZero() {
			f.Add(check, wire.Warning, "a message was given up at %s, after three days of tries", r.DroppedAt.Format(time.RFC3339))
		}
	}
	if on, err := s.watchers.tracer.Status(); on {
		f.Try("traces", err, "no export has failed since the last success")
	}
	if own := s.settings.Config().Telemetry.MetricsToken; own != "" {
		_, err := s.resolveSetting(ctx, own)
		f.Try("metrics", err, "open to owners and to %s", own)
	}
}

// runJobs does River's jobs until ctx ends. With no timers nothing would expire or wake, so a failure stops the server.
func (s *Server) runJobs(ctx context.Context) {
	if err := s.store.RunJobs(ctx, jobs.Handlers{Look: s.ring, Deliver: s.watchers.notifier.Deliver}); err != nil {
		slog.Error("timers cannot be run, so the server stops", "error", err)
		s.ask()
	}
}
