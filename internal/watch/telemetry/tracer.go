package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	trace "go.opentelemetry.io/proto/slim/otlp/trace/v1"

	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/record/entry"
	"behest/internal/store"
)

const (
	cursor ledger.Cursor = "traces"
	// keptWeaves is how many trees' open spans stay in memory. Any other's are rebuilt from its entries.
	keptWeaves = 4096
	// stale is the age past which a span is passed over, as after tracing was long switched off.
	stale = 24 * time.Hour
	// slack is what a claim allows beyond the collector's time limit.
	slack    = 10 * time.Second
	maxPause = 30 * time.Second
)

// Tracer sends each run as a trace. Any number of nodes may each run one, and they take turns.
type Tracer struct {
	Store   *store.Store
	Ledger  *ledger.Ledger
	Version string
	// File gives the collector that the operator's file names, or nil.
	File func() *load.Traces
	// Resolve fills credential://NAME in a setting.
	Resolve func(ctx context.Context, setting string) (string, error)

	weaves  *lru.Cache[string, *weave]
	failure atomic.Pointer[error]
}

// Configure belongs in the transaction that puts an operator's file in force. Tracing begins there, if it never has before.
func Configure(tx *store.Tx, file *load.Traces) error {
	if c, _ := collectorOf(file, os.Getenv); c != nil {
		return cursor.Start(tx)
	}
	return nil
}

// Open does the same for a server that starts with a collector in its environment.
func (t *Tracer) Open(ctx context.Context) error {
	return t.Store.WriteApart(ctx, string(cursor), func(tx *store.Tx) error { return Configure(tx, t.File()) })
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
	t.weaves, _ = lru.New[string, *weave](keptWeaves)
	if _, err := t.Status(); err != nil {
		slog.Warn("tracing is off", "error", err)
	}
	for pause := pollEvery; sleep(ctx, pause); {
		c, _ := collectorOf(t.File(), os.Getenv)
		more, err := c != nil, error(nil)
		for more && err == nil {
			more, err = t.turn(ctx, c)
		}
		if err == nil || ctx.Err() != nil {
			pause = pollEvery
			continue
		}
		pause = min(2*pause, maxPause)
		t.failure.Store(&err)
		slog.Warn("spans were not delivered", "error", err)
	}
}

// turn sends the spans that end in the next page of the feed, and reports whether there may be another.
func (t *Tracer) turn(ctx context.Context, c *Collector) (more bool, err error) {
	from, started, err := cursor.Position(t.Store)
	if err != nil || !started {
		return false, err
	}
	entries, next, err := t.Ledger.Feed(from, page)
	if err != nil || next == from {
		return false, err
	}
	var ours bool
	err = t.Store.WriteApart(ctx, string(cursor), func(tx *store.Tx) (err error) {
		ours, err = cursor.Claim(tx, from, t.Ledger.Now(), t.Ledger.Now().Add(c.Timeout+slack))
		return err
	})
	if err != nil || !ours {
		return false, err
	}
	spans, err := t.spans(c, entries)
	if err == nil && len(spans) > 0 {
		if err = t.export(ctx, c, spans); err == nil {
			t.failure.Store(nil)
		}
	}
	if err != nil && !errors.Is(err, errRejected) {
		next = from
	}
	moved := t.Store.WriteApart(context.WithoutCancel(ctx), string(cursor), func(tx *store.Tx) error { cursor.Move(tx, from, next); return nil })
	return len(entries) >= page, errors.Join(err, moved)
}

func (t *Tracer) spans(c *Collector, entries []entry.Entry) (spans []*trace.Span, err error) {
	oldest := t.Ledger.Now().Add(-stale)
	for _, e := range entries {
		if e.Tree == entry.HomeTree || e.At.Before(oldest) || !c.samples(e.Tree) {
			continue
		}
		w, _ := t.weaves.Get(e.Tree)
		if w == nil || w.seq >= e.Seq {
			w = newWeave()
			t.weaves.Add(e.Tree, w)
		}
		if w.seq < e.Seq-1 {
			if err := t.Ledger.Entries(e.Tree, w.seq+1, e.Seq-1, func(earlier entry.Entry) { w.add(earlier) }); err != nil {
				return nil, err
			}
		}
		spans = append(spans, w.add(e)...)
	}
	return spans, nil
}
