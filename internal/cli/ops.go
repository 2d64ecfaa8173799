package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
)

func (a *app) ops() *cobra.Command {
	var accept bool
	c := command("ops [MATCH]", "List the operations of all connectors or of one, or show one operation", func(args []string) error {
		if accept && args[0] == "" {
			return usage("--accept needs a connector or an operation")
		} else if accept {
			return do(a, "POST /operations/accept", wire.Named{Name: args[0]}, func(ops []string) { linef(a.out, "Accepted %s.", strings.Join(ops, ", ")) })
		}
		return do(a, at("GET /operations?match=%s", args[0]), nil, func(ops []report.Operation) {
			rows := [][]string{{"OPERATION", "EFFECT", "DESCRIPTION"}}
			for _, op := range ops {
				about, _, _ := strings.Cut(strings.TrimSpace(op.Description), "\n")
				if about, _, _ = strings.Cut(about, ". "); op.Changed {
					about = "CHANGED, so each call asks until `behest ops --accept " + op.Op + "`"
				}
				rows = append(rows, []string{op.Op, join(", ", append([]string{string(op.Effect)}, op.Units...)...), cmp.Or(op.Problem, fmt.Sprintf("%.100s", about))})
			}
			if table(a.out, rows); ops[0].Op == args[0] && ops[0].Problem == "" {
				fmt.Fprintf(a.out, "\n  | %s\n\nArguments: %s\n", strings.ReplaceAll(ops[0].Description, "\n", "\n  | "), indented(ops[0].Input))
			}
		})
	})
	c.Flags().BoolVar(&accept, "accept", false, "accept the present definitions of those that have changed")
	return c
}
