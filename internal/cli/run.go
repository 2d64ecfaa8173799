package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/cli/stdio"
	"behest/internal/door/api/wire"
)

// keyFlag adds --key to a command that starts a run.
func keyFlag(c *cobra.Command, key *string) {
	c.Flags().StringVar(key, "key", "", "the same `KEY` gives the same run")
	c.PreRunE = func(c *cobra.Command, _ []string) error {
		// An unset shell variable would otherwise start a new run on every retry.
		if c.Flags().Changed("key") && *key == "" {
			return usage("--key is empty; give it a value, or leave it out")
		}
		return nil
	}
}

// issue starts a run, and passes on the server's warning.
func (a *app) issue(request wire.IssueRequest) (wire.IssuedRun, error) {
	issued, err := a.api.Issue(request)
	if err != nil {
		return wire.IssuedRun{}, err
	}
	if issued.Warning != "" {
		a.warn(issued.Warning)
	}
	a.sayKeptPermits(issued.Permits)
	return issued, nil
}

func (a *app) run() *cobra.Command {
	var key string
	var noWait bool
	var agent wire.Attachment
	c := taskCommand("run", "Issue a task, and follow its steps or run an agent in it", func(task wire.Task) error {
		hasAgent := len(agent.Command) > 0
		issued, err := a.issue(wire.IssueRequest{Task: task, Key: key, Agent: hasAgent, Attach: hasAgent})
		if err != nil {
			return err
		}
		if hasAgent {
			return a.attach(issued.Run, agent, fromProfile{})
		}
		if !issued.Workflow && !issued.Erased {
			return usage("%s is a run for an agent; `behest open` gives its address", issued.Run.Run)
		}
		a.printGranted(issued.Sandbox, nil)
		return a.follow(issued.Run, noWait)
	})
	keyFlag(c, &key)
	withAgent(c, &agent)
	c.Flags().BoolVar(&noWait, "no-wait", false, "return when the run ends or first has to wait")
	return c
}

func (a *app) open() *cobra.Command {
	var key string
	c := taskCommand("open", "Issue a task for an agent that connects over MCP", func(task wire.Task) error {
		issued, err := a.issue(wire.IssueRequest{Task: task, Key: key, Agent: true})
		if err != nil {
			return err
		}
		if issued.Sandbox != nil {
			a.warn("the task's sandbox does not bind an agent that connects by itself; `behest run TASK -- AGENT` confines one")
		}
		a.present(issued, func() { a.printOpened(issued) })
		return nil
	})
	keyFlag(c, &key)
	return c
}

func (a *app) printOpened(issued wire.IssuedRun) {
	id := issued.Run.Run
	table(a.out, [][]string{{"run", id}, {"url", issued.URL}, {"token", issued.Token}})
	fmt.Fprintln(a.out, "\nGive an agent the URL with the header `Authorization: Bearer TOKEN`, or as a stdio server the command")
	linef(a.out, "`behest mcp %s`. The agent is not confined: one with a shell under this account can get around its grant.", id)
}

func (a *app) mcp() *cobra.Command {
	return command("mcp RUN", "Serve a run from `behest open` as an MCP server on standard input and output", func(args []string) error {
		run, err := a.api.Connection(args[0])
		if err != nil {
			return err
		}
		return stdio.Relay(a.stdin, a.raw, a.connection, a.transport, run.Token)
	})
}

func (a *app) resume() *cobra.Command {
	var failed, noWait bool
	var agent wire.Attachment
	c := command("resume RUN", "Follow a run again, or give it a new agent; --failed first revives it", func(args []string) error {
		fetch := a.api.Run
		if failed {
			fetch = a.api.Resume
		}
		run, err := fetch(args[0])
		if err == nil && run.SetAside {
			run, err = a.api.Resume(args[0])
		}
		if err != nil {
			return err
		}
		if len(agent.Command) > 0 {
			return a.attach(run, agent, fromProfile{})
		}
		if failed && !run.Workflow && run.Live() {
			a.presentf(run, "%s is open again; `behest resume %[1]s -- AGENT` or `behest mcp %[1]s` gives it an agent.", run.Run)
			return exitWaiting
		}
		return a.follow(run, noWait)
	})
	withAgent(c, &agent)
	c.Flags().BoolVar(&failed, "failed", false, "put a failed run back under way; steps that succeeded are not run again")
	c.Flags().BoolVar(&noWait, "no-wait", false, "return when the run ends or next has to wait")
	return c
}

func (a *app) signal() *cobra.Command {
	var dataText, key string
	c := command("signal RUN NAME", "Tell a run of an outside event", func(args []string) error {
		data, err := jsonOrText(dataText)
		if err != nil {
			return err
		}
		run, err := a.api.Signal(args[0], wire.Signal{Name: args[1], Data: data, Key: key})
		if err != nil {
			return err
		}
		a.presentf(run, "%s has the signal %s.", run.Run, args[1])
		return nil
	})
	c.Flags().StringVar(&dataText, "data", "", "the result of the step that takes it: `TEXT`, or a JSON object or list")
	c.Flags().StringVar(&key, "key", "", "the same `KEY` is the same signal")
	return c
}

func (a *app) finish() *cobra.Command {
	var outputText string
	c := command("finish RUN", "End an agent's run as done", func(args []string) error {
		output, err := jsonOrText(outputText)
		if err != nil {
			return err
		}
		run, err := a.api.Finish(args[0], wire.EndRequest{Output: output})
		if err != nil {
			return err
		}
		a.present(run, func() { a.printEnded(run) })
		return nil
	})
	c.Flags().StringVar(&outputText, "output", "", "the run's result: `TEXT`, or a JSON object or list")
	return c
}

func (a *app) printEnded(run report.Run) {
	linef(a.out, "%s is %s, and its grant has ended.", run.Run, run.State)
}
