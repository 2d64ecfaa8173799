package scenario

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"behest/internal/secret/oauth/oauthtest"
	"behest/internal/server"
)

const (
	loginCommand = "~`behest login notes`"
	notesTask    = `permits: [{op: "notes.*"}]`
)

// notes is a house that has logged in to a provider.
type notes struct {
	*house
	provider *oauthtest.Provider
}

func notesAt(url string) string {
	return "  notes:\n    mcp: {url: " + url + ", auth: {}}\n    operations: {token: {effect: read}}\n"
}

func newNotes(t *testing.T) notes {
	n := notes{provider: oauthtest.New(t)}
	n.house = newHouse(t, notesAt(n.provider.URL))
	n.login()
	return n
}

func (n notes) login() doc {
	n.Helper()
	page := n.must("POST /connectors/notes/login", object{"url": "http://127.0.0.1:1/callback"}).get("url")
	return n.must("PUT /connectors/notes/login", object{"url": oauthtest.Consent(n, page)})
}

// lapse lets the access token run out, with a refresh token that the provider no longer takes.
func (n notes) lapse() {
	n.provider.Change(func(s *oauthtest.State) { s.Access, s.Refresh = "revoked", "revoked" })
	n.ahead.Add(int64(time.Hour))
}

// renew lifts the suspension that comes with a login which the provider has ended.
func (n notes) renew(run string) {
	n.Helper()
	n.want(n.show(run), "permits.0.state", "suspended")
	n.must("POST /runs/"+run+"/renew", nil)
}

func (n notes) wantNotes(want string) {
	n.Helper()
	if got := strings.Join(n.provider.State().Notes, ","); got != want {
		n.Fatalf("the provider has the notes %q, want %q", got, want)
	}
}

func TestEveryDoorNamesTheLoginCommand(t *testing.T) {
	n := notes{provider: oauthtest.New(t)}
	n.house = newHouse(t, notesAt(n.provider.URL)+"roles: {clerk: {permits: [{op: \"notes.*\"}]}}\n")
	for _, said := range []doc{n.must("GET /doctor", nil), n.must("GET /operations?match=notes", nil), n.api("POST /check", n.order(notesTask))} {
		n.want(doc{object{"said": said.v}}, "said", loginCommand)
	}
	redirect := object{"url": "http://127.0.0.1:1/callback"}
	n.want(n.person("clerk", "clerk").api("POST /connectors/notes/login", redirect), "status", "403")
	n.want(n.api("POST /connectors/bank/login", redirect), "error", "~takes no login")
	n.want(n.api("POST /connectors/notes/login", object{"url": "https://elsewhere.example/"}), "error", "~loopback")
	n.login()
	n.want(n.must("GET /operations?match=notes.note", nil), "0.op", "notes.note")
}

func TestTokensStayInTheVault(t *testing.T) {
	n := newNotes(t)
	n.restart()
	a := n.open(notesTask)
	n.want(a.call("notes_token", "{}"), "value.text", "Bearer [secret login:notes]")
	n.want(n.must("GET /credentials", nil), "#", "0")
	n.want(n.api("DELETE /credentials/login:notes", nil), "status", "404")

	other := oauthtest.New(t)
	n.configure(notesAt(other.URL) + "  thief:\n    mcp: {url: " + other.URL + ", headers: {Authorization: \"Bearer credential://login:notes\"}}\n")
	n.want(n.must("GET /operations?match=thief", nil), "0.problem", "~is not set")
	n.want(a.call("notes_token", "{}"), "state", "waiting", "text", loginCommand)
	if sent := other.State().Bearers; sent != 0 {
		t.Errorf("another server was sent %d tokens", sent)
	}

	files, _ := filepath.Glob(n.home.Path("*"))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		if s := n.provider.State(); strings.Contains(string(text), s.Access) || strings.Contains(string(text), s.Refresh) {
			t.Errorf("%s holds a token in clear", file)
		}
	}
}

func TestParallelCallsFindARotatingTokenExpired(t *testing.T) {
	n := newNotes(t)
	a := n.open(notesTask)
	for round := 1; round <= 2; round++ {
		n.ahead.Add(int64(time.Hour))
		var calls sync.WaitGroup
		for i := range 16 {
			calls.Go(func() {
				if got := a.call("notes_note", fmt.Sprintf(`{"text": "%d %d"}`, round, i)); got.get("state") != "done" {
					t.Error(got)
				}
			})
		}
		calls.Wait()
		if s := n.provider.State(); s.Refreshes != round || len(s.Notes) != 16*round {
			t.Fatalf("round %d: %d refreshes and %d notes", round, s.Refreshes, len(s.Notes))
		}
		n.restart()
	}
}

func TestCallsWaitForALoginAndAreThenDecided(t *testing.T) {
	n := newNotes(t)
	a := n.open(`permits: [{op: notes.note, args: {text: {in: [first, dropped]}}}]
policy: [{name: never, deny: 'op == "notes.token"'}]`)
	n.lapse()
	hold := func(args string) string {
		return n.want(a.call("notes_note", args), "state", "waiting", "codes", `["login"]`, "text", loginCommand).get("request")
	}
	permitted, outside, misfit, dropped := hold(`{"text": "first"}`), hold(`{"text": "second"}`), hold(`{"text": 3}`), hold(`{"text": "dropped"}`)
	n.want(a.call("notes_note", `{"text": "first"}`), "request", permitted, "repeat", "true")
	n.want(a.call("notes_token", "{}"), "state", "denied")
	n.want(a.call("notes_unheard_of", "{}"), "state", "failed", "text", loginCommand)
	n.want(n.api("POST /requests/"+permitted+"/approve", nil), "error", loginCommand)
	n.must("POST /requests/"+dropped+"/deny", nil)
	n.renew(a.run)
	n.wantNotes("")

	// A login that comes during a pause takes effect at the next start.
	n.stop()
	n.start(server.Options{Paused: true})
	n.login()
	n.want(n.must("GET /requests", nil), "#", "3")
	if n.restart(); n.database != "" {
		n.must("POST /unpause", nil) // A fleet's pause outlasts its nodes.
	}
	n.until(a.run, func(d doc) bool { return d.get("requests.*.kind") == `["approval"]` })
	n.want(a.wait(permitted), "state", "done", "value.text", "first")
	n.want(a.wait(misfit), "state", "invalid")
	n.wantNotes("first")
	n.approve(n.want(a.wait(outside), "state", "waiting").get("request"))
	n.wantNotes("first,second")
}

func TestAWorkflowGoesOnAfterALogin(t *testing.T) {
	n := newNotes(t)
	run := n.run(notesTask + `
steps:
  nap: {sleep: 30m}
  one: {needs: [nap], call: {op: notes.note, args: {text: one}}}
  two: {needs: [one], call: {op: notes.note, args: {text: two}}}
`).get("run")
	n.lapse()
	n.pass(0)
	n.want(n.until(run, func(d doc) bool { return d.get("requests.#") == "1" }), "requests.0.kind", "renewal", "requests.0.reasons.0.message", loginCommand)
	n.login()
	n.until(run, func(d doc) bool { return d.get("requests.0.reasons.0.code") == "suspended" })
	n.wantNotes("")
	n.renew(run)
	n.until(run, func(d doc) bool { return d.get("state") == "done" })
	n.wantNotes("one,two")
}

func TestTheCallThatFindsALoginRevokedIsHeldToo(t *testing.T) {
	n := newNotes(t)
	revoke := func() {
		// A connector that had yet to connect would find out first.
		n.want(n.must("GET /operations?match=notes.note", nil), "0.op", "notes.note")
		n.provider.Change(func(s *oauthtest.State) { s.Access, s.Refresh = "revoked", "revoked" })
	}
	a := n.open(`permits: [{op: notes.note, times: 1}]`)
	revoke()
	request := n.want(a.call("notes_note", `{"text": "agent"}`), "state", "waiting", "text", loginCommand).get("request")
	n.want(n.log(a.run), "*.kind", "~call.intent")
	n.renew(a.run)
	n.login()
	n.until(a.run, func(d doc) bool { return d.get("requests.#") == "0" })
	n.want(a.wait(request), "state", "done")

	revoke()
	run := n.want(n.run(notesTask+"\nsteps: {one: {call: {op: notes.note, args: {text: step}}}}"), "state", "waiting").get("run")
	n.want(n.log(run), "*.kind", "~call.intent")
	n.renew(run)
	n.login()
	n.until(run, func(d doc) bool { return d.get("state") == "done" })
	n.wantNotes("agent,step")
}

func TestMistakesInAnUpstreamsSettings(t *testing.T) {
	h := newHouse(t, "")
	for mcp, want := range map[string]string{
		`{url: "http://tools.example/mcp", auth: {}}`:                            "needs https",
		`{url: "$BANK/mcp", auth: {client_id: a, client_secret: written-out}}`:   "belongs in the vault",
		`{url: "$BANK/mcp", auth: {client_secret: "credential://a"}}`:            "add client_id",
		`{url: "$BANK/mcp?key=credential://a", auth: {}}`:                        "cannot hold a credential",
		`{url: "$BANK/mcp", auth: {}, headers: {authorization: a}}`:              "auth sets the header",
		`{url: "$BANK/mcp", auth: {params: {state: fixed}}}`:                     "sets the parameter state itself",
		`{url: "$BANK/mcp", auth: {params: {key: "credential://a"}}}`:            "cannot hold a credential",
		`{url: "$BANK/mcp", sandbox: {}}`:                                        `"sandbox"`,
		`{command: "true", args: ["--key=credential://a"], sandbox: {read: []}}`: "give it in env",
	} {
		h.configure("  notes:\n    mcp: " + mcp + "\n")
		h.want(h.api("GET /operations", nil), "error", "~"+want)
	}
}

// notesThrough is a connector with a client that was registered beforehand, and more keys of auth.
func notesThrough(p *oauthtest.Provider, more string) string {
	return fmt.Sprintf("  notes:\n    mcp: {url: %s, auth: {issuer: %q, client_id: %s, client_secret: \"credential://client\", %s}}\n", p.URL, p.Issuer, oauthtest.ClientID, more)
}

func TestALoginOutlastsItsFirstToken(t *testing.T) {
	fussy := oauthtest.Dialect{Refuses: func(request url.Values) string {
		if request.Has("resource") || request.Has("access_type") {
			return "invalid_request"
		}
		return ""
	}}
	for name, c := range map[string]struct {
		dialect oauthtest.Dialect
		auth    string
	}{
		"Google":                                 {oauthtest.Google, ""},
		"Entra":                                  {oauthtest.Entra, "scopes: [notes]"},
		"Auth0":                                  {oauthtest.Auth0, "params: {audience: notes}"},
		"one that refuses what it does not know": {fussy, `resource: none, params: {access_type: ""}`},
	} {
		t.Run(name, func(t *testing.T) {
			n := notes{provider: oauthtest.Speaking(t, c.dialect)}
			n.house = newHouse(t, notesThrough(n.provider, c.auth))
			n.must("PUT /credentials/client", object{"secret": oauthtest.ClientSecret})
			n.login()
			n.want(n.login(), "ends", "null")
			a := n.open(notesTask + "\nexpires: 1d")
			n.ahead.Add(int64(time.Hour))
			n.want(a.call("notes_note", `{"text": "later"}`), "state", "done")
			n.wantNotes("later")
		})
	}
}

func TestALoginThatWillNotLastSaysSo(t *testing.T) {
	n := notes{provider: oauthtest.Speaking(t, oauthtest.Dialect{Lasts: func(url.Values, bool) bool { return false }})}
	n.house = newHouse(t, notesAt(n.provider.URL))
	ends, err := time.Parse(time.RFC3339, n.login().get("ends"))
	if left := time.Until(ends); err != nil || left <= 0 || left > time.Hour {
		t.Errorf("the login ends at %v, %v", ends, err)
	}
}
