package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// printRequest shows every argument whole, as JSON: what is shown is what a yes sends.
func printRequest(to io.Writer, r report.Request, commands bool) {
	linef(to, "%s  %s  %s", r.ID, r.Kind, r.Op)
	row := func(label, format string, args ...any) { linef(to, "  %-8s %s", label, fmt.Sprintf(format, args...)) }
	row("run", "%s", r.Run+", issued by "+r.Issuer+": "+r.Purpose)
	if r.Act != "" {
		row("step", "%s, which runs the Act %s", r.Step, r.Act)
	} else if r.Step != "" {
		row("step", "%s", r.Step)
	}
	given := "argument"
	if r.Op == "" {
		given = "input"
	}
	for _, name := range slices.Sorted(maps.Keys(r.Args)) {
		row(given, "%s = %s  (from: %s)", strings.Trim(value.Text(name), `"`), value.Text(r.Args[name]), strings.Join(r.Origins[name], ", "))
	}
	for _, reason := range r.Reasons {
		if row("because", "%s", join("  at ", reason.Message, nearby(reason.Line))); reason.Needs != "" {
			row("needs", "%s", reason.Needs)
		}
	}
	if r.Since != "" {
		row("note", "%s", r.Since)
	}
	if r.Question != "" && (r.Kind == entry.AskNotice || r.Kind == entry.Approval) {
		row("note", "%s", r.Question)
	} else if r.Question != "" {
		row("question", "%s", r.Question)
	}
	if r.Claim != "" {
		// Only an upstream asks a question about a call.
		row("claim", "the %s says, unchecked: %s", map[bool]string{true: "upstream", false: "agent"}[r.Kind == entry.Question && r.Effect != ""], value.Text(r.Claim))
	}
	for _, f := range fieldsOf(r) {
		row("field", "%s (%s)", f.name, f.takes())
	}
	for _, p := range r.Permits {
		row("permit", "%s: %s", strings.Join(p.Ops, ", "), strings.Join(append(limits(p), argumentLimits(p)...), "; "))
	}
	for _, meter := range slices.Sorted(maps.Keys(r.Budget)) {
		row("budget", "%s more %s", r.Budget[meter], meter)
	}
	if r.ApprovedBy != nil {
		row("approved", "by %s so far", strings.Join(r.ApprovedBy, ", "))
	}
	if r.Allows != "" {
		row("a yes", "allows %s", r.Allows)
	}
	switch row("lapses", "%s", when(r.LapsesAt)); {
	case !commands:
	case r.Allows != "":
		row("answer", "behest approve %s   or   behest deny %[1]s", r.ID)
	case r.Form != nil:
		row("answer", "behest answer %s %s", r.ID, formFlags(fieldsOf(r)))
	case r.Kind == entry.AskNotice:
		row("answer", "behest answer %s %s", r.ID, r.Choices[0])
	case r.Choices != nil:
		row("answer", "behest answer %s CHOICE, one of %s", r.ID, value.Text(r.Choices))
	default:
		row("answer", "behest answer %s TEXT", r.ID)
	}
}

func (a *app) requests() *cobra.Command {
	return command("requests [RUN]", "Show the open requests that you may answer", func(args []string) error {
		return do(a, at("GET /requests?run=%s", args[0]), nil, func(open []report.Request) {
			if len(open) == 0 {
				linef(a.out, "Nothing waits for you.")
			}
			for i, r := range open {
				if i > 0 {
					fmt.Fprintln(a.out)
				}
				printRequest(a.out, r, true)
			}
		})
	})
}

// answered says what came of an answer, and gives its state.
func (a *app) answered(verb, past, id string, body any) (string, error) {
	out, err := ask[wire.Answered](a, at("POST /requests/%s/%s", id, verb), body)
	if err != nil {
		return "", err
	}
	a.present(out, func() {
		linef(a.out, "%s %s.", past, id)
		switch {
		case out.Effect == "" || verb == "deny" && out.State == tree.Denied:
		case out.State == tree.Waiting && slices.ContainsFunc(out.Reasons, func(r report.Reason) bool { return r.Code == tree.Outage || r.Code == tree.Throttled }):
			linef(a.out, "The call is held and goes on by itself: %s.", out.Reasons[len(out.Reasons)-1].Message)
		case out.State == tree.Waiting && out.Request == id:
			linef(a.out, "The call still needs another person's approval; see `behest requests`.")
		case out.State == tree.Waiting:
			linef(a.out, "The call has not been sent. It now waits on %s:", out.Request)
			printReasons(a.out, out.Reasons)
		case out.State == tree.InDoubt && out.Request == id:
			linef(a.out, "The call stays in doubt. Once you know, run `behest settle %s happened|not-happened`.", out.Effect)
		case out.State == tree.InDoubt && out.Request != "":
			linef(a.out, "The call is in doubt, and %s is the open request about it; see `behest requests %s`.", out.Request, out.Run)
		default:
			state := "is " + out.State
			if out.State == tree.Failed {
				state = "failed"
			}
			why := []string{"The call " + out.Effect + " " + state, out.Error}
			for _, reason := range out.Reasons {
				why = append(why, reason.Message)
			}
			linef(a.out, "%s.", strings.TrimSuffix(join(": ", why...), "."))
		}
	})
	return out.State, nil
}

func printReasons(to io.Writer, reasons []report.Reason) {
	for _, reason := range reasons {
		linef(to, "  %s", join("; it needs ", reason.Message, reason.Needs))
	}
}

const noteUsage = "`TEXT` for the agent and the record"

func (a *app) approve() *cobra.Command {
	var approval wire.Approval
	var permits string
	c := command("approve ID", "Say yes to a request; Behest carries out the held call, once", func(args []string) error {
		if permits != "" {
			file, err := readFile(permits)
			if approval.Permits = &file; err != nil {
				return err
			}
		}
		state, err := a.answered("approve", "Approved", args[0], approval)
		if err == nil && state != tree.Done && state != tree.Waiting {
			return exitFailed
		}
		return err
	})
	c.Flags().StringVar(&approval.Note.Note, "note", "", noteUsage)
	c.Flags().BoolVar(&approval.Always, "always", false, "also permit the same call for the rest of the run")
	c.Flags().StringSliceVar(&approval.Free, "free", nil, "with --always, leave this `ARGUMENT` open; repeat it for each")
	c.Flags().StringVar(&permits, "permit", "", "also add the permits written in `FILE`")
	c.Flags().IntVar(&approval.Times, "times", 0, "limit each added permit to `N` uses")
	c.Flags().StringVar(&approval.For, "for", "", "let each added permit expire after `DURATION`, such as 2h")
	c.PreRunE = func(c *cobra.Command, _ []string) error {
		if c.Flags().Changed("times") && approval.Times < 1 {
			return usage("--times takes a number from 1 up")
		}
		return nil
	}
	return c
}

func (a *app) deny() *cobra.Command {
	var note wire.Note
	c := command("deny ID", "Say no to a request", func(args []string) error {
		_, err := a.answered("deny", "Denied", args[0], note)
		return err
	})
	c.Flags().StringVar(&note.Note, "note", "", noteUsage)
	return c
}

func (a *app) answer() *cobra.Command {
	var answer wire.Answer
	var result string
	var fields []string
	c := command("answer ID [TEXT]", "Answer a question, or say what became of a call in doubt", func(args []string) error {
		form, err := pairs("--field", fields)
		switch {
		case err != nil:
		case (args[1] == "") == (len(form) == 0):
			err = usage("behest answer needs TEXT, or for a form --field NAME=VALUE")
		case len(form) > 0:
			answer.Value = []byte(value.Text(form))
		default:
			answer.Value, err = typed(args[1])
		}
		if err == nil {
			answer.Result, err = typed(result)
		}
		if err == nil {
			_, err = a.answered("answer", "Answered", args[0], answer)
		}
		return err
	})
	c.Long = c.Short + ".\n\nA call in doubt takes happened, not-happened, retry or unknown.\nTo retry a write that has no idempotency key is a new call, which is charged and may need approval.\nTEXT that begins with {, [ or \" is read as JSON."
	c.Flags().StringVar(&answer.Note.Note, "note", "", noteUsage)
	c.Flags().StringArrayVar(&fields, "field", nil, "fill in a form as `NAME=VALUE`; repeat it for each field")
	c.Flags().StringVar(&result, "result", "", "with happened, what the call gave, as `JSON`")
	return c
}
