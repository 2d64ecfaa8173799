package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"behest/internal/cli/review"
	"behest/internal/door/api/client"
	"behest/internal/ledger/index"
	"behest/internal/record/entry"
	"behest/internal/sandbox/process"
	"behest/internal/sandbox/tty"
)

// announceRequests tells the person of the requests of an agent's run, until ctx ends. It must be called
// before the agent starts, since it puts itself between a confined agent and the terminal.
func (a *app) announceRequests(ctx context.Context, agent *process.Agent, find func() (client.Server, error), unconfined bool) {
	requests := inbox{api: client.New(client.Options{Find: find}), run: agent.Run}
	switch {
	case !agent.Terminal:
		go pollRequests(ctx, requests, func(_, fresh []index.Headline) {
			for _, h := range fresh {
				linef(a.errs, "behest: %s waits for you: %s. `behest requests` shows it.", h.ID, join(" ", h.Kind, h.Op, gistInBrackets(h)))
			}
		})
	case !unconfined:
		terminal := a.shareTerminal(agent, requests)
		idle := idleRow(a.api, agent.Run)
		terminal.Show(idle, false)
		go pollRequests(ctx, requests, func(open, fresh []index.Headline) {
			row := idle
			if len(open) > 0 {
				row = waitingRow(open)
			}
			terminal.Show(row, fresh != nil)
		})
	}
}

// gistInBrackets sets apart words that may be an agent's.
func gistInBrackets(h index.Headline) string {
	if h.Gist == "" {
		return ""
	}
	return "(" + h.Gist + ")"
}

func (a *app) shareTerminal(agent *process.Agent, requests inbox) *tty.Terminal {
	terminal := tty.New(a.stdin, agent.Stdout, func(ctx context.Context, input <-chan []byte, screen io.Writer) {
		size := func() tty.Size { return tty.SizeOf(a.stdin) }
		review.Run(ctx, review.Options{Source: requests, Input: input, Screen: screen, Size: size})
	})
	agent.Stdin = terminal
	if isTerminal(os.Stderr) {
		a.errs = safeWriter{terminal.Messages(os.Stderr)}
	}
	return terminal
}

// idleRow counts the permits that came with the project, since a full-screen agent covers the lines that list them.
func idleRow(api *client.Client, id string) tty.Row {
	row := tty.Row{Text: " behest  " + id + "  nothing waits"}
	run, err := api.Run(id)
	if kept := keptPermits(run.Permits); err == nil && kept != nil {
		row.Text += "  " + plural(len(kept), "permit") + " kept for this project"
	}
	return row
}

// waitingRow has only Behest's own words, and the name of an operation.
func waitingRow(open []index.Headline) tty.Row {
	what := join(" ", open[0].Kind, open[0].Op)
	if len(open) > 1 {
		what += fmt.Sprintf(", and %d more", len(open)-1)
	}
	return tty.Row{Text: " behest  Press " + tty.Key + " to answer: " + what, Urgent: true}
}

// pollRequests gives tell the open requests, and those of them that are new. It passes over a server that
// does not answer, of which the supervisor speaks. A run's held changes are new once, however often they change.
func pollRequests(ctx context.Context, requests inbox, tell func(open, fresh []index.Headline)) {
	known := map[string]bool{}
	for ; ctx.Err() == nil; time.Sleep(review.PollEvery) {
		open, err := requests.headlines()
		if err != nil || ctx.Err() != nil {
			continue
		}
		var fresh []index.Headline
		present := map[string]bool{}
		for _, h := range open {
			name := h.ID
			if h.Kind == string(entry.AskChanges) {
				name = h.Run
			}
			present[name] = true
			if !known[name] {
				fresh = append(fresh, h)
			}
		}
		known = present
		tell(open, fresh)
	}
}
