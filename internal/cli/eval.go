package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/door/api/client"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
	"behest/internal/learn/eval"
	"behest/internal/record/tree"
)

func (a *app) eval() *cobra.Command {
	var filter eval.Filter
	var budgetPairs []string
	const short = "Try a changed task's or file's Acts on labelled envelopes, and say what got better and worse"
	c := command("eval FILE", short, func(args []string) error {
		if namesRun(args[0]) {
			return a.awaitEval(args[0])
		}
		budget, err := parsePairs("--budget", budgetPairs)
		if err != nil {
			return err
		}
		file, err := readFile(args[0])
		if err != nil {
			return err
		}
		started, err := a.api.StartEval(wire.EvalRequest{File: file, Filter: filter, Budget: budget})
		if err != nil {
			return err
		}
		return a.awaitEval(started.Run)
	})
	explain(c, "Its only effects are its own model calls, in a run of their own. `behest eval RUN` shows that run's report again.",
		"It exits 1 if any envelope got worse or could not be tested, and 3 if a model call has to wait.")
	c.Flags().StringVar(&filter.Act, "act", "", "try only the Act `NAME`; a file of one Act stands for it")
	c.Flags().StringArrayVar(&budgetPairs, "budget", nil, "limit its model calls, as `METER=AMOUNT`; repeat it for each meter")
	filterFlags(c, &filter, 0)
	c.Flag("limit").Usage = "take only the newest `N` of each Act; 0 is all"
	return c
}

// namesRun reports whether an argument is a run's id, and no file's name.
func namesRun(arg string) bool {
	_, err := os.Stat(arg)
	return err != nil && strings.HasPrefix(arg, "run_")
}

// awaitEval presents an eval's report once its run has ended, or has to wait.
func (a *app) awaitEval(run string) error {
	query := client.LogQuery{WaitSeconds: 5}
	for {
		r, err := a.api.Eval(run)
		if err != nil {
			return err
		}
		if r.State != string(tree.RunRunning) {
			return a.presentEval(run, r)
		}
		lines, err := a.api.Log(run, query)
		if err != nil {
			return err
		}
		if len(lines) > 0 {
			query.After = lines[len(lines)-1].Seq
		}
	}
}

func (a *app) presentEval(run string, r eval.Report) error {
	if r.State == string(tree.RunWaiting) {
		a.presentf(r, "%s has to wait, and `behest show %[1]s` says for what. Afterwards, `behest eval %[1]s` gives its report.", run)
		return exitWaiting
	}
	a.present(r, func() { a.printEval(r) })
	if r.Worse+r.Untested > 0 {
		return exitFailed
	}
	return nil
}

func (a *app) printEval(r eval.Report) {
	notRun := 0
	for _, c := range r.Cases {
		if !c.Ran {
			notRun++
		}
		if c.Verdict != eval.Same {
			linef(a.out, "%-8s  %s  %s %s, labelled %s", c.Verdict, c.Act, c.Run, c.Step, join(": ", c.Label, c.Note))
			linef(a.out, "  was  %s", evalOutcome(c.Before))
			linef(a.out, "  now  %s", evalOutcome(c.After))
		}
	}
	linef(a.out, "%s in %s: %d better, %d worse, %d changed, %d the same, %d untested.",
		plural(len(r.Cases), "envelope"), r.Run, r.Better, r.Worse, r.Changed, r.Same, r.Untested)
	if notRun > 0 {
		linef(a.out, "For %d of them the runner could have had an effect, so its recorded result stood in.", notRun)
	}
}

func evalOutcome(result eval.Result) string {
	if result.Output != nil {
		return result.Outcome + ": " + value.Brief(result.Output)
	}
	return join(": ", result.Outcome, result.Why)
}
