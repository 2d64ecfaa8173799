package cli

import (
	"slices"
	"strconv"
	"strings"

	"behest/internal/cli/review"
	"behest/internal/door/api/client"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
	"behest/internal/ledger/index"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// inbox is the requests that a person may answer by key: all, or those of one run's tree. It is a [review.Source].
type inbox struct {
	api *client.Client
	run string
}

// headlines gives the open requests in brief. That reads no run's record, so it can be done often.
func (in inbox) headlines() ([]index.Headline, error) {
	var open []index.Headline
	for {
		page, err := in.api.Inbox(client.InboxQuery{Limit: 1000, Offset: int64(len(open))})
		if err != nil {
			return nil, err
		}
		open = append(open, page.Requests...)
		if len(open) >= page.Open {
			break
		}
	}
	open = slices.DeleteFunc(open, func(h index.Headline) bool { return in.run != "" && entry.TreeOf(h.Run) != entry.TreeOf(in.run) })
	// No run waits for its held changes, so they come last.
	return frontLoad(open, func(h index.Headline) bool { return h.Kind != string(entry.AskChanges) }), nil
}

func (in inbox) List() ([]string, error) {
	open, err := in.headlines()
	var ids []string
	for _, h := range open {
		ids = append(ids, h.ID)
	}
	return ids, err
}

func (in inbox) Open(id string) (review.Page, error) {
	detail, err := in.api.Request(id)
	if err != nil {
		return review.Page{}, err
	}
	s := readSheet(in.api, detail.Request)
	page := review.Page{Title: s.title(), Summary: s.summary, Body: s.body(false)}
	if s.diffs != nil {
		page.Whole = s.texts
	}
	if s.Allows != "" {
		page.Choices = in.approvals(s)
	} else {
		page.Choices = in.replies(s)
	}
	for i, choice := range s.Choices {
		page.Summary = append(page.Summary, row(strconv.Itoa(i+1), value.Text(choice)))
	}
	if s.Kind != string(entry.AskNotice) {
		page.Choices = append(page.Choices, in.refusals(id)...)
	}
	return page, nil
}

// wideApproval is a yes that the command line knows by a letter.
type wideApproval struct {
	key, label string
	wire.Approval
}

// approvals gives the ways to say yes that would each do something else.
func (s sheet) approvals() []wideApproval {
	once := "yes"
	if s.Kind == string(entry.AskApproval) {
		once = "once"
	}
	if s.Kind == string(entry.AskChanges) {
		once = "apply them"
	}
	var all []wideApproval
	if !s.onceIsUseless() {
		all = append(all, wideApproval{key: "y", label: once})
	}
	if s.preview.Permit != nil {
		all = append(all, wideApproval{"r", "this run", wire.Approval{Always: true, Free: s.preview.Free}})
	}
	if s.preview.Project != nil {
		all = append(all, wideApproval{"p", "always for this project", wire.Approval{Project: true, Free: s.preview.Free}})
	}
	return all
}

func (in inbox) approvals(s sheet) []review.Choice {
	var choices []review.Choice
	for _, yes := range s.approvals() {
		choices = append(choices, review.Choice{Key: yes.key, Label: yes.label, Send: func([]string) (review.Outcome, error) {
			answered, err := in.api.Approve(s.ID, yes.Approval)
			outcome := outcomeOf("Approved", answered, tree.EffectDone)
			if yes.Always && answered.State == string(tree.EffectFailed) {
				outcome.Lines = append(outcome.Lines, "The run has the permit, so the next such call will not ask.")
			}
			return outcome, err
		}})
	}
	return choices
}

func (in inbox) refusals(id string) []review.Choice {
	deny := func(typed []string) (review.Outcome, error) {
		answered, err := in.api.Deny(id, wire.Note{Note: strings.Join(typed, "")})
		return outcomeOf("Denied", answered, tree.EffectDenied), err
	}
	return []review.Choice{
		{Key: "n", Label: "no", Refuses: true, Send: deny},
		{Key: "N", Label: "no, and say why", Refuses: true, Prompts: []string{"A note for the agent"}, Send: deny},
	}
}

// mostNumbered is how many of a question's choices have a key.
const mostNumbered = 9

// replies gives the ways to answer a question, a doubt or a notice.
func (in inbox) replies(s sheet) []review.Choice {
	reply := func(v any) (review.Outcome, error) {
		answered, err := in.api.Answer(s.ID, wire.Answer{Value: []byte(value.Text(v))})
		return outcomeOf("Answered", answered, tree.EffectDone), err
	}
	var choices []review.Choice
	for i, choice := range s.Choices[:min(len(s.Choices), mostNumbered)] {
		numbered := review.Choice{Key: strconv.Itoa(i + 1), Send: func([]string) (review.Outcome, error) { return reply(choice) }}
		// The words of a question's choices are another's, so they stay off the row of keys.
		if s.Kind != string(entry.AskQuestion) {
			numbered.Label = choice
		} else if i == 0 {
			numbered.Label = "or another number chooses"
		}
		choices = append(choices, numbered)
	}
	typed := review.Choice{Key: "a", Label: "type an answer", Prompts: []string{"Your answer"}}
	switch fields := fieldsOf(s.Request); {
	case s.Form != nil:
		typed.Label = "fill in the form"
		typed.Prompts = nil
		for _, f := range fields {
			typed.Prompts = append(typed.Prompts, f.name+" ("+f.takes()+")")
		}
		typed.Send = func(lines []string) (review.Outcome, error) { return reply(filledForm(fields, lines)) }
	case s.Choices == nil || len(s.Choices) > mostNumbered:
		typed.Send = func(lines []string) (review.Outcome, error) {
			if strings.TrimSpace(lines[0]) == "" {
				return review.Outcome{}, usage("the answer is empty, so nothing was sent")
			}
			return reply(lines[0])
		}
	default:
		return choices
	}
	return append(choices, typed)
}

// outcomeOf puts what came of an answer into the words that its command would print.
func outcomeOf(verb string, answered wire.Answered, expected tree.EffectState) review.Outcome {
	var text strings.Builder
	(&app{out: &text, errs: &text}).printAnswered(verb, answered)
	lines := strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
	return review.Outcome{Lines: lines, AsExpected: answered.State == string(expected) || len(lines) == 1}
}
