package oauthtest

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"net/url"

	"golang.org/x/oauth2"
)

const registered = "registered-client"

func (p *Provider) serve(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch query := r.URL.Query(); r.URL.Path {
	case p.state.MetadataPath:
		reply(w, http.StatusOK, p.state.Metadata)
	case "/clients":
		reply(w, http.StatusCreated, map[string]any{"client_id": registered, "token_endpoint_auth_method": "none"})
	case "/authorize":
		if query.Get("code_challenge_method") != "S256" || query.Get("resource") != p.URL || query.Get("state") == "" {
			http.Error(w, "invalid_request", http.StatusBadRequest)
			return
		}
		code := rand.Text()
		p.codes[code], p.state.Scope = query, query.Get("scope")
		http.Redirect(w, r, query.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": query["state"], "iss": {p.Issuer}}.Encode(), http.StatusFound)
	case "/oauth/token":
		if refusal := p.grant(r); refusal != "" {
			reply(w, http.StatusBadRequest, map[string]any{"error": refusal})
			return
		}
		p.state.Access, p.state.Refresh = "access-"+rand.Text(), "refresh-"+rand.Text()
		reply(w, http.StatusOK, map[string]any{"access_token": p.state.Access, "refresh_token": p.state.Refresh, "token_type": "Bearer", "expires_in": 3600})
	default:
		http.NotFound(w, r)
	}
}

// grant gives the error code that a token request earns, if any.
func (p *Provider) grant(r *http.Request) string {
	id, secret, _ := r.BasicAuth()
	id, secret = cmp.Or(id, r.PostFormValue("client_id")), cmp.Or(secret, r.PostFormValue("client_secret"))
	refreshes, asked := r.PostFormValue("grant_type") == "refresh_token", p.codes[r.PostFormValue("code")]
	if delete(p.codes, r.PostFormValue("code")); refreshes {
		p.state.Refreshes++
	}
	switch {
	case p.state.Down:
		return "temporarily_unavailable"
	case id != registered && (id != ClientID || secret != ClientSecret):
		return "invalid_client"
	case r.PostFormValue("resource") != p.URL:
		return "invalid_target"
	case refreshes && r.PostFormValue("refresh_token") == p.state.Refresh:
		return ""
	case !refreshes && asked.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")) &&
		asked.Get("redirect_uri") == r.PostFormValue("redirect_uri") && asked.Get("client_id") == id:
		return ""
	}
	return "invalid_grant"
}
