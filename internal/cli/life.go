package cli

import (
	"bufio"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load"
)

func permitFlags(c *cobra.Command, s *wire.Suspension) {
	c.Flags().StringArrayVar(&s.Permits, "permit", nil, "only the permit with this `NAME`; may be repeated")
	c.Flags().StringVar(&s.Note.Note, "note", "", "why, for the record")
}

func (a *app) printStates(permits []report.Permit) {
	rows := [][]string{{"PERMIT", "STATE", "AVAILABLE"}}
	for _, p := range permits {
		rows = append(rows, []string{p.Name, string(p.State), p.Available})
	}
	table(a.out, rows)
}

func (a *app) printSuspended(r report.Run) {
	if a.printStates(r.Permits); slices.ContainsFunc(r.Permits, func(p report.Permit) bool { return p.State == grant.Suspended }) {
		linef(a.out, "The run keeps its state. `behest renew %s` reconsiders what is suspended.", r.Run)
	}
}

func (a *app) suspend() *cobra.Command {
	var s wire.Suspension
	c := command("suspend RUN", "Stop a grant, or some of its permits, until a person renews them", func(args []string) error {
		return do(a, at("POST /runs/%s/suspend", args[0]), s, a.printSuspended)
	})
	permitFlags(c, &s)
	return c
}

func (a *app) amend() *cobra.Command {
	var inputs []string
	c := command("amend RUN", "Change a run's inputs; the permits that depend on them are suspended", func(args []string) error {
		texts, err := pairs("--input", inputs)
		if err != nil {
			return err
		}
		return do(a, at("POST /runs/%s/amend", args[0]), wire.Amendment{InputText: texts}, a.printSuspended)
	})
	c.Flags().StringArrayVar(&inputs, "input", nil, "an input's new value, as `NAME=VALUE`; may be repeated")
	return c
}

func (a *app) renew() *cobra.Command {
	var r wire.RenewRequest
	var limits []string
	var look, yes bool
	c := command("renew RUN", "Reconsider the permits that have stopped, or named ones; see what changed, and narrow them", func(args []string) error {
		byName, err := pairs("--arg", limits)
		if err != nil {
			return err
		}
		for name, limit := range byName {
			r.Args += value.Text(name) + ": " + limit + "\n"
		}
		request := at("GET /runs/%s/renewal?", args[0])
		for _, name := range r.Permits {
			request += at("&permit=%s", name)
		}
		preview, err := ask[report.Renewal](a, request, nil)
		if err != nil {
			return err
		} else if look || !a.json {
			a.present(preview, func() { a.printRenewal(preview) })
		}
		if r.Seen = preview.Seen; look {
			return nil
		} else if !yes && !a.json && isTerminal(a.stdin) && !a.confirm("Renew?") {
			return exitFailed
		}
		return do(a, at("POST /runs/%s/renew", args[0]), r, func(done wire.Renewed) {
			fmt.Fprintln(a.out, "\nRenewed. No use and no budget is given back.")
			a.printStates(done.Permits)
		})
	})
	permitFlags(c, &r.Suspension)
	c.Flags().IntVar(&r.Times, "times", 0, "allow at most `N` more uses")
	c.Flags().StringVar(&r.For, "for", "", "let it last at most this `DURATION`")
	c.Flags().StringArrayVar(&limits, "arg", nil, "a further limit, as `NAME=CONSTRAINT` such as 'amount={max: 100}'; may be repeated")
	c.Flags().BoolVar(&look, "dry-run", false, "only show what has changed")
	c.Flags().BoolVar(&yes, "yes", false, "do not ask on a terminal")
	return c
}

func (a *app) confirm(question string) bool {
	flushInput(a.stdin.Fd())
	fmt.Fprint(a.errs, "\n", question, " [y/n] ")
	said, _ := bufio.NewReader(a.stdin).ReadString('\n')
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(said)))
}

func (a *app) printRenewal(r report.Renewal) {
	linef(a.out, "%s: %s", r.Run, r.Purpose)
	a.printPermits(r.Renews, true)
	if fmt.Fprintln(a.out, "\nSince it was issued"); len(r.Changes) == 0 {
		fmt.Fprintln(a.out, "  nothing has changed but the time")
	}
	for _, change := range r.Changes {
		linef(a.out, "  %s", change)
	}
	for _, call := range r.Held {
		linef(a.out, "  %s of %s is held in %s, and goes on if the renewed grant allows it", call.Effect, call.Op, call.Request)
	}
}

func (a *app) erase() *cobra.Command {
	return command("erase RUN", "Destroy the payloads, memory and credentials of a run that has ended; its entries still verify", func(args []string) error {
		return do(a, at("POST /runs/%s/erase", args[0]), nil, a.printErasure)
	})
}

func (a *app) printErasure(e report.Erasure) {
	linef(a.out, "Erased at %s: the key of %s, %s, %s in memory and %s of its own.", when(e.At), e.Run,
		plural(e.Payloads, "payload"), plural(e.Memory, "value"), plural(e.Credentials, "credential"))
	fmt.Fprintln(a.out, "Not covered:")
	for _, what := range e.NotCovered {
		linef(a.out, "  %s", what)
	}
}

func (a *app) settle() *cobra.Command {
	return command("settle EFFECT happened|not-happened", "Say what became of a write that is in doubt, or that failed without proof", func(args []string) error {
		said := strings.ReplaceAll(strings.ToLower(args[1]), "_", "-")
		return do(a, at("POST /effects/%s/settle", args[0]), wire.Settlement{Value: said}, func(report.Run) { linef(a.out, "Recorded %s as %s.", args[0], said) })
	})
}

func (a *app) accountEvent() *cobra.Command {
	var event wire.AccountEvent
	c := command("account-event CONNECTOR KIND", "Suspend every permit on a connector whose account has changed", func(args []string) error {
		if event.Kind = strings.ReplaceAll(strings.ToLower(args[1]), "-", "_"); !slices.Contains(ledger.AccountEvents, event.Kind) {
			return usage("%q is no kind of account event; %s", args[1], load.Suggest(event.Kind, ledger.AccountEvents))
		}
		return do(a, at("POST /connectors/%s/events", args[0]), event, func(done wire.AccountEventResult) {
			linef(a.out, "Recorded. The permits on %s are suspended in %s.", done.Connector, plural(len(done.Runs), "run"))
			for _, run := range done.Runs {
				linef(a.out, "  behest renew %s", run)
			}
		})
	})
	c.Long = c.Short + ".\n\nKIND is one of " + strings.Join(ledger.AccountEvents, ", ") + "."
	c.Flags().StringVar(&event.Note.Note, "note", "", "what happened, for whoever renews")
	return c
}
