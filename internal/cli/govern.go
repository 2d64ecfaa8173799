package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/grant"
	"behest/internal/ledger"
	"behest/internal/load/syntax"
)

func permitFlags(c *cobra.Command, s *wire.Suspension) {
	c.Flags().StringArrayVar(&s.Permits, "permit", nil, "only the permit with this `NAME`; may be repeated")
	c.Flags().StringVar(&s.Note.Note, "note", "", "why, for the record")
}

func (a *app) suspend() *cobra.Command {
	var suspension wire.Suspension
	c := command("suspend RUN", "Stop a grant, or some of its permits, until a person renews them", func(args []string) error {
		run, err := a.api.Suspend(args[0], suspension)
		if err != nil {
			return err
		}
		a.present(run, func() { a.printSuspended(run) })
		return nil
	})
	permitFlags(c, &suspension)
	return c
}

func (a *app) amend() *cobra.Command {
	var inputs []string
	c := command("amend RUN", "Change a run's inputs; the permits that depend on them are suspended", func(args []string) error {
		texts, err := parsePairs("--input", inputs)
		if err != nil {
			return err
		}
		run, err := a.api.Amend(args[0], wire.Amendment{InputText: texts, InputDir: workingFolder()})
		if err != nil {
			return err
		}
		a.present(run, func() { a.printSuspended(run) })
		return nil
	})
	c.Flags().StringArrayVar(&inputs, "input", nil, "an input's new value, as `NAME=VALUE`; may be repeated")
	return c
}

func (a *app) printSuspended(r report.Run) {
	a.printPermitStates(r.Permits)
	if slices.ContainsFunc(r.Permits, func(p report.Permit) bool { return p.State == grant.Suspended }) {
		linef(a.out, "The run keeps its state. `behest renew %s` reconsiders what is suspended.", r.Run)
	}
}

func (a *app) erase() *cobra.Command {
	const short = "Destroy the payloads, memory and credentials of a run that has ended; its entries still verify"
	return command("erase RUN", short, func(args []string) error {
		erasure, err := a.api.Erase(args[0])
		if err != nil {
			return err
		}
		a.present(erasure, func() { a.printErasure(erasure) })
		return nil
	})
}

func (a *app) printErasure(e report.Erasure) {
	linef(a.out, "Erased at %s: the key of %s, %s, %s in memory and %s of its own.", localTime(e.At), e.Run,
		plural(e.Payloads, "payload"), plural(e.Memory, "value"), plural(e.Credentials, "credential"))
	fmt.Fprintln(a.out, "Not covered:")
	for _, what := range e.NotCovered {
		linef(a.out, "  %s", what)
	}
}

func (a *app) settle() *cobra.Command {
	const short = "Say what became of a write that is in doubt, or that failed without proof"
	return command("settle EFFECT happened|not-happened", short, func(args []string) error {
		outcome := strings.ReplaceAll(strings.ToLower(args[1]), "_", "-")
		run, err := a.api.Settle(args[0], wire.Settlement{Value: outcome})
		if err != nil {
			return err
		}
		a.presentf(run, "Recorded %s as %s.", args[0], outcome)
		return nil
	})
}

func (a *app) accountEvent() *cobra.Command {
	var event wire.AccountEvent
	c := command("account-event CONNECTOR KIND", "Suspend every permit on a connector whose account has changed", func(args []string) error {
		event.Kind = strings.ReplaceAll(strings.ToLower(args[1]), "-", "_")
		if !slices.Contains(ledger.AccountEvents, event.Kind) {
			return usage("%q is no kind of account event; %s", args[1], syntax.Suggest(event.Kind, ledger.AccountEvents))
		}
		result, err := a.api.AccountEvent(args[0], event)
		if err != nil {
			return err
		}
		a.present(result, func() {
			linef(a.out, "Recorded. The permits on %s are suspended in %s.", result.Connector, plural(len(result.Runs), "run"))
			for _, run := range result.Runs {
				linef(a.out, "  behest renew %s", run)
			}
		})
		return nil
	})
	explain(c, "KIND is one of "+strings.Join(ledger.AccountEvents, ", ")+".")
	c.Flags().StringVar(&event.Note.Note, "note", "", "what happened, for whoever renews")
	return c
}
