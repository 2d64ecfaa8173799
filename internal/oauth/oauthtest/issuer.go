package oauthtest

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"net/url"
	"slices"
	"strings"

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
		if refusal := cmp.Or(p.client(r), p.grant(r)); refusal != "" {
			reply(w, http.StatusBadRequest, map[string]any{"error": refusal})
			return
		}
		reply(w, http.StatusOK, p.issue(r.PostFormValue("grant_type"), r.PostFormValue("scope")))
	case "/revoke":
		if refusal := p.client(r); refusal != "" {
			reply(w, http.StatusBadRequest, map[string]any{"error": refusal})
			return
		}
		p.state.Revoked = append(p.state.Revoked, r.PostFormValue("token"))
	default:
		http.NotFound(w, r)
	}
}

const exchange = "urn:ietf:params:oauth:grant-type:token-exchange"

// issue gives a narrower token for an exchange or where a scope is asked for, and otherwise the login's.
func (p *Provider) issue(grant, scope string) map[string]any {
	answer := map[string]any{"token_type": "Bearer", "expires_in": 3600}
	if grant == "refresh_token" || grant == "authorization_code" {
		p.state.Refresh = "refresh-" + rand.Text()
		answer["refresh_token"] = p.state.Refresh
	}
	if grant != exchange && scope == "" {
		p.state.Access = "access-" + rand.Text()
		answer["access_token"] = p.state.Access
		return answer
	}
	token := strings.ReplaceAll(scope, " ", "+") + "~" + rand.Text()
	p.state.Lent, answer["access_token"], answer["scope"] = append(p.state.Lent, token), token, scope
	if lending := p.state.Lending; lending != nil {
		p.mu.Unlock()
		defer p.mu.Lock()
		lending(answer)
	}
	return answer
}

func clientOf(r *http.Request) (id, secret string) {
	id, secret, _ = r.BasicAuth()
	return cmp.Or(id, r.PostFormValue("client_id")), cmp.Or(secret, r.PostFormValue("client_secret"))
}

// client gives the error code that any request earns, if any.
func (p *Provider) client(r *http.Request) string {
	switch id, secret := clientOf(r); {
	case p.state.Down:
		return "temporarily_unavailable"
	case id != registered && (id != ClientID || secret != ClientSecret):
		return "invalid_client"
	}
	return ""
}

// grant gives the error code that a token request earns, if any.
func (p *Provider) grant(r *http.Request) string {
	id, _ := clientOf(r)
	grant, asked := r.PostFormValue("grant_type"), p.codes[r.PostFormValue("code")]
	if delete(p.codes, r.PostFormValue("code")); grant == "refresh_token" {
		p.state.Refreshes++
	}
	switch {
	case r.PostFormValue("resource") != p.URL:
		return "invalid_target"
	case grant == exchange && r.PostFormValue("subject_token") != p.state.Access:
		return "invalid_request"
	case grant == exchange, grant == "client_credentials" && id == ClientID:
		return ""
	case grant == "refresh_token" && r.PostFormValue("refresh_token") == p.state.Refresh && !slices.Contains(p.state.Revoked, p.state.Refresh):
		return ""
	case grant == "authorization_code" && asked.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")) &&
		asked.Get("redirect_uri") == r.PostFormValue("redirect_uri") && asked.Get("client_id") == id:
		return ""
	}
	return "invalid_grant"
}
