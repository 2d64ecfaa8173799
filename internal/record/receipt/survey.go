package receipt

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Survey reads findings off a tree.
type Survey struct {
	Tree *tree.Tree
	Run  *tree.Run
	Now  time.Time
	// Receipt gathers them. Its Permits say what is ending.
	Receipt *entry.Receipt
}

// Note adds a finding.
func (s *Survey) Note(path, about, result, op, format string, args ...any) {
	s.Receipt.Findings = append(s.Receipt.Findings, entry.Finding{Path: path, About: about, Result: result, Op: op, Detail: fmt.Sprintf(format, args...), At: s.Now})
}

// Waiting notes all that the end of a whole run is about to stop. Call it before the end is recorded.
func (s *Survey) Waiting() {
	for _, run := range s.live() {
		if run != s.Run {
			s.Note(Delegated, run.ID, Stopped, "", "the child run %s was ended", run.ID)
		}
		for _, path := range slices.Sorted(maps.Keys(run.Steps)) {
			switch step := run.Steps[path]; {
			case step.State != tree.Running:
			case step.Fault != nil:
				s.Note(Scheduled, run.ID+" "+path, Stopped, "", "step %s is not tried again", path)
			case !step.Until.IsZero():
				s.Note(Scheduled, run.ID+" "+path, Stopped, "", "step %s will not wake at %s", path, step.Until.Format(time.RFC3339))
			case step.Signal != "":
				s.Note(Scheduled, run.ID+" "+path, Stopped, "", "step %s no longer waits for the signal %s", path, step.Signal)
			}
		}
		if run.Resume != nil && run.Detached {
			s.Note(Scheduled, run.ID, Stopped, "", "the task's resume command will not be started")
		}
	}
	for _, r := range tree.InOrder(s.Tree.Open) {
		if s.Tree.Runs[r.Run].Within(s.Run) {
			s.Dropped(r)
		}
	}
	for _, e := range tree.InOrder(s.Tree.Deferred) {
		if e.State == tree.Waiting && s.Tree.Runs[e.Run].Within(s.Run) && (e.Request == nil || e.Request.State != tree.Open) {
			s.Deferred(e)
		}
	}
}

// Deferred notes a call that is dropped while it waits for its upstream.
func (s *Survey) Deferred(e *tree.Effect) {
	s.Note(Queued, e.ID, Stopped, e.Op, "the call %s of %s, which waited for its upstream, was dropped%s", e.ID, e.Op, sentBefore(e))
}

// sentBefore is what must be added to the news that a call was dropped.
func sentBefore(e *tree.Effect) string {
	if !e.TurnedAway {
		return ""
	}
	return ", but " + tree.SentBefore.Message
}

// Dropped notes a request that is closed unanswered.
func (s *Survey) Dropped(r *tree.Request) {
	if r.Effect != nil && r.Effect.State == tree.Waiting {
		s.Note(Queued, r.ID, Stopped, r.Effect.Op, "the held call %s of %s was dropped with %s%s", r.Effect.ID, r.Effect.Op, r.ID, sentBefore(r.Effect))
	} else {
		s.Note(Queued, r.ID, Stopped, "", "the request %s was closed", r.ID)
	}
}

func (s *Survey) live() []*tree.Run {
	return slices.DeleteFunc(tree.InOrder(s.Tree.Live), func(r *tree.Run) bool { return !r.Within(s.Run) })
}

// Remaining notes what is left once the end is recorded: calls that have been sent, and processes.
func (s *Survey) Remaining() {
	permits := s.Receipt.Permits
	if permits != nil {
		lingers := slices.ContainsFunc(permits, func(name string) bool { return s.Run.Lingers(s.Run.Link.Grant.Find(name)) })
		s.Note(Grant, "", Stopped, "", "no call is allowed under %s after entry %d%s", Some(permits, ", "), s.Tree.Seq,
			map[bool]string{true: ", except to compensate a step that had begun"}[lingers])
		for _, run := range s.live()[min(1, len(s.live())):] {
			s.Note(Delegated, run.ID, Stopped, "", "the child run %s goes on, and has lost the same", run.ID)
		}
		if s.Run.Workflow != nil && !s.Run.WakeAt.IsZero() {
			s.Note(Scheduled, "", Stopped, "", "the run's timers go on, and what they begin is decided afresh")
		}
	} else {
		s.Note(Grant, "", Stopped, "", "no call is allowed after entry %d%s", s.Tree.Seq,
			map[bool]string{true: ", unless the run is resumed"}[s.Run.State() == tree.Failed])
		if kind, name, _ := strings.Cut(s.Run.Via, ":"); s.Run.Above == nil && name != "" {
			s.Note(map[string]string{"key": OtherGrants, "schedule": Scheduled}[kind], s.Run.Via, NotChecked, "",
				"the %s %s issued it, and can issue more until `behest %[1]s remove %[2]s`", kind, name)
		}
	}
	for _, e := range s.Tree.Outstanding(s.Run) {
		if permits == nil || slices.ContainsFunc(e.Intent.Uses, func(u decision.Use) bool { return u.Link == s.Run.ID && slices.Contains(permits, u.Permit) }) {
			s.Receipt.Findings = append(s.Receipt.Findings, s.call(e))
		}
	}
	for _, run := range tree.InOrder(s.Tree.Runs) {
		if run.Within(s.Run) {
			s.processes(run)
		}
	}
}

func (s *Survey) call(e *tree.Effect) entry.Finding {
	f := entry.Finding{Path: InFlight, About: e.ID, Op: e.Op, Result: Open, At: s.Now, Detail: e.ID + " of " + e.Op + " was already sent, and "}
	switch e.State {
	case tree.InFlight:
		f.Detail += "has no outcome yet"
	case tree.InDoubt:
		f.Detail += "nobody knows whether it happened"
	case tree.Done:
		f.Result, f.Detail = Stopped, f.Detail+"it happened"
	default:
		f.Result, f.Detail = Stopped, f.Detail+"it failed"
	}
	return f
}

func (s *Survey) processes(run *tree.Run) {
	fate := "goes on, with its folders and the other permits"
	if s.Receipt.Permits == nil {
		fate = "has not been reported as ended yet"
	}
	for _, path := range run.Programs() {
		s.Note(Sandboxes, run.ID+" "+path, Open, "", "the program of step %s %s", path, fate)
	}
	if run.Unconfined || run.Loose {
		s.Note(Sandboxes, run.ID+" unconfined", NotChecked, "", "the agent of %s is not confined, so only its calls through Behest are stopped", run.ID)
	} else if !run.Attached.IsZero() && !run.Detached {
		s.Note(Sandboxes, run.ID, Open, "", "the agent of %s %s", run.ID, fate)
	}
}

// Review brings the receipt's open calls, connections and processes up to date, and reports whether any has changed.
// Connections lists those that are still open, and is asked only if the receipt names one.
func (s *Survey) Review(connections func() []*tree.Effect) (changed bool) {
	connections = sync.OnceValue(connections)
	for i, f := range s.Receipt.Findings {
		id, path, _ := strings.Cut(f.About, " ")
		switch run := s.Tree.Runs[id]; {
		case f.Result != Open:
		case f.Path == InFlight:
			f = s.call(s.Tree.Effects[f.About])
		case f.Path == Connections && !slices.Contains(connections(), s.Tree.Effects[f.About]):
			f.Result, f.Detail = Stopped, connection(s.Tree.Effects[f.About])+" has been closed"
		case f.Path == Sandboxes && path == "" && run.Detached:
			f.Result, f.Detail = Stopped, "the agent of "+id+" has ended, with its sandbox"
		case f.Path == Sandboxes && path != "" && run.Steps[path].Launch == 0:
			f.Result, f.Detail = Stopped, "the program of step "+path+" has ended, with its sandbox"
		}
		if f.At = s.Now; f.Detail != s.Receipt.Findings[i].Detail {
			s.Receipt.Findings[i], changed = f, true
		}
	}
	return changed
}

// Denial finds the reason that denies a call because the survey's run, or one of its named permits, is over.
func (s *Survey) Denial(reasons []decision.Reason) (decision.Reason, bool) {
	for _, r := range reasons {
		over := r.Code == decision.CodeRevoked || r.Code == decision.CodeEnded
		named := s.Receipt.Permits == nil || slices.Contains(s.Receipt.Permits, r.Name)
		if r.Denies && r.Link == s.Run.ID && over && named {
			return r, true
		}
	}
	return decision.Reason{}, false
}
