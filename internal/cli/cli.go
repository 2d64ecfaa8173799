// Package cli is the command line. A command parses its arguments, calls the HTTP API through package client, and
// prints the answer. Only `serve`, `migrate` and those in backup.go touch the server's parts; a few others, such as
// `verify FILE`, work on files alone. Start at [Main], then root, which lists every command.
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

	"behest/internal/door/api/client"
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

	// These are set once the command line has been parsed.
	home       home.Home
	connection *connection
	transport  http.RoundTripper
	api        *client.Client
}

// Main runs a command line, and gives its exit code.
func Main(args []string, stdin *os.File, stdout, stderr io.Writer) int {
	out := &errorKeeper{to: stdout}
	a := &app{stdin: stdin, out: safeWriter{out}, errs: safeWriter{stderr}, raw: stdout}
	root := a.root()
	parsed := false
	root.PersistentPreRunE = func(*cobra.Command, []string) error {
		parsed = true
		return a.findHome()
	}
	root.SetArgs(args)
	root.SetOut(stdout)

	command, err := root.ExecuteC()
	// A script must not take a token or a checkpoint that never arrived for one that did.
	if err == nil && command.Name() != "serve" {
		err = out.err
	}
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exit](err); ok {
		return int(code)
	}
	if !parsed {
		// Parsing may have stopped before it came to the flag.
		a.json = a.json || slices.Contains(args, "--json")
		message := strings.ReplaceAll(strings.TrimSpace(err.Error()), "\t", "  ")
		err = usage("%s\nSee `%s --help`.", message, command.CommandPath())
	}
	return int(a.fail(wire.ErrorOf(a.withAdvice(err))))
}

// findHome finds the home, and makes a client that finds its server on first use.
func (a *app) findHome() error {
	found, err := home.Find()
	if err != nil {
		return err
	}
	a.home = found
	a.connection = &connection{home: found, say: a.say}
	a.transport = a.newTransport(fmt.Sprintf("This gives up after %.0f seconds.", client.SilenceLimit.Seconds()))
	a.api = client.New(client.Options{Find: a.connection.find, Transport: a.transport, Warn: a.warn})
	return nil
}

func (a *app) warn(warning string) { fmt.Fprintln(a.errs, "warning:", warning) }

// fail prints why a command failed, and gives the exit code for that.
func (a *app) fail(failure *wire.Error) exit {
	if failure.Problems == nil {
		fmt.Fprintln(a.errs, "behest:", failure.Message)
	}
	for _, p := range failure.Problems {
		fmt.Fprintln(a.errs, oneLine(shortPaths(p.String())))
	}
	if a.json {
		a.printJSON(failure)
	}
	switch failure.Status {
	case http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusRequestEntityTooLarge:
		return exitUsage
	}
	return exitFailed
}

func (a *app) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use: "behest",
		Long: "Behest runs AI agents' work without giving any agent standing authority.\n\n" +
			"A command that finds no server starts one. BEHEST_HOME names the home folder (default ~/.behest);\n" +
			"BEHEST_URL and BEHEST_TOKEN name another server or person.\n" +
			"Exit codes: 0 done, 1 failed or found a difference, 2 bad usage or file, 3 waiting.",
		Version:       wire.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON")
	// Profiles are listed first and added last, since one cannot take the name of another command.
	const coding = "Code with an agent"
	root.AddGroup(&cobra.Group{ID: coding, Title: coding + ":"})
	group := func(title string, commands ...*cobra.Command) {
		if !root.ContainsGroup(title) {
			root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		}
		for _, c := range commands {
			c.GroupID = title
			root.AddCommand(c)
		}
	}
	group("Work", a.run(), a.open(), a.mcp(), a.resume(), a.signal(), a.finish(), a.cancel())
	group("Answer", a.console(), a.requests(), a.approve(), a.deny(), a.answer(), a.permit(), a.proposals())
	group("Folders", a.diff(), a.apply(), a.undo(), a.kept())
	group("Govern", a.runs(), a.show(), a.suspend(), a.amend(), a.renew(), a.revoke(), a.receipt(), a.settle(), a.erase(), a.accountEvent())
	group("Audit", a.log(), a.why(), a.download(), a.replay(), a.suggest(), a.export(), a.verify(), a.checkpoint(), a.stats())
	group("Learn", a.invocations(), a.envelopes(), a.label(), a.eval(), a.drill())
	group("Set up", a.init(), a.check(), a.ops(), a.credential(), a.login(), a.logout(), a.person(), a.key(), a.schedule(),
		a.notify(), a.metrics(), a.doctor(), a.serve(), a.unpause(), a.stop(), a.backup(), a.restore(), a.compact(), a.migrate(),
		a.schema(), a.version())
	group(coding, a.codingCommands(root)...)
	return root
}
