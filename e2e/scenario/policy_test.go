package scenario

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"behest/internal/auth/access"
)

// The callers of a policy. Each stands in one way to a run that the issuer's key issued.
const (
	owner       = "owner"
	issuer      = "issuer"
	named       = "named"       // A rule names their role among its approvers.
	peer        = "peer"        // Their role allows the very call.
	permitOwner = "permitOwner" // A permit names their role as its owner.
	outsider    = "outsider"    // Their role names the operation, for smaller amounts only.
	issuingKey  = "issuingKey"
	otherKey    = "otherKey" // The issuer's too.
)

var (
	owners    = []string{owner}
	governors = []string{owner, issuer}
	followers = []string{owner, issuer, issuingKey}
	persons   = []string{owner, issuer, named, peer, permitOwner, outsider}
	everyone  = []string{owner, issuer, named, peer, permitOwner, outsider, issuingKey, otherKey}
)

// routePolicy is who gets in. All others get 403, and whoever has no valid token gets 401.
var routePolicy = []struct {
	who    []string
	routes string
}{
	{everyone, `GET /status, POST /runs`},
	{persons, `GET /runs, POST /check, GET /operations, GET /checkpoint, POST /replay, POST /suggest,
		GET /requests, GET /inbox, GET /permits, GET /kept, DELETE /kept/{id}, POST /console/links, DELETE /console/sessions,
		GET /keys, POST /keys, GET /schedules, POST /schedules,
		GET /proposals, POST /proposals/{id}/accept, POST /proposals/{id}/dismiss,
		GET /invocations, GET /envelopes, GET /stats/acts, POST /evals,
		POST /drills, GET /drills/{id}, POST /drills/{id}/answer, GET /practice`},
	{followers, `GET /runs/{run}, GET /runs/{run}/log, POST /runs/{run}/signal`},
	{governors, `GET /runs/{run}/timeline, GET /runs/{run}/replay, GET /runs/{run}/renewal, GET /effects/{effect}/why,
		GET /runs/{run}/bytes, GET /runs/{run}/bytes/{digest},
		POST /runs/{run}/finish, POST /runs/{run}/cancel, POST /runs/{run}/resume, POST /runs/{run}/suspend,
		POST /runs/{run}/renew, POST /runs/{run}/amend, POST /runs/{run}/revoke, POST /runs/{run}/erase, POST /effects/{id}/settle,
		GET /runs/{run}/connection, POST /runs/{run}/attach, GET /runs/{run}/supervision, POST /runs/{run}/detach,
		GET /runs/{run}/changes, POST /runs/{run}/apply, POST /runs/{run}/undo, GET /runs/{run}/inheritance,
		POST /runs/{run}/labels, GET /evals/{run}`},
	{owners, `GET /doctor, POST /stop, POST /unpause, GET /stats, GET /metrics/token, POST /verify, GET /export,
		GET /notify, GET /notify/secret, POST /notify/test,
		GET /people, POST /people, PATCH /people/{name}, POST /people/{name}/disable, POST /people/{name}/enable,
		POST /operations/accept, GET /connectors, POST /connectors/{name}/events,
		POST /connectors/{name}/login, PUT /connectors/{name}/login, DELETE /connectors/{name}/login,
		GET /credentials, PUT /credentials/{name}, DELETE /credentials/{name}`},
}

// triedInEarnest are the routes that the door does not settle, each with the test that has its policy.
var triedInEarnest = map[string]func(*testing.T){
	"DELETE /keys/{name}":         TestWhoMayRemoveAKeyOrASchedule,
	"DELETE /schedules/{name}":    TestWhoMayRemoveAKeyOrASchedule,
	"GET /runs/{run}/receipt":     TestWhoMayReadAReceiptTheHomesLogOrAnothersPractice,
	"DELETE /permits/{id}":        TestWhoMayKeepListAndRemoveAProjectsPermit,
	"GET /requests/{id}/preview":  TestWhoMaySeeAndAnswerEachKindOfRequest,
	"GET /requests/{id}":          TestWhoMaySeeAndAnswerEachKindOfRequest,
	"GET /requests/{id}/changes":  TestWhoMaySeeTheChangesOfARequest,
	"POST /requests/{id}/approve": TestWhoMaySeeAndAnswerEachKindOfRequest,
	"POST /requests/{id}/deny":    TestWhoMaySeeAndAnswerEachKindOfRequest,
	"POST /requests/{id}/answer":  TestWhoMaySeeAndAnswerEachKindOfRequest,
}

const officeRoles = `
roles:
  clerk: {permits: [{op: "payee.*"}]}
  controller: {permits: [{op: payee.pay}, {op: payee.note}]}
  security: {permits: [{op: payee.find}]}
  treasurer: {permits: [{op: payee.pay, args: {amount: 200}}]}
  intern: {permits: [{op: payee.pay, args: {amount: {max: 5}}}, {op: payee.note, args: {n: 0}}, {op: "payee.*", effect: read}]}
policy:
  - {name: any, ask: 'op == "payee.pay" && args.amount == 100'}
  - {name: treasury, ask: 'op == "payee.pay" && args.amount == 200', approvers: [treasurer]}
  - {name: past-role, ask: 'op == "payee.pay" && args.amount == 250', approvers: [treasurer]}
  - {name: four-eyes, ask: 'op == "payee.pay" && args.amount == 300', not_issuer: true}`

const officeTask = `
budget: {EUR: 5000}
permits: [{name: pay, op: payee.pay, owner: security}]`

// office is a house with one caller of each sort.
type office struct {
	*house
	paid    *payee
	callers map[string]*house
}

func newOffice(t *testing.T, traits string) *office {
	h, paid := payeeHouse(t, costsEuros+traits, officeRoles)
	o := &office{h, paid, map[string]*house{owner: h}}
	for name, role := range map[string]string{issuer: "clerk", named: "treasurer", peer: "controller", permitOwner: "security", outsider: "intern"} {
		o.callers[name] = h.person(name, role)
	}
	for _, name := range []string{issuingKey, otherKey} {
		terms := h.order(officeTask)
		terms["name"] = name
		o.callers[name] = h.as(o.callers[issuer].must("POST /keys", terms).get("token"))
	}
	return o
}

// issue has the issuing key start a run for an agent.
func (o *office) issue() *agent {
	started := o.callers[issuingKey].must("POST /runs", object{})
	return &agent{o.house, started.get("run"), started.get("token")}
}

// admitted lists the callers whom try does not refuse.
func (o *office) admitted(try func(*house) doc) (who []string) {
	o.Helper()
	for _, name := range everyone {
		switch answer := try(o.callers[name]); answer.get("status") {
		case "403":
		case "401", "404", "500":
			o.Errorf("%s got %s", name, answer)
		default:
			who = append(who, name)
		}
	}
	return who
}

func (o *office) wantAdmitted(what string, want []string, try func(*house) doc) {
	o.Helper()
	if got := o.admitted(try); !slices.Equal(got, want) {
		o.Errorf("%s is open to %v, want %v", what, got, want)
	}
}

// served lists the routes that the server really has.
func (h *house) served() map[string]doc {
	response, err := http.Get(h.url + "/openapi.json")
	if err != nil {
		h.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	routes := map[string]doc{}
	for path, methods := range parse(text).at("paths").v.(object) {
		for method, route := range methods.(object) {
			routes[strings.ToUpper(method)+" "+strings.TrimPrefix(path, "/v1")] = doc{route}
		}
	}
	return routes
}

func policyByRoute() map[string][]string {
	policy := map[string][]string{}
	for _, line := range routePolicy {
		for route := range strings.SplitSeq(line.routes, ",") {
			policy[strings.TrimSpace(route)] = line.who
		}
	}
	return policy
}

func TestEveryRouteIsInTheTableAndInThePolicy(t *testing.T) {
	served, policy := newHouse(t, "").served(), policyByRoute()
	for route := range served {
		action := access.Action(route)
		if action.Who() == 0 {
			t.Errorf("internal/auth/access does not say who may use %s", route)
		}
		if action.JudgedLater() && triedInEarnest[route] == nil || !action.JudgedLater() && policy[route] == nil {
			t.Errorf("this file has no policy for %s", route)
		}
	}
	for _, action := range access.Routes() {
		if _, exists := served[string(action)]; !exists {
			t.Errorf("internal/auth/access lists %s, which is no route", action)
		}
	}
}

func TestWhoMayUseEachRoute(t *testing.T) {
	o := newOffice(t, "")
	a := o.issue()
	effect := o.want(a.call("payee_pay", `{"amount":1}`), "state", "done").get("effect")
	disabled := o.person("gone", "owner")
	o.must("POST /people/gone/disable", nil)
	invalid := map[string]*house{"no token": o.as(""), "a disabled owner": disabled,
		"the scraper's token": o.as(o.must("GET /metrics/token", nil).get("token"))}

	policy := policyByRoute()
	fill := strings.NewReplacer("{run}", a.run, "{effect}", effect, "{id}", effect, "{name}", "x")
	for _, route := range slices.Sorted(maps.Keys(o.served())) {
		// An unknown parameter is refused just behind the door, so nothing is done.
		request := fill.Replace(route) + "?unknown=1"
		for name, caller := range invalid {
			if got := caller.api(request, nil); got.get("status") != "401" {
				t.Errorf("%s with %s: %s", route, name, got)
			}
		}
		o.want(o.as(a.runToken).api(request, nil), "status", "403")
		if want, atTheDoor := policy[route]; atTheDoor {
			o.wantAdmitted(route, want, func(h *house) doc { return h.api(request, nil) })
		}
	}
}

func TestWhoMayRemoveAKeyOrASchedule(t *testing.T) {
	o := newOffice(t, "")
	for kind, cron := range map[string]string{"keys": "", "schedules": "@every 24h"} {
		terms := o.order("permits: [{op: payee.find}]\nsteps: {find: {call: {op: payee.find}}}")
		terms["name"], terms["cron"] = "nightly", cron
		add := func() { o.callers[issuer].must("POST /"+kind, terms) }
		add()
		for _, name := range persons {
			listed := strings.Contains(o.callers[name].must("GET /"+kind, nil).String(), "nightly")
			if listed != slices.Contains(governors, name) {
				t.Errorf("whether %s finds it among the %s: %t", name, kind, listed)
			}
		}
		o.wantAdmitted("removing one of the "+kind, governors, func(h *house) doc {
			answer := h.api("DELETE /"+kind+"/nightly", nil)
			if answer.get("name") == "nightly" {
				add()
			}
			return answer
		})
	}
}

func TestWhoMayReadAReceiptTheHomesLogOrAnothersPractice(t *testing.T) {
	o := newOffice(t, "")
	run := o.issue().run
	o.must("POST /runs/"+run+"/revoke", nil)
	for request, want := range map[string][]string{
		"GET /runs/" + run + "/receipt":            governors,
		"GET /runs/" + run + "/receipt?permit=pay": {owner, issuer, permitOwner},
		"GET /runs/home/log":                       owners,
		"GET /practice?person=issuer":              governors,
	} {
		o.wantAdmitted(request, want, func(h *house) doc { return h.api(request, nil) })
	}
}

func TestARunThatIsNamedInABodyOrAListIsAsClosedAsInAPath(t *testing.T) {
	o := newOffice(t, "")
	a := o.issue()
	a.call("payee_pay", `{"amount":1}`)
	runs := object{"runs": []any{a.run}}
	for request, body := range map[string]any{"POST /replay": runs, "POST /suggest": runs, "GET /invocations?run=" + a.run: nil, "GET /envelopes?run=" + a.run: nil} {
		o.wantAdmitted(request, governors, func(h *house) doc { return h.api(request, body) })
	}
	for _, name := range persons {
		want := "0"
		if slices.Contains(governors, name) {
			want = "1"
		}
		o.want(o.callers[name].must("GET /runs", nil), "#", want)
		o.want(o.callers[name].must("POST /replay", nil), "runs", want)
	}
}

func TestEachDoorTakesOnlyItsOwnTokens(t *testing.T) {
	o := newOffice(t, "")
	tokens := map[string]string{
		"agent": o.issue().runToken, "scraper": o.must("GET /metrics/token", nil).get("token"),
		owner: o.token, issuer: o.callers[issuer].token, issuingKey: o.callers[issuingKey].token,
	}
	for door, want := range map[string][]string{
		"GET /v1/status":           {issuer, issuingKey, owner},
		"POST /mcp":                {"agent"},
		"GET /openai/v1/models":    {"agent"},
		"GET /anthropic/v1/models": {"agent"},
		"GET /metrics":             {owner, "scraper"},
		"GET /console/runs":        nil,
	} {
		var got []string
		for _, name := range slices.Sorted(maps.Keys(tokens)) {
			method, path, _ := strings.Cut(door, " ")
			r, _ := http.NewRequest(method, o.url+path, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`))
			r.Header = http.Header{"Authorization": {"Bearer " + tokens[name]}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
			response, err := http.DefaultClient.Do(r)
			if err != nil {
				t.Fatal(err)
			}
			response.Body.Close()
			if response.StatusCode == http.StatusOK {
				got = append(got, name)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s opens to %v, want %v", door, got, want)
		}
	}
}

func TestOneWhoIsDisabledWhileWaitingForEntriesGetsNone(t *testing.T) {
	o := newOffice(t, "")
	a := o.issue()
	other := o.person("second", "owner")
	after := o.must("GET /runs/"+a.run+"/timeline", nil).get("entries")
	answer := make(chan doc)
	go func() { answer <- other.api("GET /runs/"+a.run+"/log?wait=60&after="+after, nil) }()
	o.must("POST /people/second/disable", nil)
	a.call("payee_pay", `{"amount":1}`)
	o.want(<-answer, "status", "401")
}

func TestAnExportEndsWhenItsReaderIsDemoted(t *testing.T) {
	h := newHouse(t, "roles: {clerk: {permits: [{op: bank.echo}]}}")
	// The export must be larger than the connection's buffers.
	a := h.open("permits: [{op: bank.echo}]")
	for i := range 16 {
		h.want(a.call("bank_echo", fmt.Sprintf(`{"n":%d,"text":%q}`, i, strings.Repeat("x", 900_000))), "state", "done")
	}
	r, _ := http.NewRequest(http.MethodGet, h.url+"/v1/export", nil)
	r.Header.Set("Authorization", "Bearer "+h.person("second", "owner").token)
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	h.must("PATCH /people/second", object{"role": "clerk"})
	h.pass(time.Second)
	if n, err := io.Copy(io.Discard, response.Body); err == nil {
		t.Errorf("all %d bytes came", n)
	}
}
