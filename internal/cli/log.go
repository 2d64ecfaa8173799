package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/door/api/client"
)

func (a *app) log() *cobra.Command {
	c := command("log RUN", "Show a run's entries; --json adds their payloads", func(args []string) error {
		if a.json {
			return a.printLogAsJSON(args[0])
		}
		return a.eachLine(args[0], false, func(line report.Line) {
			about := join("  ", line.Step, line.Effect, line.Request, line.Op, line.State, prefixed("by ", line.By), line.Args, line.Summary)
			linef(a.out, "%4d  %s  %-16s  %s", line.Seq, localTime(line.At), line.Kind, about)
		})
	})
	explain(c, "`behest log home` shows the changes to configuration, people and credentials.")
	return c
}

// printLogAsJSON writes one list as its pages arrive, so that a long log is never held whole.
func (a *app) printLogAsJSON(run string) error {
	separator := "["
	err := a.eachLine(run, true, func(line report.Line) {
		fmt.Fprint(a.out, separator, "\n", indented(line))
		separator = ","
	})
	if err != nil {
		return err
	}
	if separator == "[" {
		fmt.Fprint(a.out, "[")
	}
	fmt.Fprint(a.out, "\n]\n")
	return nil
}

// eachLine visits the entries that a run's tree has so far.
func (a *app) eachLine(run string, payloads bool, visit func(report.Line)) error {
	query := client.LogQuery{Payloads: payloads}
	for {
		lines, err := a.api.Log(run, query)
		if err != nil {
			return err
		}
		if len(lines) == 0 {
			return nil
		}
		for _, line := range lines {
			visit(line)
			query.After = line.Seq
		}
	}
}
