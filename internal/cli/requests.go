package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
)

func (a *app) requests() *cobra.Command {
	return command("requests [RUN]", "Show the open requests that you may answer", func(args []string) error {
		open, err := a.api.Requests(args[0])
		if err != nil {
			return err
		}
		a.present(open, func() { a.printRequests(open) })
		return nil
	})
}

func (a *app) printRequests(open []report.Request) {
	if len(open) == 0 {
		linef(a.out, "Nothing waits for you.")
	}
	for i, r := range open {
		if i > 0 {
			fmt.Fprintln(a.out)
		}
		printRequestWithCommand(a.out, r)
	}
}

// printRow prints one labelled line of a request.
func printRow(to io.Writer, label, text string) { linef(to, "  %-8s %s", label, text) }

// printRequest shows every argument whole, as JSON: what is shown is what a yes sends.
func printRequest(to io.Writer, r report.Request) {
	linef(to, "%s  %s  %s", r.ID, r.Kind, r.Op)
	printRow(to, "run", r.Run+", issued by "+r.Issuer+": "+r.Purpose)
	switch {
	case r.Act != "":
		printRow(to, "step", r.Step+", which runs the Act "+r.Act)
	case r.Step != "":
		printRow(to, "step", r.Step)
	}
	printArguments(to, r)
	printWhyAsked(to, r)
	for _, f := range fieldsOf(r) {
		printRow(to, "field", f.name+" ("+f.takes()+")")
	}
	for _, p := range r.Permits {
		printRow(to, "permit", strings.Join(p.Ops, ", ")+": "+strings.Join(append(limits(p), argumentLimits(p)...), "; "))
	}
	for _, meter := range slices.Sorted(maps.Keys(r.Budget)) {
		printRow(to, "budget", fmt.Sprintf("%s more %s", r.Budget[meter], meter))
	}
	if r.ApprovedBy != nil {
		printRow(to, "approved", "by "+strings.Join(r.ApprovedBy, ", ")+" so far")
	}
	if r.Allows != "" {
		printRow(to, "a yes", "allows "+r.Allows)
	}
	printRow(to, "lapses", localTime(r.LapsesAt))
}

func printArguments(to io.Writer, r report.Request) {
	label := "argument"
	if r.Op == "" {
		label = "input"
	}
	if r.ArgsLeftOut {
		printRow(to, label, "NOT SHOWN, since those of earlier requests are large: answer them first, or open this one in the console")
	}
	for _, name := range slices.Sorted(maps.Keys(r.Args)) {
		escaped := strings.Trim(value.Text(name), `"`)
		printRow(to, label, fmt.Sprintf("%s = %s  (from: %s)", escaped, value.Text(r.Args[name]), strings.Join(r.Origins[name], ", ")))
	}
}

func printWhyAsked(to io.Writer, r report.Request) {
	for _, reason := range r.Reasons {
		printRow(to, "because", join("  at ", reason.Message, shortPaths(reason.Line)))
		if reason.Needs != "" {
			printRow(to, "needs", reason.Needs)
		}
	}
	if r.Since != "" {
		printRow(to, "note", r.Since)
	}
	if r.Question != "" {
		label := "question"
		if r.Kind == string(entry.AskNotice) || r.Kind == string(entry.AskApproval) {
			label = "note"
		}
		printRow(to, label, r.Question)
	}
	if r.Claim != "" {
		claimant := "agent"
		// Only an upstream asks a question about a call.
		if r.Kind == string(entry.AskQuestion) && r.Effect != "" {
			claimant = "upstream"
		}
		printRow(to, "claim", "the "+claimant+" says, unchecked: "+value.Text(r.Claim))
	}
}

// printRequestWithCommand also says how to answer.
func printRequestWithCommand(to io.Writer, r report.Request) {
	printRequest(to, r)
	printRow(to, "answer", answerCommand(r))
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
