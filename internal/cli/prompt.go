package cli

import (
	"bufio"
	"errors"
	"fmt"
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
	printRequest(f.errs, r)
	f.asking = &r
	f.form = nil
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
	fields := fieldsOf(*r)
	switch {
	case r.Allows != "":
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

// errNoAnswerYet means that a line did not complete an answer, so nothing was sent.
var errNoAnswerYet = errors.New("no answer yet")

// reply takes a line that was typed. One that is typed while nothing is asked answers nothing.
func (f *follower) reply(text string) {
	r := f.asking
	if r == nil {
		return
	}
	answered, err := f.sendAnswer(*r, strings.TrimSpace(text))
	if err != nil {
		if !errors.Is(err, errNoAnswerYet) {
			linef(f.errs, "%v", err)
		}
		f.prompt()
		return
	}
	f.asking = nil
	if answered.Request == r.ID && answered.State == string(tree.EffectWaiting) {
		linef(f.errs, "%s still needs another person's approval.", r.ID)
	}
}

func (f *follower) sendAnswer(r report.Request, text string) (wire.Answered, error) {
	switch {
	case r.Form != nil:
		return f.fillField(r, text)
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

// fillField takes the next field of a form, and sends the form after its last. A field left empty is left out.
func (f *follower) fillField(r report.Request, text string) (wire.Answered, error) {
	fields := fieldsOf(r)
	f.form = append(f.form, text)
	if len(f.form) < len(fields) {
		return wire.Answered{}, errNoAnswerYet
	}
	filled := map[string]string{}
	for i, field := range fields {
		if f.form[i] != "" {
			filled[field.name] = f.form[i]
		}
	}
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
