package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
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
	c := requestsCommand("approve", "Say yes to requests; Behest carries out each held call, once", func(ids []string) error {
		permits, err := readOptionalFile(permitsPath)
		if err != nil {
			return err
		}
		approval.Permits = permits
		return a.answerEach(ids, "Approved", func(id string) (wire.Answered, bool, error) {
			answered, err := a.api.Approve(id, approval)
			return answered, answered.State == string(tree.EffectDone) || answered.State == string(tree.EffectWaiting), err
		})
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
	c := requestsCommand("deny", "Say no to requests", func(ids []string) error {
		return a.answerEach(ids, "Denied", func(id string) (wire.Answered, bool, error) {
			answered, err := a.api.Deny(id, note)
			return answered, true, err
		})
	})
	c.Flags().StringVar(&note.Note, "note", "", noteUsage)
	return c
}

// requestsCommand is a command that takes the ids of one or more requests.
func requestsCommand(name, short string, do func(ids []string) error) *cobra.Command {
	check := func(c *cobra.Command, ids []string) error {
		if len(ids) == 0 {
			return fmt.Errorf("%s needs ID", c.CommandPath())
		}
		if slices.Contains(ids, "") {
			return errors.New("ID is empty")
		}
		return nil
	}
	return &cobra.Command{Use: name + " ID…", Short: short, Args: check, RunE: func(_ *cobra.Command, ids []string) error { return do(ids) }}
}

// notAnswered is, in JSON, why one of several requests was not answered.
type notAnswered struct {
	ID string `json:"id"`
	*wire.Error
}

// answerEach tries every id, whatever became of the others. Send reports whether what followed from an answer is a success.
func (a *app) answerEach(ids []string, verb string, send func(id string) (wire.Answered, bool, error)) error {
	var results []any
	var failed error
	for i, id := range ids {
		if slices.Contains(ids[:i], id) {
			continue
		}
		answered, succeeded, err := send(id)
		if err != nil && len(ids) == 1 {
			return err
		}
		if err != nil || !succeeded {
			failed = exitFailed
		}
		if err != nil {
			failure := wire.ErrorOf(a.withAdvice(err))
			results = append(results, notAnswered{id, failure})
			a.inWords(func() { linef(a.out, "Not %s %s: %s", strings.ToLower(verb), id, failure.Message) })
			continue
		}
		results = append(results, answered)
		a.inWords(func() { a.printAnswered(verb, answered) })
	}
	if len(ids) == 1 {
		a.presentOnlyJSON(results[0])
	} else {
		a.presentOnlyJSON(results)
	}
	return failed
}

func (a *app) inWords(words func()) {
	if !a.json {
		words()
	}
}

// printAnswered says what came of an answer. That a denied call is denied goes without saying.
func (a *app) printAnswered(verb string, answered wire.Answered) {
	linef(a.out, "%s %s.", verb, answered.ID)
	if verb != "Denied" || answered.State != string(tree.EffectDenied) || answered.Changed != nil {
		a.printCallState(answered)
	}
	printKept(a.out, answered)
}

func printKept(to io.Writer, answered wire.Answered) {
	if answered.Kept != "" {
		linef(to, "Later runs of this project have the permit too, until `behest permit remove %s`.", answered.Kept)
	}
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
		a.present(answered, func() { a.printAnswered("Answered", answered) })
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
