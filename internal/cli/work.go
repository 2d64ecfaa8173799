package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
)

// taskCommand is a command that takes a task file and its inputs.
func taskCommand(use, short string, with func(wire.Task) error) *cobra.Command {
	var inputs []string
	c := command(use+" TASK", short, func(args []string) (err error) {
		var task wire.Task
		if task.InputText, err = pairs("--input", inputs); err != nil {
			return err
		}
		if task.File, err = readFile(args[0]); err != nil {
			return err
		}
		return with(task)
	})
	c.Flags().StringArrayVar(&inputs, "input", nil, "give an input as `NAME=VALUE`; repeat it for each")
	return c
}

// issueCommand is a taskCommand that starts a run.
func (a *app) issueCommand(use, short string, order *wire.IssueRequest, with func(wire.IssuedRun) error) *cobra.Command {
	c := taskCommand(use, short, func(task wire.Task) error {
		order.Task = task
		started, err := ask[wire.IssuedRun](a, "POST /runs", order)
		if err != nil {
			return err
		}
		if started.Warning != "" {
			fmt.Fprintln(a.errs, "warning:", started.Warning)
		}
		return with(started)
	})
	c.Flags().StringVar(&order.Key, "key", "", "the same `KEY` gives the same run")
	c.PreRunE = func(c *cobra.Command, _ []string) error {
		// An unset shell variable would otherwise start a new run on every retry.
		if c.Flags().Changed("key") && order.Key == "" {
			return usage("--key is empty; give it a value, or leave it out")
		}
		return nil
	}
	return c
}

func (a *app) run() *cobra.Command {
	var noWait bool
	var how wire.Attachment
	order := &wire.IssueRequest{}
	c := a.issueCommand("run", "Issue a task, and follow its steps or run an agent in it", order, func(started wire.IssuedRun) error {
		switch {
		case len(how.Command) > 0:
			return a.attach(started.Run, how)
		case !started.Workflow && !started.Erased:
			return usage("%s is a run for an agent; `behest open` gives its address", started.Run.Run)
		}
		return a.follow(started.Run, noWait)
	})
	issue := c.RunE
	c.RunE = func(c *cobra.Command, args []string) error {
		order.Agent, order.Attach = len(how.Command) > 0, len(how.Command) > 0
		return issue(c, args)
	}
	withAgent(c, &how)
	c.Flags().BoolVar(&noWait, "no-wait", false, "return when the run ends or first has to wait")
	return c
}

func (a *app) resume() *cobra.Command {
	var failed, noWait bool
	var how wire.Attachment
	c := command("resume RUN", "Follow a run again, or give it a new agent; --failed first revives it", func(args []string) error {
		request := map[bool]string{false: "GET /runs/%s", true: "POST /runs/%s/resume"}[failed]
		run, err := ask[report.Run](a, at(request, args[0]), nil)
		switch {
		case err != nil:
			return err
		case len(how.Command) > 0:
			return a.attach(run, how)
		case !run.Workflow && run.Live() && failed:
			a.present(run, func() {
				linef(a.out, "%s is open again; `behest resume %[1]s -- AGENT` or `behest mcp %[1]s` gives it an agent.", run.Run)
			})
			return exitWaiting
		}
		return a.follow(run, noWait)
	})
	withAgent(c, &how)
	c.Flags().BoolVar(&failed, "failed", false, "put a failed run back under way; steps that succeeded are not run again")
	c.Flags().BoolVar(&noWait, "no-wait", false, "return when the run ends or next has to wait")
	return c
}

func (a *app) signal() *cobra.Command {
	var signal wire.Signal
	var data string
	c := command("signal RUN NAME", "Tell a run of an outside event", func(args []string) (err error) {
		signal.Name = args[1]
		if signal.Data, err = typed(data); err != nil {
			return err
		}
		return do(a, at("POST /runs/%s/signal", args[0]), signal, func(run report.Run) { linef(a.out, "%s has the signal %s.", run.Run, signal.Name) })
	})
	c.Flags().StringVar(&data, "data", "", "the result of the step that takes it: `TEXT`, or a JSON object or list")
	c.Flags().StringVar(&signal.Key, "key", "", "the same `KEY` is the same signal")
	return c
}

func (a *app) open() *cobra.Command {
	return a.issueCommand("open", "Issue a task for an agent that connects over MCP", &wire.IssueRequest{Agent: true}, func(s wire.IssuedRun) error {
		if s.Sandbox != nil {
			linef(a.errs, "warning: the task's sandbox does not bind an agent that connects by itself; `behest run TASK -- AGENT` confines one")
		}
		a.present(s, func() {
			table(a.out, [][]string{{"run", s.Run.Run}, {"url", s.URL}, {"token", s.Token}})
			fmt.Fprintf(a.out, "\nGive an agent the URL with the header `Authorization: Bearer TOKEN`, or as a stdio server the command\n"+
				"`behest mcp %s`. The agent is not confined: one with a shell under this account can get around its grant.\n", s.Run.Run)
		})
		return nil
	})
}

func (a *app) ended(run report.Run) {
	linef(a.out, "%s is %s, and its grant has ended.", run.Run, run.State)
}

func (a *app) finish() *cobra.Command {
	var output string
	c := command("finish RUN", "End an agent's run as done", func(args []string) error {
		raw, err := typed(output)
		if err != nil {
			return err
		}
		return do(a, at("POST /runs/%s/finish", args[0]), wire.EndRequest{Output: raw}, a.ended)
	})
	c.Flags().StringVar(&output, "output", "", "the run's result: `TEXT`, or a JSON object or list")
	return c
}
