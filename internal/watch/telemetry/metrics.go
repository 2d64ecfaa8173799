package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"behest/internal/ledger"
	"behest/internal/record/tree"
	"behest/internal/watch/notify"
)

// catchUp bounds the time that a scrape spends on the feed. The next one goes on from there.
const catchUp = 2 * time.Second

// Metrics answers Prometheus. It works only when it is scraped, so it costs nothing otherwise.
type Metrics struct {
	view      *ledger.View
	receivers func(context.Context) ([]notify.Status, error)
	commits   prometheus.Histogram
	handler   http.Handler
	registry  *prometheus.Registry

	// mu is held for a whole scrape.
	mu                            sync.Mutex
	position                      int64
	tally                         *tally
	runs, backlog, failing        *prometheus.GaugeVec
	open, inDoubt                 prometheus.Gauge
	unsealed, sealLag, unreadFeed prometheus.Gauge
}

// NewMetrics counts the entries from a position of the feed on.
func NewMetrics(view *ledger.View, from int64, version string, receivers func(context.Context) ([]notify.Status, error)) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return with.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	gauge("behest_build_info", "Always 1.", "version").WithLabelValues(version).Set(1)
	return &Metrics{
		view:      view,
		receivers: receivers,
		position:  from,
		registry:  registry,
		tally:     newTally(registry),
		handler:   promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		commits: with.NewHistogram(prometheus.HistogramOpts{
			Name:    "behest_commit_duration_seconds",
			Help:    "The time that this node's transactions took, with their wait for a commit.",
			Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .1, .25, 1, 5},
		}),
		runs:       gauge("behest_runs", "Runs by their present state, child runs aside.", "state"),
		backlog:    gauge("behest_notification_backlog", "Notifications that are due, or are to be tried again.", "receiver"),
		failing:    gauge("behest_notification_failing", "1 while a receiver has a problem.", "receiver"),
		inDoubt:    gauge("behest_calls_in_doubt", "Calls whose outcome is not known.").WithLabelValues(),
		open:       gauge("behest_requests_open", "Requests that wait for a person.").WithLabelValues(),
		unsealed:   gauge("behest_unsealed_entries", "Entries that no signed checkpoint covers.").WithLabelValues(),
		sealLag:    gauge("behest_sealing_lag_seconds", "The age of the oldest unsealed entry.").WithLabelValues(),
		unreadFeed: gauge("behest_uncounted_entries", "Sealed entries that the counters do not include yet.").WithLabelValues(),
	}
}

// Committed notes how long a transaction took.
func (m *Metrics) Committed(took time.Duration) { m.commits.Observe(took.Seconds()) }

// ServeHTTP asks for no token; that is for the caller.
func (m *Metrics) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := m.refresh(r.Context()); err != nil {
		slog.Error("the metrics could not be read", "error", err)
		http.Error(w, "the database cannot be read", http.StatusServiceUnavailable)
		return
	}
	m.handler.ServeHTTP(w, r)
}

func (m *Metrics) refresh(ctx context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return errors.Join(m.measureSealing(ctx), m.count(), m.measureRuns(), m.measureDoubts(ctx), m.measureReceivers(ctx))
}

func (m *Metrics) measureSealing(ctx context.Context) error {
	count, oldest, err := m.view.Unsealed()
	if err != nil {
		return err
	}
	m.unsealed.Set(float64(count))
	if oldest.IsZero() {
		m.sealLag.Set(0)
		return nil
	}
	m.sealLag.Set(max(0, m.view.Now().Sub(oldest).Seconds()))
	// Sealing now lets the counters include all that came before the scrape. A failure shows as lag.
	brief, cancel := context.WithTimeout(ctx, catchUp)
	defer cancel()
	_ = m.view.Sync(brief)
	return nil
}

func (m *Metrics) count() error {
	end, err := m.view.FeedEnd()
	if err != nil {
		return err
	}
	began := time.Now()
	for m.position < end && time.Since(began) < catchUp {
		entries, next, err := m.view.Feed(m.position, page)
		if err != nil {
			return err
		}
		for _, e := range entries {
			m.tally.add(e)
		}
		m.position = next
	}
	m.unreadFeed.Set(float64(max(0, end-m.position)))
	return nil
}

func (m *Metrics) measureDoubts(ctx context.Context) error {
	// An index that cannot catch up in this time is read as it stands, so that a scrape still answers.
	brief, cancel := context.WithTimeout(ctx, catchUp)
	defer cancel()
	_ = m.view.IndexEffects(brief)
	count, err := m.view.InDoubt()
	if err != nil {
		return err
	}
	m.inDoubt.Set(float64(count))
	return nil
}

func (m *Metrics) measureRuns() error {
	open, err := m.view.OpenRequests()
	if err != nil {
		return err
	}
	m.open.Set(float64(open))
	counts, err := m.view.RunsByState()
	if err != nil {
		return err
	}
	for _, state := range []string{string(tree.RunRunning), string(tree.RunWaiting), string(tree.RunCompensating), string(tree.RunDone), string(tree.RunFailed), string(tree.RunCancelled), string(tree.RunRevoked)} {
		m.runs.WithLabelValues(state).Set(float64(counts[state]))
	}
	return nil
}

func (m *Metrics) measureReceivers(ctx context.Context) error {
	all, err := m.receivers(ctx)
	m.backlog.Reset()
	m.failing.Reset()
	for _, r := range all {
		m.backlog.WithLabelValues(r.Name).Set(float64(r.Backlog))
		failing := m.failing.WithLabelValues(r.Name)
		if r.Problem != "" {
			failing.Set(1)
		}
	}
	return err
}
