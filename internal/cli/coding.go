package cli

import (
	"context"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"behest/internal/cli/profile"
	"behest/internal/door/api/wire"
	"behest/internal/load/source"
	"behest/internal/sandbox"
	"behest/internal/server/home"
)

const printTaskFlag = "print-task"

// codingCommands gives a command for each profile whose name none of root's commands has.
func (a *app) codingCommands(root *cobra.Command) []*cobra.Command {
	folder := ""
	if found, err := home.Find(); err == nil {
		folder = found.Path(home.Profiles)
	}
	var commands []*cobra.Command
	for _, name := range profile.Names(folder) {
		taken := slices.ContainsFunc(root.Commands(), func(c *cobra.Command) bool { return c.Name() == name })
		if !taken && name != "help" && name != "completion" {
			commands = append(commands, a.coding(name))
		}
	}
	return commands
}

func (a *app) coding(name string) *cobra.Command {
	c := &cobra.Command{
		Use:                name + " [--print-task | ARGUMENT…]",
		Short:              "Start " + name + " in a sandbox, on a copy of this project",
		DisableFlagParsing: true,
		// Any flags are the agent's.
		DisableFlagsInUseLine: true,
	}
	explain(c, "The arguments are the agent's own, --json too; `-- --help` gives its help. The first use asks for the model's API key.",
		"A project's .behest/task.yaml, once you have accepted it, takes the place of the task that --print-task prints.")
	c.Flags().Bool(printTaskFlag, false, "print the task, and start nothing")
	c.RunE = func(c *cobra.Command, args []string) error {
		first := ""
		if len(args) > 0 {
			first = args[0]
		}
		switch {
		case first == "--help" || first == "-h":
			return c.Help()
		case first == "--"+printTaskFlag && len(args) > 1:
			return usage("--%s takes no other argument", printTaskFlag)
		case first == "--":
			args = args[1:]
		}
		start, err := a.newCodingStart(name)
		if err != nil {
			return err
		}
		if first == "--"+printTaskFlag {
			return start.printTask(c.Context())
		}
		return start.run(c.Context(), args)
	}
	return c
}

// codingStart is one start of a profile's agent in the working folder.
type codingStart struct {
	*app
	profile *profile.Profile
	machine *profile.Machine
	plan    *profile.Plan
	models  profile.Connectors
}

func (a *app) newCodingStart(name string) (*codingStart, error) {
	if remote() {
		return nil, usage("%s works with the home on this machine, which keeps the project's copy; unset BEHEST_URL", name)
	}
	chosen, err := profile.Load(a.home.Path(home.Profiles), name)
	if err != nil {
		return nil, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	userHome, err := os.UserHomeDir()
	if err != nil {
		return nil, usage("%w; it is needed to find your toolchains, and to keep your home from the agent", err)
	}
	machine, err := profile.NewMachine(dir, userHome, string(a.home), os.Getenv)
	if err != nil {
		return nil, err
	}
	plan, err := chosen.Plan(machine)
	if err != nil {
		return nil, err
	}
	models, err := a.findModels(chosen.Model, userHome)
	if err != nil {
		return nil, err
	}
	return &codingStart{app: a, profile: chosen, machine: machine, plan: plan, models: models}, nil
}

func (s *codingStart) printTask(ctx context.Context) error {
	task, err := s.plan.Task(ctx, s.models)
	if err != nil {
		return err
	}
	s.printNotes()
	if _, err := s.out.Write(task.Text); err != nil {
		return err
	}
	// A file into which this is being written is still empty.
	if own, _ := s.machine.OwnTask(); own != nil && len(own.Text) > 0 && string(own.Text) != string(task.Text) {
		linef(s.errs, "This project has a task of its own, %s, which takes the place of this one.", own.Path)
	}
	return nil
}

func (s *codingStart) printNotes() {
	for _, note := range s.plan.Notes {
		linef(s.errs, "warning: %s", note)
	}
}

func (s *codingStart) run(ctx context.Context, args []string) error {
	if err := sandbox.Probe(ctx); err != nil {
		return err
	}
	setup, command, err := s.plan.Command(s.models, args)
	if err != nil {
		return err
	}
	task, err := s.task(ctx)
	if err != nil {
		return err
	}
	issued, err := s.issue(wire.IssueRequest{Task: task, Agent: true, Attach: true})
	if err != nil {
		return err
	}
	// The sandbox has the folder only by its real name.
	if err := os.Setenv("PWD", s.machine.Dir); err != nil {
		return err
	}
	return s.attach(issued.Run, wire.Attachment{Command: slices.Concat(setup, command)})
}

// task gives the project's own task once it is accepted, or else the profile's.
func (s *codingStart) task(ctx context.Context) (wire.Task, error) {
	own, err := s.machine.OwnTask()
	if err != nil {
		return wire.Task{}, err
	}
	if own != nil {
		return taskOf(*own), s.acceptOwnTask(ctx, *own)
	}
	made, err := s.plan.Task(ctx, s.models)
	if err != nil {
		return wire.Task{}, err
	}
	s.printNotes()
	return taskOf(made), s.addMissingModel()
}

func taskOf(file source.File) wire.Task {
	return wire.Task{File: wire.File{File: file.Path, Base64: file.Text, Others: file.Others}}
}
