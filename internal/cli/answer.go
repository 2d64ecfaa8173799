package cli

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
	"behest/internal/record/tree"
)

const noteUsage = "`TEXT` for the agent and the record"

func (a *app) approve() *cobra.Command {
	var approval wire.Approval
	var permitsPath string
	c := command("approve ID", "Say yes to a request; Behest carries out the held call, once", func(args []string) error {
		permits, err := readOptionalFile(permitsPath)
		if err != nil {
			return err
		}
		approval.Permits = permits
		answered, err := a.api.Approve(args[0], approval)
		if err != nil {
			return err
		}
		a.present(answered, func() {
			linef(a.out, "Approved %s.", args[0])
			a.printCallState(answered)
		})
		if answered.State != string(tree.EffectDone) && answered.State != string(tree.EffectWaiting) {
			return exitFailed
		}
		return nil
	})
	c.Flags().StringVar(&approval.Note.Note, "note", "", noteUsage)
	c.Flags().BoolVar(&approval.Always, "always", false, "also permit the same call for the rest of the run")
	c.Flags().BoolVar(&approval.Project, "project", false, "as --always, and for your later runs of this task in this folder")
	c.Flags().StringSliceVar(&approval.Free, "free", nil, "with --always or --project, leave this `ARGUMENT` open; repeat it for each")
	c.Flags().StringVar(&permitsPath, "permit", "", "also add the permits written in `FILE`")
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
		answered, err := a.api.Deny(args[0], note)
		if err != nil {
			return err
		}
		a.present(answered, func() {
			linef(a.out, "Denied %s.", args[0])
			if answered.State != string(tree.EffectDenied) || answered.Changed != nil {
				a.printCallState(answered)
			}
		})
		return nil
	})
	c.Flags().StringVar(&note.Note, "note", "", noteUsage)
	return c
}

func (a *app) answer() *cobra.Command {
	var note wire.Note
	var resultText string
	var fields []string
	c := command("answer ID [TEXT]", "Answer a question, or say what became of a call in doubt", func(args []string) error {
		given, err := answerValue(args[1], fields)
		if err != nil {
			return err
		}
		result, err := jsonOrText(resultText)
		if err != nil {
			return err
		}
		answered, err := a.api.Answer(args[0], wire.Answer{Note: note, Value: given, Result: result})
		if err != nil {
			return err
		}
		a.present(answered, func() {
			linef(a.out, "Answered %s.", args[0])
			a.printCallState(answered)
		})
		return nil
	})
	explain(c, "A call in doubt takes happened, not-happened, retry or unknown.",
		"To retry a write that has no idempotency key is a new call, which is charged and may need approval.",
		`TEXT that begins with {, [ or " is read as JSON.`)
	c.Flags().StringVar(&note.Note, "note", "", noteUsage)
	c.Flags().StringArrayVar(&fields, "field", nil, "fill in a form as `NAME=VALUE`; repeat it for each field")
	c.Flags().StringVar(&resultText, "result", "", "with happened, what the call gave, as `JSON`")
	return c
}

// answerValue reads an answer that is given either as a text or as the fields of a form.
func answerValue(text string, fields []string) (json.RawMessage, error) {
	form, err := parsePairs("--field", fields)
	if err != nil {
		return nil, err
	}
	switch {
	case text != "" && len(form) == 0:
		return jsonOrText(text)
	case text == "" && len(form) > 0:
		return json.RawMessage(value.Text(form)), nil
	}
	return nil, usage("behest answer needs TEXT, or for a form --field NAME=VALUE")
}

// printCallState says what became of the call that an answered request was about, if it was about one.
func (a *app) printCallState(answered wire.Answered) {
	if changed := answered.Changed; changed != nil && answered.State == string(tree.EffectDenied) {
		printChanged(a.out, *changed, "Dropped")
	} else if changed != nil {
		printChanged(a.out, *changed, "Applied")
	}
	if answered.Effect == "" {
		return
	}
	waiting := answered.State == string(tree.EffectWaiting)
	inDoubt := answered.State == string(tree.EffectInDoubt)
	stillOpen := answered.Request == answered.ID
	switch {
	case waiting && slices.ContainsFunc(answered.Reasons, waitsForUpstream):
		linef(a.out, "The call is held and goes on by itself: %s.", answered.Reasons[len(answered.Reasons)-1].Message)
	case waiting && stillOpen:
		linef(a.out, "The call still needs another person's approval; see `behest requests`.")
	case waiting:
		linef(a.out, "The call has not been sent. It now waits on %s:", answered.Request)
		for _, reason := range answered.Reasons {
			linef(a.out, "  %s", join("; it needs ", reason.Message, reason.Needs))
		}
	case inDoubt && stillOpen:
		linef(a.out, "The call stays in doubt. Once you know, run `behest settle %s happened|not-happened`.", answered.Effect)
	case inDoubt && answered.Request != "":
		linef(a.out, "The call is in doubt, and %s is the open request about it; see `behest requests %s`.", answered.Request, answered.Run)
	default:
		linef(a.out, "%s.", strings.TrimSuffix(callOutcome(answered), "."))
	}
}

func waitsForUpstream(r report.Reason) bool { return r.Code == tree.Outage || r.Code == tree.Throttled }

func callOutcome(answered wire.Answered) string {
	state := "is " + answered.State
	if answered.State == string(tree.EffectFailed) {
		state = "failed"
	}
	parts := []string{"The call " + answered.Effect + " " + state, answered.Error}
	for _, reason := range answered.Reasons {
		parts = append(parts, reason.Message)
	}
	return join(": ", parts...)
}
