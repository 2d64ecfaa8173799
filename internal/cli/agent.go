package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/record/tree"
	"behest/internal/sandbox"
	"behest/internal/sandbox/process"
)

// withAgent lets a command take `-- AGENT…` after its own arguments, and fills in what it was given.
func withAgent(c *cobra.Command, given *wire.Attachment) {
	own, do := c.Args, c.RunE
	before := func(c *cobra.Command, args []string) []string {
		if dash := c.ArgsLenAtDash(); dash > 0 {
			given.Command, args = args[dash:], args[:dash:dash]
		}
		return args
	}
	c.Use += " [-- AGENT…]"
	c.Flags().BoolVar(&given.Unconfined, "unconfined", false, "start the agent with no sandbox, and record that")
	c.Args = func(c *cobra.Command, args []string) error {
		if args = before(c, args); len(given.Command) == 0 && (c.ArgsLenAtDash() > 0 || given.Unconfined) {
			return errors.New("give the agent's command after --")
		}
		return own(c, args)
	}
	c.RunE = func(c *cobra.Command, args []string) error {
		if len(given.Command) > 0 && !given.Unconfined {
			if err := sandbox.Probe(c.Context()); err != nil {
				return fmt.Errorf("%w\n--unconfined starts the agent with no sandbox, and records that", err)
			}
		}
		return do(c, before(c, args))
	}
}

// attach runs an agent in a run until it exits.
func (a *app) attach(run report.Run, how wire.Attachment) error {
	if !run.Live() {
		return a.follow(run, true)
	} else if !how.Unconfined && !strings.HasPrefix(a.url, "http://") {
		return usage("a sandbox's bridge reaches only a server at an http:// address")
	}
	attached, err := ask[wire.Attached](a, at("POST /runs/%s/attach", run.Run), how)
	if err != nil {
		return err
	}
	agent := &process.Agent{Command: how.Command, Run: run.Run, Purpose: run.Purpose, Server: a.url, Token: attached.Token, Sandbox: attached.Sandbox,
		Home: string(a.home), Stdin: a.stdin, Stdout: a.raw, Stderr: os.Stderr}
	if agent.Dir, _ = os.Getwd(); a.json {
		agent.Stdout = os.Stderr
	} else {
		linef(a.errs, "%s: %s", run.Run, run.Purpose)
	}
	agent.Terminal = isTerminal(a.stdin) && isTerminal(agent.Stdout)
	start, signals := agent.Confined, []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
	if how.Unconfined {
		// It shares this terminal, so Ctrl-C reaches it by itself.
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
		start, signals = agent.Unconfined, signals[1:]
	} else if !agent.Terminal {
		// What reaches a terminal through no terminal of the agent's own is shown as text.
		agent.Stdout, agent.Stderr = textIfTerminal(agent.Stdout), textIfTerminal(agent.Stderr)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	// The agent's exit may reconnect a, so the supervisor has a client of its own.
	supervisor := &app{client: a.client}
	ctx, end := process.Supervise(ctx, nil, func(context.Context) error { return supervisor.mayGoOn(run.Run, how.Unconfined) })
	code, err := start(ctx)
	exit := wire.Exit{Code: code, Stopped: fmt.Sprintf("%.500s", process.Stopped(ctx))}
	switch {
	case exit.Stopped != "":
		linef(a.errs, "behest: the agent was stopped: %s", exit.Stopped)
	case err != nil && ctx.Err() == nil:
		linef(a.errs, "behest: %v", err)
	case err == nil && code == 127 && !how.Unconfined:
		linef(a.errs, "The sandbox has only the system's programs. Name any other's folder under sandbox.read, and add it to PATH under sandbox.env.")
	}
	end(nil)
	stop()
	if err != nil {
		exit.Code = -1
	}
	return a.detach(run.Run, exit)
}

// mayGoOn gives an [process.Stop] if the server says that a run's agent is to be ended, or refuses to say.
func (a *app) mayGoOn(id string, unconfined bool) error {
	answer, err := ask[wire.Supervision](a, at("GET /runs/%s/supervision?unconfined=%s", id, strconv.FormatBool(unconfined)), nil)
	if refusal, ok := errors.AsType[*wire.Error](err); ok && refuses(refusal.Status) {
		return &process.Stop{Why: "the server refuses its supervisor: " + refusal.Message}
	}
	if answer.Stop != "" {
		return &process.Stop{Why: answer.Stop}
	}
	return err
}

// refuses tells a refusal from a fault that may pass, such as a proxy's while the server restarts.
func refuses(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusNotFound
}

func textIfTerminal(to io.Writer) io.Writer {
	if isTerminal(to) {
		return tame{to}
	}
	return to
}

func (a *app) detach(id string, exit wire.Exit) error {
	run, err := ask[report.Run](a, at("POST /runs/%s/detach", id), exit)
	if errors.Is(err, errUnreachable) && a.connect() == nil {
		run, err = ask[report.Run](a, at("POST /runs/%s/detach", id), exit)
	}
	if err != nil {
		return err
	}
	if run.Live() {
		run.State = tree.Waiting
		defer linef(a.errs, "The agent has left, and the run goes on. `behest resume %s -- AGENT` attaches another.", id)
	}
	return (&follower{app: a, run: id, progress: newProgress(), told: map[string]bool{}}).summarize(run)
}
