package oauth_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"behest/internal/secret/oauth"
	"behest/internal/secret/oauth/oauthtest"
)

// configured gives the upstream a client and scopes, and still asks it where to log in.
func (r *rig) configured() *rig {
	r.upstream.ClientID = oauthtest.ClientID
	r.upstream.Issuer = r.provider.Issuer
	r.upstream.Scopes = []string{"notes"}
	r.secret = oauthtest.ClientSecret
	return r
}

func TestALoginLastsUntilItsProviderEndsIt(t *testing.T) {
	dialects := map[string]oauthtest.Dialect{
		"Google": oauthtest.Google, "Entra": oauthtest.Entra, "Okta": oauthtest.Okta, "Auth0": oauthtest.Auth0, "GitHub": oauthtest.GitHub, "Slack": oauthtest.Slack,
		"a lifetime as text":       {Answer: object{"expires_in": "3600"}},
		"a secret in the form":     {SecretIn: "form"},
		"a secret in the header":   {SecretIn: "header", Metadata: object{"token_endpoint_auth_methods_supported": []string{"client_secret_post"}}},
		"a front page at any path": {OpenID: true, FrontPage: true},
	}
	ways := map[string]func(*rig) *rig{
		"discovered": (*rig).configured,
		"direct":     func(r *rig) *rig { return r.configured().direct() },
	}
	for name, dialect := range dialects {
		for way, arrange := range ways {
			t.Run(name+", "+way, func(t *testing.T) {
				r := arrange(rigSpeaking(t, dialect))
				if name == "Auth0" {
					r.upstream.Params = map[string]string{"audience": "notes"}
				}
				// Some providers treat a second login differently.
				r.loggedIn().loggedIn()
				r.resets = nil
				for refreshes := 1; refreshes <= 2; refreshes++ {
					r.now = r.now.Add(time.Hour)
					r.wantToken("", refreshes)
				}
				r.provider.Change(func(s *oauthtest.State) { s.Refresh = "revoked" })
				r.now = r.now.Add(time.Hour)
				r.wantError(oauth.ErrLogin.Error())
				if len(r.resets) != 1 {
					t.Errorf("the resets are %q", r.resets)
				}
			})
		}
	}
}

func TestEntraByItsEndpointsAlone(t *testing.T) {
	r := rigSpeaking(t, oauthtest.Entra).configured().direct()
	origin := strings.TrimSuffix(r.provider.Issuer, oauthtest.Entra.IssuerPath)
	r.upstream.Issuer = ""
	r.upstream.Endpoints = oauth.Endpoints{Authorize: origin + oauthtest.Entra.AuthorizePath, Token: origin + oauthtest.Entra.TokenPath}
	r.loggedIn().wantToken(r.provider.State().Access, 1)
}

func TestEntraIsToldTheResourceWhereTheUpstreamChoseTheScopes(t *testing.T) {
	r := rigSpeaking(t, oauthtest.Entra).configured()
	r.upstream.Scopes = nil
	if err := r.login(nil); err == nil || !strings.Contains(err.Error(), "invalid_target") {
		t.Errorf("got %v", err)
	}
}

func TestEntrasSharedIssuerStandsOnlyForItsOwnTenants(t *testing.T) {
	r := rigSpeaking(t, oauthtest.Entra).configured()
	tenant := strings.Replace(r.provider.Issuer, "organizations", "tenant-1", 1)
	if err := r.login(func(q url.Values) { q.Set("iss", tenant) }); err != nil {
		t.Error(err)
	}
	if err := r.login(func(q url.Values) { q.Set("iss", "https://other.example/tenant-1/v2.0") }); err == nil {
		t.Error("another host's issuer was taken")
	}
}

func TestAClientsOwnCredentialsGoWithItsParams(t *testing.T) {
	r := rigSpeaking(t, oauthtest.Auth0).direct()
	r.upstream.Unattended = true
	r.wantError("access_denied")
	r.upstream.Params = map[string]string{"audience": "notes"}
	r.wantToken("", 0)
	if _, err := r.keeper.Narrow(t.Context(), r.upstream, oauth.Narrowing{By: oauth.ByClientCredentials, Scopes: []string{"read"}}); err != nil {
		t.Error(err)
	}
	r.upstream.Params = map[string]string{"audience": "payroll"}
	before := r.provider.State().Access
	if token, err := r.keeper.Token(t.Context(), r.upstream, ""); err != nil || token == before {
		t.Errorf("under another audience, got the old token or %v", err)
	}
}

func TestAWrongSecretIsNamed(t *testing.T) {
	r := newRig(t).direct()
	r.secret = "mistyped"
	if err := r.login(nil); err == nil || !strings.Contains(err.Error(), "client_secret") {
		t.Errorf("got %v", err)
	}
}

func TestAnUpstreamDoesNotChooseWhoGetsTheSecret(t *testing.T) {
	r := newRig(t).configured()
	r.upstream.Issuer = ""
	if err := r.login(nil); err == nil || !strings.Contains(err.Error(), r.provider.Issuer+`", add that as issuer`) {
		t.Errorf("got %v", err)
	}
	if r.provider.State().Access != "" {
		t.Error("the provider was given the secret")
	}
}

func TestLoggingOutOfGoogle(t *testing.T) {
	r := rigSpeaking(t, oauthtest.Google).direct().loggedIn()
	atProvider, err := r.keeper.Logout(t.Context(), "owner", r.upstream)
	if s := r.provider.State(); atProvider != nil || err != nil || s.Refresh == "" || !slices.Contains(s.Revoked, s.Access) {
		t.Errorf("the logout gave %v and %v, and revoked %q", atProvider, err, s.Revoked)
	}
}

func TestWhichAnswersMeanThatATokenIsRevoked(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		status  int
		body    string
		revoked bool
	}{
		{200, "", true},
		{200, `{"ok": true, "error": null}`, true},
		{200, `{"error": "invalid_token"}`, true},
		{401, `{"error": "invalid_token"}`, false},
		{200, `{"ok": false, "error": "not_authed"}`, false},
		{200, `{"error": {"code": 100}}`, false},
		{503, "", false},
	} {
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			_, _ = w.Write([]byte(c.body))
		}))
		err := r.keeper.Revoke(t.Context(), oauth.Revoker{Upstream: r.upstream, URL: site.URL}, "token")
		site.Close()
		if (err == nil) != c.revoked {
			t.Errorf("%d %s: got %v", c.status, c.body, err)
		}
	}
}

func TestTheWaysToWriteATokensScopes(t *testing.T) {
	r := newRig(t).loggedIn()
	for _, c := range []struct {
		answer object
		taken  bool
	}{
		{object{"scope": "read,list"}, true},
		{object{"scope": "read, list", "token_type": "bearer"}, true},
		{object{"scope": []any{"read"}, "token_type": "user"}, true},
		{object{"scope": "read https://www.googleapis.com/auth/userinfo.email"}, true},
		{object{"scope": "read,write"}, false},
		{object{"scope": []any{"read", "write"}}, false},
		{object{"scope": object{"write": true}}, false},
	} {
		r.provider.Change(func(s *oauthtest.State) {
			s.Lending = func(answer object) {
				for name, v := range c.answer {
					answer[name] = v
				}
			}
		})
		_, err := r.keeper.Narrow(t.Context(), r.upstream, oauth.Narrowing{By: oauth.ByExchange, Scopes: []string{"list", "read"}})
		if (err == nil) != c.taken {
			t.Errorf("%v: got %v", c.answer, err)
		}
	}
}

func TestWhereAnUpstreamSaysWhereToLogIn(t *testing.T) {
	const wellKnown = "/.well-known/oauth-protected-resource"
	for name, c := range map[string]struct {
		// at is the path of the document, and about that of its resource. The upstream is at /mcp.
		at, about string
		taken     bool
	}{
		"under its path":         {wellKnown + "/mcp", "/mcp", true},
		"with a final slash":     {wellKnown + "/mcp", "/mcp/", true},
		"at the root":            {wellKnown, "", true},
		"at the root, with /":    {wellKnown, "/", true},
		"at the root, of itself": {wellKnown, "/mcp", true},
		"about another resource": {wellKnown + "/mcp", "/other", false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
				if request.URL.Path != c.at {
					http.NotFound(w, request)
					return
				}
				_ = json.NewEncoder(w).Encode(object{"resource": "http://" + request.Host + c.about, "authorization_servers": []string{r.provider.Issuer}})
			}))
			defer site.Close()
			r.upstream.URL = site.URL + "/mcp"
			r.upstream.ClientID = oauthtest.ClientID
			address, err := r.keeper.Begin(t.Context(), r.upstream, redirect)
			page, unreadable := url.Parse(address)
			if err := errors.Join(err, unreadable); err != nil {
				t.Fatal(err)
			}
			want := []string{site.URL + "/authorize", r.upstream.URL}
			if c.taken {
				want = []string{r.provider.Issuer + "/authorize", site.URL + c.about}
			}
			if !strings.HasPrefix(address, want[0]) || page.Query().Get("resource") != want[1] {
				t.Errorf("the page is %s, want %q", address, want)
			}
		})
	}
}
