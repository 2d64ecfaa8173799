package telemetry

import (
	"cmp"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

const (
	// maxOps bounds the operations that have labels of their own. An upstream chooses how many it has.
	maxOps = 500
	other  = "(other)"
	// maxFlights bounds the calls whose start is remembered.
	maxFlights = 1 << 16
)

var callBuckets = []float64{.001, .005, .025, .1, .25, 1, 2.5, 10, 30, 120}

// tally counts entries. It is not safe for concurrent use.
type tally struct {
	decisions, reasons, outcomes, asked, settled, ended *prometheus.CounterVec
	deferred, repairs, counted                          *prometheus.CounterVec
	issued, floods                                      prometheus.Counter
	latency                                             *prometheus.HistogramVec

	ops  map[string]bool
	sent *lru.Cache[string, time.Time]
}

func newTally(registry prometheus.Registerer) *tally {
	with := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	sent, _ := lru.New[string, time.Time](maxFlights)
	return &tally{
		ops:       map[string]bool{},
		sent:      sent,
		decisions: counter("behest_decisions_total", "Decisions about calls: allow, ask or deny.", "connector", "operation", "verdict"),
		reasons:   counter("behest_decision_reasons_total", "Reasons for which calls were held or denied.", "code"),
		outcomes: counter("behest_calls_total", "What came of calls: done, failed, in_doubt, or dropped unsent.",
			"connector", "operation", "outcome"),
		deferred: counter("behest_calls_deferred_total", "Times that a call was held for its upstream: outage or throttled.",
			"connector", "operation", "code"),
		repairs: counter("behest_repairs_total", "Entries about what Behest did to mend something by itself.", "connector", "action"),
		counted: counter("behest_refusals_counted_total", "Refusals that were counted, and not stored.", "code"),
		floods:  counter("behest_floods_total", "Times that a run was suspended for a flood.").WithLabelValues(),
		asked:   counter("behest_requests_opened_total", "Requests for a person.", "kind"),
		settled: counter("behest_requests_closed_total", "Requests that were answered, lapsed or were withdrawn.", "state"),
		ended:   counter("behest_runs_ended_total", "Runs that ended, child runs aside.", "state"),
		issued:  counter("behest_runs_issued_total", "Runs that were issued, child runs aside.").WithLabelValues(),
		latency: with.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "behest_call_duration_seconds",
			Help:    "The time from a call's intent to its outcome.",
			Buckets: callBuckets,
		}, []string{"connector", "operation"}),
	}
}

func (t *tally) labels(op string, more ...string) []string {
	if !t.ops[op] && len(t.ops) >= maxOps {
		return append([]string{other, other}, more...)
	}
	t.ops[op] = true
	connector, name := operation.Split(op)
	return append([]string{cmp.Or(connector, other), cmp.Or(name, other)}, more...)
}

func (t *tally) add(e entry.Entry) {
	switch root := e.Run == entry.RunID(e.Tree); {
	case e.Kind == entry.CallIntent:
		t.decide(e, "allow")
		t.sent.Add(e.Effect, e.At)
	case e.Kind == entry.CallHeld:
		t.decide(e, "ask")
	case e.Kind == entry.CallDenied:
		t.decide(e, "deny")
	case e.Kind == entry.CallCounted:
		for code, count := range e.Counted() {
			t.counted.WithLabelValues(code).Add(float64(count))
		}
	case e.Kind == entry.GrantSuspended && slices.Contains(e.Codes, string(decision.CodeFlood)):
		t.floods.Inc()
	case e.Kind == entry.CallDeferred:
		t.sent.Remove(e.Effect)
		t.deferred.WithLabelValues(t.labels(e.Op, strings.Join(e.Codes, ","))...).Inc()
	case e.Kind == entry.HomeRepair:
		t.repairs.WithLabelValues(e.Op, e.State).Inc()
	case e.Kind == entry.CallDropped:
		t.outcomes.WithLabelValues(t.labels(e.Op, "dropped")...).Inc()
	case e.Kind == entry.CallOutcome:
		t.outcomes.WithLabelValues(t.labels(e.Op, e.State)...).Inc()
		if sent, known := t.sent.Peek(e.Effect); known {
			t.sent.Remove(e.Effect)
			t.latency.WithLabelValues(t.labels(e.Op)...).Observe(e.At.Sub(sent).Seconds())
		}
	case e.Kind == entry.CallDoubt && t.sent.Contains(e.Effect):
		t.sent.Remove(e.Effect)
		t.outcomes.WithLabelValues(t.labels(e.Op, string(tree.EffectInDoubt))...).Inc()
	case e.Kind == entry.RequestOpened:
		t.asked.WithLabelValues(e.State).Inc()
	case (e.Kind == entry.RequestAnswered || e.Kind == entry.RequestClosed) && e.State != string(tree.RequestOpen):
		t.settled.WithLabelValues(e.State).Inc()
	case e.Kind == entry.RunIssued && root:
		t.issued.Inc()
	case e.Kind == entry.RunEnded && root:
		t.ended.WithLabelValues(e.State).Inc()
	}
}

func (t *tally) decide(e entry.Entry, verdict string) {
	t.decisions.WithLabelValues(t.labels(e.Op, verdict)...).Inc()
	for _, code := range e.Codes {
		t.reasons.WithLabelValues(code).Inc()
	}
}
