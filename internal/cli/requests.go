package cli

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/cli/styled"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
)

func (a *app) requests() *cobra.Command {
	var watch, whole bool
	c := command("requests [RUN]", "Show the open requests that you may answer", func(args []string) error {
		if watch {
			return a.watchRequests(args[0])
		}
		open, err := a.api.Requests(args[0])
		if err != nil {
			return err
		}
		a.present(open, func() { a.printRequests(open, whole) })
		return nil
	})
	c.Flags().BoolVar(&watch, "watch", false, "stay, show each request as it comes, and answer by key")
	c.Flags().BoolVar(&whole, "whole", false, "show all the text that a write sends, in place of a diff")
	c.MarkFlagsMutuallyExclusive("watch", "whole")
	return c
}

func (a *app) printRequests(open []report.Request, whole bool) {
	if len(open) == 0 {
		linef(a.out, "Nothing waits for you.")
	}
	typed := bufio.NewScanner(a.stdin)
	for i, r := range open {
		if i > 0 {
			fmt.Fprintln(a.out)
		}
		s := readSheet(a.api, r)
		pages := newPager(a.out, s.lines(whole))
		// With no one to turn a page, all is printed.
		for pages.next() {
			turn := pagerAll
			if isTerminal(a.stdin) {
				pages.prompt()
				typed.Scan()
				turn = typed.Text()
			}
			pages.turn(turn)
		}
		printLines(a.out, s.commands())
	}
}

// printRequestWithCommand shows all of a request, and says how to answer.
func (a *app) printRequestWithCommand(to io.Writer, r report.Request) {
	s := readSheet(a.api, r)
	printLines(to, append(s.lines(false), s.commands()...))
}

// commands says how to answer from the command line.
func (s sheet) commands() []styled.Line {
	lines := []styled.Line{row("answer", answerCommand(s.Request))}
	if s.preview.Permit == nil {
		return lines
	}
	free := prefixed(" --free ", strings.Join(s.preview.Free, ","))
	lines = append(lines, row("", "for this run: behest approve "+s.ID+" --always"+free))
	if s.preview.Project != nil {
		lines = append(lines, row("", "always for this project: behest approve "+s.ID+" --project"+free))
	}
	return lines
}

func answerCommand(r report.Request) string {
	switch {
	case r.Allows != "":
		return fmt.Sprintf("behest approve %s   or   behest deny %[1]s", r.ID)
	case r.Form != nil:
		return fmt.Sprintf("behest answer %s %s", r.ID, formFlags(fieldsOf(r)))
	case r.Kind == string(entry.AskNotice):
		return fmt.Sprintf("behest answer %s %s", r.ID, r.Choices[0])
	case r.Choices != nil:
		return fmt.Sprintf("behest answer %s CHOICE, one of %s", r.ID, value.Text(r.Choices))
	}
	return fmt.Sprintf("behest answer %s TEXT", r.ID)
}
