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
	finding := entry.Finding{Path: path, About: about, Result: result, Op: op, Detail: fmt.Sprintf(format, args...), At: s.Now}
	s.Receipt.Findings = append(s.Receipt.Findings, finding)
}

// Waiting notes all that the end of a whole run is about to stop. Call it before the end is recorded.
func (s *Survey) Waiting() {
	for _, run := range s.live() {
		if run != s.Run {
			s.Note(Delegated, run.ID, Stopped, "", "the child run %s was ended", run.ID)
		}
		for _, path := range slices.Sorted(maps.Keys(run.Steps)) {
			switch step := run.Steps[path]; {
			case step.State != tree.StepRunning:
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
		if e.State == tree.EffectWaiting && s.Tree.Runs[e.Run].Within(s.Run) && (e.Request == nil || e.Request.State != tree.RequestOpen) {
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
	if r.Effect != nil && r.Effect.State == tree.EffectWaiting {
		s.Note(Queued, r.ID, Stopped, r.Effect.Op, "the held call %s of %s was dropped with %s%s",
			r.Effect.ID, r.Effect.Op, r.ID, sentBefore(r.Effect))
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
		s.permitsEnded()
	} else {
		s.grantEnded()
	}
	underEnded := func(u decision.Use) bool { return u.Link == s.Run.ID && slices.Contains(permits, u.Permit) }
	for _, e := range s.Tree.Outstanding(s.Run) {
		if permits == nil || slices.ContainsFunc(e.Intent.Uses, underEnded) {
			s.Receipt.Findings = append(s.Receipt.Findings, s.call(e))
		}
	}
	for _, run := range tree.InOrder(s.Tree.Runs) {
		if run.Within(s.Run) {
			s.processes(run)
		}
	}
}

// permitsEnded notes what the end of named permits means for the run, which goes on.
func (s *Survey) permitsEnded() {
	permits := s.Receipt.Permits
	var except string
	if slices.ContainsFunc(permits, func(name string) bool { return s.Run.MayStillCompensate(s.Run.Link.Grant.Find(name)) }) {
		except = ", except to compensate a step that had begun"
	}
	s.Note(Grant, "", Stopped, "", "no call is allowed under %s after entry %d%s", Some(permits, ", "), s.Tree.Seq, except)
	for _, run := range s.live() {
		if run != s.Run {
			s.Note(Delegated, run.ID, Stopped, "", "the child run %s goes on, and has lost the same", run.ID)
		}
	}
	if s.Run.Workflow != nil && !s.Run.WakeAt.IsZero() {
		s.Note(Scheduled, "", Stopped, "", "the run's timers go on, and what they begin is decided afresh")
	}
}

// grantEnded notes the end of the whole grant, and any key or schedule that could issue another.
func (s *Survey) grantEnded() {
	var unless string
	if s.Run.State() == tree.RunFailed {
		unless = ", unless the run is resumed"
	}
	s.Note(Grant, "", Stopped, "", "no call is allowed after entry %d%s", s.Tree.Seq, unless)
	kind, name, _ := strings.Cut(s.Run.Via, ":")
	if s.Run.Above != nil || name == "" {
		return
	}
	path := map[string]string{"key": OtherGrants, "schedule": Scheduled}[kind]
	s.Note(path, s.Run.Via, NotChecked, "", "the %s %s issued it, and can issue more until `behest %[1]s remove %[2]s`", kind, name)
}

func (s *Survey) call(e *tree.Effect) entry.Finding {
	f := entry.Finding{Path: InFlight, About: e.ID, Op: e.Op, Result: Open, At: s.Now, Detail: e.ID + " of " + e.Op + " was already sent, and "}
	switch e.State {
	case tree.EffectInFlight:
		f.Detail += "has no outcome yet"
	case tree.EffectInDoubt:
		f.Detail += "nobody knows whether it happened"
	case tree.EffectDone:
		f.Result = Stopped
		f.Detail += "it happened"
	default:
		f.Result = Stopped
		f.Detail += "it failed"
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
	if run.Unconfined || run.RanUnconfined {
		s.Note(Sandboxes, run.ID+" unconfined", NotChecked, "", "the agent of %s is not confined, so only its calls through Behest are stopped",
			run.ID)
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
			f.Result = Stopped
			f.Detail = connection(s.Tree.Effects[f.About]) + " has been closed"
		case f.Path == Sandboxes && path == "" && run.Detached:
			f.Result = Stopped
			f.Detail = "the agent of " + id + " has ended, with its sandbox"
		case f.Path == Sandboxes && path != "" && run.Steps[path].Launch == 0:
			f.Result = Stopped
			f.Detail = "the program of step " + path + " has ended, with its sandbox"
		}
		if f.Detail != s.Receipt.Findings[i].Detail {
			f.At = s.Now
			s.Receipt.Findings[i] = f
			changed = true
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
