package cli

import (
	"bufio"
	"fmt"
	"slices"
	"strings"

	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
	"behest/internal/record/tree"
)

// discardTyped keeps what was typed before a request was shown from answering it.
func (f *follower) discardTyped() {
	flushInput(f.stdin.Fd())
	for len(f.typed) > 0 {
		<-f.typed
	}
}

func (f *follower) prompt() {
	if f.typed == nil {
		f.typed = make(chan string, 64)
		go func() {
			for lines := bufio.NewScanner(f.stdin); lines.Scan(); {
				f.typed <- lines.Text()
			}
			close(f.typed)
		}()
	}
	switch r := f.asking; {
	case r.Allows != "":
		fmt.Fprint(f.errs, "Approve? [y/n] ")
	case r.Form != nil && len(f.form) < len(fieldsOf(*r)):
		next := fieldsOf(*r)[len(f.form)]
		fmt.Fprint(f.errs, oneLine(next.name+" ("+next.takes()+"): "))
	case r.Choices != nil:
		fmt.Fprintf(f.errs, "Answer [%s]: ", oneLine(strings.Join(r.Choices, "/")))
	default:
		fmt.Fprint(f.errs, "Answer: ")
	}
}

// reply sends what was typed. A line typed while nothing is asked answers nothing.
func (f *follower) reply(text string, open bool) {
	r, text := f.asking, strings.TrimSpace(text)
	if !open {
		f.typed = make(chan string)
		linef(f.errs, "")
		linef(f.errs, "Waiting for an answer from elsewhere; see `behest requests`.")
	}
	if r == nil || !open {
		return
	}
	verb, body := "", any(nil)
	switch word := strings.ToLower(text); {
	case r.Form != nil:
		if f.form = append(f.form, text); len(f.form) >= len(fieldsOf(*r)) {
			verb, body, f.form = "answer", filled(fieldsOf(*r), f.form), nil
		}
	case r.Allows == "" && text != "":
		raw, err := typed(text)
		if verb, body = "answer", (wire.Answer{Value: raw}); err != nil {
			verb = ""
		}
	case r.Allows != "" && slices.Contains([]string{"y", "yes"}, word):
		verb = "approve"
	case r.Allows != "" && slices.Contains([]string{"n", "no"}, word):
		verb = "deny"
	}
	if verb == "" {
		f.prompt()
	} else if answered, err := ask[wire.Answered](f.app, at("POST /requests/%s/%s", r.ID, verb), body); err != nil {
		linef(f.errs, "%v", err)
		f.prompt()
	} else if f.asking = nil; answered.Request == r.ID && answered.State == tree.Waiting {
		linef(f.errs, "%s still needs another person's approval.", r.ID)
	}
}

// filled is the answer to a form. A field left empty is left out.
func filled(form []field, texts []string) wire.Answer {
	fields := map[string]string{}
	for i, f := range form {
		if texts[i] != "" {
			fields[f.name] = texts[i]
		}
	}
	return wire.Answer{Value: []byte(value.Text(fields))}
}
