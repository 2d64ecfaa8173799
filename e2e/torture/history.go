//go:build linux

package main

import (
	"bufio"
	"cmp"
	"io"
	"slices"
	"strings"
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
	// people holds each change to a person, as "NAME ROLE" or "NAME disabled".
	people []string

	entries, doubts, doubtsOfKills, doubtsOfBrokers int
}

type runRecord struct {
	// state is empty until it has ended.
	state         string
	issued, ended time.Time
	signals       int
	// revokedAt gives the entry that revoked an operation's permit or, for "", that ended the run.
	revokedAt map[string]int64
	// approvals holds every yes in the run, and addedUses the `times` of the permits that those added.
	approvals []approval
	addedUses int64
}

// approve notes a yes. The call is nil if the request was about none.
func (r *runRecord) approve(call *callRecord, yes approval) {
	r.approvals = append(r.approvals, yes)
	if call != nil {
		call.unused = append(call.unused, yes)
	}
}

// lastApproval gives the time of the last yes, no later than then, to one of these reasons. It is zero if there was none.
func (r *runRecord) lastApproval(then time.Time, codes ...string) (at time.Time) {
	for _, a := range r.approvals {
		if !a.at.After(then) && slices.ContainsFunc(a.shown, func(code string) bool { return slices.Contains(codes, code) }) {
			at = a.at
		}
	}
	return at
}

type callRecord struct {
	id, run, op, ref, state string
	intents                 []intent
	// charged is when it last took its share of the budgets.
	charged time.Time
	receipt int64
	// held is when it began to wait for its next intent, and unused holds the approvals since its last.
	held   time.Time
	unused []approval
	// vouchers holds those who said what became of it, and lateSuccesses the entries that record one.
	vouchers      []voucher
	lateSuccesses []int64
	// retries counts the times that a person said to send it again.
	retries int
}

type intent struct {
	seq int64
	// asked is when the call was held for this intent or, if it was not, the same as at.
	at, asked time.Time
	// approvals are those given since the intent before.
	approvals []approval
}

type approval struct {
	by string
	// used is the time of the intent that followed it.
	at, used time.Time
	// shown holds the codes of the reasons that it answered.
	shown []string
}

type voucher struct {
	by   string
	at   time.Time
	said action
}

// approvedSends counts the intents that have an approval of their own which fits.
func (c *callRecord) approvedSends(fits func(approval) bool) (sends int) {
	for _, one := range c.intents {
		if slices.ContainsFunc(one.approvals, fits) {
			sends++
		}
	}
	return sends
}

// disowned reports whether one of these people had said by then that the call did not happen.
func (c *callRecord) disowned(counts func(person string) bool, then time.Time) bool {
	return slices.ContainsFunc(c.vouchers, func(v voucher) bool { return v.said == notHappened && counts(v.by) && !v.at.After(then) })
}

func (c *callRecord) lateSuccessesBefore(seq int64) int {
	earlier, _ := slices.BinarySearch(c.lateSuccesses, seq)
	return earlier
}

func (c *callRecord) intend(seq int64, at time.Time) {
	for i := range c.unused {
		c.unused[i].used = at
	}
	c.intents = append(c.intents, intent{seq: seq, at: at, asked: cmp.Or(c.held, at), approvals: c.unused})
	c.state = "in_flight"
	c.charged = cmp.Or(c.charged, at)
	c.held = time.Time{}
	c.unused = nil
}

type requestRecord struct {
	call *callRecord
	// answers holds each as "NAME VERDICT".
	answers []string
}

func readHistory(export io.Reader) (*history, error) {
	h := &history{
		runs:     map[string]*runRecord{},
		calls:    map[string]*callRecord{},
		byRef:    map[string][]*callRecord{},
		requests: map[string]*requestRecord{},
	}
	lines := bufio.NewScanner(export)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		line := gjson.Parse(lines.Text())
		if e := line.Get("entry"); e.Exists() {
			h.entries++
			h.apply(e, line.Get("payload"))
		}
	}
	return h, lines.Err()
}

// callOf gives the call that an entry is about, or nil. The first entry about a call makes its record.
func (h *history) callOf(e, payload gjson.Result) *callRecord {
	effect := e.Get("effect").Str
	if effect == "" || h.calls[effect] != nil {
		return h.calls[effect]
	}
	call := &callRecord{id: effect, run: e.Get("run").Str, op: e.Get("op").Str, ref: payload.Get("call.args.ref").Str}
	h.calls[effect] = call
	if !isVerifyingRead(call.op) {
		h.byRef[call.ref] = append(h.byRef[call.ref], call)
	}
	return call
}

func (h *history) apply(e, payload gjson.Result) {
	id := e.Get("run").Str
	run := h.runs[id]
	call := h.callOf(e, payload)
	seq := e.Get("seq").Int()
	state := e.Get("state").Str
	at := e.Get("at").Time()
	by := e.Get("by").Str
	// A retry that is held or denied leaves its call in doubt.
	retried := payload.Get("afresh").Bool()
	switch e.Get("kind").Str {
	case "home.person":
		change := payload.Get("role").Str
		if payload.Get("disabled").Bool() {
			change = disabled
		}
		h.people = append(h.people, cmp.Or(payload.Get("added").Str, payload.Get("changed").Str)+" "+change)
	case "grant.widened":
		for _, permit := range payload.Get("permits").Array() {
			run.addedUses += permit.Get("times").Int()
		}
	case "run.issued":
		h.runs[id] = &runRecord{issued: at, revokedAt: map[string]int64{}}
	case "run.signalled":
		run.signals++
	case "run.ended":
		run.state = state
		run.ended = at
		run.revokedAt[""] = seq
	case "grant.revoked":
		for _, permit := range payload.Get("permits").Array() {
			run.revokedAt[opOf(permit.Str)] = cmp.Or(run.revokedAt[opOf(permit.Str)], seq)
		}
	case "call.held", "call.deferred":
		call.held = cmp.Or(call.held, at)
		call.charged = time.Time{}
		if !retried {
			call.state = "waiting"
		}
	case "call.denied":
		if !retried {
			call.state = "denied"
		}
	case "call.intent":
		call.intend(seq, at)
	case "call.late":
		if by != "" {
			call.vouchers = append(call.vouchers, voucher{by, at, happened})
		}
		if !payload.Get("result.isError").Bool() {
			call.lateSuccesses = append(call.lateSuccesses, seq)
		}
	case "call.refunded":
		call.vouchers = append(call.vouchers, voucher{by, at, notHappened})
	case "call.doubt":
		if call.state == "in_flight" {
			h.doubts++
			switch why := payload.Get("reasons.0.message").Str; {
			case why == "Behest stopped before the answer came":
				h.doubtsOfKills++
			case strings.Contains(why, "broker ended"):
				h.doubtsOfBrokers++
			}
		}
		call.state = "in_doubt"
	case "call.dropped":
		call.state = state
	case "call.outcome":
		call.state = state
		call.receipt = payload.Get("result.structuredContent.receipt").Int()
		if by != "" && state == "done" {
			call.vouchers = append(call.vouchers, voucher{by, at, happened})
		} else if by != "" {
			call.vouchers = append(call.vouchers, voucher{by, at, notHappened})
		}
	case "request.opened":
		h.requests[e.Get("request").Str] = &requestRecord{call: call}
	case "request.answered":
		r := h.requests[e.Get("request").Str]
		verdict := cmp.Or(payload.Get("value").Str, payload.Get("verdict").Str)
		r.answers = append(r.answers, by+" "+verdict)
		if verdict == string(retry) && r.call != nil {
			r.call.retries++
		}
		if verdict == string(approve) {
			run.approve(r.call, approval{by: by, at: at, shown: codes(payload.Get("shown"))})
		}
	}
}

// codes gives the code of each of a list of reasons' keys.
func codes(keys gjson.Result) (all []string) {
	for _, key := range keys.Array() {
		code, _, _ := strings.Cut(key.Str, "|")
		all = append(all, code)
	}
	return all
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
