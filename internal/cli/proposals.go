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
		all, err := a.api.Proposals()
		if err != nil {
			return err
		}
		a.present(all, func() { a.printProposals(all) })
		return nil
	})
	c.AddCommand(a.acceptProposal(), a.dismissProposal())
	return c
}

func (a *app) printProposals(all []proposal.Proposal) {
	if len(all) == 0 {
		linef(a.errs, "Nothing is proposed. It takes %d approvals of one operation in one task, "+
			"or %[1]d finished runs that leave a permit unused.", proposal.Enough)
		return
	}
	for _, p := range all {
		linef(a.out, "%s  %s: %s", p.ID, headline(p), p.Why)
		a.printEdit(p, "  ")
		if len(p.Live) > 0 {
			linef(a.out, "  Live runs: %s", strings.Join(p.Live, ", "))
		}
		fmt.Fprintln(a.out)
	}
	linef(a.errs, "Use `behest proposals accept ID [--run RUN]`, or `behest proposals dismiss ID`.")
}

func (a *app) acceptProposal() *cobra.Command {
	var acceptance wire.Acceptance
	c := command("accept ID", "Accept a proposal, and print the edit for the task's file", func(args []string) error {
		answer, err := a.api.AcceptProposal(args[0], acceptance)
		if err != nil {
			return err
		}
		a.present(answer, func() { a.printAccepted(answer) })
		return nil
	})
	c.Flags().StringSliceVar(&acceptance.Runs, "run", nil, "also apply it to this live `RUN`; repeat it for each")
	return c
}

func (a *app) printAccepted(answer proposal.Answer) {
	linef(a.out, "Accepted: %s.", headline(answer.Proposal))
	if len(answer.Applied) > 0 {
		linef(a.out, "It now holds in %s.", strings.Join(answer.Applied, ", "))
	} else {
		linef(a.out, "No run was changed.")
	}
	linef(a.out, "For later runs, edit the task yourself:")
	a.printEdit(answer.Proposal, "")
}

func (a *app) dismissProposal() *cobra.Command {
	return command("dismiss ID", "Put a proposal away for 30 days", func(args []string) error {
		answer, err := a.api.DismissProposal(args[0])
		if err != nil {
			return err
		}
		a.presentf(answer, "Dismissed: %s.", headline(answer.Proposal))
		return nil
	})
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
			line = shortPaths(line)
		}
		linef(a.out, "%s%s", indent, line)
	}
}
