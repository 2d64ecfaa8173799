package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"behest/internal/audit/why"
)

func (a *app) why() *cobra.Command {
	var format string
	var dot bool
	c := command("why EFFECT", "Say who asked for an effect, with what, and on whose authority", func(args []string) error {
		explanation, err := a.api.Why(args[0])
		if err != nil {
			return err
		}
		a.present(explanation, func() {
			if dot || format == "dot" {
				fmt.Fprint(a.out, explanation.DOT())
			} else {
				a.printOutline(explanation.Outline(), "", "")
			}
		})
		return nil
	})
	explain(c, "`behest log RUN` lists a run's effects, as eff_…. For a picture: behest why EFFECT --dot | dot -Tsvg > why.svg")
	c.Flags().StringVar(&format, "format", "tree", "the `FORM` of the answer: tree, json or dot")
	c.Flags().BoolVar(&dot, "dot", false, "print a graph for Graphviz")
	c.PreRunE = func(c *cobra.Command, _ []string) error {
		if !slices.Contains([]string{"tree", "json", "dot"}, format) {
			return usage("--format cannot be %q; give tree, json or dot", format)
		}
		formatDisagrees := dot && format != "dot" || a.json && format != "json"
		if dot && a.json || c.Flags().Changed("format") && formatDisagrees {
			return usage("give only one of --json, --dot and --format")
		}
		a.json = a.json || format == "json"
		return nil
	}
	return c
}

// printOutline prints a node after lead, and those below it after indent.
func (a *app) printOutline(n *why.Node, lead, indent string) {
	linef(a.out, "%s%s", lead, shortPaths(n.Text))
	for i, below := range n.Below {
		if i < len(n.Below)-1 {
			a.printOutline(below, indent+"├─ ", indent+"│  ")
		} else {
			a.printOutline(below, indent+"└─ ", indent+"   ")
		}
	}
}
