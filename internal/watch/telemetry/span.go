package telemetry

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	trace "go.opentelemetry.io/proto/slim/otlp/trace/v1"

	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// maxEvents bounds the events of one span, as OpenTelemetry's own libraries do.
const maxEvents = 128

func traceID(tree string) []byte {
	sum := sha256.Sum256([]byte(entry.RunID(tree)))
	return sum[:16]
}

// TraceID names a tree's trace: the first 16 bytes of the SHA-256 of its first run's id.
func TraceID(tree string) string { return hex.EncodeToString(traceID(tree)) }

// spanID comes from the entry that began the span, so every node and every resend gives the same.
func spanID(tree string, seq int64) []byte {
	sum := sha256.Sum256(fmt.Append(nil, tree, " ", seq))
	return sum[:8]
}

// openSpans folds one tree's entries into spans, and holds those that have not ended.
type openSpans struct {
	seq int64
	// runs, calls and requests are by id.
	runs, calls, requests map[string]*trace.Span
	steps                 map[place]*step
}

type place struct{ run, path string }

type step struct {
	*trace.Span
	// began orders the steps, and spawned says that one has its child run.
	began   int64
	spawned bool
}

func newOpenSpans() *openSpans {
	return &openSpans{
		runs:     map[string]*trace.Span{},
		calls:    map[string]*trace.Span{},
		requests: map[string]*trace.Span{},
		steps:    map[place]*step{},
	}
}

func (w *openSpans) count() int { return len(w.runs) + len(w.calls) + len(w.requests) + len(w.steps) }

// add gives the spans that an entry ends.
func (w *openSpans) add(e entry.Entry) (ended []*trace.Span) {
	w.seq = e.Seq
	at := place{e.Run, e.Step}
	switch e.Kind {
	case entry.RunIssued, entry.RunResumed:
		w.runs[e.Run] = begin(e, "run", w.above(e))
	case entry.RunEnded:
		for p, s := range w.steps {
			if p.run == e.Run {
				ended = append(ended, end(s.Span, e))
				delete(w.steps, p)
			}
		}
		return append(ended, take(w.runs, e.Run, e)...)

	case entry.StepStarted:
		if earlier := w.steps[at]; earlier != nil {
			failed := e
			failed.State = string(tree.StepFailed)
			ended = append(ended, end(earlier.Span, failed))
			delete(w.steps, at)
		}
		w.steps[at] = &step{Span: begin(e, "step "+e.Step, w.around(at).GetSpanId()), began: e.Seq}
	case entry.StepEnded:
		s := w.steps[at]
		delete(w.steps, at)
		if s == nil {
			s = &step{Span: begin(e, "step "+e.Step, w.around(at).GetSpanId())}
		}
		return []*trace.Span{end(s.Span, e)}

	case entry.CallHeld, entry.CallDeferred, entry.CallIntent, entry.CallDoubt:
		note(w.call(e), e)
		if e.State == tree.DoubtClosed {
			e.State = string(tree.EffectInDoubt)
			return take(w.calls, e.Effect, e)
		}
	case entry.CallDenied, entry.CallDropped, entry.CallOutcome:
		w.call(e)
		e.State = string(cmp.Or(tree.EffectState(e.State), tree.EffectDenied))
		return take(w.calls, e.Effect, e)

	case entry.RequestOpened:
		w.requests[e.Request] = begin(e, "request "+e.State, cmp.Or(w.calls[e.Effect], w.around(at)).GetSpanId())
	case entry.RequestAnswered, entry.RequestClosed:
		if e.State != string(tree.RequestOpen) {
			return take(w.requests, e.Request, e)
		}
	}
	return ended
}

func (w *openSpans) call(e entry.Entry) *trace.Span {
	if w.calls[e.Effect] == nil {
		w.calls[e.Effect] = begin(e, "call "+cmp.Or(e.Op, "(unknown)"), w.around(place{e.Run, e.Step}).GetSpanId())
		w.calls[e.Effect].Kind = trace.Span_SPAN_KIND_CLIENT
	}
	return w.calls[e.Effect]
}

// around gives the span of the innermost step under way at a place, or else its run's.
func (w *openSpans) around(at place) *trace.Span {
	for path := at.path; path != ""; path = path[:max(0, strings.LastIndexAny(path, ".["))] {
		if s := w.steps[place{at.run, path}]; s != nil {
			return s.Span
		}
	}
	return w.runs[at.run]
}

// above gives the parent of a run's span. An entry names the step that starts a child run but not
// that step's run, so it is taken to be the earliest step of that path which has no child yet.
func (w *openSpans) above(e entry.Entry) []byte {
	if e.Seq == 1 {
		return nil
	}
	var from *step
	for p, s := range w.steps {
		if p.path == e.Step && !s.spawned && (from == nil || s.began < from.began) {
			from = s
		}
	}
	if from == nil {
		return spanID(e.Tree, 1)
	}
	from.spawned = true
	return from.SpanId
}

func begin(e entry.Entry, name string, parent []byte) *trace.Span {
	if parent == nil && e.Seq > 1 {
		parent = spanID(e.Tree, 1)
	}
	e.State = ""
	e.Codes = nil
	return &trace.Span{
		TraceId:           traceID(e.Tree),
		SpanId:            spanID(e.Tree, e.Seq),
		ParentSpanId:      parent,
		Name:              name,
		Kind:              trace.Span_SPAN_KIND_INTERNAL,
		StartTimeUnixNano: uint64(e.At.UnixNano()),
		Attributes:        attributes(e.Subject),
	}
}

func note(s *trace.Span, e entry.Entry) {
	if len(s.Events) >= maxEvents {
		s.DroppedEventsCount++
		return
	}
	s.Events = append(s.Events, &trace.Span_Event{
		Name:         string(e.Kind),
		TimeUnixNano: uint64(e.At.UnixNano()),
		Attributes:   attributes(entry.Subject{Codes: e.Codes}),
	})
}

func end(s *trace.Span, e entry.Entry) *trace.Span {
	s.EndTimeUnixNano = uint64(e.At.UnixNano())
	s.Attributes = append(s.Attributes, attributes(entry.Subject{State: e.State, Codes: e.Codes})...)
	if e.By != "" {
		s.Attributes = append(s.Attributes, attribute("behest.ended_by", e.By))
	}
	if slices.Contains([]string{string(tree.EffectFailed), string(tree.EffectInDoubt), string(tree.EffectDenied), string(tree.EffectInvalid), string(tree.RequestLapsed)}, e.State) {
		s.Status = &trace.Status{Code: trace.Status_STATUS_CODE_ERROR, Message: e.State}
	}
	return s
}

// take ends the span of an id, if it is open.
func take(open map[string]*trace.Span, id string, e entry.Entry) []*trace.Span {
	s := open[id]
	delete(open, id)
	if s == nil {
		return nil
	}
	return []*trace.Span{end(s, e)}
}

func attributes(s entry.Subject) (all []*common.KeyValue) {
	for _, pair := range names(s) {
		all = append(all, attribute("behest."+pair[0], pair[1]))
	}
	return all
}

func attribute(key, text string) *common.KeyValue {
	return &common.KeyValue{Key: key, Value: &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: text}}}
}
