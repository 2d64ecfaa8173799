package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"behest/internal/cli/importer"
	"behest/internal/door/api/wire"
	"behest/internal/server/home"
)

// initialised is what `init` did.
type initialised struct {
	Home    string   `json:"home"`
	Config  string   `json:"config"`
	Task    string   `json:"task,omitempty"`
	Created []string `json:"created"`
	*importer.Plan
	Client importer.Client `json:"client,omitempty"`
	Entry  string          `json:"entry,omitempty"`
}

func (a *app) init() *cobra.Command {
	var from, example string
	var c *cobra.Command
	c = command("init", "Make a home and a starter task; with --from, take over a client's MCP servers", func([]string) error {
		switch {
		case c.Flags().Changed("example") && c.Flags().Changed("from"):
			return usage("give --example or --from, not both")
		case c.Flags().Changed("example"):
			return a.initExample(example)
		case remote():
			return usage("init writes to the home on this machine; unset BEHEST_URL, or run it where the server is")
		case c.Flags().Changed("from") && from == "":
			return usage("--from is empty; give it a file, or leave it out")
		}
		dir, err := os.Getwd()
		if err != nil {
			return err
		}
		done := &initialised{Home: string(a.home), Config: a.home.Path(home.Config), Created: []string{}}
		if from != "" {
			return a.initFrom(done, dir, from)
		}
		return a.initStarter(done, dir)
	})
	c.Flags().StringVar(&from, "from", "", "start and take over the MCP servers in a client's `FILE`, which is only read")
	c.Flags().StringVar(&example, "example", "", "only write the example `NAME` into ./NAME: invoices, support, coding-agent or trip")
	return c
}

func (a *app) initStarter(done *initialised, dir string) error {
	if err := a.createHome(done); err != nil {
		return err
	}
	done.Task = filepath.Join(dir, "starter.yaml")
	if err := done.create(done.Task, importer.StarterTask, 0o644); err != nil {
		return err
	}
	a.present(done, func() {
		a.printFiles(done)
		fmt.Fprint(a.out, "\nNext:\n")
		table(a.out, [][]string{
			{"  behest run starter.yaml", "carry out the task"},
			{"  behest log RUN", "see all that it did"},
			{"  behest init --example invoices", "write a fuller example"},
			{"  behest init --from FILE", "take over the MCP servers of Claude, Cursor, VS Code or Codex"},
		})
	})
	return nil
}

// createHome makes the home and the operator's file, if they are missing.
func (a *app) createHome(done *initialised) error {
	if _, err := os.Lstat(done.Config); err != nil && a.home.Used() {
		if err := a.checkNoRulesInForce(done.Config); err != nil {
			return err
		}
	}
	if err := a.home.Create(); err != nil {
		return err
	}
	return done.create(done.Config, importer.StarterConfig, 0o600)
}

// checkNoRulesInForce fails if a deleted operator's file is still in force, since a new one would end its rules.
func (a *app) checkNoRulesInForce(configPath string) error {
	diagnosis, err := a.api.Doctor()
	if err != nil {
		return err
	}
	for _, f := range diagnosis.Checks {
		if f.Check == wire.ConfigCheck && f.State != wire.OK {
			return usage("%s is missing, and a new one would replace the version in force; restore it, or write {} there to start afresh",
				configPath)
		}
	}
	return nil
}

// create leaves whatever is already at path.
func (done *initialised) create(path, text string, mode os.FileMode) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = io.WriteString(f, text)
	err = errors.Join(err, f.Close())
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	done.Created = append(done.Created, path)
	return nil
}

func (a *app) printFiles(done *initialised) {
	switch {
	case slices.Contains(done.Created, done.Config):
		linef(a.out, "Made %s.", done.Config)
	case done.Plan == nil:
		linef(a.out, "Kept %s, which was there.", done.Config)
	}
	switch {
	case slices.Contains(done.Created, done.Task):
		linef(a.out, "Made %s.", filepath.Base(done.Task))
	case done.Task != "":
		linef(a.out, "Kept %s, which was there.", filepath.Base(done.Task))
	}
}
