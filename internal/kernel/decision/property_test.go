package decision_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
)

type dice struct{ *rand.Rand }

func pick[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

func (d dice) task() string {
	each := make([]string, 1+d.IntN(3))
	for i := range each {
		iban, ask := pick(d, "{}", "{origin: [trusted, person]}", "{origin: [trusted, model]}", "{any_of: [DE2, {origin: trusted}]}"), ""
		if d.IntN(6) == 0 {
			iban, ask = pick(d, "{}", "DE2"), "ask: true, "
		}
		each[i] = fmt.Sprintf("name: p%d, %sargs: {iban: %s, amount: %s}, %s", i, ask, iban, pick(d, "{}", "{}", "{max: 100}", "{not: {max: 10}}"),
			pick(d, "", "", "", "times: 1", "expires: 1m", "idle: 1m", "ends_on: check", "starts_on: check", "sum: {of: amount, max: 60}", "when: args.amount < 600"))
	}
	return permits(each...) + pick(d, "", "", strict) + pick(d, "", "", fourEyes) +
		", budget: {EUR: " + pick(d, "unlimited", "1000", "100") + pick(d, "", "", ", requests: 0") + "}"
}

func (d dice) question() (*decision.Question, string) {
	keys := d.task()
	q := question(keys, fmt.Sprintf(`transfer {"iban": "DE%d", "amount": %s}`, 1+d.IntN(2), pick(d, "5", "5", "50", "50", "99.99", "700", "3000")))
	q.Call.Origins = &origin.Label{Own: origin.Of(pick(d, origin.Trusted, origin.Trusted, origin.Person, origin.Model), 1)}
	for _, happen := range []event{used("p0"), checked, spent("EUR", 60)} {
		if d.IntN(3) == 0 {
			happen(q)
		}
	}
	return q, keys
}

// neverAllowsMore holds a change to random questions to its word, and fails too
// if the questions did not show every way in which a verdict can stay or narrow.
func neverAllowsMore(t *testing.T, change func(dice, *decision.Question) string) {
	order := []decision.Verdict{decision.Deny, decision.Ask, decision.Allow}
	d, seen := dice{rand.New(rand.NewPCG(1, 2))}, map[[2]decision.Verdict]int{}
	for range 1000 {
		q, keys := d.question()
		before := decision.Decide(q)
		what := change(d, q)
		after := decision.Decide(q)
		if seen[[2]decision.Verdict{before.Verdict, after.Verdict}]++; slices.Index(order, after.Verdict) > slices.Index(order, before.Verdict) {
			t.Fatalf("%s\n%s: %s\nwith %s: %s", keys, value.Text(q.Call.Args), outcome(before), what, outcome(after))
		}
	}
	if len(seen) != 6 {
		t.Errorf("the questions are too tame: %v", seen)
	}
}

func TestAnotherLinkNeverAllowsMore(t *testing.T) {
	neverAllowsMore(t, func(d dice, q *decision.Question) string {
		keys := d.task()
		link, _ := taskFile(keys)
		link.ID, link.Level = "act:more", pick(d, grant.Task, grant.Task, grant.Role, grant.Capability)
		q.Chain = slices.Insert(q.Chain, d.IntN(3), link)
		return keys
	})
}

func TestAnUntrustedOriginNeverAllowsMore(t *testing.T) {
	neverAllowsMore(t, func(d dice, q *decision.Question) string {
		own := q.Call.Origins.Own
		gained := own.Union(origin.Of(pick(d, origin.Model, origin.External, origin.Unsigned, origin.Inferred), 2))
		q.Call.Origins = &origin.Label{Own: own, Parts: map[string]*origin.Label{"iban": {Own: gained}}}
		return fmt.Sprint(gained.Classes())
	})
}
