package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/learn/eval"
)

// shortVersion is enough of a version to tell it from the others, and to give to --version.
func shortVersion(version string) string { return version[:min(len(version), 12)] }

func filterFlags(c *cobra.Command, f *eval.Filter, limit int) {
	c.Flags().StringVar(&f.Run, "run", "", "take only those of `RUN`")
	c.Flags().StringVar(&f.Version, "version", "", "take only those of the Act's version that begins with `TEXT`")
	c.Flags().IntVar(&f.Limit, "limit", limit, "take only the newest `N`; 0 is all")
}

func filtered(request string, f eval.Filter) string {
	return at(request+"?act=%s&version=%s&run=%s&label=%s&limit=%s", f.Act, f.Version, f.Run, f.Label, strconv.Itoa(f.Limit))
}

func (a *app) invocations() *cobra.Command {
	var f eval.Filter
	c := command("invocations [ACT]", "List the invocations of Acts in your runs, newest first", func(args []string) error {
		f.Act = args[0]
		return do(a, filtered("GET /invocations", f), nil, func(list []eval.Invocation) {
			rows := [][]string{{"RUN", "STEP", "ATTEMPT", "ACT", "VERSION", "STARTED", "OUTCOME", "LABEL"}}
			for _, v := range list {
				rows = append(rows, []string{v.Run, v.Step, strconv.Itoa(v.Attempt), v.Act, shortVersion(v.Version), when(v.StartedAt),
					v.Outcome + map[bool]string{true: ", erased"}[v.Erased], v.Label})
			}
			if len(list) == 0 {
				linef(a.out, "There is no such invocation of a named Act.")
			} else {
				table(a.out, rows)
			}
		})
	})
	c.Long = c.Short + ".\n\n`behest envelopes --run RUN` shows what each was given, and `behest label` judges one."
	filterFlags(c, &f, 50)
	c.Flags().StringVar(&f.Label, "label", "", "take only those with this `LABEL`: right, wrong, any or none")
	return c
}

func (a *app) label() *cobra.Command {
	var l eval.Label
	c := command("label RUN STEP right|wrong", "Say whether what an Act did with its input was right", func(args []string) error {
		if l.Step, l.Label = args[1], strings.ToLower(args[2]); l.Label != eval.Right && l.Label != eval.Wrong {
			return usage("a label is right or wrong, not %q", args[2])
		}
		return do(a, at("POST /runs/%s/labels", args[0]), l, func(v eval.Invocation) {
			linef(a.out, "Labelled %s: %s at the step %s, whose outcome was %s.", v.Label, v.Act, v.Step, v.Outcome)
		})
	})
	c.Long = c.Short + ".\n\nA refusal that is wrong counts as falsely refused, and an admission as falsely accepted.\n`behest invocations` lists what can be labelled. A later label replaces an earlier one."
	c.Flags().StringVar(&l.Note, "note", "", "`TEXT` that says why; it is erased with the run")
	c.Flags().IntVar(&l.Attempt, "attempt", 0, "label attempt `N`, from 1 (default: the last)")
	return c
}

func (a *app) envelopes() *cobra.Command {
	var f eval.Filter
	c := command("envelopes [ACT]", "Print what Acts were given and what came of it, with labels, as JSON Lines", func(args []string) error {
		f.Act = args[0]
		body, err := a.send(filtered("GET /envelopes", f), nil)
		if err != nil {
			return err
		}
		defer body.Close()
		for lines := bufio.NewReader(body); ; {
			line, err := lines.ReadString('\n')
			if errors.Is(err, io.EOF) && line == "" {
				return nil
			} else if err != nil {
				return fmt.Errorf("%w: the export is incomplete: %w", errUnreachable, err)
			}
			fmt.Fprint(a.out, line)
		}
	})
	filterFlags(c, &f, 0)
	c.Flags().StringVar(&f.Label, "label", "", "take only those with this `LABEL`: right, wrong, any or none")
	return c
}

// actStats is `stats --acts`.
func (a *app) actStats(name string) error {
	return do(a, at("GET /stats/acts?act=%s", name), nil, func(tallies []eval.Tally) {
		rows := [][]string{{"ACT", "VERSION", "INVOKED", "ADMITTED", "REFUSED", "FALSELY ACCEPTED", "FALSELY REFUSED", "FAILED", "DENIED", "LABELLED", "LAST"}}
		for _, t := range tallies {
			row := []string{t.Act, shortVersion(t.Version)}
			for _, n := range []int{t.Invocations, t.Admitted, t.Refused, t.FalselyAccepted, t.FalselyRefused, t.Failed, t.DeniedByPolicy, t.Labelled} {
				row = append(row, strconv.Itoa(n))
			}
			rows = append(rows, append(row, when(t.LastAt)))
		}
		if len(tallies) == 0 {
			linef(a.out, "No %s has been invoked in your runs.", join(" named ", "Act", name))
		} else {
			table(a.out, rows)
		}
	})
}
