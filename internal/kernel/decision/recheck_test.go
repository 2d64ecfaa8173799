package decision_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/load/config"
	"behest/internal/load/source"
)

// decidedAfter is the tree's last entry before each call of these tests.
const decidedAfter = 10

// allow decides a call that must be allowed, and gives what Recheck needs of that.
func allow(t *testing.T, q *decision.Question) decision.Allowed {
	t.Helper()
	d := decision.Decide(q)
	if d.Verdict != decision.Allow {
		t.Fatalf("the call was not allowed: %s", outcome(d))
	}
	was := decision.Allowed{Decision: d, At: q.Now, After: decidedAfter, Roles: map[string]string{"clerk": "role:clerk"}}
	for _, approval := range q.Approvals {
		was.Roles[approval.By] = q.People[approval.By].Link.ID
	}
	return was
}

func suspended(permit string, entry int64) event {
	return func(q *decision.Question) { q.Chain[1].Usage.Edit(permit).Suspension = &grant.Suspension{Entry: entry} }
}

func suspendedWhole(entry int64) event {
	return func(q *decision.Question) { q.Chain[1].Usage.Suspension = &grant.Suspension{Entry: entry} }
}

func revokedNow(permit string) event {
	return func(q *decision.Question) { q.Chain[1].Usage.Revoked = map[string]time.Time{permit: q.Now} }
}

func renewedNow(permit string) event {
	return func(q *decision.Question) { q.Chain[1].Usage.Edit(permit).Renewed = q.Now }
}

func rewritten(keys string) event {
	return func(q *decision.Question) {
		link, _ := taskFile(keys)
		q.Chain[1].Grant = link.Grant
	}
}

func givenRole(person, name string) event {
	return func(q *decision.Question) {
		q.People[person] = decision.Person{Name: person, Role: name, Link: role(name)}
	}
}

func codesOf(reasons []decision.Reason) string {
	var words []string
	for _, r := range reasons {
		word := string(r.Code)
		if !r.Denies {
			word += "?"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestAccessEndsOnlyByWhatChangedAfterTheCall(t *testing.T) {
	const (
		pay      = "permits: [{name: pay, op: bank.transfer}]"
		hour     = "permits: [{name: pay, op: bank.transfer, expires: 1h}]"
		two      = "permits: [{name: pay, op: bank.transfer}, {name: small, op: bank.transfer, args: {amount: {max: 10}}}, {name: large, op: bank.transfer, args: {amount: {min: 100}}}]"
		outside  = "expires: 1h, permits: [{name: look, op: bank.balance}]"
		approver = "controller"
	)
	for name, test := range map[string]struct {
		task          string
		before, since []event
		want          string
	}{
		"nothing":                    {pay, nil, nil, ""},
		"its uses are spent":         {"permits: [{name: pay, op: bank.transfer, times: 1}]", nil, []event{used("pay")}, ""},
		"its budget is spent":        {pay + ", budget: {EUR: 5}", nil, []event{spent("EUR", 5), roleSpent(20000)}, ""},
		"the run ends":               {pay, nil, []event{ended}, "ended"},
		"its ends_on comes":          {"permits: [{name: pay, op: bank.transfer, ends_on: check}]", nil, []event{checked}, "ended"},
		"it is about to expire":      {hour, nil, []event{after(time.Hour - 1)}, ""},
		"it expires":                 {hour, nil, []event{after(time.Hour)}, "expired"},
		"it is spent, and expires":   {"permits: [{name: pay, op: bank.transfer, times: 1, expires: 1h}]", nil, []event{used("pay"), after(time.Hour)}, "expired"},
		"it goes unused":             {"permits: [{name: pay, op: bank.transfer, idle: 1h}]", nil, []event{after(2 * time.Hour)}, "suspended"},
		"it is renewed":              {hour, nil, []event{after(2 * time.Hour), renewedNow("pay")}, ""},
		"it is renewed narrower":     {hour, nil, []event{after(2 * time.Hour), renewedNow("pay"), rewritten("permits: [{name: pay, op: bank.transfer, args: {amount: {max: 1}}}]")}, "outside_grant"},
		"it is suspended":            {pay, nil, []event{suspended("pay", decidedAfter+1)}, "suspended"},
		"the grant is suspended":     {pay, nil, []event{suspendedWhole(decidedAfter + 1)}, "suspended"},
		"another is suspended":       {two, nil, []event{suspended("small", decidedAfter+1)}, ""},
		"it is revoked":              {two, nil, []event{revokedNow("pay")}, "revoked"},
		"one that fits is revoked":   {two, nil, []event{revokedNow("small")}, "revoked"},
		"one that misses is revoked": {two, nil, []event{revokedNow("large")}, ""},
		"the issuer is demoted":      {pay, nil, []event{givenRole("clerk", "auditor")}, "outside_role"},
		"the issuer is promoted":     {pay, nil, []event{givenRole("clerk", "controller")}, ""},

		"approved after its expiry":      {hour, []event{after(2 * time.Hour), approvedBy("clerk")}, []event{after(3 * time.Hour)}, ""},
		"approved, then expires":         {"permits: [{name: pay, op: bank.transfer, ask: true, expires: 1h}]", []event{approvedBy(approver)}, []event{after(time.Hour)}, "expired"},
		"approved outside the grant":     {outside, []event{approvedBy(approver)}, nil, ""},
		"and the grant expires":          {outside, []event{approvedBy(approver)}, []event{after(time.Hour)}, "expired"},
		"and any of it is renewed":       {outside, []event{approvedBy(approver)}, []event{after(time.Hour), renewedNow("look")}, ""},
		"and its connector is suspended": {outside, []event{approvedBy(approver)}, []event{suspended("look", decidedAfter+1)}, "suspended"},
		"and its approver is demoted":    {outside, []event{approvedBy(approver)}, []event{givenRole(approver, "auditor")}, "outside_role"},
		"and its approver is disabled":   {outside, []event{approvedBy(approver)}, []event{givenRole(approver, "")}, "outside_role"},
		"approved under a suspension":    {outside, []event{suspendedWhole(decidedAfter), approvedBy("clerk")}, nil, ""},
		"and suspended again":            {outside, []event{suspendedWhole(decidedAfter), approvedBy("clerk")}, []event{suspendedWhole(decidedAfter + 1)}, "suspended"},
	} {
		t.Run(name, func(t *testing.T) {
			q := question(test.task, `transfer {"amount": 5}`)
			for _, happen := range test.before {
				happen(q)
			}
			was := allow(t, q)
			for _, happen := range test.since {
				happen(q)
			}
			reasons, until := decision.Recheck(q, was)
			if got := codesOf(reasons); got != test.want {
				t.Fatalf("got %q, want %q: %s", got, test.want, decision.Explain(reasons))
			}
			if until.IsZero() || test.want != "" {
				return
			}
			// A watcher sleeps until then, so that must be the very moment.
			q.Now = until.Add(-1)
			before, _ := decision.Recheck(q, was)
			q.Now = until
			if at, _ := decision.Recheck(q, was); len(before) > 0 || len(at) == 0 {
				t.Errorf("at %s it goes from %q to %q", until, codesOf(before), codesOf(at))
			}
		})
	}
}

func TestOnlyANewRuleOrRolePermitIsAskedAgain(t *testing.T) {
	// Each of these holds for the call and no longer does an hour later.
	const (
		oldRule   = `{name: late, deny: 'now > timestamp("2030-01-01T00:30:00Z")'}`
		oldPermit = `{op: bank.transfer, when: 'now < timestamp("2030-01-01T00:30:00Z")'}`
	)
	read := func(permits, rules string) *config.Config {
		text := "connectors: {bank: {mcp: {command: bank}}}\nroles: {clerk: {permits: [" + permits + "]}}\npolicy: [" + rules + "]"
		return must(config.Load(source.File{Path: "/home/behest.yaml", Text: []byte(text)}, "/home"))
	}
	enforce := func(q *decision.Question, file *config.Config) {
		q.Policy = slices.Clone(file.Policy)
		q.People["clerk"].Link.Grant = file.Roles["clerk"]
		q.Chain[0] = q.People["clerk"].Link
	}
	for name, test := range map[string]struct{ permits, rules, want string }{
		"the same, on other lines":  {"\n\n  " + oldPermit, oldRule, ""},
		"a rule about another call": {oldPermit, oldRule + `, {deny: 'op == "bank.close"'}`, ""},
		"a rule that denies it":     {oldPermit, oldRule + `, {deny: 'cost.calls > 0'}`, "deny_rule"},
		"a rule that asks":          {oldPermit, oldRule + `, {ask: 'args.amount > 1'}`, "ask_rule?"},
		"a rule that fails":         {oldPermit, oldRule + `, {deny: 'args.missing > 1'}`, "rule_error"},
		"a role that still has it":  {"{op: 'bank.*'}", oldRule, ""},
		"a role that is narrower":   {"{op: bank.transfer, args: {amount: {max: 1}}}", oldRule, "outside_role"},
		"a role that now asks":      {oldPermit + ", {name: large, op: bank.transfer, ask: true}", oldRule, "ask_permit?"},
	} {
		t.Run(name, func(t *testing.T) {
			q, old := question("permits: [{op: bank.transfer}]", `transfer {"amount": 5}`), read(oldPermit, oldRule)
			enforce(q, old)
			was := allow(t, q)
			was.Terms = decision.TermsOf(old.Policy, map[string]*grant.Grant{"role:clerk": old.Roles["clerk"]})
			enforce(q, read(test.permits, test.rules))
			after(time.Hour)(q)
			if reasons, _ := decision.Recheck(q, was); codesOf(reasons) != test.want {
				t.Errorf("got %q, want %q: %s", codesOf(reasons), test.want, decision.Explain(reasons))
			}
		})
	}
}
