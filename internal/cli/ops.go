package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
)

func (a *app) ops() *cobra.Command {
	var accept bool
	c := command("ops [MATCH]", "List the operations of all connectors or of one, or show one operation", func(args []string) error {
		match := args[0]
		if accept {
			return a.acceptOperations(match)
		}
		ops, err := a.api.Operations(match)
		if err != nil {
			return err
		}
		a.present(ops, func() { a.printOperations(ops, match) })
		return nil
	})
	c.Flags().BoolVar(&accept, "accept", false, "accept the present definitions of those that have changed")
	return c
}

func (a *app) acceptOperations(match string) error {
	if match == "" {
		return usage("--accept needs a connector or an operation")
	}
	accepted, err := a.api.AcceptOperations(match)
	if err != nil {
		return err
	}
	a.presentf(accepted, "Accepted %s.", strings.Join(accepted, ", "))
	return nil
}

// printOperations also shows an operation whole, if it was asked for by its name. The server gives no empty list.
func (a *app) printOperations(ops []report.Operation, match string) {
	rows := [][]string{{"OPERATION", "EFFECT", "DESCRIPTION"}}
	for _, op := range ops {
		effect := join(", ", append([]string{string(op.Effect)}, op.Units...)...)
		rows = append(rows, []string{op.Op, effect, operationSummary(op)})
	}
	table(a.out, rows)
	if first := ops[0]; first.Op == match && first.Problem == "" {
		fmt.Fprintf(a.out, "\n  | %s\n\nArguments: %s\n", strings.ReplaceAll(first.Description, "\n", "\n  | "), indented(first.Input))
	}
}

func operationSummary(op report.Operation) string {
	if op.Problem != "" {
		return op.Problem
	}
	summary, _, _ := strings.Cut(strings.TrimSpace(op.Description), "\n")
	summary, _, _ = strings.Cut(summary, ". ")
	if op.Changed {
		summary = "CHANGED, so each call asks until `behest ops --accept " + op.Op + "`"
	}
	return fmt.Sprintf("%.100s", summary)
}
