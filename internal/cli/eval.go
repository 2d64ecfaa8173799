package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
	"behest/internal/learn/eval"
	"behest/internal/record/tree"
)

func (a *app) eval() *cobra.Command {
	var order wire.EvalRequest
	var budget []string
	c := command("eval FILE", "Try a changed task's or file's Acts on labelled envelopes, and say what got better and worse", func(args []string) (err error) {
		if _, err := os.Stat(args[0]); err != nil && strings.HasPrefix(args[0], "run_") {
			return a.awaitEval(args[0])
		}
		if order.Budget, err = pairs("--budget", budget); err != nil {
			return err
		} else if order.File, err = readFile(args[0]); err != nil {
			return err
		}
		started, err := ask[eval.Report](a, "POST /evals", order)
		if err != nil {
			return err
		}
		return a.awaitEval(started.Run)
	})
	c.Long = c.Short + ".\n\nIts only effects are its own model calls, in a run of their own. `behest eval RUN` shows that run's report again.\n" +
		"It exits 1 if any envelope got worse or could not be tested, and 3 if a model call has to wait."
	c.Flags().StringVar(&order.Act, "act", "", "try only the Act `NAME`; a file of one Act stands for it")
	c.Flags().StringArrayVar(&budget, "budget", nil, "limit its model calls, as `METER=AMOUNT`; repeat it for each meter")
	filterFlags(c, &order.Filter, 0)
	c.Flag("limit").Usage = "take only the newest `N` of each Act; 0 is all"
	return c
}

// awaitEval presents an eval's report once its run has ended, or has to wait.
func (a *app) awaitEval(run string) error {
	for after := int64(0); ; {
		r, err := ask[eval.Report](a, at("GET /evals/%s", run), nil)
		if err != nil {
			return err
		}
		if r.State == tree.Waiting {
			a.present(r, func() {
				linef(a.out, "%s has to wait, and `behest show %[1]s` says for what. Afterwards, `behest eval %[1]s` gives its report.", run)
			})
			return exitWaiting
		} else if r.State != tree.Running {
			if a.present(r, func() { a.printEval(r) }); r.Worse+r.Untested > 0 {
				return exitFailed
			}
			return nil
		}
		lines, err := ask[[]report.Line](a, at("GET /runs/%s/log?payloads=false&wait=5&after=%s", run, value.Text(after)), nil)
		if err != nil {
			return err
		} else if len(lines) > 0 {
			after = lines[len(lines)-1].Seq
		}
	}
}

func (a *app) printEval(r eval.Report) {
	words := func(result eval.Result) string {
		if result.Output != nil {
			return result.Outcome + ": " + value.Brief(result.Output)
		}
		return join(": ", result.Outcome, result.Why)
	}
	notRun := 0
	for _, c := range r.Cases {
		if !c.Ran {
			notRun++
		}
		if c.Verdict != eval.Same {
			linef(a.out, "%-8s  %s  %s %s, labelled %s", c.Verdict, c.Act, c.Run, c.Step, join(": ", c.Label, c.Note))
			linef(a.out, "  was  %s", words(c.Before))
			linef(a.out, "  now  %s", words(c.After))
		}
	}
	linef(a.out, "%s in %s: %d better, %d worse, %d changed, %d the same, %d untested.", plural(len(r.Cases), "envelope"), r.Run, r.Better, r.Worse, r.Changed, r.Same, r.Untested)
	if notRun > 0 {
		linef(a.out, "For %d of them the runner could have had an effect, so its recorded result stood in.", notRun)
	}
}
