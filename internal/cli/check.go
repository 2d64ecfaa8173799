package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
	"behest/internal/learn/bounds"
	"behest/internal/record/act"
)

func (a *app) check() *cobra.Command {
	return taskCommand("check", "Check a task, and show what it would grant and the most it could do", func(task wire.Task) error {
		return do(a, "POST /check", task, func(checked wire.CheckedTask) {
			linef(a.out, "%s", checked.Purpose)
			for i, m := range checked.Budget {
				if at := slices.IndexFunc(checked.Most.Unknown, func(gap bounds.Gap) bool { return gap.Meter == m.Meter }); at >= 0 {
					checked.Budget[i].Max = value.Number(checked.Most.Unknown[at].Words())
				}
			}
			a.printGrant(checked.Permits, checked.Budget, false)
			a.printSandbox(checked)
			a.printMost(checked.Most)
			a.printGaps(checked.Most)
			fmt.Fprintln(a.out)
			for _, w := range checked.Warnings {
				linef(a.errs, "%s:%d: warning: %s; %s", nearby(w.File), w.Line, w.Message, w.Hint)
			}
			next := map[bool]string{true: "run", false: "open"}[checked.Workflow]
			if !checked.Workflow && checked.Sandbox != nil {
				next = "run TASK -- AGENT"
			}
			linef(a.out, "The task is valid, with %s. `behest %s` issues it.", plural(len(checked.Warnings), "warning"), next)
		})
	})
}

func (a *app) printSandbox(checked wire.CheckedTask) {
	s := cmp.Or(checked.Sandbox, &act.Sandbox{})
	rows := slices.DeleteFunc([][]string{{"", "reads", nearby(strings.Join(s.Read, ", "))}, {"", "writes", nearby(strings.Join(s.Write, ", "))},
		{"", "variables", strings.Join(slices.Sorted(maps.Keys(s.Env)), ", ")}, {"", "resumes with", strings.Join(checked.Resume, " ")}},
		func(row []string) bool { return row[2] == "" })
	if len(rows) > 0 {
		fmt.Fprintln(a.out, "\nSandbox (what is done in its folders is not checked, recorded or counted below)")
		table(a.out, rows)
	}
}

func (a *app) printMost(m bounds.Bounds) {
	row := func(name, effect, unit string, c bounds.Ceiling) []string {
		figure, grounds := "no bound", strings.Join(c.By, "; ")
		if c.Bounded {
			figure = join(" ", string(c.Max), unit)
		}
		if len(c.Needs) > 0 {
			grounds = join("; ", grounds, "may be less with --input "+strings.Join(c.Needs, ", "))
		}
		return []string{"", name, effect, figure, grounds}
	}
	var rows [][]string
	for _, op := range m.Ops {
		rows = append(rows, row(op.Op, string(op.Effect), map[bool]string{true: "call", false: "calls"}[op.Max == "1"], op.Ceiling))
	}
	for _, meter := range m.Meters {
		rows = append(rows, row(meter.Meter, "in all", "", meter.Ceiling))
	}
	if rows == nil {
		rows = [][]string{{"", "no calls"}}
	}
	fmt.Fprintln(a.out, "\nAt most, without asking a person")
	table(a.out, rows)
}

func (a *app) printGaps(m bounds.Bounds) {
	if len(m.Unknown) == 0 {
		return
	}
	var rows [][]string
	var flags []string
	for _, gap := range m.Unknown {
		of := map[bool]string{true: "the grant", false: "permit " + gap.Permit}[gap.Permit == ""]
		rows = append(rows, []string{"", of, join(".", gap.Key, gap.Arg, gap.Meter), "reads " + strings.Join(gap.Inputs, ", ")})
		for _, name := range gap.Inputs {
			flags = append(flags, "--input "+name+"=VALUE")
		}
	}
	slices.Sort(flags)
	fmt.Fprintln(a.out, "\nLimits left out above, for want of an input")
	table(a.out, rows)
	linef(a.out, "  To see them, give %s", strings.Join(slices.Compact(flags), " "))
}
