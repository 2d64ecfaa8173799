package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/door/api/client"
	"behest/internal/learn/eval"
)

const labelUsage = "take only those with this `LABEL`: right, wrong, any or none"

// shortVersion is enough of a version to tell it from the others, and to give to --version.
func shortVersion(version string) string { return version[:min(len(version), 12)] }

func filterFlags(c *cobra.Command, f *eval.Filter, defaultLimit int) {
	c.Flags().StringVar(&f.Run, "run", "", "take only those of `RUN`")
	c.Flags().StringVar(&f.Version, "version", "", "take only those of the Act's version that begins with `TEXT`")
	c.Flags().IntVar(&f.Limit, "limit", defaultLimit, "take only the newest `N`; 0 is all")
}

func (a *app) invocations() *cobra.Command {
	var filter eval.Filter
	c := command("invocations [ACT]", "List the invocations of Acts in your runs, newest first", func(args []string) error {
		filter.Act = args[0]
		list, err := a.api.Invocations(filter)
		if err != nil {
			return err
		}
		a.present(list, func() { a.printInvocations(list) })
		return nil
	})
	explain(c, "`behest envelopes --run RUN` shows what each was given, and `behest label` judges one.")
	filterFlags(c, &filter, 50)
	c.Flags().StringVar(&filter.Label, "label", "", labelUsage)
	return c
}

func (a *app) printInvocations(list []eval.Invocation) {
	if len(list) == 0 {
		linef(a.out, "There is no such invocation of a named Act.")
		return
	}
	rows := [][]string{{"RUN", "STEP", "ATTEMPT", "ACT", "VERSION", "STARTED", "OUTCOME", "LABEL"}}
	for _, v := range list {
		outcome := v.Outcome
		if v.Erased {
			outcome += ", erased"
		}
		rows = append(rows, []string{
			v.Run, v.Step, strconv.Itoa(v.Attempt), v.Act, shortVersion(v.Version), localTime(v.StartedAt), outcome, v.Label,
		})
	}
	table(a.out, rows)
}

func (a *app) label() *cobra.Command {
	var label eval.Label
	c := command("label RUN STEP right|wrong", "Say whether what an Act did with its input was right", func(args []string) error {
		label.Step = args[1]
		label.Label = strings.ToLower(args[2])
		if label.Label != eval.Right && label.Label != eval.Wrong {
			return usage("a label is right or wrong, not %q", args[2])
		}
		v, err := a.api.Label(args[0], label)
		if err != nil {
			return err
		}
		a.presentf(v, "Labelled %s: %s at the step %s, whose outcome was %s.", v.Label, v.Act, v.Step, v.Outcome)
		return nil
	})
	explain(c, "A refusal that is wrong counts as falsely refused, and an admission as falsely accepted.",
		"`behest invocations` lists what can be labelled. A later label replaces an earlier one.")
	c.Flags().StringVar(&label.Note, "note", "", "`TEXT` that says why; it is erased with the run")
	c.Flags().IntVar(&label.Attempt, "attempt", 0, "label attempt `N`, from 1 (default: the last)")
	return c
}

func (a *app) envelopes() *cobra.Command {
	var filter eval.Filter
	c := command("envelopes [ACT]", "Print what Acts were given and what came of it, with labels, as JSON Lines", func(args []string) error {
		filter.Act = args[0]
		stream, err := a.api.Envelopes(filter)
		if err != nil {
			return err
		}
		defer stream.Close()
		return a.copyWholeLines(stream)
	})
	filterFlags(c, &filter, 0)
	c.Flags().StringVar(&filter.Label, "label", "", labelUsage)
	return c
}

// copyWholeLines prints no part of a line that was cut short.
func (a *app) copyWholeLines(stream io.Reader) error {
	lines := bufio.NewReader(stream)
	for {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) && line == "" {
			return nil
		}
		if err != nil {
			return fmt.Errorf("%w: the export is incomplete: %w", client.ErrUnreachable, err)
		}
		fmt.Fprint(a.out, line)
	}
}
