package scenario

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"behest/internal/kernel/value"
	"behest/internal/record/tree"
	"behest/internal/server"
)

var (
	firstSeed = flag.Int("seed", 0, "the seed of the first random workflow")
	workflows = flag.Int("workflows", 60, "how many random workflows to run")
)

// A seed fixes a workflow and its dice. Which call meets which throw still depends on timing.
func TestRandomWorkflowsKeepTheirPromises(t *testing.T) {
	const houses = 3
	for n := range houses {
		t.Run(fmt.Sprint("house", n), func(t *testing.T) {
			h, till := tillHouse(t)
			for seed := *firstSeed + n; seed < *firstSeed+*workflows; seed += houses {
				a := &author{dice: roll(seed, 0), files: map[string]string{}}
				task := a.task(2)
				till.open(roll(seed, 1))
				run := h.must("POST /runs", h.with(task, a.files)).get("run")
				stuck := h.meddle(run, roll(seed, 2))
				log := h.log(run)
				if broken := append(audit(log, till), stuck...); broken != nil {
					t.Fatalf("seed %d: %s\n%s\n%v\n%s", seed, strings.Join(broken, "; "), task, a.files, brief(log))
				}
			}
		})
	}
}

type dice struct{ *rand.Rand }

func roll(seed int, stream uint64) dice { return dice{rand.New(rand.NewPCG(uint64(seed), stream))} }

func (d dice) oneIn(n int) bool            { return d.IntN(n) == 0 }
func (d dice) of(choices ...string) string { return choices[d.IntN(len(choices))] }

// writes gives the traits of each write that the till takes. Those in resent may be sent again unasked.
var (
	writes = map[string]string{
		"ask": "on_doubt: ask", "held": "on_doubt: ask", "locked": "lock: all", "safe": "on_doubt: safe",
		"keyed": "on_doubt: {keyed: {header: Idempotency-Key}}", "lost": "on_doubt: indeterminate", "undone": "on_doubt: compensate",
		"verified": `on_doubt: {verify: {op: find, args: {ref: "${{ args.ref }}"}, test: result.found, settle: 30m}}`, "undo": "on_doubt: ask",
	}
	resent = []string{"till.safe", "till.keyed", "till.verified"}
)

// till is an HTTP API at the bank that refuses some calls and loses the replies to others.
type till struct {
	mu   sync.Mutex
	dice dice
	// arrived counts calls by operation, over all runs, and decided the intents.
	arrived, decided map[string]int
}

func (s *till) open(d dice) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dice = d
}

func (s *till) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arrived["till."+r.PathValue("op")]++
	w.Header().Set("Content-Type", "application/json")
	switch s.dice.IntN(10) {
	case 0:
		panic(http.ErrAbortHandler)
	case 1, 2:
		w.WriteHeader(http.StatusUnprocessableEntity)
	}
	fmt.Fprintf(w, `{"found": %t}`, !s.dice.oneIn(3))
}

func tillHouse(t *testing.T) (*house, *till) {
	h, s := emptyHouse(t), &till{arrived: map[string]int{}, decided: map[string]int{}}
	h.bank.mux.Handle("POST /till/{op}", s)
	config := "connectors:\n  till:\n    http: {url: $BANK}\n    operations:\n"
	const route = "      %s: {method: POST, path: /till/%[1]s, input: {ref: {type: string}}, %s}\n"
	for op, traits := range writes {
		config += fmt.Sprintf(route, op, traits)
	}
	h.configureAll(config + fmt.Sprintf(route, "find", "effect: read"))
	h.start(server.Options{})
	return h, s
}

// author writes a random task, and the files of its child tasks.
type author struct {
	dice
	files map[string]string
	names int
}

const tillTerms = `
expires: 3000d
answer_within: 3h
budget: {requests: unlimited}
permits: [{op: "till.*"}, {op: till.held, ask: true}]
acts:
  put: {call: {op: till.ask, args: {ref: put}}}
  picky: {call: {op: till.keyed, args: {ref: picky}}, ensure: "has(output.found) && output.found"}
  never: {admit: {rules: [{unless: "false", refuse: not_my_act}]}, compute: 1}
  undo: {call: {op: till.undo, args: {ref: undo}}}
`

func (a *author) task(depth int) string { return tillTerms + "steps: " + value.Text(a.steps(depth)) }

func (a *author) name() string { a.names++; return fmt.Sprint("s", a.names) }

func (a *author) steps(depth int) object {
	steps, last := object{}, ""
	for range 2 + a.IntN(2) {
		name, step := a.name(), a.step(depth)
		if last != "" && !a.oneIn(3) {
			step["needs"] = last
		}
		steps[name], last = step, name
	}
	return steps
}

func (a *author) step(depth int) object {
	step, kind := object{}, a.IntN(13+min(depth, 1)*6)
	switch {
	case kind < 7:
		step["call"] = object{"op": "till." + a.of("ask", "held", "locked", "locked", "safe", "keyed", "lost", "undone", "verified", "find"), "args": object{"ref": a.name()}}
	case kind < 10:
		step["act"] = a.of("put", "put", "picky", "picky", "never")
	case kind == 10:
		step["sleep"] = "1h"
	case kind == 11:
		step["signal"] = "go"
	case kind == 12:
		step["person"] = "Well?"
	case kind < 17:
		step["steps"] = a.steps(depth - 1)
	case kind == 17:
		file := a.name() + ".yaml"
		step["task"], a.files[file] = file, "purpose: A child"+a.task(depth-1)
	default:
		step["plan"] = object{"acts": []any{"put", "picky"}, "steps": []any{object{"act": "put"}, object{"act": "picky"}}}
	}
	maybe := func(n int, key string, v any) {
		if a.oneIn(n) {
			step[key] = v
		}
	}
	if kind < 13 {
		maybe(3, "attempts", object{"max": 3, "backoff": a.of("0s", "0s", "1h")})
	}
	if maybe(6, "each", []any{1, 2, 3}); step["each"] != nil {
		maybe(2, "parallel", 1+a.IntN(2))
		maybe(2, "max_failures", 1)
		maybe(4, "if", "item != 1")
	}
	maybe(9, "repeat", object{"max": 2, "every": a.of("1ms", "1h")})
	maybe(6, "timeout", "90m")
	maybe(3, "on_error", a.of("skip", "ask", "put", "picky"))
	maybe(map[bool]int{true: 2, false: 5}[kind < 10], "compensate", "undo")
	maybe(12, "commit", true)
	return step
}

// meddle answers, signals, cancels, resumes, restarts and lets time pass until a run has ended, and says so if it never does.
func (h *house) meddle(run string, d dice) []string {
	resumes, idle, still := 2, 0, 0
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline) && idle < 50; {
		now := h.show(run)
		state, requests := now.get("state"), now.at("requests").v.([]any)
		if now.at("ended_at").v != nil {
			if resumes--; state != "failed" || resumes < 0 || h.api("POST /runs/"+run+"/resume", nil).get("status") == "409" {
				return nil
			}
			continue
		}
		if still++; state != "waiting" && still < 20 && !d.oneIn(10) {
			time.Sleep(time.Millisecond)
			continue
		}
		switch still = 0; {
		case d.oneIn(40):
			h.api("POST /runs/"+d.of(run, run, now.get("children.0.run"))+"/cancel", nil)
		case d.oneIn(30):
			h.restart()
		case len(requests) > 0 && !d.oneIn(6):
			idle = 0
			h.reply(doc{requests[d.IntN(len(requests))]}, d)
		case strings.Contains(now.get("waits"), `"signal"`) && !d.oneIn(4):
			idle = 0
			h.api("POST /runs/"+run+"/signal", object{"name": "go"})
		case state == "waiting":
			idle++
			h.pass(time.Hour)
		case strings.Contains(now.String(), `"in_doubt"`) || now.at("children").v != nil && d.oneIn(3):
			h.pass(30 * time.Minute)
		}
	}
	return []string{"the run never ended: " + h.show(run).String()}
}

// reply may come too late, since the run goes on meanwhile. It does not wait for the call that it may send.
func (h *house) reply(request doc, d dice) {
	path := "POST /requests/" + request.get("id")
	switch choices, _ := request.at("choices").v.([]any); {
	case d.oneIn(8):
		h.api(path+"/deny", nil)
	case request.get("kind") == "approval":
		h.promptly(path+"/approve", nil)
	case choices != nil:
		h.promptly(path+"/answer", object{"value": choices[d.IntN(len(choices))]})
	default:
		h.api(path+"/answer", object{"value": "yes"})
	}
}

// promptly makes a request, and goes on without its answer if that takes long.
func (h *house) promptly(request string, body any) {
	answered, same := make(chan struct{}), h.as(h.token)
	go func() { same.api(request, body); close(answered) }()
	select {
	case <-answered:
	case <-time.After(50 * time.Millisecond):
	}
}

// site is one step of one run, as the log tells of it.
type site struct {
	// effect is its latest write, and outcome what is known of that.
	effect, outcome string
	// mayRepeat is set by a person's "retry", and excused by any answer about the step's fault.
	mayRepeat, excused, faulted bool
	state                       string
	starts                      int
}

// audit checks a tree's log against what Behest promises, and against what the till saw.
func audit(log doc, till *till) (broken []string) {
	till.mu.Lock()
	defer till.mu.Unlock()
	fail := func(format string, args ...any) { broken = append(broken, fmt.Sprintf(format, args...)) }
	sites := map[[2]string]*site{}
	at := func(run, step string) *site {
		if sites[[2]string{run, step}] == nil {
			sites[[2]string{run, step}] = &site{}
		}
		return sites[[2]string{run, step}]
	}
	// owed holds each run's compensations that have not begun, oldest first, and undone those that have.
	owed, undone, committed := map[string][]string{}, map[string][]string{}, map[string]bool{}
	type overtaking struct{ run, older, newer string }
	var overtakings []overtaking
	// below reports whether a compensation belongs to a step that met a fault, and that does not hold other.
	below := func(run, undo, other string) bool {
		for step := tree.ParentPath(undo); step != "" && !tree.Inside(other, step); step = tree.ParentPath(step) {
			if at(run, step).faulted {
				return true
			}
		}
		return false
	}
	for _, line := range log.v.([]any) {
		e := doc{line}
		run, op, state := e.get("run"), e.get("op"), e.get("state")
		step, _ := e.at("step").v.(string)
		s, isUndo := at(run, step), strings.Contains(step, "(compensate")
		switch e.get("kind") {
		case "call.intent":
			if till.decided[op]++; op == "till.find" {
				continue
			}
			again := e.get("effect") == s.effect
			if s.effect != "" && !s.mayRepeat && (again && !slices.Contains(resent, op) || !again && (s.outcome != "failed" || isUndo)) {
				fail("%s sent its write again unasked, at entry %s", step, e.get("seq"))
			}
			s.effect, s.outcome, s.mayRepeat, s.excused = e.get("effect"), "", false, false
		case "call.outcome":
			if e.get("effect") == s.effect {
				s.outcome = state
			}
		case "request.answered":
			s.mayRepeat = s.mayRepeat || e.get("payload.value") == "retry"
			s.excused = s.excused || e.at("effect").v == nil
		case "step.started":
			if s.starts++; isUndo && s.starts == 1 {
				i := slices.Index(owed[run], step)
				if i < 0 {
					fail("%s was not owed", step)
					continue
				}
				for _, newer := range owed[run][i+1:] {
					overtakings = append(overtakings, overtaking{run, step, newer})
				}
				owed[run], undone[run] = slices.Delete(owed[run], i, i+1), append(undone[run], step)
			}
			s.state = ""
		case "step.faulted", "step.ended":
			s.state, s.faulted, committed[run] = state, e.at("payload.fault").v != nil, committed[run] || e.at("payload.commit").v == true
			if undo, leaves := e.at("payload.undo.path").v.(string); leaves {
				owed[run] = append(slices.DeleteFunc(owed[run], func(inner string) bool { return tree.Inside(inner, step) && tree.ParentPath(inner) != step }), undo)
			}
		case "run.ended":
			doubt := e.get("payload.fault.kind") == "doubt"
			for key, s := range sites {
				if key[0] != run || e.at("by").v != nil {
					continue
				}
				compensated := slices.ContainsFunc(undone[run], func(undo string) bool { return tree.ParentPath(undo) == key[1] })
				if s.effect != "" && s.outcome == "" && !doubt && !s.excused && !compensated && !strings.Contains(key[1], "(compensate") {
					fail("%s ended as %s, and nobody knows what came of the write of %s", run, state, key[1])
				} else if s.starts > 0 && s.state == "" {
					fail("%s ended as %s while %s was under way", run, state, key[1])
				}
			}
			for _, undo := range undone[run] {
				if state == "done" && !below(run, undo, "") && at(run, tree.ParentPath(undo)).starts < 2 {
					fail("%s is done, though %s ran", run, undo)
				}
			}
			if state != "done" && !doubt && !committed[run] && e.at("by").v == nil && len(owed[run]) > 0 {
				fail("%s ended as %s without %v", run, state, owed[run])
			}
			for _, o := range overtakings {
				if o.run == run && !committed[run] && !below(run, o.older, o.newer) && at(run, tree.ParentPath(o.older)).starts < 2 && tree.ParentPath(o.older) != tree.ParentPath(o.newer) {
					fail("%s ran before %s", o.older, o.newer)
				}
			}
			overtakings = slices.DeleteFunc(overtakings, func(o overtaking) bool { return o.run == run })
		}
	}
	for op, arrived := range till.arrived {
		if arrived > till.decided[op] {
			fail("%s arrived %d times, after %d intents", op, arrived, till.decided[op])
		}
	}
	return broken
}

func brief(log doc) string {
	var text strings.Builder
	for _, line := range log.v.([]any) {
		for _, field := range []string{"seq", "run", "kind", "step", "op", "state", "by", "summary"} {
			if v := (doc{line}).at(field); v.v != nil {
				fmt.Fprintf(&text, "%.70s ", v)
			}
		}
		text.WriteByte('\n')
	}
	return text.String()
}

// A run may end over a write in doubt only once a person has been asked about that step, whatever is answered afterwards.
func TestTheAuditAllowsAnEndInDoubtOnlyAfterAnAnswer(t *testing.T) {
	about := func(kind string, fields object) object {
		fields["kind"] = kind
		fields["run"] = "run_a"
		fields["step"] = "pay"
		return fields
	}
	sent := about("call.intent", object{"op": "till.held", "effect": "eff_1"})
	retry := about("request.answered", object{"payload": object{"value": "retry"}})
	sentAgain := about("call.intent", object{"op": "till.held", "effect": "eff_2"})
	denied := about("request.answered", object{"effect": "eff_2"})
	ended := object{"kind": "run.ended", "run": "run_a", "state": "failed"}
	for _, row := range []struct {
		name   string
		log    []any
		broken int
	}{
		{"nobody was asked", []any{sent, ended}, 1},
		{"only another call was asked about", []any{sent, denied, ended}, 1},
		{"a person said retry, and the new call was denied", []any{sent, retry, denied, ended}, 0},
		{"the new call is in doubt too", []any{sent, retry, sentAgain, ended}, 1},
	} {
		if broken := audit(doc{row.log}, &till{decided: map[string]int{}}); len(broken) != row.broken {
			t.Errorf("%s: the audit found %q, want %d faults", row.name, broken, row.broken)
		}
	}
}
