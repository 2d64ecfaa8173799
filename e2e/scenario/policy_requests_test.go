package scenario

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// The answers that a person can give.
var answers = map[string]struct {
	verb string
	body any
}{
	"approve":      {"approve", nil},
	"always":       {"approve", object{"always": true}},
	"add a budget": {"approve", object{"permits": object{"file": "/more.yaml", "text": "budget: {EUR: 50}"}}},
	"deny":         {"deny", nil},
	"text":         {"answer", object{"value": "blue"}},
	"retry":        {"answer", object{"value": "retry"}},
	"happened":     {"answer", object{"value": "happened"}},
	"not-happened": {"answer", object{"value": "not-happened"}},
	"seen":         {"answer", object{"value": "seen"}},
}

// requestPolicy is, for each kind of request, who sees it and whose answers are taken. Any other answer changes nothing.
var requestPolicy = []struct {
	name, kind string
	open       func(*office) string
	see        []string
	give       map[string][]string
}{
	{"a rule that anyone may waive", "approval", heldPayment(100), []string{owner, issuer, peer}, map[string][]string{
		"approve":      {owner, issuer, peer},
		"add a budget": governors,
		"deny":         {owner, issuer, peer},
	}},
	{"a rule that names its approvers", "approval", heldPayment(200), []string{owner, issuer, named}, map[string][]string{
		"approve": {named},
		"deny":    {owner, issuer, named},
	}},
	{"a rule that names one whose role does not allow the call", "approval", heldPayment(250), []string{owner, issuer, named}, map[string][]string{
		"deny": {owner, issuer, named},
	}},
	{"a rule that the issuer may not waive", "approval", heldPayment(300), []string{owner, issuer, peer}, map[string][]string{
		"approve":      {owner, peer},
		"add a budget": owners,
		"deny":         {owner, issuer, peer},
	}},
	{"a call that no permit covers", "approval", uncoveredCall, []string{owner, issuer, peer}, map[string][]string{
		"approve":      {owner, issuer, peer},
		"always":       {owner, issuer, peer},
		"add a budget": governors,
		"deny":         {owner, issuer, peer},
	}},
	{"a call under a suspended permit", "renewal", suspendedCall, governors, map[string][]string{
		"approve":      governors,
		"always":       governors,
		"add a budget": governors,
		"deny":         governors,
	}},
	{"an agent's wish for more", "widening", wishForMore, governors, map[string][]string{
		"approve":      governors,
		"add a budget": governors,
		"deny":         governors,
	}},
	{"an agent's question", "question", question, governors, map[string][]string{
		"text": governors, "retry": governors, "happened": governors, "not-happened": governors, "seen": governors,
		"deny": governors,
	}},
	{"a payment whose answer was lost", "in_doubt", lostPayment, governors, map[string][]string{
		"retry": governors, "happened": governors, "not-happened": governors,
		"deny": governors,
	}},
	{"a payment that came after all", "notice", latePayment, owners, map[string][]string{
		"seen": owners,
		"deny": owners,
	}},
}

func heldPayment(amount int) func(*office) string {
	return func(o *office) string {
		return o.issue().call("payee_pay", fmt.Sprintf(`{"amount":%d}`, amount)).get("request")
	}
}

func uncoveredCall(o *office) string {
	a := o.callers[issuer].open("otherwise: ask\npermits: [{op: payee.note, args: {n: 1}}]")
	return a.call("payee_note", `{"n":2}`).get("request")
}

func suspendedCall(o *office) string {
	a := o.issue()
	o.must("POST /runs/"+a.run+"/suspend", object{"permits": []any{"pay"}})
	return a.call("payee_pay", `{"amount":50}`).get("request")
}

func wishForMore(o *office) string {
	return o.issue().call("behest_ask", `{"question":"To note it","permits":[{"op":"payee.note"}]}`).get("request")
}

func question(o *office) string {
	return o.issue().call("behest_ask", `{"question":"Which colour?"}`).get("request")
}

func lostPayment(o *office) string {
	a := o.issue()
	o.paid.will(lose)
	a.call("payee_pay", `{"amount":50}`)
	return o.openRequest(a.run, "in_doubt").get("id")
}

func latePayment(o *office) string {
	a := o.issue()
	late, release := slowly(o)
	o.paid.will(late)
	a.call("payee_pay", `{"amount":50}`)
	o.say(o.openRequest(a.run, "in_doubt"), "not-happened")
	release()
	o.until(a.run, func(d doc) bool { return d.get("recent.0.late") == "true" })
	return o.must("GET /requests?run="+a.run, nil).get("0.id")
}

func TestWhoMaySeeAndAnswerEachKindOfRequest(t *testing.T) {
	for _, policy := range requestPolicy {
		t.Run(policy.name, func(t *testing.T) {
			traits := ""
			if policy.kind == "notice" {
				traits = ", timeout: 1s"
			}
			o := newOffice(t, traits)
			id := policy.open(o)
			o.want(o.must("GET /requests/"+id, nil), "kind", policy.kind)
			o.wantSeenBy(id, policy.see)

			for word, answer := range answers {
				var taken []string
				for _, name := range everyone {
					sent := o.paid.count()
					got := o.callers[name].api("POST /requests/"+id+"/"+answer.verb, answer.body)
					if got.get("id") == id {
						taken = append(taken, name)
						id = policy.open(o)
						continue
					}
					if !slices.Contains(policy.see, name) {
						o.want(got, "status", "403")
					}
					o.want(o.must("GET /requests/"+id, nil), "state", "open")
					o.paid.want(t, sent)
				}
				if !slices.Equal(taken, policy.give[word]) {
					t.Errorf("%q is taken from %v, want %v", word, taken, policy.give[word])
				}
			}
		})
	}
}

// wantSeenBy checks a request's page, and both of the lists that it is in.
func (o *office) wantSeenBy(id string, want []string) {
	o.Helper()
	o.wantAdmitted("its page", want, func(h *house) doc { return h.api("GET /requests/"+id, nil) })
	o.wantAdmitted("its preview", want, func(h *house) doc { return h.api("GET /requests/"+id+"/preview", nil) })
	for _, list := range []string{"GET /requests", "GET /inbox"} {
		var got []string
		for _, name := range everyone {
			if strings.Contains(o.callers[name].api(list, nil).String(), id) {
				got = append(got, name)
			}
		}
		if !slices.Equal(got, want) {
			o.Errorf("%s has it for %v, want %v", list, got, want)
		}
	}
}
