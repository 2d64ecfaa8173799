package scenario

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

	"behest/internal/door/signals/signalstest"
	"behest/internal/kernel/value"
)

// identities is a scripted OpenID provider, which logs anyone in at once.
type identities struct {
	url  string
	keys *signalstest.Transmitter

	mu     sync.Mutex
	signer *signalstest.Transmitter
	// claims are laid over those of an honest ID token. A nil removes its claim.
	claims, info object
	asked        url.Values
	// published is what follows the origin in the issuer of its metadata and its tokens.
	published string
}

func (p *identities) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch r.URL.Path {
	case "/.well-known/openid-configuration":
		fmt.Fprint(w, value.Text(object{"issuer": p.url + p.published, "authorization_endpoint": p.url + "/authorize", "token_endpoint": p.url + "/token",
			"jwks_uri": p.url + "/keys", "userinfo_endpoint": p.url + "/info", "id_token_signing_alg_values_supported": []any{"ES256"}}))
	case "/keys":
		fmt.Fprint(w, strings.Replace(p.keys.Keys(), `{"kty":"unheard-of"},`, "", 1))
	case "/authorize":
		p.asked = r.URL.Query()
		http.Redirect(w, r, p.asked.Get("redirect_uri")+"?code=granted&state="+p.asked.Get("state"), http.StatusFound)
	case "/info":
		if p.info == nil || r.Header.Get("Authorization") != "Bearer access" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, value.Text(p.info))
	case "/token":
		if _, secret, _ := r.BasicAuth(); secret != "example-secret" || oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != p.asked.Get("code_challenge") {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		claims := object{"iss": p.url + p.published, "aud": "behest", "sub": "17", "exp": time.Now().Add(time.Hour).Unix(), "nonce": p.asked.Get("nonce"),
			"email": "Clerk@Example.com", "email_verified": true}
		maps.Copy(claims, p.claims)
		maps.DeleteFunc(claims, func(_ string, v any) bool { return v == nil })
		fmt.Fprint(w, value.Text(object{"access_token": "access", "token_type": "Bearer", "id_token": p.signer.Sign(p.keys.Header(), value.Text(claims))}))
	}
}

func (p *identities) script(signer *signalstest.Transmitter, claims, info object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.signer, p.claims, p.info = signer, claims, info
}

func TestAnIdentityProviderLogsInOnlyThePeopleThatItProves(t *testing.T) {
	p := &identities{keys: signalstest.New()}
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
	p.script(signalstest.New(), nil, nil)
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

// consoleWith is a house whose console trusts a provider, under the further settings given.
func consoleWith(t *testing.T, published, settings string) (*house, *identities) {
	p := &identities{keys: signalstest.New(), published: published}
	site := httptest.NewServer(p)
	t.Cleanup(site.Close)
	p.url = site.URL
	h := newHouse(t, `roles: {clerk: {permits: [{op: "bank.*"}]}}
console: {oidc: {issuer: "`+p.url+`", client_id: behest, client_secret: "credential://sso", `+settings+`}}`)
	h.must("PUT /credentials/sso", object{"secret": "example-secret"})
	h.person("clerk", "clerk")
	return h, p
}

// tryLogin logs in with some claims. With no refusal it must succeed, and otherwise fail with those words.
func (p *identities) tryLogin(h *house, name string, claims, info object, refusal string) {
	h.Helper()
	p.script(p.keys, claims, info)
	v := h.stranger()
	shown := v.get("/console/login/oidc").text()
	in := !strings.Contains(v.get("/console/").text(), loggedOut)
	if in != (refusal == "") || !strings.Contains(shown, refusal) {
		h.Errorf("%s: logged in: %v, want the refusal %q; the page says %s", name, in, refusal, shown)
	}
}

func TestOktaVerifiesAnAddressOnlyAtUserInfo(t *testing.T) {
	h, p := consoleWith(t, "", "people: {clerk@example.com: clerk}")
	thin := object{"email_verified": nil}
	for name, c := range map[string]struct {
		claims, info object
		refusal      string
	}{
		"verified":                    {thin, object{"sub": "17", "email": "clerk@example.com", "email_verified": true}, ""},
		"not verified":                {thin, object{"sub": "17", "email": "clerk@example.com", "email_verified": false}, "has not verified"},
		"nothing said":                {thin, object{"sub": "17", "email": "clerk@example.com"}, "has not verified"},
		"another person's answer":     {thin, object{"sub": "18", "email": "clerk@example.com", "email_verified": true}, "someone else"},
		"another address is verified": {thin, object{"sub": "17", "email": "own@example.com", "email_verified": true}, "is not listed"},
		"no address is named":         {thin, object{"sub": "17", "email_verified": true}, "has not verified"},
		"no answer":                   {thin, nil, "gave no answer"},
		"the token denies it":         {object{"email_verified": false}, object{"sub": "17", "email": "clerk@example.com", "email_verified": true}, "has not verified"},
		"neither has a sub":           {object{"email_verified": nil, "sub": nil}, object{"email": "clerk@example.com", "email_verified": true}, "about nobody"},
	} {
		p.tryLogin(h, name, c.claims, c.info, c.refusal)
	}
}

// entra gives the claims of a member of a tenant, with more laid over them.
func entra(more object) object {
	claims := object{"email_verified": nil, "tid": "tenant-1", "oid": "object-1", "preferred_username": "clerk@example.com"}
	maps.Copy(claims, more)
	return claims
}

func TestEntraVouchesForAnAddressOnlyByItsDomain(t *testing.T) {
	h, p := consoleWith(t, "", "people: {clerk@example.com: clerk}")
	graph := object{"sub": "17", "email": "clerk@example.com"}
	p.tryLogin(h, "a verified domain", entra(object{"xms_edov": true}), graph, "")
	p.tryLogin(h, "a verified domain, as text", entra(object{"xms_edov": "1"}), graph, "")
	p.tryLogin(h, "an address that a guest chose", entra(object{"xms_edov": false, "idp": "https://sts.example/tenant-2/"}), graph, "has not verified")
	p.tryLogin(h, "no optional claim", entra(nil), graph, "xms_edov")
	p.tryLogin(h, "no mailbox", entra(object{"email": nil}), object{"sub": "17"}, "object-1")
	p.tryLogin(h, "email_verified outranks it", entra(object{"xms_edov": true, "email_verified": false}), graph, "has not verified")
}

func TestEntraNamesAPersonByOtherClaims(t *testing.T) {
	guest := entra(object{"idp": "https://sts.example/tenant-2/"})
	t.Run("oid", func(t *testing.T) {
		h, p := consoleWith(t, "", "claim: oid, people: {object-1: clerk}")
		p.tryLogin(h, "a member", entra(nil), nil, "")
		p.tryLogin(h, "a guest", guest, nil, "")
		p.tryLogin(h, "another with the same address", entra(object{"oid": "object-2"}), nil, "is not listed")
	})
	t.Run("preferred_username", func(t *testing.T) {
		h, p := consoleWith(t, "", "claim: preferred_username, people: {clerk@example.com: clerk}")
		p.tryLogin(h, "a member", entra(nil), nil, "")
		p.tryLogin(h, "a member, with idp", entra(object{"idp": "https://sts.example/tenant-1/"}), nil, "")
		p.tryLogin(h, "a guest", guest, nil, "to vouch for")
	})
}

func TestAPhoneNumberMustBeVerifiedToo(t *testing.T) {
	h, p := consoleWith(t, "", `claim: phone_number, people: {"+15550100": clerk}`)
	p.tryLogin(h, "verified", object{"phone_number": "+15550100", "phone_number_verified": true}, nil, "")
	p.tryLogin(h, "typed in", object{"phone_number": "+15550100"}, object{"sub": "17"}, "has not verified")
}

func TestAnIssuerThatIsPublishedOtherwise(t *testing.T) {
	for published, refusal := range map[string]string{"/": "", "/{tenantid}/v2.0": "admits every tenant", "/tenant-1/v2.0": "calls itself"} {
		t.Run(published, func(t *testing.T) {
			h, p := consoleWith(t, published, "people: {clerk@example.com: clerk}")
			p.tryLogin(h, published, nil, nil, refusal)
		})
	}
}
