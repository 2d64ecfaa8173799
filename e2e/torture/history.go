//go:build linux

package main

import (
	"bufio"
	"cmp"
	"io"
	"time"

	"github.com/tidwall/gjson"
)

// history is what an export says. It is read without the product's own fold, which is among the things under test.
type history struct {
	runs  map[string]*runRecord
	calls map[string]*callRecord
	// byRef holds the calls for each payment. One that was denied or did not happen may have been made afresh.
	byRef    map[string][]*callRecord
	requests map[string]*requestRecord

	entries, doubts, doubtsOfKills int
}

type runRecord struct {
	// state is empty until it has ended.
	state   string
	ended   time.Time
	signals int
	// barred gives the entry that revoked an operation's permit or, for "", that ended the run.
	barred map[string]int64
}

type callRecord struct {
	id, run, op, ref, state string
	intents                 []intent
	// charged is when it last took its share of the budgets.
	charged  time.Time
	receipt  int64
	approved int64
}

type intent struct {
	seq int64
	at  time.Time
}

type requestRecord struct {
	call *callRecord
	// answers holds each as "NAME VERDICT".
	answers []string
}

func readHistory(export io.Reader) (*history, error) {
	h := &history{runs: map[string]*runRecord{}, calls: map[string]*callRecord{}, byRef: map[string][]*callRecord{}, requests: map[string]*requestRecord{}}
	lines := bufio.NewScanner(export)
	for lines.Buffer(nil, 16<<20); lines.Scan(); {
		line := gjson.Parse(lines.Text())
		if e := line.Get("entry"); e.Exists() {
			h.entries++
			h.apply(e, line.Get("payload"))
		}
	}
	return h, lines.Err()
}

func (h *history) apply(e, payload gjson.Result) {
	id, seq, state := e.Get("run").Str, e.Get("seq").Int(), e.Get("state").Str
	run, call := h.runs[id], h.calls[e.Get("effect").Str]
	if effect := e.Get("effect").Str; call == nil && effect != "" {
		call = &callRecord{id: effect, run: id, op: e.Get("op").Str, ref: payload.Get("call.args.ref").Str}
		if h.calls[effect] = call; call.op != "books.find" {
			h.byRef[call.ref] = append(h.byRef[call.ref], call)
		}
	}
	switch e.Get("kind").Str {
	case "run.issued":
		h.runs[id] = &runRecord{barred: map[string]int64{}}
	case "run.signalled":
		run.signals++
	case "run.ended":
		run.state, run.ended, run.barred[""] = state, e.Get("at").Time(), seq
	case "grant.revoked":
		for _, permit := range payload.Get("permits").Array() {
			run.barred[opOf(permit.Str)] = cmp.Or(run.barred[opOf(permit.Str)], seq)
		}
	case "call.held", "call.deferred":
		call.state, call.charged = "waiting", time.Time{}
	case "call.denied":
		call.state = "denied"
	case "call.intent":
		at := e.Get("at").Time()
		call.state, call.intents, call.charged = "in_flight", append(call.intents, intent{seq, at}), cmp.Or(call.charged, at)
	case "call.doubt":
		if call.state == "in_flight" {
			if h.doubts++; payload.Get("reasons.0.message").Str == "Behest stopped before the answer came" {
				h.doubtsOfKills++
			}
		}
		call.state = "in_doubt"
	case "call.dropped", "call.outcome":
		call.state, call.receipt = state, payload.Get("result.structuredContent.receipt").Int()
	case "request.opened":
		h.requests[e.Get("request").Str] = &requestRecord{call: call}
	case "request.answered":
		r, verdict := h.requests[e.Get("request").Str], cmp.Or(payload.Get("value").Str, payload.Get("verdict").Str)
		if r.answers = append(r.answers, e.Get("by").Str+" "+verdict); verdict == "approve" && r.call != nil {
			r.call.approved = seq
		}
	}
}

// inFlight lists the calls that have neither an outcome nor a doubt.
func (h *history) inFlight() (ids []string) {
	for id, call := range h.calls {
		if call.state == "in_flight" {
			ids = append(ids, id)
		}
	}
	return ids
}
