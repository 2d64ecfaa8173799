package tree_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/record/tree/treetest"
)

// This file holds the words in which the tables are written: entries to fold, and facts to read from the result.

const (
	root  = "run_t"
	child = "run_t_1"
	role  = "role:clerk"
	day   = 24 * time.Hour
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// line is one entry of a history or, with no kind, time that passes.
type line struct {
	entry.Subject
	payload any
	wait    time.Duration
}

type (
	history []line
	// facts holds the expected answers, each under the name of one of [readers] and its argument, such as "call a".
	facts map[string]string
	row   struct {
		name    string
		history history
		want    facts
	}
)

// check folds each history twice: from whole payloads, and from outlines.
func check(t *testing.T, rows []row) {
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			for _, outlines := range []bool{false, true} {
				log := treetest.New("t")
				log.Outlines = outlines
				if err := play(log, r.history); err != nil {
					t.Fatal(err)
				}
				for fact, want := range r.want {
					name, arg, _ := strings.Cut(fact, " ")
					if got := show(readers[name](log.Tree, arg)); got != want {
						t.Errorf("%s is %q, want %q (from outlines: %t)", fact, got, want, outlines)
					}
				}
			}
		})
	}
}

func fold(h history) (*tree.Tree, error) {
	log := treetest.New("t")
	return log.Tree, play(log, h)
}

// play applies a history. The tree ends at the last line's time, so a closing wait sets the time at which facts are read.
func play(log *treetest.Log, h history) error {
	now := start
	for _, l := range h {
		now = now.Add(l.wait)
		if l.Kind == "" {
			continue
		}
		e := &entry.Entry{Format: entry.Format, Tree: "t", Seq: log.Tree.Seq + 1, At: now, Subject: l.Subject}
		if err := log.Apply(e, l.payload); err != nil {
			return err
		}
	}
	log.Tree.At = now
	return nil
}

// show writes a time as its distance from the start, and a list as words.
func show(v any) string {
	switch v := v.(type) {
	case time.Time:
		if v.IsZero() {
			return "never"
		}
		return show(v.Sub(start))
	case time.Duration:
		return value.FormatDuration(v)
	case []string:
		return strings.Join(v, " ")
	case *tree.Effect:
		if v == nil {
			return "none"
		}
		return v.ID
	}
	return fmt.Sprint(v)
}

func keys[T any](m map[string]T) []string { return slices.Sorted(maps.Keys(m)) }

func runOf(t *tree.Tree, id string) *tree.Run {
	if id == "" {
		return t.Runs[root]
	}
	return t.Runs[id]
}

func spent(t *tree.Tree, link, meter string) any {
	return t.Usage(link).Meters[meter].Since(time.Time{})
}

var readers = map[string]func(t *tree.Tree, arg string) any{
	"live":      func(t *tree.Tree, _ string) any { return keys(t.Live) },
	"open":      func(t *tree.Tree, _ string) any { return keys(t.Open) },
	"notices":   func(t *tree.Tree, _ string) any { return keys(t.Notices) },
	"unsettled": func(t *tree.Tree, _ string) any { return keys(t.Unsettled) },
	"deferred":  func(t *tree.Tree, _ string) any { return keys(t.Deferred) },
	"due":       func(t *tree.Tree, _ string) any { return t.Due() },
	"erase":     func(t *tree.Tree, _ string) any { return t.EraseAt() },
	"busy":      func(t *tree.Tree, _ string) any { return t.Busy() },
	"origins":   func(t *tree.Tree, _ string) any { return t.Origins.Classes() },
	"domains":   func(t *tree.Tree, _ string) any { return t.Domains },
	"age":       func(t *tree.Tree, _ string) any { return t.Age(t.Origins, t.At) },
	"signals":   func(t *tree.Tree, name string) any { return len(t.Signals[name]) },
	"receipts":  func(t *tree.Tree, _ string) any { return len(t.Receipts) },

	"run":           func(t *tree.Tree, id string) any { return runOf(t, id).State() },
	"purpose":       func(t *tree.Tree, id string) any { return runOf(t, id).Purpose },
	"suspended":     func(t *tree.Tree, id string) any { return runOf(t, id).Suspended() },
	"happened":      func(t *tree.Tree, id string) any { return keys(runOf(t, id).Link.Happened) },
	"abandon":       func(t *tree.Tree, id string) any { return runOf(t, id).AbandonAt() },
	"resumable":     func(t *tree.Tree, id string) any { return runOf(t, id).Resumable() },
	"end-processes": func(t *tree.Tree, id string) any { return runOf(t, id).ProcessesMustEnd(t.At) },
	"programs":      func(t *tree.Tree, id string) any { return runOf(t, id).Programs() },
	"to-retry":      func(t *tree.Tree, id string) any { return runOf(t, id).FailedSteps() },
	"late-failure":  func(t *tree.Tree, id string) any { return runOf(t, id).LateSuccess() },
	"unknown-write": func(t *tree.Tree, id string) any { return t.UnsettledWrite(runOf(t, id)) },
	"ran-out":       func(t *tree.Tree, id string) any { return runOf(t, id).ExpiredWhileAsking },
	"undo": func(t *tree.Tree, id string) any {
		var paths []string
		for u := range runOf(t, id).Undo.Inside("") {
			paths = append([]string{u.Path}, paths...)
		}
		return paths
	},

	"step":      func(t *tree.Tree, path string) any { return t.Runs[root].Steps[path].State },
	"result":    func(t *tree.Tree, path string) any { return value.Text(t.Runs[root].Steps[path].Result().V) },
	"wrote":     func(t *tree.Tree, path string) any { return t.Runs[root].Steps[path].Wrote },
	"ran":       func(t *tree.Tree, path string) any { return t.Runs[root].Steps[path].Ran },
	"seen":      func(t *tree.Tree, path string) any { return t.Runs[root].Steps[path].Seen.Classes() },
	"resumed":   func(t *tree.Tree, path string) any { return t.Runs[root].Steps[path].Resumed },
	"faulted":   func(t *tree.Tree, path string) any { return t.Runs[root].Steps[path].Fault != nil },
	"exited":    func(t *tree.Tree, path string) any { return t.Runs[root].Steps[path].Exit != nil },
	"trail":     func(t *tree.Tree, path string) any { return len(t.Runs[root].Steps[path].Trail) },
	"relied-on": func(t *tree.Tree, path string) any { return t.Runs[root].ReliesOn(path) },
	"items": func(t *tree.Tree, path string) any {
		s := t.Runs[root].Steps[path]
		return fmt.Sprintf("%d begun, %v active, %d failed", s.Begun, s.Active, s.Failures)
	},

	"call":        func(t *tree.Tree, id string) any { return t.Effects[id].State },
	"sends":       func(t *tree.Tree, id string) any { return t.Effects[id].Sends },
	"rejections":  func(t *tree.Tree, id string) any { return t.Effects[id].Rejections },
	"stalled":     func(t *tree.Tree, id string) any { return t.Effects[id].Stalled },
	"held":        func(t *tree.Tree, id string) any { return t.Effects[id].Held },
	"late":        func(t *tree.Tree, id string) any { return t.Effects[id].Late },
	"undelivered": func(t *tree.Tree, id string) any { return t.Effects[id].Undelivered },
	"abandoned":   func(t *tree.Tree, id string) any { return t.Abandoned(t.Effects[id]) },
	"check":       func(t *tree.Tree, id string) any { return t.Effects[id].Check },
	"maybe-sent":  func(t *tree.Tree, id string) any { return t.Effects[id].DroppedAfterSend() },
	"approvals": func(t *tree.Tree, id string) any {
		return fmt.Sprintf("%d, %d unspent", len(t.Effects[id].Approvals), len(t.Effects[id].Unspent))
	},
	// What the payment with this key, or with no key, would be a repeat of, under a once_within of one hour.
	"repeats": func(t *tree.Tree, key string) any {
		return t.Runs[root].Earlier(key, tree.Fingerprint("bank.pay", payment().Call.Args), time.Hour, t.At)
	},

	"request":         func(t *tree.Tree, id string) any { return t.Requests[id].State },
	"closed-by":       func(t *tree.Tree, id string) any { return t.Requests[id].Last().By },
	"needs-no-answer": func(t *tree.Tree, id string) any { return t.MayNeedNoAnswer(t.Requests[id]) },
	"expired-since":   func(t *tree.Tree, id string) any { return t.Requests[id].ExpiredSinceHeld(t.Runs[root], t.At) },
	"wants-permit":    func(t *tree.Tree, id string) any { return t.Requests[id].WantsPermit() },
	"still-asks":      func(t *tree.Tree, id string) any { return t.Requests[id].StillAsks(t.Runs[root], t.At) },

	"task": func(t *tree.Tree, meter string) any { return spent(t, root, meter) },
	"role": func(t *tree.Tree, meter string) any { return spent(t, role, meter) },
	"uses": func(t *tree.Tree, permit string) any { return t.Usage(root).Of(permit).Count },
	"sum":  func(t *tree.Tree, permit string) any { return t.Usage(root).Of(permit).Sums["all"] },
	"max":  func(t *tree.Tree, meter string) any { return t.Runs[root].Link.Grant.Budget[meter].Max },
	"why":  func(t *tree.Tree, permit string) any { return t.Usage(root).Of(permit).Suspension.Why },
	"permit": func(t *tree.Tree, name string) any {
		link := t.Runs[root].Link
		return link.State(link.Grant.Find(name), t.At)
	},
	"times": func(t *tree.Tree, name string) any { return t.Runs[root].Link.Grant.Find(name).Times },
}

func after(d time.Duration) line { return line{wait: d} }

func record(kind entry.Kind, state string, payload any) line {
	return line{Subject: entry.Subject{Kind: kind, Run: root, State: state}, payload: payload}
}

func (l line) inChild() line              { l.Run = child; return l }
func (l line) at(step string) line        { l.Step = step; return l }
func (l line) by(person string) line      { l.By = person; return l }
func (l line) about(effect string) line   { l.Effect = effect; return l }
func (l line) coded(codes ...string) line { l.Codes = codes; return l }

// issued starts a run whose one permit, pay, expires after a day. It has 100 EUR, and is abandoned after 30 dormant days.
func issued(options ...func(*entry.Issued)) line {
	task := &entry.Issued{Purpose: "pay", Abandon: 30 * day, Grant: &grant.Grant{
		Permits: []*grant.Permit{{Name: "pay", Ops: []string{"bank.pay"}, Writes: true}},
		Budget:  grant.Budget{"EUR": {Max: value.Int(100)}},
		Clocks:  grant.Clocks{Expires: day},
	}}
	for _, option := range options {
		option(task)
	}
	return record(entry.RunIssued, "", task).by("ann")
}

func workflow(i *entry.Issued)   { i.Workflow = &act.Workflow{} }
func below(i *entry.Issued)      { i.Parent = root }
func retained(i *entry.Issued)   { i.Retain = 7 * day }
func resuming(i *entry.Issued)   { i.Resume = []string{"agent"} }
func sandboxed(i *entry.Issued)  { i.Sandbox = &act.Sandbox{} }
func idling(i *entry.Issued)     { i.Grant.Permits[0].Idle = time.Hour }
func listening(i *entry.Issued)  { i.Signals = []string{"paid"} }
func offeredAct(i *entry.Issued) { i.Call = &entry.Call{} }

func ended(state string) line { return record(entry.RunEnded, state, &entry.Ended{}) }

func endedIn(fault string) line {
	return record(entry.RunEnded, "failed", &entry.Ended{Fault: &act.Fault{Kind: fault}})
}

func signalled(via string) line {
	return record(entry.RunSignalled, "", &entry.Signalled{Name: "paid", Via: via})
}

var (
	waiting      = record(entry.RunWaiting, "", nil)
	resumed      = record(entry.RunResumed, "", nil)
	agentStarted = record(entry.ProcessStarted, "", &entry.Process{})
	agentExited  = record(entry.ProcessEnded, "", &entry.Ended{})
	renewed      = record(entry.GrantRenewed, "", &entry.Renewed{Permits: []string{"pay"}})
)

func suspended(why string) line {
	return record(entry.GrantSuspended, "", &entry.Stopped{Permits: []string{"pay"}, Whole: true, Why: why})
}

func started(path string) line { return record(entry.StepStarted, "", &entry.Started{}).at(path) }

func done(path string) line { return record(entry.StepEnded, "done", &entry.Ended{}).at(path) }

func faulted(path string) line {
	return record(entry.StepFaulted, "", &entry.Ended{Fault: &act.Fault{Kind: act.Failure}}).at(path)
}

func failed(path string) line {
	return record(entry.StepEnded, "failed", &entry.Ended{Fault: &act.Fault{Kind: act.Failure}}).at(path)
}

// undoable ends a step that leaves the compensation PATH.undo.
func undoable(path string) line {
	return record(entry.StepEnded, "done", &entry.Ended{Undo: &entry.Undo{Path: path + ".undo"}}).at(path)
}

func undoing(path string) line {
	return record(entry.StepStarted, "", &entry.Started{AsOf: start}).at(path + ".undo")
}

func committed(path string) line {
	return record(entry.StepEnded, "done", &entry.Ended{Commit: true}).at(path)
}

func euros(n int64) []operation.Charge {
	return []operation.Charge{{Meter: "EUR", Amount: value.Int(n)}}
}

// payment is the decision on a write that costs the role and the task 30 EUR, and is in doubt after a minute.
func payment(options ...func(*entry.Decided)) *entry.Decided {
	d := &entry.Decided{
		Call:     &entry.Call{Args: map[string]any{"to": "bob"}},
		Effect:   operation.Irreversible,
		Deadline: start.Add(time.Minute),
	}
	d.Charges = euros(30)
	d.Uses = []decision.Use{{Link: role, Permit: "any"}, {Link: root, Permit: "pay", SumKey: "all", Sum: new(value.Int(30))}}
	for _, option := range options {
		option(d)
	}
	return d
}

func read(d *entry.Decided)      { d.Effect = operation.Read }
func afresh(d *entry.Decided)    { d.Afresh = true }
func kept(d *entry.Decided)      { d.Kept = true }
func keyed(d *entry.Decided)     { d.Call.Key = "k" }
func verifying(d *entry.Decided) { d.Call.Verifies = "a" }
func heldFirst(d *entry.Decided) { d.HeldAt = start }
func forBudget(d *entry.Decided) { d.Reasons = []decision.Reason{{Code: decision.CodeAttention}} }

// call is an entry about the call a.
func call(kind entry.Kind, state string, payload any) line {
	l := record(kind, state, payload).about("a")
	l.Op = "bank.pay"
	return l
}

func sent(options ...func(*entry.Decided)) line {
	return call(entry.CallIntent, "", payment(options...))
}

func held(options ...func(*entry.Decided)) line { return call(entry.CallHeld, "", payment(options...)) }

func denied(options ...func(*entry.Decided)) line {
	return call(entry.CallDenied, "", payment(options...))
}

func deferred(options ...func(*entry.Decided)) line {
	return call(entry.CallDeferred, "", payment(options...))
}

func outcome(state string, o entry.Outcome) line { return call(entry.CallOutcome, state, &o) }

var (
	succeeded = outcome("done", entry.Outcome{
		Result:     operation.Result{Structured: "paid"},
		Provenance: operation.Provenance{Origins: []string{"external"}, Domains: []string{"bank"}},
	})
	errored     = outcome("failed", entry.Outcome{Result: operation.Failure("no")})
	unproven    = outcome("failed", entry.Outcome{Result: operation.Failure("no"), Unproven: true})
	notHappened = outcome("failed", entry.Outcome{Void: true})
	// A person who is no owner says that the call did not happen.
	disowned  = outcome("failed", entry.Outcome{Void: true, RolesKeep: true}).by("bob")
	doubted   = call(entry.CallDoubt, "", &entry.Dropped{Next: start.Add(time.Hour)})
	givenUp   = call(entry.CallDoubt, "closed", &entry.Dropped{})
	dropped   = call(entry.CallDropped, "denied", &entry.Dropped{})
	delivered = call(entry.CallDelivered, "", nil)
	refunded  = call(entry.CallRefunded, "", &entry.Refund{}).by("ann")
	late      = call(entry.CallLate, "done", &entry.Outcome{})
	recharged = call(entry.CallLate, "done", &entry.Outcome{Recharged: &entry.Charged{Charges: euros(30), Uses: payment().Uses}})
)

// asked opens the request q, which lapses after three days.
func asked(kind string, codes ...decision.Code) line {
	request := &entry.Asked{Kind: entry.RequestKind(kind), Lapses: start.Add(3 * day)}
	for _, code := range codes {
		request.Reasons = append(request.Reasons, decision.Reason{Code: code, Link: root, Name: "pay", Message: string(code)})
	}
	l := record(entry.RequestOpened, "", request)
	l.Request = "q"
	return l
}

func answered(verdict, state string) line {
	l := record(entry.RequestAnswered, state, &entry.Answered{Verdict: verdict}).by("ann")
	l.Request = "q"
	return l
}

func closed(state string) line {
	l := record(entry.RequestClosed, state, nil)
	l.Request = "q"
	return l
}

func gave(path string, v any) line {
	return record(entry.StepEnded, "done", &entry.Ended{Result: &origin.Value{V: v}}).at(path)
}
