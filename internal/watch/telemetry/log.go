package telemetry

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"strings"
	"time"

	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
)

const (
	// pollEvery is about how late a sealed entry is noticed.
	pollEvery = 500 * time.Millisecond
	// page is about how many entries are read from the feed at once.
	page = 1000
)

// Logger writes lines in a format, text or json, from a level up. The defaults are text and info.
func Logger(to io.Writer, format, level string) (*slog.Logger, error) {
	var least slog.Level
	if err := least.UnmarshalText([]byte(cmp.Or(level, "info"))); err != nil {
		return nil, problem.Usage.Errorf("the log's level is debug, info, warn or error, not %q", level)
	}
	options := &slog.HandlerOptions{Level: least}
	switch strings.ToLower(format) {
	case "", "text":
		return slog.New(slog.NewTextHandler(to, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(to, options)), nil
	}
	return nil, problem.Usage.Errorf("the log's format is text or json, not %q", format)
}

// LogEntries gives each entry from a position on a line at the level debug, until ctx ends.
func LogEntries(ctx context.Context, view *ledger.View, from int64) {
	for ctx.Err() == nil && slog.Default().Enabled(ctx, slog.LevelDebug) {
		entries, next, err := view.Feed(from, page)
		if err != nil {
			sleep(ctx, pollEvery)
			continue
		}
		for _, e := range entries {
			logEntry(ctx, e)
		}
		from = next
		if len(entries) < page {
			sleep(ctx, pollEvery)
		}
	}
}

func logEntry(ctx context.Context, e entry.Entry) {
	fields := []slog.Attr{slog.Time("at", e.At), slog.Int64("seq", e.Seq)}
	for _, pair := range names(e.Subject) {
		fields = append(fields, slog.String(pair[0], pair[1]))
	}
	if e.Tree != entry.HomeTree {
		fields = append(fields, slog.String("trace_id", TraceID(e.Tree)))
	}
	slog.LogAttrs(ctx, slog.LevelDebug, string(e.Kind), fields...)
}

// names lists what an entry is about, as pairs of a key and a value that is not empty.
func names(s entry.Subject) (pairs [][2]string) {
	for _, pair := range [][2]string{
		{"run", s.Run},
		{"step", s.Step},
		{"effect", s.Effect},
		{"request", s.Request},
		{"op", s.Op},
		{"by", s.By},
		{"state", s.State},
		{"codes", strings.Join(s.Codes, ",")},
	} {
		if pair[1] != "" {
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

// sleep reports whether ctx outlasted d.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
