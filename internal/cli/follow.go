package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"time"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// follower shows a run as it goes, and puts its questions to whoever is at the terminal.
type follower struct {
	*app
	run   string
	after int64
	*progress
	// told holds the requests and the waits already shown.
	told map[string]bool
	// typed gives the lines typed at the terminal, and is nil without one. Asking is the request that they answer.
	typed  chan string
	asking *report.Request
	// form holds what has been typed so far for the fields of its form.
	form []string
	// interrupted ends the following, and not the run.
	interrupted chan os.Signal
}

type page struct {
	lines []report.Line
	err   error
}

func (a *app) follow(run report.Run, noWait bool) (err error) {
	f := &follower{app: a, run: run.Run, progress: newProgress(), told: map[string]bool{}, interrupted: make(chan os.Signal, 1)}
	if !a.json {
		linef(a.errs, "%s: %s", run.Run, run.Purpose)
	}
	if status, err := ask[wire.Status](a, "GET /status", nil); err == nil && status.Paused && run.EndedAt.IsZero() {
		if linef(a.errs, "The server is paused, so %s waits for `behest unpause`.", run.Run); noWait {
			a.present(run, func() {})
			return exitWaiting
		}
	}
	interactive := !noWait && isTerminal(a.stdin) && isTerminal(os.Stderr)
	signal.Notify(f.interrupted, os.Interrupt)
	defer signal.Stop(f.interrupted)
	for wait := 0; ; {
		var changed bool
		if changed, err = f.advance(wait); err == nil && (changed || wait == 0) {
			run, err = ask[report.Run](a, at("GET /runs/%s", f.run), nil)
		}
		// The entry that ended the run may be the last thing that a lost server sent, so look before waiting again.
		if wait = 30; errors.Is(err, errUnreachable) {
			wait, err = 0, f.reconnect(err)
		}
		if errors.Is(err, exitWaiting) {
			linef(a.errs, "")
			linef(a.errs, "%s goes on; `behest show %[1]s` says where it stands, and `behest cancel %[1]s` ends it.", f.run)
			a.present(run, func() {})
		}
		if err != nil {
			return err
		}
		if !run.EndedAt.IsZero() || run.Erased || noWait && run.State == tree.Waiting {
			return f.conclude(run)
		}
		if !noWait {
			f.tell(run, interactive)
		}
	}
}

// advance shows the next page of entries, answering at the terminal meanwhile.
// It reports whether the run's state or requests may have changed.
func (f *follower) advance(wait int) (changed bool, err error) {
	next := make(chan page, 1)
	go func() {
		lines, err := ask[[]report.Line](f.app, at("GET /runs/%s/log", f.run)+fmt.Sprintf("?payloads=false&after=%d&wait=%d", f.after, wait), nil)
		next <- page{lines, err}
	}()
	for {
		select {
		case <-f.interrupted:
			signal.Stop(f.interrupted)
			return false, exitWaiting
		case text, open := <-f.typed:
			f.reply(text, open)
		case p := <-next:
			for _, line := range p.lines {
				f.show(line)
				changed = changed || line.Request != "" || line.Kind == entry.RunEnded || line.Kind == entry.RunWaiting
			}
			return changed, p.err
		}
	}
}

// reconnect starts a server again after a crash, but not after `behest stop`.
func (f *follower) reconnect(cause error) error {
	time.Sleep(50 * poll)
	// A server that has the home and no address is either starting or stopping.
	for deadline := time.Now().Add(startTime); f.home.Taken() && f.home.Address().PID == 0 && time.Now().Before(deadline); {
		time.Sleep(poll)
	}
	if f.asking != nil {
		linef(f.errs, "")
	}
	if os.Getenv("BEHEST_URL") != "" || f.home.Address().PID == 0 {
		return fmt.Errorf("%w\n%s goes on when the server does; `behest show %[2]s` says where it stands", cause, f.run)
	}
	linef(f.errs, "The server was lost; starting it again.")
	err := f.connect()
	if err == nil && f.asking != nil {
		f.prompt()
	}
	return err
}

func (f *follower) show(line report.Line) {
	f.after = line.Seq
	if (line.Kind == entry.RequestAnswered || line.Kind == entry.RequestClosed) && f.asking != nil && f.asking.ID == line.Request {
		f.asking = nil
		linef(f.errs, "")
		linef(f.errs, "%s was %s %s", line.Request, line.State, prefixed("by ", line.By))
	}
	if text := f.words(line); !f.json && f.asking == nil {
		fmt.Fprint(f.errs, text)
	}
}

// tell shows what the run has newly come to wait for; at a terminal, one request at a time.
func (f *follower) tell(run report.Run, interactive bool) {
	for _, w := range run.Waits {
		if w.Why != "" && !f.told[w.Why] && f.asking == nil && !f.json {
			f.told[w.Why] = true
			linef(f.errs, "%s", w.Why)
		}
		// One command serves all the steps that wait for the same signal.
		if command := signalCommand(w); w.Signal != "" && !f.told[command] && f.asking == nil && !f.json {
			f.told[command] = true
			linef(f.errs, "To let it go on: %s", command)
		}
	}
	for _, r := range run.Requests {
		if f.told[r.ID] || f.asking != nil {
			continue
		}
		if f.told[r.ID] = true; interactive {
			f.discardTyped()
		}
		fmt.Fprintln(f.errs)
		if printRequest(f.errs, r, !interactive); interactive {
			f.asking, f.form = &r, nil
			f.prompt()
		}
	}
}

func (f *follower) conclude(run report.Run) error {
	for seen := int64(-1); seen != f.after && !f.json; {
		seen = f.after
		_, _ = f.advance(0)
	}
	return f.summarize(run)
}

// summarize says where a run has come to, and gives the exit code for that.
func (f *follower) summarize(run report.Run) error {
	f.present(run, func() {
		if run.Output != nil {
			fmt.Fprintln(f.out, indented(run.Output))
		}
		f.tell(run, false)
		var why string
		if run.Error != nil && run.State != tree.Cancelled {
			why = join(": ", run.Error.Step, nearby(run.Error.Message))
		}
		linef(f.errs, "%s", join(": ", run.Run+" "+run.State, cmp.Or(why, run.Note)))
		if run.Error != nil && run.Error.Kind == act.Failure && run.State == tree.Failed && !f.compensated && run.Via == "" && run.Parent == "" {
			next := map[bool]string{true: "` tries the failed steps again.", false: " -- AGENT` gives it another agent."}[run.Workflow]
			linef(f.errs, "`behest resume %s --failed%s", run.Run, next)
		}
	})
	switch run.State {
	case tree.Done:
		return nil
	case tree.Waiting:
		return exitWaiting
	}
	return exitFailed
}
