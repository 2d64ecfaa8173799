package syntax_test

import (
	"errors"
	"fmt"
	"testing"

	"behest/internal/load/loadtest"
	"behest/internal/load/syntax"
)

// field parses `x: text`, and gives x with a reader whose input n is 3 and whose input later is unknown.
func field(o syntax.Options, text string) (*syntax.Reader, *syntax.Node) {
	o.Path = "/tasks/task.yaml"
	inputs := &syntax.Inputs{Names: []string{"later", "n"}, Values: map[string]any{"n": loadtest.Object(`{"n": 3}`)["n"]}}
	r := syntax.NewReader(o).WithInputs(inputs)
	return r, r.Parse([]byte("x: " + text)).Get("x")
}

var readers = map[string]func(*syntax.Reader, *syntax.Node) any{
	"text":   func(r *syntax.Reader, n *syntax.Node) any { return r.Text(n) },
	"texts":  func(r *syntax.Reader, n *syntax.Node) any { return r.Texts(n) },
	"flag":   func(r *syntax.Reader, n *syntax.Node) any { return r.Flag(n) },
	"count":  func(r *syntax.Reader, n *syntax.Node) any { return r.Count(n, 1, 9) },
	"period": func(r *syntax.Reader, n *syntax.Node) any { return r.Period(n) },
	"choice": func(r *syntax.Reader, n *syntax.Node) any { return r.Choice(n, "ask", "deny") },
	"object": func(r *syntax.Reader, n *syntax.Node) any { return r.Object(n, "max!", "per") },
}

func TestValues(t *testing.T) {
	for _, c := range []struct{ reader, text, want string }{
		{"text", "no", "no"},
		{"texts", "a", "[a]"},
		{"texts", "[a, b]", "[a b]"},
		{"flag", "true", "true"},
		{"count", "9", "9"},
		{"count", "${{ input.n + 1 }}", "4"},
		{"count", "${{ input.later }}", "0"},
		{"period", "1d", "24h0m0s"},
		{"choice", "deny", "deny"},
		{"object", "{max: 1}", "true"},
	} {
		r, n := field(syntax.Options{}, c.text)
		got := fmt.Sprint(readers[c.reader](r, n))
		if got != c.want || r.Err() != nil {
			t.Errorf("%s as a %s is %s, want %s: %v", c.text, c.reader, got, c.want, r.Err())
		}
	}
}

func TestWrongValues(t *testing.T) {
	for _, c := range []struct{ reader, text, cause, next string }{
		{"text", "5", "x must be text, but is 5", "some text"},
		{"text", "", "but is empty", "some text"},
		{"texts", "[a, {}]", "an item of x must be text", "some text"},
		{"flag", "yes", "true or false", "x: true"},
		{"count", "10", "from 1 to 9", "x: 9"},
		{"count", "1.5", "a whole number", "x: 9"},
		{"count", "${{ input.m }}", `no field "m"`, `"n"?`},
		{"period", "0s", "more than zero", "45s"},
		{"choice", "denny", `cannot be "denny"`, `"deny"?`},
		{"object", "{per: 1}", `has no "max"`, "add it"},
		{"object", "{mx: 1}", `unknown key "mx"`, `"max"?`},
		{"object", "[]", "must be a map", "{name: value}"},
	} {
		r, n := field(syntax.Options{}, c.text)
		readers[c.reader](r, n)
		loadtest.Told(t, loadtest.Mistake{Text: c.text, Line: 1, Cause: c.cause, Next: c.next}, r.Err())
	}
}

func TestAnAbsentKeyIsNoProblem(t *testing.T) {
	for name, read := range readers {
		r := syntax.NewReader(syntax.Options{})
		read(r, nil)
		if r.Failed() {
			t.Errorf("%s: %v", name, r.Err())
		}
	}
}

func TestNothingInDataIsEvaluated(t *testing.T) {
	r, n := field(syntax.Options{Data: true}, "${{ input.n }}")
	if got := r.Fill(n).Value; got != "${{ input.n }}" {
		t.Errorf("it was filled in, as %v", got)
	}
	r.Expression(n, r.InputScope())
	loadtest.Told(t, loadtest.Mistake{Line: 1, Cause: "only a file's author", Next: "use constraints"}, r.Err())
}

func TestAnIncludedFileHasItsOwnProblemsAndTheSameFolder(t *testing.T) {
	r, n := field(syntax.Options{}, "5")
	included := r.Include("/acts/pay.yaml")
	included.Text(n)
	if r.Failed() || included.Dir() != r.Dir() {
		t.Fatalf("the task has %v, and the included file's folder is %s", r.Err(), included.Dir())
	}
	r.Merge(included)
	if got := r.Problems(); len(got) != 1 || got[0].File != "/acts/pay.yaml" {
		t.Errorf("the task has %v", got)
	}
}

func TestAnAbortHidesTheProblems(t *testing.T) {
	r, n := field(syntax.Options{}, "5")
	r.Text(n)
	outage := errors.New("the database is away")
	r.WithInputs(nil).Abort(outage)
	if !errors.Is(r.Err(), outage) {
		t.Errorf("got %v", r.Err())
	}
}
