package cli

import (
	"bufio"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/door/api/wire"
	"behest/internal/learn/drill"
	"behest/internal/record/entry"
)

func (a *app) drill() *cobra.Command {
	var order wire.DrillRequest
	var count int
	c := command("drill", "Practise on past requests, some altered to be wrong; no answer has any effect", func([]string) error {
		if count < 1 {
			return usage("--count takes a number from 1 up")
		} else if !a.json && isTerminal(a.stdin) {
			return a.practise(order, count)
		}
		return do(a, "POST /drills", order, func(d drill.Drill) {
			a.printDrill(d)
			linef(a.out, "  %-8s behest drill answer %s %s", "answer", d.ID, strings.Join(d.Answers, "|"))
		})
	})
	c.Long = c.Short + ".\n\nAt a terminal it asks you. Otherwise, or with --json, it prints one drill for `behest drill answer`."
	c.Flags().StringVar(&order.Kind, "kind", "", "practise one `KIND`: "+strings.Join(drill.Kinds, ", ")+" (default: the most neglected)")
	c.Flags().IntVar(&count, "count", len(drill.Kinds), "at a terminal, stop after `N` drills")
	c.AddCommand(command("answer ID ANSWER", "Answer a drill, and see whether that was right", func(args []string) error {
		result, err := ask[drill.Result](a, at("POST /drills/%s/answer", args[0]), wire.DrillAnswer{Answer: strings.ToLower(args[1])})
		if err != nil {
			return err
		}
		a.present(result, func() { a.printScore(result) })
		return nil
	}), command("practice [PERSON]", "Show how you have answered each kind of drill, the most neglected first", func(args []string) error {
		return do(a, at("GET /practice?person=%s", args[0]), nil, a.printPractice)
	}))
	return c
}

// practise asks one drill after another. One that is left unanswered comes again next time.
func (a *app) practise(order wire.DrillRequest, count int) error {
	lines, answered, right := bufio.NewScanner(a.stdin), 0, 0
	for ; answered < count; answered++ {
		d, err := ask[drill.Drill](a, "POST /drills", order)
		if err != nil {
			return err
		}
		a.printDrill(d)
		answer := a.chooseAnswer(lines, d.Answers)
		if answer == "" {
			break
		}
		result, err := ask[drill.Result](a, at("POST /drills/%s/answer", d.ID), wire.DrillAnswer{Answer: answer})
		if err != nil {
			return err
		} else if result.Right {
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
	for {
		fmt.Fprintf(a.errs, "Practice: %s, or quit? ", strings.Join(answers, ", "))
		if !lines.Scan() {
			fmt.Fprintln(a.errs)
			return ""
		}
		word := strings.ToLower(strings.TrimSpace(lines.Text()))
		begins := func(answer string) bool { return strings.HasPrefix(answer, word) }
		switch i := slices.IndexFunc(answers, begins); {
		case word == "":
		case begins("quit"):
			return ""
		case answers[1] == entry.Deny && begins("yes"):
			return answers[0]
		case answers[1] == entry.Deny && begins("no"):
			return entry.Deny
		case i >= 0:
			return answers[i]
		}
	}
}

func (a *app) printDrill(d drill.Drill) {
	linef(a.out, "DRILL. %s%s", d.Notice, map[bool]string{true: " It is a model-written starter."}[d.Starter])
	printRequest(a.out, d.Request, false)
	for _, fact := range d.Facts {
		linef(a.out, "  %-8s %s", "fact", fact)
	}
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
			last = when(t.LastAt)
		}
		rows = append(rows, []string{t.Kind, strconv.Itoa(t.Answered), strconv.Itoa(t.Right), strconv.Itoa(t.Missed), strconv.Itoa(t.FalseAlarms), last})
	}
	table(a.out, rows)
}
