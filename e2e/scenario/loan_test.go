package scenario

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"behest/internal/secret/oauth/oauthtest"
	"behest/internal/server/home"
	"behest/internal/store/storetest"
)

const (
	configured = "client_id: " + oauthtest.ClientID + `, client_secret: "credential://client", issuer: "$ISSUER"`
	lentScopes = "scopes: {token: read, note: write}, probe: token"
	twoPermits = "permits: [{name: look, op: notes.token}, {name: keep, op: notes.note}]"
)

// notesWith is the connector notes, of a kind, with the keys of its auth.
func notesWith(p *oauthtest.Provider, kind, auth string) string {
	auth = strings.ReplaceAll(auth, "$ISSUER", p.Issuer)
	if kind == "mcp" {
		return fmt.Sprintf("  notes:\n    mcp: {url: %q, auth: {%s}}\n    operations: {token: {effect: read}}\n", p.URL, auth)
	}
	return fmt.Sprintf(`  notes:
    http: {url: %q, auth: {resource: %q, %s}}
    operations:
      token: {method: GET, path: /token, effect: read}
      note: {method: POST, path: /note, input: {text: {type: string}}}
`, p.API, p.URL, auth)
}

func newNotesWith(t *testing.T, kind, auth string) notes {
	n := notes{provider: oauthtest.New(t)}
	n.house = newHouse(t, notesWith(n.provider, kind, auth))
	n.must("PUT /credentials/client", object{"secret": oauthtest.ClientSecret})
	if !strings.Contains(auth, "flow:") {
		n.login()
	}
	return n
}

func newLendingNotes(t *testing.T) notes {
	return newNotesWith(t, "http", configured+", per_grant: {by: exchange, "+lentScopes+"}")
}

// evidence gives a receipt's rows by path, once none is about to change.
func (h *house) evidence(run, query string, ready func(doc) bool) doc {
	h.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		signed := h.must("GET /runs/"+run+"/receipt"+query, nil)
		rows := object{"retry_at": signed.at("retry_at").v}
		for _, row := range signed.at("paths").v.([]any) {
			rows[doc{row}.get("path")] = row
		}
		if ready == nil && rows["retry_at"] == nil || ready != nil && ready(doc{rows}) {
			return doc{rows}
		} else if time.Now().After(deadline) {
			h.Fatalf("the receipt never came to what was expected: %s", signed)
		}
	}
}

func (h *house) loansKept() (count int) {
	h.Helper()
	if err := storetest.Editor(h.TB, cmp.Or(h.database, h.home.Path(home.Database))).QueryRow(`SELECT count(*) FROM loans`).Scan(&count); err != nil {
		h.Fatal(err)
	}
	return count
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Compact(slices.Sorted(slices.Values(a))), slices.Compact(slices.Sorted(slices.Values(b))))
}

func TestEachTreeGetsNarrowTokensThatEndWithIt(t *testing.T) {
	for name, c := range map[string][2]string{
		"mcp by exchange":            {"mcp", "per_grant: {by: exchange, " + lentScopes + "}"},
		"mcp by refresh":             {"mcp", "per_grant: {by: refresh, " + lentScopes + "}"},
		"http by exchange":           {"http", configured + ", per_grant: {by: exchange, " + lentScopes + "}"},
		"http by refresh":            {"http", configured + ", per_grant: {by: refresh, " + lentScopes + "}"},
		"http by client credentials": {"http", configured + ", flow: client_credentials, per_grant: {by: client_credentials, " + lentScopes + "}"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNotesWith(t, c[0], c[1])
			a, b := n.open(twoPermits), n.open(twoPermits)
			var calls sync.WaitGroup
			for i := range 8 {
				calls.Go(func() { a.call("notes_note", fmt.Sprintf(`{"text": "%d"}`, i)) })
			}
			calls.Wait()
			n.want(a.call("notes_token", "{}"), "value.text", "Bearer [secret loan]")
			n.want(b.call("notes_note", `{"text": "b"}`), "state", "done")
			s := n.provider.State()
			if len(s.Notes) != 9 || len(s.Lent) != 3 || !sameSet(s.Used, s.Lent) || !strings.HasPrefix(s.Lent[0], "write~") || !strings.HasPrefix(s.Lent[1], "read~") {
				t.Fatalf("%d notes were kept with %q, and %q were issued", len(s.Notes), s.Used, s.Lent)
			}
			n.want(n.log(a.run), "*.kind", "~credential.issued")

			n.restart()
			n.must("POST /runs/"+a.run+"/revoke", nil)
			n.want(n.evidence(a.run, "", nil), "provider.result", "stopped", "cached_credentials.result", "stopped", "probe.result", "stopped", "probe.detail", "~notes rejected notes.token")
			n.want(b.call("notes_note", `{"text": "still"}`), "state", "done")
			if after := n.provider.State(); !sameSet(after.Revoked, s.Lent[:2]) || len(after.Lent) != 3 || n.loansKept() != 1 {
				t.Errorf("of %q, %q were revoked, and %d loans are kept", after.Lent, after.Revoked, n.loansKept())
			}
		})
	}
}

func TestALoanIsRenewedAndEachValidTokenRevoked(t *testing.T) {
	n := newLendingNotes(t)
	a := n.open(twoPermits)
	look := func(lent int) {
		t.Helper()
		n.want(a.call("notes_token", "{}"), "state", "done")
		if s := n.provider.State(); len(s.Lent) != lent || s.Used[len(s.Used)-1] != s.Lent[lent-1] {
			t.Fatalf("%q were used, of %q; want the last of %d", s.Used, s.Lent, lent)
		}
	}
	look(1)
	n.ahead.Add(int64(time.Hour - 10*time.Second))
	look(2)
	look(2)
	// The provider ends it early, together with the login's access token.
	n.provider.Change(func(s *oauthtest.State) { s.Revoked, s.Access = []string{s.Lent[1]}, "revoked" })
	look(3)
	a.call("behest_finish", "{}")
	n.want(n.evidence(a.run, "", nil), "provider.result", "stopped")
	if s := n.provider.State(); !sameSet(s.Revoked, s.Lent) {
		t.Errorf("of %q, %q were revoked", s.Lent, s.Revoked)
	}
}

func TestRevokingAPermitRecallsOnlyItsToken(t *testing.T) {
	n := newLendingNotes(t)
	a := n.open(twoPermits)
	a.call("notes_note", `{"text": "one"}`)
	a.call("notes_token", "{}")
	n.must("POST /runs/"+a.run+"/revoke", object{"permits": []string{"keep"}})
	n.want(n.evidence(a.run, "?permit=keep", nil), "provider.result", "stopped")
	n.want(a.call("notes_token", "{}"), "state", "done")
	if s := n.provider.State(); len(s.Lent) != 2 || !sameSet(s.Revoked, s.Lent[:1]) {
		t.Errorf("of %q, %q were revoked", s.Lent, s.Revoked)
	}
}

func TestNoCallFallsBackOnAnotherToken(t *testing.T) {
	n := newNotesWith(t, "mcp", "per_grant: {by: exchange, scopes: {note: write}}")
	first, a := n.open(twoPermits), n.open(twoPermits)
	first.call("notes_note", `{"text": "first"}`)
	s := n.provider.State()
	for want, change := range map[string]func(*oauthtest.State){
		"temporarily_unavailable": func(s *oauthtest.State) { s.Down = true },
		"all runs share":          func(now *oauthtest.State) { now.Lending = func(answer object) { answer["access_token"] = s.Access } },
		"another loan":            func(now *oauthtest.State) { now.Lending = func(answer object) { answer["access_token"] = s.Lent[0] } },
	} {
		n.provider.Change(func(s *oauthtest.State) { s.Down = false; change(s) })
		n.want(a.call("notes_note", `{"text": "second"}`), "state", "failed", "text", "~"+want)
	}
	n.want(a.call("notes_token", "{}"), "state", "failed", "text", "~per_grant.scopes does not name token")
	if after := n.provider.State(); len(after.Used) != 1 || len(after.Revoked) != 0 {
		t.Errorf("%q were used, and %q revoked", after.Used, after.Revoked)
	}
}

func TestATokenThatArrivesAfterTheRevocationIsNeverUsed(t *testing.T) {
	n := newLendingNotes(t)
	a := n.open(twoPermits)
	n.provider.Change(func(s *oauthtest.State) {
		s.Lending = func(object) { n.api("POST /runs/"+a.run+"/revoke", nil) }
	})
	a.call("notes_note", `{"text": "late"}`)
	n.want(n.evidence(a.run, "", func(d doc) bool { return d.get("in_flight.result") != "open" }), "in_flight.detail", "~it failed")
	if s := n.provider.State(); len(s.Lent) != 1 || len(s.Used) != 0 || !sameSet(s.Revoked, s.Lent) || n.loansKept() != 0 {
		t.Errorf("%q were issued, %q used and %q revoked", s.Lent, s.Used, s.Revoked)
	}
}

func TestALoanIsScrubbedFromOtherRunsAndNeverInClear(t *testing.T) {
	n := newLendingNotes(t)
	a := n.open(twoPermits)
	a.call("notes_token", "{}")
	token := n.provider.State().Lent[0]
	n.restart()
	n.bank.add(`{"name":"suppliers","inputSchema":{"type":"object"}}`, []byte(`{"seen":"`+token+`"}`))
	n.want(n.open(`permits: [{op: bank.suppliers}]`).call("bank_suppliers", "{}"), "value.seen", "[secret loan]")
	files, _ := filepath.Glob(n.home.Path("*"))
	for _, file := range files {
		if text, _ := os.ReadFile(file); strings.Contains(string(text)+n.log(a.run).String(), token) {
			t.Errorf("%s or the log holds the token in clear", file)
		}
	}
}

func TestALoanIsRevokedWhereItCameFromOnceItsConnectorIsRepointed(t *testing.T) {
	n := newLendingNotes(t)
	a := n.open(twoPermits)
	a.call("notes_token", "{}")
	other := oauthtest.New(t)
	n.configure(notesWith(other, "http", configured+", flow: client_credentials, per_grant: {by: exchange, "+lentScopes+"}"))
	n.must("POST /runs/"+a.run+"/revoke", nil)
	n.want(n.evidence(a.run, "", func(d doc) bool { return d.get("provider.result") == "stopped" }), "probe.detail", "~now points elsewhere")
	if s := n.provider.State(); !sameSet(s.Revoked, s.Lent) || other.State().Bearers+len(other.State().Revoked) != 0 {
		t.Errorf("of %q, %q were revoked, and the other provider saw %+v", s.Lent, s.Revoked, other.State())
	}
}

func TestAProviderWithNoRevocationLeavesTheTokenOpen(t *testing.T) {
	n := newLendingNotes(t)
	n.provider.Change(func(s *oauthtest.State) { delete(s.Metadata, "revocation_endpoint") })
	n.login()
	a := n.open(twoPermits)
	a.call("notes_token", "{}")
	n.must("POST /runs/"+a.run+"/revoke", nil)
	n.want(n.evidence(a.run, "", nil), "provider.result", "open", "provider.detail", "~valid until it expires")
	n.want(n.must("DELETE /connectors/notes/login", nil), "provider", "open")
}

func TestWhichLoginsSuspendPermits(t *testing.T) {
	n := newLendingNotes(t)
	a := n.open("permits: [{name: look, op: notes.token}, {op: bank.echo}]")
	wantStates := func(states string) { t.Helper(); n.want(n.show(a.run), "permits.*.state", states) }
	renewAndLook := func() {
		t.Helper()
		wantStates(`["suspended","active"]`)
		n.must("POST /runs/"+a.run+"/renew", nil)
		n.want(a.call("notes_token", "{}"), "state", "done")
	}
	a.call("notes_token", "{}")
	page := n.must("POST /connectors/notes/login", object{"url": "http://127.0.0.1:1/callback"}).get("url")
	n.must("PUT /connectors/notes/login", object{"url": oauthtest.Consent(n, page), "rotation": true})
	n.configure(notesWith(n.provider, "http", configured+", per_grant: {by: exchange, scopes: {'*': read}}"))
	wantStates(`["active","active"]`)

	n.login()
	renewAndLook()
	s := n.provider.State()
	if len(s.Lent) != 2 || s.Used[1] != s.Lent[1] {
		t.Fatalf("a token of the earlier login was used: %q of %q", s.Used, s.Lent)
	}

	n.want(n.person("clerk", "owner").must("DELETE /connectors/notes/login", nil), "provider", "stopped", "loans_revoked", "2", "loans_left", "0")
	if revoked := n.provider.State().Revoked; !sameSet(revoked, append(s.Lent, s.Access, s.Refresh)) {
		t.Errorf("the logout revoked %q", revoked)
	}
	n.want(n.api("DELETE /connectors/notes/login", nil), "status", "409")
	wantStates(`["suspended","active"]`)
	n.login()
	renewAndLook()

	n.lapse()
	n.want(a.call("notes_token", "{}"), "state", "waiting")
	wantStates(`["suspended","active"]`)
	n.want(n.log(a.run), "*.summary", "~credential_reset on notes (the provider answered invalid_grant)")
}

func TestMistakesInAuth(t *testing.T) {
	h, p := newHouse(t, ""), oauthtest.New(t)
	for auth, want := range map[string]string{
		`client_id: a`: "does not say where to log in",
		`client_id: a, issuer: "$ISSUER", flow: client_credentials`:                                            "needs the client's secret",
		`client_id: a, endpoints: {token: "$ISSUER/t"}`:                                                        "add authorize",
		configured + `, endpoints: {revoke: "http://login.example/revoke"}`:                                    "needs https",
		configured + `, per_grant: {}`:                                                                         `has no "by"`,
		configured + `, per_grant: {by: client_credentials}`:                                                   "cannot give a token by",
		configured + `, per_grant: {by: exchange, scopes: {note: []}}`:                                         "all of the login's",
		configured + `, scopes: [read], per_grant: {by: refresh, scopes: {note: write}}`:                       "lacks the scope write",
		configured + `, per_grant: {by: exchange, probe: note}`:                                                "cannot be a probe",
		configured + `, flow: client_credentials, per_grant: {by: exchange, scopes: {notes: a}}`:               "there is no operation",
		configured + `, flow: client_credentials, per_grant: {by: exchange, probe: {op: token, args: {x: 1}}}`: "do not fit",
	} {
		h.must("PUT /credentials/client", object{"secret": oauthtest.ClientSecret})
		h.configure(notesWith(p, "http", auth))
		h.want(h.api("GET /operations", nil), "error", "~"+want)
	}
}
