package cli

import (
	"bufio"
	"errors"
	"fmt"
	"slices"
	"strings"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
	"behest/internal/record/tree"
)

// ask shows a request at the terminal, and prompts for its answer.
func (f *follower) ask(r report.Request) {
	f.discardTyped()
	fmt.Fprintln(f.errs)
	f.asking = new(readSheet(f.api, r))
	f.form = nil
	f.pages = newPager(f.errs, f.asking.lines(false))
	f.nextPage()
}

func (f *follower) nextPage() {
	if !f.pages.next() {
		f.pages = nil
	}
	f.prompt()
}

// discardTyped keeps what was typed before a request was shown from answering it.
func (f *follower) discardTyped() {
	flushInput(f.stdin.Fd())
	for len(f.typed) > 0 {
		<-f.typed
	}
}

func (f *follower) startReading() {
	typed := make(chan string, 64)
	f.typed = typed
	go func() {
		defer close(typed)
		lines := bufio.NewScanner(f.stdin)
		for lines.Scan() {
			typed <- lines.Text()
		}
	}()
}

// inputEnded puts a channel that never gives a line in place of the closed one.
func (f *follower) inputEnded() {
	f.typed = make(chan string)
	linef(f.errs, "")
	linef(f.errs, "Waiting for an answer from elsewhere; see `behest requests`.")
}

func (f *follower) prompt() {
	if f.typed == nil {
		f.startReading()
	}
	r := f.asking
	fields := fieldsOf(r.Request)
	switch {
	case f.pages != nil:
		f.pages.prompt()
	case r.Allows != "":
		f.printChoices()
		fmt.Fprint(f.errs, "Approve? [y/n] ")
	case len(f.form) < len(fields):
		next := fields[len(f.form)]
		fmt.Fprint(f.errs, oneLine(next.name+" ("+next.takes()+"): "))
	case r.Choices != nil:
		fmt.Fprintf(f.errs, "Answer [%s]: ", oneLine(strings.Join(r.Choices, "/")))
	default:
		fmt.Fprint(f.errs, "Answer: ")
	}
}

// wholeText is what a person types to see all that a write sends, in place of its diff.
const wholeText = "w"

// printChoices names the request again, which may have left the screen, if there is more to say to it than yes and no.
func (f *follower) printChoices() {
	var choices []string
	for _, yes := range f.asking.approvals() {
		choices = append(choices, yes.key+" "+yes.label)
	}
	choices = append(choices, "n no")
	if f.asking.diffs != nil && f.asking.texts != nil {
		choices = append(choices, wholeText+" whole text")
	}
	if len(choices) > 2 {
		linef(f.errs, "%s: %s", f.asking.ID, strings.Join(choices, ", "))
	}
}

// errNoAnswerYet means that a line did not complete an answer, so nothing was sent.
var errNoAnswerYet = errors.New("no answer yet")

// reply takes a line that was typed. One that is typed while nothing is asked answers nothing.
func (f *follower) reply(text string) {
	r := f.asking
	if r == nil {
		return
	}
	text = strings.TrimSpace(text)
	if f.pages != nil {
		f.pages.turn(text)
		f.discardTyped()
		f.nextPage()
		return
	}
	if text == wholeText && r.diffs != nil {
		f.pages = newPager(f.errs, r.body(true))
		f.nextPage()
		return
	}
	answered, err := f.sendAnswer(*r, text)
	if err != nil {
		if !errors.Is(err, errNoAnswerYet) {
			linef(f.errs, "%v", err)
		}
		f.prompt()
		return
	}
	f.asking = nil
	printKept(f.errs, answered)
	if answered.Request == r.ID && answered.State == string(tree.EffectWaiting) {
		linef(f.errs, "%s still needs another person's approval.", r.ID)
	}
}

func (f *follower) sendAnswer(r sheet, text string) (wire.Answered, error) {
	approvals := r.approvals()
	chosen := slices.IndexFunc(approvals, func(yes wideApproval) bool { return yes.key == text })
	switch {
	case r.Form != nil:
		return f.fillField(r.Request, text)
	case r.Allows != "" && chosen >= 0:
		return f.api.Approve(r.ID, approvals[chosen].Approval)
	case r.Allows != "" && isYes(text):
		return f.api.Approve(r.ID, wire.Approval{})
	case r.Allows != "" && isNo(text):
		return f.api.Deny(r.ID, wire.Note{})
	case r.Allows != "" || text == "":
		return wire.Answered{}, errNoAnswerYet
	}
	given, err := jsonOrText(text)
	if err != nil {
		return wire.Answered{}, errNoAnswerYet
	}
	return f.api.Answer(r.ID, wire.Answer{Value: given})
}

// fillField takes the next field of a form, and sends the form after its last.
func (f *follower) fillField(r report.Request, text string) (wire.Answered, error) {
	fields := fieldsOf(r)
	f.form = append(f.form, text)
	if len(f.form) < len(fields) {
		return wire.Answered{}, errNoAnswerYet
	}
	filled := filledForm(fields, f.form)
	f.form = nil
	return f.api.Answer(r.ID, wire.Answer{Value: []byte(value.Text(filled))})
}

// confirm asks at the terminal, and takes nothing that was typed before.
func (a *app) confirm(question string) bool {
	flushInput(a.stdin.Fd())
	fmt.Fprint(a.errs, "\n", question, " [y/n] ")
	said, _ := bufio.NewReader(a.stdin).ReadString('\n')
	return isYes(strings.TrimSpace(said))
}

func isYes(text string) bool {
	text = strings.ToLower(text)
	return text == "y" || text == "yes"
}

func isNo(text string) bool {
	text = strings.ToLower(text)
	return text == "n" || text == "no"
}
