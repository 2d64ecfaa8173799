// Package cli is the command line. A command is a client of the HTTP API, unless it runs the
// server or works on files alone, as `migrate` and `verify FILE` do. Start at [Main].
package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/door/api/wire"
	"behest/internal/problem"
	"behest/internal/server/home"
)

// exit ends a command that has already said what there is to say.
type exit int

// The exit codes but 0.
const (
	exitFailed  exit = 1
	exitUsage   exit = 2
	exitWaiting exit = 3
)

func (e exit) Error() string { return "exit " + strconv.Itoa(int(e)) }

var usage = problem.Usage.Errorf

// app is one run of the program.
type app struct {
	stdin *os.File
	// out and errs show any text safely; raw is out without that.
	out, errs, raw io.Writer
	json           bool
	home           home.Home
	client
}

// Main runs a command line, and gives its exit code.
func Main(args []string, stdin *os.File, stdout, stderr io.Writer) int {
	out := &watched{to: stdout}
	a := &app{stdin: stdin, out: tame{out}, errs: tame{stderr}, raw: stdout}
	root, begun := a.root(), false
	root.PersistentPreRunE = func(*cobra.Command, []string) (err error) {
		begun = true
		a.home, err = home.Find()
		return err
	}
	root.SetArgs(args)
	root.SetOut(stdout)
	command, err := root.ExecuteC()
	// A script must not take a token or a checkpoint that never arrived for one that did.
	if err == nil && command.Name() != "serve" {
		err = out.err
	}
	if code, said := errors.AsType[exit](err); said || err == nil {
		return int(code)
	}
	if !begun {
		// Parsing may have stopped before it came to the flag.
		a.json = a.json || slices.Contains(args, "--json")
		err = usage("%s\nSee `%s --help`.", strings.ReplaceAll(strings.TrimSpace(err.Error()), "\t", "  "), command.CommandPath())
	}
	failure := wire.ErrorOf(err)
	if failure.Problems != nil {
		for _, p := range failure.Problems {
			fmt.Fprintln(a.errs, oneLine(nearby(p.String())))
		}
	} else {
		fmt.Fprintln(a.errs, "behest:", failure.Message)
	}
	if a.json {
		a.printJSON(failure)
	}
	if failure.Status == http.StatusBadRequest || failure.Status == http.StatusUnprocessableEntity || failure.Status == http.StatusRequestEntityTooLarge {
		return int(exitUsage)
	}
	return int(exitFailed)
}

func (a *app) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use: "behest", Version: wire.Version(), SilenceErrors: true, SilenceUsage: true,
		Long: "Behest runs AI agents' work without giving any agent standing authority.\n\n" +
			"A command that finds no server starts one. BEHEST_HOME names the home folder (default ~/.behest);\n" +
			"BEHEST_URL and BEHEST_TOKEN name another server or person.\n" +
			"Exit codes: 0 done, 1 failed or found a difference, 2 bad usage or file, 3 waiting.",
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON")
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, c := range commands {
			c.GroupID = title
			root.AddCommand(c)
		}
	}
	group("Work", a.run(), a.open(), a.mcp(), a.resume(), a.signal(), a.finish(), a.cancel())
	group("Answer", a.console(), a.requests(), a.approve(), a.deny(), a.answer(), a.proposals())
	group("Govern", a.runs(), a.show(), a.suspend(), a.amend(), a.renew(), a.revoke(), a.receipt(), a.settle(), a.erase(), a.accountEvent())
	group("Audit", a.log(), a.why(), a.replay(), a.suggest(), a.export(), a.verify(), a.checkpoint(), a.stats())
	group("Learn", a.invocations(), a.envelopes(), a.label(), a.eval(), a.drill())
	group("Set up", a.init(), a.check(), a.ops(), a.credential(), a.login(), a.logout(), a.person(), a.key(), a.schedule(), a.notify(), a.metrics(), a.doctor(), a.serve(), a.unpause(), a.stop(), a.migrate(), a.schema(), a.version())
	root.AddCommand(a.upstream())
	return root
}

// command takes its arguments from use, where one in brackets is optional.
func command(use, short string, do func(args []string) error) *cobra.Command {
	names := strings.Fields(use)[1:]
	least := len(names) - strings.Count(use, "[")
	return &cobra.Command{Use: use, Short: short,
		Args: func(c *cobra.Command, args []string) error {
			if len(args) < least {
				return fmt.Errorf("%s needs %s", c.CommandPath(), strings.Join(names[len(args):least], " and "))
			} else if len(args) > len(names) {
				// The extra one is not repeated, since it may be a secret.
				return fmt.Errorf("%s takes %s, and was given %d", c.CommandPath(), plural(len(names), "argument"), len(args))
			}
			for i, arg := range args {
				if arg == "" {
					return fmt.Errorf("%s is empty", names[i])
				}
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error {
			return do(append(args, make([]string, len(names)-len(args))...))
		},
	}
}

// family is a command that only holds others.
func family(use, short string, members ...*cobra.Command) *cobra.Command {
	c := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error {
		var names []string
		for _, member := range members {
			names = append(names, member.Name())
		}
		return usage("%s needs one of %s\nSee `%[1]s --help`.", c.CommandPath(), strings.Join(names, ", "))
	}}
	c.AddCommand(members...)
	return c
}
