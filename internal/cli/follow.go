package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"time"

	"behest/internal/audit/report"
	"behest/internal/door/api/client"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

const (
	// followWaitSeconds is how long one request for new entries may wait.
	followWaitSeconds = 30
	// stopNoticeTime lets a server that is stopping withdraw its address, which tells that from a crash.
	stopNoticeTime = 500 * time.Millisecond
)

// follower shows a run as it goes, and puts its questions to whoever is at the terminal.
type follower struct {
	*app
	run string
	// after is the seq of the last entry that has been read.
	after    int64
	progress *progress
	// shown holds the requests and the waits already shown.
	shown map[string]bool
	// hadLastAgent is set for a profile's run, which `behest resume` cannot give an agent that is set up.
	hadLastAgent bool
	// interrupted ends the following, and not the run.
	interrupted chan os.Signal

	// typed gives the lines typed at the terminal, and is nil until a first prompt.
	typed chan string
	// asking is the request that those lines answer, and form what has been typed so far for its fields.
	asking *sheet
	form   []string
	// pages holds what is still to be shown of it, before the question is put.
	pages *pager
}

func (a *app) newFollower(run string) *follower {
	return &follower{app: a, run: run, progress: newProgress(), shown: map[string]bool{}, interrupted: make(chan os.Signal, 1)}
}

// follow shows a run until it ends or, with noWait, until it has to wait.
func (a *app) follow(run report.Run, noWait bool) error {
	if !a.json {
		linef(a.errs, "%s: %s", run.Run, run.Purpose)
	}
	if run.EndedAt.IsZero() {
		paused := a.sayIfPaused(run.Run + " waits for `behest unpause`")
		if paused && noWait {
			a.presentOnlyJSON(run)
			return exitWaiting
		}
	}
	f := a.newFollower(run.Run)
	signal.Notify(f.interrupted, os.Interrupt)
	defer signal.Stop(f.interrupted)
	return f.loop(run, noWait)
}

// sayIfPaused reports whether the server is paused. If so, it tells the person that, and what follows from it.
func (a *app) sayIfPaused(consequence string) bool {
	status, err := a.api.Status()
	if err != nil || !status.Paused {
		return false
	}
	linef(a.errs, "The server is paused, so %s.", consequence)
	if status.WhyPaused != "" {
		linef(a.errs, "It paused because %s.", status.WhyPaused)
	}
	return true
}

func (f *follower) loop(run report.Run, noWait bool) error {
	interactive := isTerminal(f.stdin) && isTerminal(os.Stderr)
	waitSeconds := 0
	for {
		latest, err := f.refresh(run, waitSeconds)
		switch {
		case errors.Is(err, client.ErrUnreachable):
			if err := f.reconnect(err); err != nil {
				return err
			}
			// The entry that ended the run may be the last thing that a lost server sent, so look before waiting again.
			waitSeconds = 0
			continue
		case errors.Is(err, exitWaiting):
			linef(f.errs, "")
			linef(f.errs, "%s goes on; `behest show %[1]s` says where it stands, and `behest cancel %[1]s` ends it.", f.run)
			f.presentOnlyJSON(run)
			return err
		case err != nil:
			return err
		}
		run = latest
		waitSeconds = followWaitSeconds
		if run.SetAside && run.Live() {
			f.presentOnlyJSON(run)
			linef(f.errs, "%s cannot go on: %s.", f.run, run.Stuck)
			return exitWaiting
		}
		ended := !run.EndedAt.IsZero() || run.Erased
		if ended || noWait && run.State == string(tree.RunWaiting) {
			f.showRemaining()
			return f.summarize(run)
		}
		if !noWait {
			f.showWaits(run)
			f.showRequests(run, interactive)
		}
	}
}

// refresh shows the next page of entries, and reads the run again unless it has waited for them and they change nothing.
func (f *follower) refresh(run report.Run, waitSeconds int) (report.Run, error) {
	changed, err := f.advance(waitSeconds)
	if err != nil {
		return run, err
	}
	if !changed && waitSeconds > 0 {
		return run, nil
	}
	return f.api.Run(f.run)
}

// advance shows the next page of entries, answering at the terminal meanwhile.
// It reports whether the run's state or requests may have changed.
func (f *follower) advance(waitSeconds int) (bool, error) {
	type page struct {
		lines []report.Line
		err   error
	}
	next := make(chan page, 1)
	query := client.LogQuery{After: f.after, WaitSeconds: waitSeconds}
	go func() {
		lines, err := f.api.Log(f.run, query)
		next <- page{lines, err}
	}()
	for {
		select {
		case <-f.interrupted:
			signal.Stop(f.interrupted)
			return false, exitWaiting
		case text, open := <-f.typed:
			if open {
				f.reply(text)
			} else {
				f.inputEnded()
			}
		case p := <-next:
			changed := false
			for _, line := range p.lines {
				f.showEntry(line)
				changed = changed || line.Request != "" || line.Kind == entry.RunEnded || line.Kind == entry.RunWaiting
			}
			return changed, p.err
		}
	}
}

// reconnect starts a server again after a crash, but not after `behest stop`.
func (f *follower) reconnect(cause error) error {
	lost := fmt.Errorf("%w\n%s goes on when the server does; `behest show %[2]s` says where it stands", cause, f.run)
	if errors.Is(cause, client.ErrGaveUp) {
		return lost
	}
	time.Sleep(stopNoticeTime)
	// A server that has the home and no address is either starting or stopping.
	changing := newPoll(f.say, "start or stop")
	for f.home.Taken() && f.home.Address().PID == 0 {
		if !changing.again() {
			break
		}
	}
	if f.asking != nil {
		linef(f.errs, "")
	}
	if remote() || f.home.Address().PID == 0 {
		return lost
	}
	linef(f.errs, "The server was lost; starting it again.")
	if err := f.connection.Reconnect(); err != nil {
		return err
	}
	if f.asking != nil {
		f.prompt()
	}
	return nil
}

// quiet reports whether progress is left out: from JSON, and while a prompt waits for its answer.
func (f *follower) quiet() bool { return f.json || f.asking != nil }

func (f *follower) showEntry(line report.Line) {
	f.after = line.Seq
	closes := line.Kind == entry.RequestAnswered || line.Kind == entry.RequestClosed
	if closes && f.asking != nil && f.asking.ID == line.Request {
		f.asking = nil
		linef(f.errs, "")
		linef(f.errs, "%s was %s %s", line.Request, line.State, prefixed("by ", line.By))
	}
	text := f.progress.next(line)
	if !f.quiet() {
		fmt.Fprint(f.errs, text)
	}
}

// showRemaining shows the entries that are still unread. The run's state is known, so a failure to read them changes nothing.
func (f *follower) showRemaining() {
	if f.json {
		return
	}
	for {
		before := f.after
		_, _ = f.advance(0)
		if f.after == before {
			return
		}
	}
}

// showWaits shows what the run has newly come to wait for, requests aside.
func (f *follower) showWaits(run report.Run) {
	if f.quiet() {
		return
	}
	if run.Suspended != "" && len(run.Requests) == 0 {
		f.showOnce(run.Run + " is suspended " + run.Suspended + ".")
	}
	for _, w := range run.Waits {
		if w.Why != "" {
			f.showOnce(w.Why)
		}
		// One command serves all the steps that wait for the same signal.
		if w.Signal != "" {
			f.showOnce("To let it go on: " + signalCommand(w))
		}
	}
}

func (f *follower) showOnce(text string) {
	if !f.shown[text] {
		f.shown[text] = true
		linef(f.errs, "%s", text)
	}
}

// showRequests shows the run's new requests. At a terminal it asks about one at a time.
func (f *follower) showRequests(run report.Run, interactive bool) {
	for _, r := range run.Requests {
		// One whose arguments are left out has its turn once earlier ones have been answered.
		if f.shown[r.ID] || f.asking != nil || r.ArgsLeftOut {
			continue
		}
		f.shown[r.ID] = true
		if interactive {
			f.ask(r)
			continue
		}
		fmt.Fprintln(f.errs)
		f.printRequestWithCommand(f.errs, r)
	}
}

// summarize says where a run has come to, and gives the exit code for that.
func (f *follower) summarize(run report.Run) error {
	f.present(run, func() { f.printSummary(run) })
	if run.State == string(tree.RunDone) {
		return nil
	}
	if run.State == string(tree.RunWaiting) {
		return exitWaiting
	}
	return exitFailed
}

func (f *follower) printSummary(run report.Run) {
	if run.Output != nil {
		fmt.Fprintln(f.out, indented(run.Output))
	}
	f.showWaits(run)
	f.showRequests(run, false)
	var why string
	if run.Error != nil && run.State != string(tree.RunCancelled) {
		why = join(": ", run.Error.Step, shortPaths(run.Error.Message))
	}
	linef(f.errs, "%s", join(": ", fmt.Sprintf("%s %s", run.Run, run.State), cmp.Or(why, run.Note)))

	failed := run.State == string(tree.RunFailed) && run.Error != nil && run.Error.Kind == act.Failure
	resumable := failed && run.Error.Code != act.OverTotal && !f.progress.compensated && run.Via == "" && run.Parent == ""
	switch {
	case resumable && run.Workflow:
		linef(f.errs, "`behest resume %s --failed` tries the failed steps again.", run.Run)
	case resumable && !f.hadLastAgent:
		linef(f.errs, "`behest resume %s --failed -- AGENT` gives it another agent.", run.Run)
	}
}
