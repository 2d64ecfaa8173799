package cli

import (
	"bufio"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/cli/styled"
	"behest/internal/door/api/wire"
	"behest/internal/learn/drill"
	"behest/internal/record/entry"
)

func (a *app) drill() *cobra.Command {
	var request wire.DrillRequest
	var count int
	c := command("drill", "Practise on past requests, some altered to be wrong; no answer has any effect", func([]string) error {
		if count < 1 {
			return usage("--count takes a number from 1 up")
		}
		if !a.json && isTerminal(a.stdin) {
			return a.practise(request, count)
		}
		d, err := a.api.NextDrill(request)
		if err != nil {
			return err
		}
		a.present(d, func() {
			a.printDrill(d)
			printLines(a.out, []styled.Line{row("answer", "behest drill answer "+d.ID+" "+strings.Join(d.Answers, "|"))})
		})
		return nil
	})
	explain(c, "At a terminal it asks you. Otherwise, or with --json, it prints one drill for `behest drill answer`.")
	c.Flags().StringVar(&request.Kind, "kind", "", "practise one `KIND`: "+strings.Join(drill.Kinds, ", ")+" (default: the most neglected)")
	c.Flags().IntVar(&count, "count", len(drill.Kinds), "at a terminal, stop after `N` drills")
	c.AddCommand(a.answerDrill(), a.showPractice())
	return c
}

func (a *app) answerDrill() *cobra.Command {
	return command("answer ID ANSWER", "Answer a drill, and see whether that was right", func(args []string) error {
		result, err := a.api.AnswerDrill(args[0], strings.ToLower(args[1]))
		if err != nil {
			return err
		}
		a.present(result, func() { a.printScore(result) })
		return nil
	})
}

func (a *app) showPractice() *cobra.Command {
	return command("practice [PERSON]", "Show how you have answered each kind of drill, the most neglected first", func(args []string) error {
		practice, err := a.api.Practice(args[0])
		if err != nil {
			return err
		}
		a.present(practice, func() { a.printPractice(practice) })
		return nil
	})
}

// practise asks one drill after another. One that is left unanswered comes again next time.
func (a *app) practise(request wire.DrillRequest, count int) error {
	lines := bufio.NewScanner(a.stdin)
	var answered, right int
	for range count {
		d, err := a.api.NextDrill(request)
		if err != nil {
			return err
		}
		a.printDrill(d)
		answer := a.chooseAnswer(lines, d.Answers)
		if answer == "" {
			break
		}
		result, err := a.api.AnswerDrill(d.ID, answer)
		if err != nil {
			return err
		}
		answered++
		if result.Right {
			right++
		}
		a.printScore(result)
		fmt.Fprintln(a.out)
	}
	linef(a.out, "%d of %d right. `behest drill practice` shows all your answers.", right, answered)
	return nil
}

// chooseAnswer reads one of the answers, or its first letters. It gives "" when the person stops.
func (a *app) chooseAnswer(lines *bufio.Scanner, answers []string) string {
	yesOrNo := answers[1] == entry.Deny
	for {
		fmt.Fprintf(a.errs, "Practice: %s, or quit? ", strings.Join(answers, ", "))
		if !lines.Scan() {
			fmt.Fprintln(a.errs)
			return ""
		}
		word := strings.ToLower(strings.TrimSpace(lines.Text()))
		if word == "" {
			continue
		}
		abbreviates := func(answer string) bool { return strings.HasPrefix(answer, word) }
		switch {
		case abbreviates("quit"):
			return ""
		case yesOrNo && abbreviates("yes"):
			return answers[0]
		case yesOrNo && abbreviates("no"):
			return answers[1]
		}
		if i := slices.IndexFunc(answers, abbreviates); i >= 0 {
			return answers[i]
		}
	}
}

func (a *app) printDrill(d drill.Drill) {
	notice := d.Notice
	if d.Starter {
		notice += " It is a model-written starter."
	}
	linef(a.out, "DRILL. %s", notice)
	lines := newSheet(d.Request, wire.Preview{}).lines(false)
	for _, fact := range d.Facts {
		lines = append(lines, row("fact", fact))
	}
	printLines(a.out, lines)
}

func (a *app) printScore(r drill.Result) {
	if r.Right {
		linef(a.out, "Right. %s", r.Explanation)
	} else {
		linef(a.out, "Wrong: the answer is %s. %s", strings.Join(r.Expected, " or "), r.Explanation)
	}
	if r.Source != "" {
		linef(a.out, "It was made from %s.", r.Source)
	}
}

func (a *app) printPractice(p drill.Practice) {
	rows := [][]string{{"KIND", "ANSWERED", "RIGHT", "MISSED", "FALSE ALARMS", "LAST"}}
	for _, t := range p.Kinds {
		last := "never"
		if t.Answered > 0 {
			last = localTime(t.LastAt)
		}
		rows = append(rows, []string{
			t.Kind, strconv.Itoa(t.Answered), strconv.Itoa(t.Right), strconv.Itoa(t.Missed), strconv.Itoa(t.FalseAlarms), last,
		})
	}
	table(a.out, rows)
}
