package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	trace "go.opentelemetry.io/proto/slim/otlp/trace/v1"

	"behest/internal/cache"
	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/load/config"
	"behest/internal/record/entry"
)

const (
	// spanBytes is about what an open span takes in memory.
	spanBytes = 2 << 10
	// stale is the age past which a span is passed over, as after tracing was long switched off.
	stale = 24 * time.Hour
	// slack is what the lease of a page allows beyond the collector's time limit.
	slack    = 10 * time.Second
	maxPause = 30 * time.Second
)

// keptSpans bounds the open spans that stay in memory. Any other tree's are rebuilt from its entries.
var keptSpans = cache.Limits{Small: 16 << 20, Large: 16 << 20, InUse: time.Minute}

// TracerParts are what a tracer needs.
type TracerParts struct {
	Ledger *ledger.View
	// Feed is the projection of [index.Traces].
	Feed    *index.Projection
	Version string
	// File gives the collector that the operator's file names, or nil.
	File    func() *config.Traces
	Resolve Resolver
}

// Tracer sends each run as a trace. Any number of nodes may each run one, and they take turns.
type Tracer struct {
	TracerParts
	// open holds, by tree, the spans that have not ended.
	open    *cache.Cache[string, *openSpans]
	failure atomic.Pointer[error]
}

// NewTracer makes a tracer. If the environment names a collector, tracing begins here, unless it has before.
func NewTracer(ctx context.Context, parts TracerParts) (*Tracer, error) {
	file := parts.File()
	if err := parts.Feed.Write(ctx, func(tx *index.Tx) error { return Configure(tx, file) }); err != nil {
		return nil, err
	}
	return &Tracer{TracerParts: parts, open: cache.New[string, *openSpans](keptSpans, time.Now)}, nil
}

// Configure belongs in the transaction that puts an operator's file in force. Tracing begins there, if it never has before.
func Configure(tx *index.Tx, file *config.Traces) error {
	if c, _ := collectorOf(file, os.Getenv); c != nil {
		return tx.Follow()
	}
	return nil
}

// Status says whether tracing is configured, and what is wrong with that or with this node's last export.
func (t *Tracer) Status() (on bool, err error) {
	c, err := collectorOf(t.File(), os.Getenv)
	if last := t.failure.Load(); c != nil && last != nil {
		err = *last
	}
	return c != nil || err != nil, err
}

// Run works until ctx ends.
func (t *Tracer) Run(ctx context.Context) {
	if _, err := t.Status(); err != nil {
		slog.Warn("tracing is off", "error", err)
	}
	pause := pollEvery
	for sleep(ctx, pause) {
		err := t.sendAll(ctx)
		if err == nil || ctx.Err() != nil {
			pause = pollEvery
			continue
		}
		pause = min(2*pause, maxPause)
		t.failure.Store(&err)
		slog.Warn("spans were not delivered", "error", err)
	}
}

// sendAll sends the spans that end in what has been sealed, page by page.
func (t *Tracer) sendAll(ctx context.Context) error {
	c, _ := collectorOf(t.File(), os.Getenv) // Status gives the error.
	if c == nil {
		return nil
	}
	for {
		more, err := t.Feed.Deliver(ctx, c.Timeout+slack, func(entries []entry.Entry) (done bool, err error) {
			err = t.send(ctx, c, entries)
			return err == nil || errors.Is(err, errRejected), err
		})
		if err != nil || !more {
			return err
		}
	}
}

func (t *Tracer) send(ctx context.Context, c *Collector, entries []entry.Entry) error {
	spans, err := t.spans(c, entries)
	if err != nil || len(spans) == 0 {
		return err
	}
	if err := t.export(ctx, c, spans); err != nil {
		return err
	}
	t.failure.Store(nil)
	return nil
}

func (t *Tracer) spans(c *Collector, entries []entry.Entry) (spans []*trace.Span, err error) {
	oldest := t.Ledger.Now().Add(-stale)
	for _, e := range entries {
		if e.Tree == entry.HomeTree || e.At.Before(oldest) || !c.samples(e.Tree) {
			continue
		}
		w, _ := t.open.Get(e.Tree)
		if w == nil || w.seq >= e.Seq {
			w = newOpenSpans()
		}
		if w.seq < e.Seq-1 {
			if err := t.Ledger.Entries(e.Tree, w.seq+1, e.Seq-1, func(earlier entry.Entry) { w.add(earlier) }); err != nil {
				return nil, err
			}
		}
		spans = append(spans, w.add(e)...)
		t.open.Put(e.Tree, e.Tree, w, w.count()*spanBytes)
	}
	return spans, nil
}
