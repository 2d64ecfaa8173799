package server_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"behest/internal/kernel/value"
	"behest/internal/secevent/seceventtest"
)

// identities is a scripted OpenID provider, which logs anyone in at once.
type identities struct {
	url  string
	keys *seceventtest.Transmitter

	mu     sync.Mutex
	signer *seceventtest.Transmitter
	// claims are laid over those of an honest ID token.
	claims, info object
	asked        url.Values
}

func (p *identities) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch r.URL.Path {
	case "/.well-known/openid-configuration":
		fmt.Fprint(w, value.Text(object{"issuer": p.url, "authorization_endpoint": p.url + "/authorize", "token_endpoint": p.url + "/token",
			"jwks_uri": p.url + "/keys", "userinfo_endpoint": p.url + "/info", "id_token_signing_alg_values_supported": []any{"ES256"}}))
	case "/keys":
		fmt.Fprint(w, strings.Replace(p.keys.Keys(), `{"kty":"unheard-of"},`, "", 1))
	case "/authorize":
		p.asked = r.URL.Query()
		http.Redirect(w, r, p.asked.Get("redirect_uri")+"?code=granted&state="+p.asked.Get("state"), http.StatusFound)
	case "/info":
		fmt.Fprint(w, value.Text(p.info))
	case "/token":
		if _, secret, _ := r.BasicAuth(); secret != "example-secret" || oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != p.asked.Get("code_challenge") {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		claims := object{"iss": p.url, "aud": "behest", "sub": "17", "exp": time.Now().Add(time.Hour).Unix(), "nonce": p.asked.Get("nonce"),
			"email": "Clerk@Example.com", "email_verified": true}
		maps.Copy(claims, p.claims)
		fmt.Fprint(w, value.Text(object{"access_token": "access", "token_type": "Bearer", "id_token": p.signer.Sign(p.keys.Header(), value.Text(claims))}))
	}
}

func (p *identities) script(signer *seceventtest.Transmitter, claims, info object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.signer, p.claims, p.info = signer, claims, info
}

func TestAnIdentityProviderLogsInOnlyThePeopleThatItProves(t *testing.T) {
	p := &identities{keys: seceventtest.New()}
	site := httptest.NewServer(p)
	defer site.Close()
	p.url = site.URL
	h := newHouse(t, `roles: {clerk: {permits: [{op: "bank.*"}]}}
console: {oidc: {issuer: "`+p.url+`", client_id: behest, client_secret: "credential://sso", people: {clerk@example.com: clerk, gone@example.com: gone}}}`)
	h.must("PUT /credentials/sso", object{"secret": "example-secret"})
	h.person("clerk", "clerk")
	unnamed := object{"email": nil}
	for _, c := range []struct {
		claims, info object
		status       int
		words        string
	}{
		{nil, nil, 200, "Runs"},
		{unnamed, object{"sub": "17", "email": "clerk@example.com", "email_verified": true}, 200, "Runs"},
		{unnamed, object{"sub": "18", "email": "clerk@example.com", "email_verified": true}, 401, "gave no claim"},
		{object{"email_verified": false}, nil, 403, "has not verified"},
		{object{"email": "cler\u212a@example.com"}, nil, 403, "is not listed"},
		{object{"email": "gone@example.com"}, nil, 403, "is not a person here"},
		{object{"nonce": "old"}, nil, 401, "another login"},
		{object{"azp": "other"}, nil, 401, "another login"},
		{object{"aud": "other"}, nil, 401, "not valid"},
		{object{"iss": "https://other.example"}, nil, 401, "not valid"},
		{object{"exp": 1}, nil, 401, "not valid"},
	} {
		p.script(p.keys, c.claims, c.info)
		v := h.stranger()
		shown := v.get("/console/login/oidc?next=/console/runs").is(c.status, c.words)
		if in := !strings.Contains(v.get("/console/").text(), loggedOut); in != (c.status == 200) || in && shown.address.Path != "/console/runs" {
			t.Errorf("with %v, logged in: %v, at %s", c.claims, in, shown.address)
		} else if in {
			v.get("/console/fleet").is(403, "clerk")
		}
	}
	p.script(seceventtest.New(), nil, nil)
	h.stranger().get("/console/login/oidc").is(401, "not valid")

	// One browser's login cannot be finished in another, nor late.
	p.script(p.keys, nil, nil)
	v, callback := h.stranger(), ""
	v.client.CheckRedirect = func(to *http.Request, _ []*http.Request) error {
		if callback == "" && to.URL.Path == "/console/login/callback" {
			callback = to.URL.String()
			return http.ErrUseLastResponse
		}
		return nil
	}
	v.get("/console/login/oidc")
	h.stranger().get(callback).is(401, "not begun in this browser")
	v.get(callback+"x").is(401, "not begun in this browser")
	h.drift(11 * time.Minute)
	v.get(callback).is(401, "took too long")
}
