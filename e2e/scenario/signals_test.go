package scenario

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"behest/internal/door/signals/signalstest"
	"behest/internal/kernel/value"
	"behest/internal/secret/oauth/oauthtest"
)

func (h *house) push(connector, media, token string) doc {
	h.Helper()
	response, err := http.Post(h.url+"/shared-signals/"+connector, media, strings.NewReader(token))
	if err != nil {
		h.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return doc{object{"status": response.StatusCode, "language": response.Header.Get("Content-Language"), "body": parse(text).v}}
}

func TestASharedSignalSuspendsItsConnectorsPermitsOnce(t *testing.T) {
	const media, stream = "application/secevent+jwt", "    shared_signals: {issuer: " + signalstest.Issuer + ", audience: " + signalstest.Audience + ", jwks_file: keys.json}\n"
	h, from := emptyHouse(t), signalstest.New()
	if err := h.home.Write("keys.json", "\ufeff"+from.Keys()+"\r\n"); err != nil {
		t.Fatal(err)
	}
	h.configure(stream)
	h.restart()
	a := h.open("permits: [{op: bank.echo}, {op: memory.*}]\nexpires: 30d")
	wantStates := func(states string) { t.Helper(); h.want(h.show(a.run), "permits.*.state", states) }
	sign := func(by *signalstest.Transmitter, event string) string {
		return by.Sign(from.Header(), value.Text(signalstest.Claims(event, time.Now())))
	}
	recovery := sign(from, "risc/event-type/recovery-activated")

	h.want(h.push("bank", media, sign(from, "ssf/event-type/verification")), "status", "202", "body", "")
	h.want(h.push("bank", media, sign(from, "caep/event-type/unheard-of")), "status", "202")
	h.want(h.push("bank", media, sign(signalstest.New(), "risc/event-type/recovery-activated")), "status", "400", "body.err", "invalid_key", "language", "en")
	h.want(h.push("bank", "application/json", recovery), "status", "400", "body.err", "invalid_request")
	h.want(h.push("bank", media, recovery+strings.Repeat(" ", 64<<10)), "status", "400", "body.description", "~larger than 64 KiB")
	h.want(h.push("memory", media, recovery), "status", "404")
	wantStates(`["active","active"]`)

	h.want(h.push("bank", media, recovery), "status", "202")
	h.want(a.call("bank_echo", "{}"), "state", "waiting", "text", "~recovery on bank (the shared signal recovery-activated from "+signalstest.Issuer)
	wantStates(`["suspended","active"]`)
	h.must("POST /runs/"+a.run+"/renew", nil)
	h.restart()
	h.want(h.push("bank", media, recovery), "status", "202")
	h.pass(8 * 24 * time.Hour)
	h.want(h.push("bank", media, recovery), "status", "400")
	wantStates(`["active","active"]`)

	if err := h.home.Write("keys.json", `{"keys": []}`); err != nil {
		t.Fatal(err)
	}
	h.want(h.api("GET /operations", nil), "error", "~holds no public signing key")
}

func TestGooglesSignalsSuspendOnlyTheLoginsOwnPermits(t *testing.T) {
	const media = "application/secevent+jwt"
	from := signalstest.New()
	n := notes{house: emptyHouse(t), provider: oauthtest.Speaking(t, oauthtest.Google)}
	if err := n.home.Write("keys.json", from.Keys()); err != nil {
		t.Fatal(err)
	}
	n.configure(notesThrough(n.provider, "") + "    shared_signals: {issuer: https://accounts.google.com, audience: " + signalstest.Audience + ", jwks_file: keys.json}\n")
	n.restart()
	n.must("PUT /credentials/client", object{"secret": oauthtest.ClientSecret})
	n.login()
	a := n.open(notesTask)
	send := func(event string, subject object) {
		t.Helper()
		n.want(n.push("notes", media, from.AsGoogle("oauth/event-type/"+event, subject, time.Now())), "status", "202")
	}
	account := func(sub string) object {
		return object{"subject_type": "iss-sub", "iss": n.provider.Issuer + "/", "sub": sub}
	}
	token := func(text string) object {
		return object{"subject_type": "oauth_token", "token_type": "refresh_token", "token_identifier_alg": "prefix", "token": text[:16]}
	}

	send("tokens-revoked", account("another"))
	send("token-revoked", token("refresh-of-another-account"))
	n.want(a.call("notes_note", `{"text": "one"}`), "state", "done")

	send("token-revoked", token(n.provider.State().Refresh))
	n.renew(a.run)
	send("tokens-revoked", account(oauthtest.Google.Subject))
	n.want(a.call("notes_note", `{"text": "two"}`), "state", "waiting", "text", "~the shared signal tokens-revoked")
	n.wantNotes("one")
}
