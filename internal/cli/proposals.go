package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/door/api/wire"
	"behest/internal/learn/proposal"
)

func (a *app) proposals() *cobra.Command {
	c := command("proposals", "List the permits to add and to cut that runs argue for", func([]string) error {
		return do(a, "GET /proposals", nil, func(all []proposal.Proposal) {
			for _, p := range all {
				linef(a.out, "%s  %s: %s", p.ID, headline(p), p.Why)
				a.printEdit(p, "  ")
				if len(p.Live) > 0 {
					linef(a.out, "  Live runs: %s", strings.Join(p.Live, ", "))
				}
				fmt.Fprintln(a.out)
			}
			if len(all) == 0 {
				linef(a.errs, "Nothing is proposed. It takes %d approvals of one operation in one task, or %[1]d finished runs that leave a permit unused.", proposal.Enough)
			} else {
				linef(a.errs, "Use `behest proposals accept ID [--run RUN]`, or `behest proposals dismiss ID`.")
			}
		})
	})
	var yes wire.Acceptance
	accept := command("accept ID", "Accept a proposal, and print the edit for the task's file", func(args []string) error {
		return do(a, at("POST /proposals/%s/accept", args[0]), yes, func(v proposal.Answer) {
			if linef(a.out, "Accepted: %s.", headline(v.Proposal)); len(v.Applied) > 0 {
				linef(a.out, "It now holds in %s.", strings.Join(v.Applied, ", "))
			} else {
				linef(a.out, "No run was changed.")
			}
			linef(a.out, "For later runs, edit the task yourself:")
			a.printEdit(v.Proposal, "")
		})
	})
	accept.Flags().StringSliceVar(&yes.Runs, "run", nil, "also apply it to this live `RUN`; repeat it for each")
	c.AddCommand(accept, command("dismiss ID", "Put a proposal away for 30 days", func(args []string) error {
		return do(a, at("POST /proposals/%s/dismiss", args[0]), nil, func(v proposal.Answer) { linef(a.out, "Dismissed: %s.", headline(v.Proposal)) })
	}))
	return c
}

func headline(p proposal.Proposal) string {
	if p.Kind == proposal.Cut {
		return "cut the permit " + p.Name
	}
	return "permit " + p.Op
}

// printEdit shortens no path in a permit, which is what the person says yes to.
func (a *app) printEdit(p proposal.Proposal, indent string) {
	for i, line := range strings.Split(p.Edit, "\n") {
		if i == 0 {
			line = nearby(line)
		}
		linef(a.out, "%s%s", indent, line)
	}
}
