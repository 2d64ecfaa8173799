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
		Use:                name + " [--print-task] [--inherit] [ARGUMENT…]",
		Short:              "Start " + name + " in a sandbox, on a copy of this project",
		DisableFlagParsing: true,
		// Any flags are the agent's.
		DisableFlagsInUseLine: true,
	}
	explain(c, "Behest's flags come first, and all else is the agent's, --json too; `-- --help` gives its help.",
		"The first use asks for the model's API key.",
		"A project's .behest/task.yaml, once you have accepted it, takes the place of the task that --print-task prints.")
	var printTask, inherit, help bool
	c.Flags().BoolVar(&printTask, "print-task", false, "print the task, and start nothing")
	c.Flags().BoolVar(&inherit, "inherit", false, "give the agent the kept HOME and private folders that a narrower grant left")
	own := map[string]*bool{"--print-task": &printTask, "--inherit": &inherit, "--help": &help, "-h": &help}
	c.RunE = func(c *cobra.Command, args []string) error {
		args = takeOwnFlags(args, own)
		if help {
			return c.Help()
		}
		if printTask && len(args) > 0 {
			return usage("--print-task starts no agent, so it takes no argument for one")
		}
		start, err := a.newCodingStart(name)
		if err != nil {
			return err
		}
		if printTask {
			return start.printTask(c.Context())
		}
		return start.run(c.Context(), args, inherit)
	}
	return c
}

// takeOwnFlags sets the flags with which args begin, and gives the rest. A -- ends them.
func takeOwnFlags(args []string, own map[string]*bool) []string {
	for len(args) > 0 && own[args[0]] != nil {
		*own[args[0]] = true
		args = args[1:]
	}
	if len(args) > 0 && args[0] == "--" {
		return args[1:]
	}
	return args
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

func (s *codingStart) run(ctx context.Context, args []string, inherit bool) error {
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
	issued, err := s.issue(wire.IssueRequest{Task: task, Agent: true, Attach: true, Profile: s.profile.Name})
	if err != nil {
		return err
	}
	return s.attach(issued.Run, wire.Attachment{Command: command, Inherit: inherit}, fromProfile{name: s.profile.Name, setup: setup})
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
