package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/door/api/wire"
)

// command takes its arguments from use, where those from the first bracket on are optional. Do gets "" for each that was left out.
func command(use, short string, do func(args []string) error) *cobra.Command {
	names := strings.Fields(use)[1:]
	beforeOptional, _, _ := strings.Cut(use, "[")
	required := len(strings.Fields(beforeOptional)) - 1
	check := func(c *cobra.Command, args []string) error {
		if len(args) < required {
			return fmt.Errorf("%s needs %s", c.CommandPath(), strings.Join(names[len(args):required], " and "))
		}
		if len(args) > len(names) {
			// The extra one is not repeated, since it may be a secret.
			return fmt.Errorf("%s takes %s, and was given %d", c.CommandPath(), plural(len(names), "argument"), len(args))
		}
		for i, arg := range args {
			if arg == "" {
				return fmt.Errorf("%s is empty", strings.Trim(names[i], "[]"))
			}
		}
		return nil
	}
	run := func(_ *cobra.Command, args []string) error {
		padded := make([]string, len(names))
		copy(padded, args)
		return do(padded)
	}
	return &cobra.Command{Use: use, Short: short, Args: check, RunE: run}
}

// family is a command that only holds others.
func family(use, short string, members ...*cobra.Command) *cobra.Command {
	c := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	c.RunE = func(c *cobra.Command, _ []string) error {
		var names []string
		for _, member := range members {
			names = append(names, member.Name())
		}
		return usage("%s needs one of %s\nSee `%[1]s --help`.", c.CommandPath(), strings.Join(names, ", "))
	}
	c.AddCommand(members...)
	return c
}

// taskCommand is a command that takes a task file and its inputs.
func taskCommand(name, short string, do func(wire.Task) error) *cobra.Command {
	var inputs []string
	c := command(name+" TASK", short, func(args []string) error {
		texts, err := parsePairs("--input", inputs)
		if err != nil {
			return err
		}
		file, err := readFile(args[0])
		if err != nil {
			return err
		}
		return do(wire.Task{File: file, InputText: texts, InputDir: workingFolder()})
	})
	c.Flags().StringArrayVar(&inputs, "input", nil, "give an input as `NAME=VALUE`; repeat it for each")
	return c
}

// explain adds lines to a command's help, below its short description.
func explain(c *cobra.Command, lines ...string) {
	c.Long = c.Short + ".\n\n" + strings.Join(lines, "\n")
}
