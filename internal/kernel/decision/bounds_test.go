package decision_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"behest/internal/kernel/constraint"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
)

// slow takes about 10,000 steps for each a, once it has read a thousand.
const slow = `{match: "(.*a){1000}b"}`

func letters(n int) string { return `"` + strings.Repeat("a", n) + `"` }

func items(n int, item string) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }

func balance(args, call string) *decision.Question {
	return question(`otherwise: ask, permits: [{op: bank.balance, args: `+args+`}]`, "balance "+call)
}

// multiplied gives each level of the longest chain 100 copies of the question's permit.
func multiplied(q *decision.Question) *decision.Question {
	link := q.Chain[1]
	link.Grant.Permits = slices.Repeat(link.Grant.Permits, 100)
	q.Chain = append(q.Chain, slices.Repeat([]*grant.Link{link}, 13)...)
	return q
}

func overworked(reasons []decision.Reason) bool {
	return len(reasons) == 1 && reasons[0].Denies && strings.Contains(reasons[0].Message, "past the work limit of 100 million steps")
}

var costly = map[string]func() *decision.Question{
	"a pattern":       func() *decision.Question { return balance(`{t: `+slow+`}`, `{"t":`+letters(20_000)+`}`) },
	"a pattern's not": func() *decision.Question { return balance(`{t: {not: `+slow+`}}`, `{"t":`+letters(20_000)+`}`) },
	"many permits":    func() *decision.Question { return multiplied(balance(`{t: `+slow+`}`, `{"t":`+letters(500)+`}`)) },
	"many rows": func() *decision.Question {
		return multiplied(balance(`{t: {each: {max: 0}}}`, `{"t":`+items(100_000, "1")+`}`))
	},
	"many other fields": func() *decision.Question {
		return multiplied(balance(`{t: {each: {fields: {}}}}`, `{"t":`+items(100_000, `{"a":1}`)+`}`))
	},
	"a glob's not": func() *decision.Question {
		return balance(`{t: {not: {glob: "*`+strings.Repeat("a", 1000)+`b"}}}`, `{"t":`+letters(900_000)+`}`)
	},
	"a rule": func() *decision.Question {
		return question(`permits: [{op: bank.balance}], policy: [{name: r, deny: "args.t.matches('(.*a){1000}b') && false"}]`,
			`balance {"t":`+letters(20_000)+`}`)
	},
}

func TestACallThatRunsTheDecisionsBudgetOutIsDenied(t *testing.T) {
	for name, ask := range costly {
		if d := decision.Decide(ask()); d.Verdict != decision.Deny || !overworked(d.Reasons) {
			t.Errorf("%s: %s: %.300s", name, d.Verdict, decision.Explain(d.Reasons))
		}
	}
}

func TestARoleThatCannotBeJudgedObjects(t *testing.T) {
	q := costly["a glob's not"]()
	if objections := decision.RoleObjections(q, q.Chain[1]); !overworked(objections) {
		t.Errorf("got %v", objections)
	}
}

func TestWhatWasDecidedWithNoLimitIsReplayedWithNone(t *testing.T) {
	q := balance(`{t: {glob: "*`+strings.Repeat("?", 1000)+`/**"}}`, `{"t":"`+strings.Repeat("a", 1000)+"/"+strings.Repeat("b", 500_000)+`"}`)
	if d := decision.Decide(q); !overworked(d.Reasons) {
		t.Fatalf("today: %s", outcome(d))
	}
	q.Unbounded = true
	if d := decision.Decide(q); d.Verdict != decision.Allow {
		t.Errorf("in a replay: %s", outcome(d))
	}
}

func TestAStoredPatternThatIsTooLargeOpensAndDenies(t *testing.T) {
	q := balance(`{t: {}}`, `{"t":"b"}`)
	stored := `{"named":[{"name":"t","not":{"match":"` + strings.Repeat("a{1000}", 3000) + `"}}]}`
	if err := value.Decode([]byte(stored), &q.Chain[1].Grant.Permits[0].Args); err != nil {
		t.Fatal(err)
	}
	if d := decision.Decide(q); d.Verdict != decision.Deny || !strings.Contains(decision.Explain(d.Reasons), "limit of") {
		t.Errorf("got %s: %s", d.Verdict, decision.Explain(d.Reasons))
	}
}

func TestHonestLargeCallsAreAllowed(t *testing.T) {
	prose := strings.Repeat("See https://example.com/docs for more. ", 25_000)
	for args, call := range map[string]string{
		`{t: {each: {fields: {a: {min: 0, max: 9}}}}}`:        `{"t":` + items(120_000, `{"a":1}`) + `}`,
		`{t: {each: {match: "[a-z]{1,255}", max_length: 9}}}`: `{"t":` + items(100_000, `"letters"`) + `}`,
		`{t: {match: "[^<>]*", links: [example.com]}}`:        `{"t":"` + prose + `"}`,
	} {
		q := balance(args, call)
		q.Chain = append(q.Chain, q.Chain[1])
		q.Call.Args = must(decision.Prepare(q, "/"))
		if d := decision.Decide(q); d.Verdict != decision.Allow {
			t.Errorf("%s: %.300s", args, decision.Explain(d.Reasons))
		}
	}
}

func TestPreparingArgumentsIsBounded(t *testing.T) {
	if _, err := decision.Prepare(costly["many rows"](), "/"); !errors.Is(err, work.ErrLimit) {
		t.Errorf("got %v", err)
	}
}

func TestAReasonQuotesLittle(t *testing.T) {
	q := balance(`{t: {each: {fields: {a: {}}}}}`, `{"`+strings.Repeat("k", 500_000)+`":1,"t":`+items(10_000, `{}`)+`}`)
	q.Chain[1].Grant.Permits[0].Name = strings.Repeat("n", 9000)
	d := decision.Decide(q)
	if message := decision.Explain(d.Reasons); d.Verdict != decision.Ask || len(message) > 10_100 {
		t.Errorf("%s, in %d bytes", d.Verdict, len(message))
	}
	env := &constraint.Env{Explain: true}
	q.Chain[1].Grant.Permits[0].Args.Check(q.Call.Args, nil, env)
	if notes := fmt.Sprint(env.Notes); len(notes) > 5000 {
		t.Errorf("its notes have %d bytes", len(notes))
	}
}

func BenchmarkTheWorstDecisions(b *testing.B) {
	for name, ask := range costly {
		b.Run(name, func(b *testing.B) {
			q := ask()
			b.ReportAllocs()
			for b.Loop() {
				decision.Decide(q)
			}
		})
	}
}
