package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"behest/internal/audit/report"
	"behest/internal/cli/importer"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/constraint"
	"behest/internal/load"
	"behest/internal/server/home"
)

// initFrom changes nothing until the client's file has been read and the operator's is known to be good.
func (a *app) initFrom(done *initialised, dir, from string) error {
	user, _ := os.UserHomeDir()
	source, err := readClient(constraint.Absolute(dir, from), importer.Place{Dir: dir, UserHome: user, Getenv: os.Getenv})
	if err != nil {
		return err
	}
	if err := a.furnish(done); err != nil {
		return err
	}
	if _, err := a.operationsOf(nil); err != nil {
		return err
	}
	stored, err := ask[[]wire.Named](a, "GET /credentials", nil)
	if err != nil {
		return err
	}
	var names []string
	for _, credential := range stored {
		names = append(names, credential.Name)
	}
	err = editConfig(done.Config, func(config *load.Operator, text string) (string, error) {
		done.Plan = source.Plan(config, names, a.url)
		return done.Insert(text)
	}, func() error {
		for _, c := range done.Credentials {
			if c.Wanted != "" {
				continue
			}
			if _, err := ask[wire.Named](a, at("PUT /credentials/%s", c.Name), wire.Secret{Secret: c.Secret}); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = a.listTools(done)
	}
	if err == nil {
		err = done.createTask(dir, done.Plan.Task())
	}
	if err != nil {
		return err
	}
	program, err := os.Executable()
	env := map[string]string{}
	if os.Getenv("BEHEST_HOME") != "" {
		env["BEHEST_HOME"] = done.Home
	}
	done.Client, done.Entry = source.Client, source.Client.Entry(program, env)
	a.present(done, func() { a.printAdopted(done, from) })
	return err
}

func readClient(path string, place importer.Place) (*importer.Source, error) {
	var text []byte
	f, err := os.Open(path)
	if err == nil {
		defer f.Close()
		text, err = io.ReadAll(io.LimitReader(f, importer.MaxFile+1))
	}
	if err != nil {
		return nil, usage("%w; give a client's MCP configuration, such as .mcp.json or ~/.codex/config.toml", err)
	} else if len(text) > importer.MaxFile {
		return nil, usage("%s is larger than %d MiB; copy its servers to a file of their own", path, importer.MaxFile>>20)
	}
	return importer.Read(path, text, place)
}

// editConfig replaces the operator's file with an edit that loads, once ready has succeeded. A link to it stays a link.
func editConfig(path string, edit func(*load.Operator, string) (string, error), ready func() error) error {
	user, _ := os.UserHomeDir()
	parse := func(text []byte) (*load.Operator, error) {
		file := load.File{Path: path, Text: text}
		if _, err := file.Gather(); err != nil {
			return nil, err
		}
		return load.Config(file, user)
	}
	old, err := load.Read(path)
	if err != nil {
		return err
	}
	config, err := parse(old)
	if err != nil {
		return err
	}
	text, err := edit(config, load.Text(old))
	if err != nil || text == load.Text(old) {
		return err
	}
	if _, err := parse([]byte(text)); err != nil {
		return fmt.Errorf("%s was left as it is, since it would not load with the additions: %s", path, err.Error())
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return err
	}
	if err := ready(); err != nil {
		return err
	}
	return home.Home(filepath.Dir(path)).Write(filepath.Base(path), strings.TrimSuffix(text, "\n"))
}

// operationsOf starts connectors side by side, since each may take a minute to fail.
// It fails if the server has not taken the operator's file.
func (a *app) operationsOf(connectors []*importer.Connector) ([][]report.Operation, error) {
	if _, err := ask[[]report.Operation](a, at("GET /operations?match=%s", load.Files), nil); err != nil {
		return nil, err
	}
	all, errs := make([][]report.Operation, len(connectors)), make([]error, len(connectors))
	var asking sync.WaitGroup
	for i, c := range connectors {
		if c.State == importer.Skipped || c.Problem != "" {
			continue
		}
		asking.Go(func() {
			ops, err := ask[[]report.Operation](a, at("GET /operations?match=%s", c.Name), nil)
			if all[i] = ops; err != nil && wire.ErrorOf(err).Status != http.StatusNotFound {
				errs[i] = err
			}
		})
	}
	asking.Wait()
	return all, errors.Join(errs...)
}

// listTools writes the servers' hints, and then counts the effects that are in force.
func (a *app) listTools(done *initialised) error {
	if !a.json {
		linef(a.errs, "Starting the servers, to list their tools…")
	}
	all, err := a.operationsOf(done.Connectors)
	if err != nil {
		return err
	}
	err = editConfig(done.Config, func(_ *load.Operator, text string) (string, error) {
		for i, c := range done.Connectors {
			if ops := all[i]; len(ops) == 1 && ops[0].Op == c.Name+".*" && ops[0].Problem != "" {
				c.Problem = ops[0].Problem
			}
			text = c.Hint(text, all[i])
		}
		return text, nil
	}, func() error { return nil })
	if err == nil {
		all, err = a.operationsOf(done.Connectors)
	}
	for i := 0; err == nil && i < len(all); i++ {
		if c := done.Connectors[i]; c.Problem == "" {
			c.Count(all[i])
		}
	}
	return err
}

// createTask takes the first name that is free, or that already holds this text.
func (done *initialised) createTask(dir, text string) error {
	for taken := []string{}; text != ""; {
		name := load.FreshName("mcp-task", taken)
		done.Task, taken = filepath.Join(dir, name+".yaml"), append(taken, name)
		if err := done.create(done.Task, text, 0o644); err != nil {
			return err
		}
		if found, _ := load.Read(done.Task); string(found) == text {
			break
		}
	}
	return nil
}

func (a *app) printAdopted(done *initialised, from string) {
	waiting := false
	for _, c := range done.Connectors {
		reads, writes := c.Effects["read"], c.Effects["reversible"]+c.Effects["irreversible"]
		name := c.Name
		if name != c.Server {
			name = strings.TrimSpace(fmt.Sprintf("%s (%q, line %d)", name, c.Server, c.Line))
		}
		switch {
		case c.State == importer.Skipped:
			linef(a.out, "skipped  %q, line %d: %s", c.Server, c.Line, c.Problem)
		case c.Problem != "":
			waiting = true
			linef(a.out, "%-8s %s, but it does not start:", c.State, name)
			fmt.Fprintln(a.out, "         | "+strings.ReplaceAll(c.Problem, "\n", "\n         | "))
		default:
			linef(a.out, "%-8s %s: %s, %s", c.State, name, plural(reads, "read"), plural(writes, "write"))
		}
		for _, note := range c.Notes {
			linef(a.out, "         %s", note)
		}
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
	if waiting {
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
