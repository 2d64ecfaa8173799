package flow_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/load/config"
	"behest/internal/load/source"
	"behest/internal/load/task"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/record/tree/treetest"
	"behest/internal/run/flow"
)

// row is a task and its transcript. A line "EVENT => MOVES" gives something that happens outside, and every move that
// the workflow then makes, in order. See [player.happen] for the events. The first line has only moves.
type row struct{ name, task, transcript string }

const (
	root  = "run_t"
	child = "run_t_1"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func check(t *testing.T, rows []row) {
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			p := newPlayer(t, r.task)
			for _, line := range lines(r.transcript) {
				event, want, hasEvent := strings.Cut(line, "=>")
				if hasEvent {
					p.happen(strings.Fields(event))
				} else {
					want = line
				}
				if got := p.drive(); got != strings.TrimSpace(want) {
					t.Fatalf("at %q\nthe moves are %q", line, got)
				}
			}
		})
	}
}

// lines splits a transcript. A line that ends in a comma goes on in the next.
func lines(transcript string) []string {
	var all []string
	unfinished := ""
	for line := range strings.Lines(strings.TrimSpace(transcript)) {
		unfinished += strings.TrimSpace(line)
		if strings.HasSuffix(unfinished, ",") {
			unfinished += " "
			continue
		}
		all = append(all, unfinished)
		unfinished = ""
	}
	return all
}

// player records a workflow's moves in a real tree, and takes the part of the gate, of people and of the clock.
type player struct {
	*testing.T
	log  *treetest.Log
	tree *tree.Tree
	now  time.Time
}

func newPlayer(t *testing.T, workflow string) *player {
	config, err := config.Load(source.File{Path: "/home/behest.yaml", Text: []byte(`connectors: {shop: {mcp: {command: shop}}}`)}, "/home")
	if err != nil {
		t.Fatal(err)
	}
	catalog := func(connector string) ([]*operation.Spec, map[string]string, error) {
		var ops []*operation.Spec
		for _, name := range []string{"get", "put", "hold", "undo"} {
			ops = append(ops, &operation.Spec{Name: connector + "." + name, Traits: config.Connectors[connector].Traits(name)})
		}
		return ops, nil, nil
	}
	file := source.File{Path: "/tasks/task.yaml", Text: []byte(`{purpose: test, permits: [{op: "shop.*"}], ` + workflow + "}")}
	issued, err := task.Load(file, task.Given{}, task.Env{Config: config, Catalog: catalog, Now: start})
	if err != nil {
		t.Fatal(err)
	}
	log := treetest.New("t")
	log.Outlines = true
	p := &player{T: t, log: log, tree: log.Tree, now: start}
	p.append(entry.Subject{Kind: entry.RunIssued, By: "ann"}, issued)
	return p
}

func (p *player) run() *tree.Run { return p.tree.Runs[root] }

// append folds in an entry, with its payload as it would come back from the ledger.
func (p *player) append(s entry.Subject, payload any) {
	if s.Run == "" {
		s.Run = root
	}
	if err := p.log.Apply(&entry.Entry{Format: entry.Format, Tree: "t", Seq: p.tree.Seq + 1, At: p.now, Subject: s}, payload); err != nil {
		p.Fatal(err)
	}
}

// drive makes moves until none adds an entry, and lists them, with the time at which the run then wants waking.
func (p *player) drive() string {
	var made []string
	for {
		before := p.tree.Seq
		moves, wake := flow.Next(p.tree, p.run(), p.now)
		p.checkParts(moves)
		for _, move := range moves {
			made = append(made, p.make(move))
		}
		if p.tree.Seq > 500 {
			p.Fatalf("the workflow never rests: %v", made[:20])
		}
		if p.tree.Seq != before {
			continue
		}
		if !wake.IsZero() {
			made = append(made, "wake in "+value.FormatDuration(wake.Sub(p.now)))
		}
		return strings.Join(made, ", ")
	}
}

// checkParts holds a walk that is cut short to the first moves of the whole walk, since a replay makes only whole ones.
func (p *player) checkParts(whole []flow.Move) {
	for n := 1; n <= len(whole); n++ {
		part, _, cut := flow.NextPart(p.tree, p.run(), p.now, flow.Part{Enough: func(moves, _ int) bool { return moves >= n }})
		if len(part) != n || !cut && n < len(whole) {
			p.Fatalf("asked for %d of %d moves, it gives %d, and cut is %v", n, len(whole), len(part), cut)
		}
		for i, move := range part {
			if move.Step != whole[i].Step || value.Text(move.Payload()) != value.Text(whole[i].Payload()) {
				p.Fatalf("move %d of a part is at %s, and of the whole at %s", i, move.Step, whole[i].Step)
			}
		}
	}
}

// make carries out a move, and puts it into words.
func (p *player) make(move flow.Move) string {
	s := move.Subject
	switch work := move.Work.(type) {
	case *flow.Append:
		p.append(s, work.Payload)
		return describe(s, work.Payload)
	case *flow.Call:
		p.call(s, work)
		return fmt.Sprintf("%s calls %s%s", s.Step, strings.TrimPrefix(work.Op, "shop."), words(work.Args.V))
	case *flow.Ask:
		p.ask(s, work.Asked)
		if work.Asked.Choices == nil {
			return s.Step + " asks " + work.Asked.Question
		}
		choices := strings.Join(work.Asked.Choices, "/")
		if strings.Contains(work.Asked.Question, "a retry may repeat") {
			return s.Step + " warns and asks " + choices
		}
		return s.Step + " asks " + choices
	case *flow.Withdraw:
		p.close(work.Request, "closed", decision.CodeEnded)
		return s.Step + " withdraws"
	case *flow.Spawn:
		s.Kind, s.Run = entry.RunIssued, child
		p.append(s, &entry.Issued{Grant: p.run().Grant, Child: work.Child})
		return s.Step + " spawns" + words(work.Proposed.V)
	case *flow.Invoke:
		return s.Step + " needs its runner"
	case *flow.Launch:
		s.Kind = entry.ProcessStarted
		p.append(s, &entry.Process{})
		return s.Step + " launches " + string(work.File)
	case *flow.Supervise:
		if work.Stop {
			return s.Step + " is to be stopped"
		}
		return s.Step + " runs"
	}
	return fmt.Sprintf("unknown work %T", move.Work)
}

func describe(s entry.Subject, payload any) string {
	name := s.Step
	if name == "" {
		name = "RUN"
	}
	switch payload := payload.(type) {
	case *entry.Started:
		return "start " + name + faultWords(payload.Fault)
	case *entry.Ended:
		if s.Kind == entry.StepFaulted {
			return name + " faults" + faultWords(payload.Fault)
		}
		if payload.Result != nil {
			return name + " " + s.State + words(payload.Result.V)
		}
		return name + " " + s.State + faultWords(payload.Fault)
	}
	return name + " " + string(s.Kind)
}

// words is a value as JSON without quotes, or nothing for an empty one.
func words(v any) string {
	text := value.Text(v)
	if text == "null" || text == "{}" {
		return ""
	}
	return " " + strings.ReplaceAll(text, `"`, "")
}

func faultWords(f *act.Fault) string {
	if f == nil {
		return ""
	}
	return " (" + strings.TrimSpace(f.Kind+" "+f.Code) + ")"
}

// call sends a call, but holds one of shop.hold for approval.
func (p *player) call(s entry.Subject, call *flow.Call) {
	s.Kind, s.Op, s.Effect = entry.CallIntent, call.Op, entry.ID("eff", "t", len(p.tree.Effects)+1)
	decided := &entry.Decided{Effect: operation.Irreversible}
	switch call.Op {
	case "shop.get":
		decided.Effect = operation.Read
	case "shop.hold":
		s.Kind = entry.CallHeld
	}
	p.append(s, decided)
	if s.Kind == entry.CallHeld {
		p.ask(s, &entry.Asked{Kind: "approval"})
	}
}

func (p *player) ask(s entry.Subject, asked *entry.Asked) {
	s.Kind, s.Request = entry.RequestOpened, entry.ID("req", "t", len(p.tree.Requests)+1)
	p.append(s, asked)
}

// close ends a request with no yes, and drops the call that it held.
func (p *player) close(r *tree.Request, state tree.RequestState, why decision.Code) {
	if state == "denied" {
		p.append(entry.Subject{Kind: entry.RequestAnswered, Request: r.ID, State: string(state)}, &entry.Answered{Verdict: entry.Deny})
	} else {
		p.append(entry.Subject{Kind: entry.RequestClosed, Request: r.ID, State: string(state)}, nil)
	}
	if r.Effect != nil {
		dropped := &entry.Dropped{Reasons: []decision.Reason{{Code: why}}}
		p.append(entry.Subject{Kind: entry.CallDropped, Effect: r.Effect.ID, State: "denied"}, dropped)
	}
}

// happen records an event: its verb, the step that it is about, and a JSON value.
func (p *player) happen(event []string) {
	verb, args := event[0], event[1:]
	switch verb {
	case "after":
		d, err := value.ParseDuration(args[0])
		if err != nil {
			p.Fatal(err)
		}
		p.now = p.now.Add(d)
	case "cancel":
		p.append(entry.Subject{Kind: entry.RunStopping, State: "cancelled"}, &entry.Ended{})
	case "resume":
		p.append(entry.Subject{Kind: entry.RunResumed}, nil)
	case "signal":
		p.append(entry.Subject{Kind: entry.RunSignalled}, &entry.Signalled{Name: args[0], Data: p.parse(args[1:])})
	case "child":
		p.append(entry.Subject{Kind: entry.RunEnded, Run: child, State: args[0]}, &entry.Ended{Result: &origin.Value{V: p.parse(args[1:])}})
	case "child-writes":
		p.call(entry.Subject{Run: child}, &flow.Call{Op: "shop.put"})
	case "answer":
		answer := entry.Subject{Kind: entry.RequestAnswered, Request: p.request().ID, State: "answered"}
		p.append(answer, &entry.Answered{Verdict: entry.Reply, Value: p.parse(args)})
	case "refuse":
		p.close(p.request(), "denied", decision.CodeRefused)
	case "lapse":
		p.close(p.request(), "lapsed", decision.CodeLapsed)
	default:
		p.happenToStep(verb, args[0], p.parse(args[1:]))
	}
}

func (p *player) happenToStep(verb, path string, v any) {
	about := func(kind entry.Kind, state string) entry.Subject {
		s := entry.Subject{Kind: kind, Step: path, State: state}
		if effect := p.run().Steps[path].Effect; effect != nil {
			s.Effect = effect.ID
		}
		return s
	}
	switch verb {
	case "ok":
		external := operation.Provenance{Origins: []string{"external"}}
		if v == nil {
			v = map[string]any{}
		}
		p.append(about(entry.CallOutcome, "done"), &entry.Outcome{Result: operation.Result{Structured: v}, Provenance: external})
	case "error", "unproven-error":
		p.append(about(entry.CallOutcome, "failed"), &entry.Outcome{Result: operation.Failure("no"), Unproven: verb != "error"})
	case "doubt":
		p.append(about(entry.CallDoubt, "closed"), &entry.Dropped{})
	case "doubt-to-compensate":
		s := about(entry.CallDoubt, "closed")
		s.Codes = []string{act.Compensate}
		p.append(s, &entry.Dropped{})
	case "outage":
		p.append(about(entry.CallDeferred, ""), &entry.Decided{})
	case "admit":
		p.append(about(entry.StepAdmitted, ""), &entry.Admitted{})
	case "program-calls":
		p.call(entry.Subject{Step: path}, &flow.Call{Op: "shop." + v.(string)})
	case "exit":
		p.append(about(entry.ProcessEnded, "done"), &entry.Ended{Result: &origin.Value{V: v}})
	case "stopped":
		p.append(about(entry.ProcessEnded, "waiting"), &entry.Ended{})
	default:
		p.Fatalf("there is no event %q", verb)
	}
}

// request is the only open one.
func (p *player) request() *tree.Request {
	open := tree.InOrder(p.tree.Open)
	if len(open) != 1 {
		p.Fatalf("%d requests are open", len(open))
	}
	return open[0]
}

// parse reads JSON, or else a bare word.
func (p *player) parse(text []string) any {
	if len(text) == 0 {
		return nil
	}
	if v, err := value.Parse([]byte(strings.Join(text, " "))); err == nil {
		return v
	}
	return text[0]
}
