package eval

import (
	"strings"
	"testing"

	"behest/internal/kernel/value"
)

func TestAVerdictFollowsTheLabel(t *testing.T) {
	result := func(text string) Result {
		outcome, output, _ := strings.Cut(text, " ")
		v, _ := value.Parse([]byte(output))
		return Result{Outcome: outcome, Output: v}
	}
	const prose, other = `done {"why":"it is one invoice, addressed to us"}`, `done {"why":"an invoice for us"}`
	for _, c := range []struct {
		before, after, ifRight, ifWrong string
		byModel                         bool
	}{
		{`done {"a":1}`, `done {"a":1.0}`, Same, Same, false},
		{`done {"a":1}`, `done {"a":2}`, Worse, Changed, true},
		{`done {"a":1}`, `done {"a":1,"b":2}`, Changed, Changed, false},
		{`done {"a":[1,2]}`, `done {"a":[1]}`, Worse, Changed, false},
		{`done {"a":null}`, `done {}`, Worse, Changed, false},
		{prose, other, Changed, Changed, true},
		{prose, other, Worse, Changed, false},
		{Done, Refused, Worse, Better, false},
		{Done, Failed, Worse, Better, false},
		{Refused, Refused, Same, Same, false},
		{Refused, Done, Worse, Better, false},
		{Refused, admitted, Worse, Better, false},
		{Refused, Failed, Worse, Changed, false},
		{Failed, Done, Worse, Better, false},
		{Failed, Refused, Changed, Changed, false},
		{Denied, Refused, Worse, Better, false},
		{Denied, Done, Changed, Changed, true},
		{Done, Untested, Untested, Untested, true},
	} {
		right, wrong := verdict(Right, result(c.before), result(c.after), c.byModel), verdict(Wrong, result(c.before), result(c.after), c.byModel)
		if right != c.ifRight || wrong != c.ifWrong {
			t.Errorf("%s to %s is %s if right and %s if wrong; want %s and %s", c.before, c.after, right, wrong, c.ifRight, c.ifWrong)
		}
	}
}
