package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"behest/internal/cli/importer"
	"behest/internal/kernel/constraint"
	"behest/internal/load/permit"
	"behest/internal/load/source"
)

// initFrom takes over a client's MCP servers. It changes nothing until the client's file has been read.
func (a *app) initFrom(done *initialised, dir, from string) error {
	userHome, _ := os.UserHomeDir()
	source, err := importer.ReadFile(constraint.Absolute(dir, from), importer.Place{Dir: dir, UserHome: userHome, Getenv: os.Getenv})
	if err != nil {
		return err
	}
	if err := a.createHome(done); err != nil {
		return err
	}
	target := importer.Home{API: a.api, ConfigPath: done.Config}
	done.Plan, err = target.Add(source)
	if err != nil {
		return err
	}
	if !a.json {
		linef(a.errs, "Starting the servers, to list their tools…")
	}
	if err := target.ListTools(done.Plan); err != nil {
		return err
	}
	if task := done.Plan.Task(); task != "" {
		if err := done.createTask(dir, task); err != nil {
			return err
		}
	}

	program, err := os.Executable()
	if err != nil {
		return err
	}
	env := map[string]string{}
	if os.Getenv("BEHEST_HOME") != "" {
		env["BEHEST_HOME"] = done.Home
	}
	done.Client = source.Client
	done.Entry = source.Client.Entry(program, env)
	a.present(done, func() { a.printImported(done, from) })
	return nil
}

// createTask takes the first name that is free, or that already holds this text.
func (done *initialised) createTask(dir, text string) error {
	var taken []string
	for {
		name := permit.FreshName("mcp-task", taken)
		taken = append(taken, name)
		done.Task = filepath.Join(dir, name+".yaml")
		if err := done.create(done.Task, text, 0o644); err != nil {
			return err
		}
		if found, _ := source.Read(done.Task); string(found) == text {
			return nil
		}
	}
}

func (a *app) printImported(done *initialised, from string) {
	someDoNotStart := false
	for _, c := range done.Connectors {
		a.printImportedConnector(c)
		someDoNotStart = someDoNotStart || c.State != importer.Skipped && c.Problem != ""
	}
	fmt.Fprintln(a.out)
	a.printFiles(done)
	for _, c := range done.Credentials {
		if c.Wanted == "" {
			linef(a.out, "Stored the credential %s.", c.Name)
		} else {
			linef(a.out, "To be set: behest credential set %s   # %s", c.Name, c.Wanted)
		}
	}
	if someDoNotStart {
		linef(a.out, "Once the others can start, run this command again to list their tools.")
	}
	if done.Task == "" {
		linef(a.out, "No task was written, since no server has listed a tool.")
		return
	}
	fmt.Fprint(a.out, "\nNext:\n")
	linef(a.out, "1. Check each effect in %s. They are the servers' own claims, and a read never asks.", done.Config)
	linef(a.out, "2. Issue the task, which prints its run: behest open %s", filepath.Base(done.Task))
	linef(a.out, "3. In %s, put this in place of the servers that started, with that run for RUN.", from)
	fmt.Fprintf(a.out, "   While they stay there, an agent can go around Behest and read their secrets.\n\n%s\n\n", done.Entry)
	linef(a.out, "4. When the agent wants to write, `behest requests` shows the call.")
}

func (a *app) printImportedConnector(c *importer.Connector) {
	name := c.Name
	if name != c.Server {
		name = strings.TrimSpace(fmt.Sprintf("%s (%q, line %d)", name, c.Server, c.Line))
	}
	switch {
	case c.State == importer.Skipped:
		linef(a.out, "skipped  %q, line %d: %s", c.Server, c.Line, c.Problem)
	case c.Problem != "":
		linef(a.out, "%-8s %s, but it does not start:", c.State, name)
		fmt.Fprintln(a.out, "         | "+strings.ReplaceAll(c.Problem, "\n", "\n         | "))
	default:
		writes := c.Effects["reversible"] + c.Effects["irreversible"]
		linef(a.out, "%-8s %s: %s, %s", c.State, name, plural(c.Effects["read"], "read"), plural(writes, "write"))
	}
	for _, note := range c.Notes {
		linef(a.out, "         %s", note)
	}
}
