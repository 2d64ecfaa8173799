package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
	"behest/internal/learn/bounds"
	"behest/internal/record/act"
)

func (a *app) check() *cobra.Command {
	return taskCommand("check", "Check a task, and show what it would grant and the most it could do", func(task wire.Task) error {
		checked, err := a.api.Check(task)
		if err != nil {
			return err
		}
		a.present(checked, func() { a.printChecked(checked) })
		return nil
	})
}

func (a *app) printChecked(checked wire.CheckedTask) {
	linef(a.out, "%s", checked.Purpose)
	a.printGrant(checked.Permits, budgetWithGaps(checked), false)
	a.printSandbox(checked)
	a.printBounds(checked.Most)
	a.printGaps(checked.Most.Unknown)
	fmt.Fprintln(a.out)
	for _, w := range checked.Warnings {
		linef(a.errs, "%s:%d: warning: %s; %s", shortPaths(w.File), w.Line, w.Message, w.Hint)
	}
	next := "open"
	switch {
	case checked.Workflow:
		next = "run"
	case checked.Sandbox != nil:
		next = "run TASK -- AGENT"
	}
	linef(a.out, "The task is valid, with %s. `behest %s` issues it.", plural(len(checked.Warnings), "warning"), next)
}

// budgetWithGaps puts words in place of each limit that depends on an input which was not given.
func budgetWithGaps(checked wire.CheckedTask) []report.Meter {
	budget := slices.Clone(checked.Budget)
	for i, m := range budget {
		at := slices.IndexFunc(checked.Most.Unknown, func(gap bounds.Gap) bool { return gap.Meter == m.Meter })
		if at >= 0 {
			budget[i].Max = value.Number(checked.Most.Unknown[at].Words())
		}
	}
	return budget
}

func (a *app) printSandbox(checked wire.CheckedTask) {
	s := cmp.Or(checked.Sandbox, &act.Sandbox{})
	rows := withoutBlank([][]string{
		{"", "reads", shortPaths(strings.Join(s.Read, ", "))},
		{"", "writes", shortPaths(suffixed(strings.Join(s.Write, ", "), copyWords(s)))},
		{"", "applies only in", strings.Join(s.Only, ", ")},
		{"", "hides", strings.Join(s.Hide, ", ")},
		{"", "keeps private", strings.Join(s.Private, ", ")},
		{"", "writes directly", shortPaths(strings.Join(s.Direct, ", "))},
		{"", "serves ports", strings.Trim(fmt.Sprint(s.Ports), "[]")},
		{"", "HOME", prefixed("kept for the ", s.Home)},
		{"", "variables", strings.Join(slices.Sorted(maps.Keys(s.Env)), ", ")},
		{"", "resumes with", strings.Join(checked.Resume, " ")},
	})
	if len(rows) > 0 {
		fmt.Fprintln(a.out, "\nSandbox (what is done in its folders is not counted below)")
		table(a.out, rows)
	}
}

func (a *app) printBounds(b bounds.Bounds) {
	var rows [][]string
	for _, op := range b.Ops {
		unit := "calls"
		if op.Max == "1" {
			unit = "call"
		}
		rows = append(rows, ceilingRow(op.Op, string(op.Effect), unit, op.Ceiling))
	}
	for _, meter := range b.Meters {
		rows = append(rows, ceilingRow(meter.Meter, "in all", "", meter.Ceiling))
	}
	if rows == nil {
		rows = [][]string{{"", "no calls"}}
	}
	fmt.Fprintln(a.out, "\nAt most, without asking a person")
	table(a.out, rows)
}

func ceilingRow(name, effect, unit string, c bounds.Ceiling) []string {
	amount := "no bound"
	if c.Bounded {
		amount = join(" ", string(c.Max), unit)
	}
	grounds := strings.Join(c.By, "; ")
	if len(c.Needs) > 0 {
		grounds = join("; ", grounds, "may be less with --input "+strings.Join(c.Needs, ", "))
	}
	return []string{"", name, effect, amount, grounds}
}

func (a *app) printGaps(gaps []bounds.Gap) {
	if len(gaps) == 0 {
		return
	}
	var rows [][]string
	var flags []string
	for _, gap := range gaps {
		of := "the grant"
		if gap.Permit != "" {
			of = "permit " + gap.Permit
		}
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
