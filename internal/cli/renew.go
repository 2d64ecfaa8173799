package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
)

func (a *app) renew() *cobra.Command {
	var request wire.RenewRequest
	var constraints []string
	var dryRun, yes bool
	const short = "Reconsider the permits that have stopped, or named ones; see what changed, and narrow them"
	c := command("renew RUN", short, func(args []string) error {
		byName, err := parsePairs("--arg", constraints)
		if err != nil {
			return err
		}
		for name, constraint := range byName {
			request.Args += value.Text(name) + ": " + constraint + "\n"
		}
		preview, err := a.api.PreviewRenewal(args[0], request.Permits)
		if err != nil {
			return err
		}
		if dryRun {
			a.present(preview, func() { a.printRenewal(preview) })
			return nil
		}
		if !a.json {
			a.printRenewal(preview)
		}
		mustConfirm := !yes && !a.json && isTerminal(a.stdin)
		if mustConfirm && !a.confirm("Renew?") {
			return exitFailed
		}
		request.Seen = preview.Seen
		renewed, err := a.api.Renew(args[0], request)
		if err != nil {
			return err
		}
		a.present(renewed, func() {
			fmt.Fprintln(a.out, "\nRenewed. No use and no budget is given back.")
			a.printPermitStates(renewed.Permits)
		})
		return nil
	})
	permitFlags(c, &request.Suspension)
	c.Flags().IntVar(&request.Times, "times", 0, "allow at most `N` more uses")
	c.Flags().StringVar(&request.For, "for", "", "let it last at most this `DURATION`")
	c.Flags().StringArrayVar(&constraints, "arg", nil, "a further limit, as `NAME=CONSTRAINT` such as 'amount={max: 100}'; may be repeated")
	c.Flags().BoolVar(&dryRun, "dry-run", false, "only show what has changed")
	c.Flags().BoolVar(&yes, "yes", false, "do not ask on a terminal")
	return c
}

func (a *app) printRenewal(r report.Renewal) {
	linef(a.out, "%s: %s", r.Run, r.Purpose)
	a.printPermits(r.Renews, true)
	fmt.Fprintln(a.out, "\nSince it was issued")
	if len(r.Changes) == 0 {
		fmt.Fprintln(a.out, "  nothing has changed but the time")
	}
	for _, change := range r.Changes {
		linef(a.out, "  %s", change)
	}
	for _, call := range r.Held {
		linef(a.out, "  %s of %s is held in %s, and goes on if the renewed grant allows it", call.Effect, call.Op, call.Request)
	}
}
