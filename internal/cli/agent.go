package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/door/api/client"
	"behest/internal/door/api/wire"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/sandbox"
	"behest/internal/sandbox/process"
)

// notFoundCode is a shell's exit code for a program that it cannot find.
const notFoundCode = 127

// withAgent lets a command take `-- AGENT…` after its own arguments, and fills in what it was given.
func withAgent(c *cobra.Command, given *wire.Attachment) {
	checkOwn := c.Args
	runOwn := c.RunE
	c.Use += " [-- AGENT…]"
	c.Flags().BoolVar(&given.Unconfined, "unconfined", false, "start the agent with no sandbox, and record that")
	c.Flags().BoolVar(&given.Inherit, "inherit", false, "give the agent the kept HOME and private folders that a narrower grant left")
	c.Args = func(c *cobra.Command, args []string) error {
		own, agent := splitAtDash(c, args)
		if len(agent) == 0 && (c.ArgsLenAtDash() > 0 || given.Unconfined) {
			return errors.New("give the agent's command after --")
		}
		err := checkOwn(c, own)
		if err != nil && len(own) > 1 && len(agent) == 0 {
			return fmt.Errorf("%w; an agent's command goes after --", err)
		}
		return err
	}
	c.RunE = func(c *cobra.Command, args []string) error {
		own, agent := splitAtDash(c, args)
		given.Command = agent
		if len(agent) > 0 && !given.Unconfined {
			if err := sandbox.Probe(c.Context()); err != nil {
				return fmt.Errorf("%w\n--unconfined starts the agent with no sandbox, and records that", err)
			}
		}
		return runOwn(c, own)
	}
}

func splitAtDash(c *cobra.Command, args []string) (own, agent []string) {
	dash := c.ArgsLenAtDash()
	if dash <= 0 {
		return args, nil
	}
	return args[:dash], args[dash:]
}

// fromProfile is what a profile adds to the start of an agent. It is zero for a command that the person gave.
type fromProfile struct {
	name string
	// setup is a command that readies HOME, and then runs the agent's.
	setup []string
}

// attach runs an agent in a run until it exits.
func (a *app) attach(run report.Run, how wire.Attachment, from fromProfile) error {
	if !run.Live() {
		return a.follow(run, true)
	}
	server, err := a.api.Server()
	if err != nil {
		return err
	}
	if !how.Unconfined && !strings.HasPrefix(server.URL, "http://") {
		return usage("a sandbox's bridge reaches only a server at an http:// address")
	}
	if !how.Unconfined && !how.Inherit {
		how.Inherit, err = a.askToInherit(run)
		if err != nil {
			return err
		}
	}
	attached, err := a.api.Attach(run.Run, how)
	if err != nil {
		return err
	}
	release, err := takeLease(attached)
	if err != nil {
		return a.detach(run.Run, notStarted(err), from)
	}
	agent := &process.Agent{
		Command: slices.Concat(from.setup, how.Command),
		Run:     run.Run,
		Purpose: run.Purpose,
		Server:  server.URL,
		Token:   attached.Token,
		Sandbox: attached.Sandbox,
		Home:    string(a.home),
		Dir:     workingFolder(),
	}
	for _, m := range attached.Mounts {
		agent.Mounts = append(agent.Mounts, sandbox.Mount(m))
	}
	a.giveStreams(agent, how.Unconfined)
	if !a.json {
		linef(a.errs, "%s: %s", run.Run, run.Purpose)
	}
	if !how.Unconfined {
		a.printGranted(run.Sandbox, attached.Notes)
	}
	exit := a.runAgent(agent, server, how.Unconfined)
	release()
	return a.detach(run.Run, exit, from)
}

func notStarted(why error) wire.Exit {
	return wire.Exit{Code: -1, NotStarted: fmt.Sprintf("%.1000s", why)}
}

func (a *app) giveStreams(agent *process.Agent, unconfined bool) {
	agent.Stdin = a.stdin
	agent.Stdout = a.raw
	agent.Stderr = os.Stderr
	if a.json {
		agent.Stdout = os.Stderr
	}
	agent.Terminal = isTerminal(a.stdin) && isTerminal(agent.Stdout)
	if !unconfined && !agent.Terminal {
		// A confined agent with no terminal of its own must not be able to drive the person's.
		agent.Stdout = safeIfTerminal(agent.Stdout)
		agent.Stderr = safeIfTerminal(agent.Stderr)
	}
}

func safeIfTerminal(to io.Writer) io.Writer {
	if isTerminal(to) {
		return safeWriter{to}
	}
	return to
}

// runAgent runs an agent's process under a supervisor, and says how it ended.
func (a *app) runAgent(agent *process.Agent, server client.Server, unconfined bool) wire.Exit {
	start := agent.Confined
	signals := []os.Signal{syscall.SIGTERM, syscall.SIGHUP}
	if unconfined {
		start = agent.Unconfined
		// It shares this terminal, so Ctrl-C reaches it by itself.
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	} else {
		signals = append(signals, os.Interrupt)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	keeper := &serverKeeper{connection: a.connection, first: server}
	agent.Locate = keeper.locate
	api := client.New(client.Options{Find: keeper.find, Transport: a.newTransport("The agent is stopped if that lasts a minute.")})
	ctx, end := process.Supervise(ctx, nil, func(context.Context) error { return mayGoOn(api, agent.Run, unconfined) })
	defer end(nil)
	a.announceRequests(ctx, agent, keeper.find, unconfined)

	code, err := start(ctx)
	if _, never := errors.AsType[*process.NotStarted](err); never {
		return notStarted(err)
	}
	exit := wire.Exit{Code: code, Stopped: fmt.Sprintf("%.500s", process.Stopped(ctx))}
	if err != nil {
		exit.Code = -1
	}
	switch {
	case errors.Is(err, sandbox.ErrOverTotal):
		exit.Stopped = fmt.Sprintf("%v, %s", err, process.NeedsNewRun)
		exit.OverTotal = true
	case errors.Is(err, sandbox.ErrTotal):
		exit.Stopped = fmt.Sprintf("%.500s", err)
	}
	switch {
	case exit.Stopped != "":
		linef(a.errs, "behest: the agent was stopped: %s", exit.Stopped)
	case err != nil && ctx.Err() == nil:
		linef(a.errs, "behest: %v", err)
	case exit.Code == notFoundCode && !unconfined:
		linef(a.errs, "The sandbox has only the system's programs. "+
			"Name any other's folder under sandbox.read, and add it to PATH under sandbox.env.")
	}
	return exit
}

// mayGoOn gives a [process.Stop] if the server says that a run's agent is to be ended, or refuses to say.
func mayGoOn(api *client.Client, run string, unconfined bool) error {
	answer, err := api.Supervision(run, unconfined)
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

// detach records an agent's exit, and says where its run has come to.
// A profile's run has one agent: the next start is a new run, which has the conversation from the kept HOME.
func (a *app) detach(id string, exit wire.Exit, from fromProfile) error {
	exit.Last = from.name != ""
	run, err := a.recordExit(id, exit)
	// The summary gives the reason only if the run has failed of it.
	if exit.NotStarted != "" && (err != nil || a.json || run.State != string(tree.RunFailed)) {
		linef(a.errs, "behest: the agent could not be started: %s", exit.NotStarted)
	}
	if err != nil {
		return err
	}
	follower := a.newFollower(id)
	follower.hadLastAgent = exit.Last
	// The lines at exit speak for the held changes.
	for _, r := range run.Requests {
		follower.shown[r.ID] = r.Kind == string(entry.AskChanges)
	}
	a.printAtExit(run)
	if !run.Live() {
		return follower.summarize(run)
	}
	run.State = string(tree.RunWaiting)
	err = follower.summarize(run)
	next := fmt.Sprintf("`behest resume %s -- AGENT` attaches another.", id)
	if exit.Last {
		next = fmt.Sprintf("`behest cancel %s` ends it, and `behest %s` starts a new one.", id, from.name)
	}
	linef(a.errs, "The agent has left, and the run goes on. %s", next)
	return err
}

// recordExit tries once more if the server was lost.
func (a *app) recordExit(id string, exit wire.Exit) (report.Run, error) {
	run, err := a.api.Detach(id, exit)
	if !errors.Is(err, client.ErrUnreachable) || errors.Is(err, client.ErrGaveUp) {
		return run, err
	}
	if a.connection.Reconnect() != nil {
		return run, err
	}
	return a.api.Detach(id, exit)
}
