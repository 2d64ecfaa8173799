package oauthtest

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"behest/internal/kernel/value"
)

const registered = "registered-client"

// describe sets the metadata of the authorization server at an origin.
func (p *Provider) describe(origin string) {
	d := p.dialect
	p.Issuer = origin + d.IssuerPath
	p.state.MetadataPath = "/.well-known/oauth-authorization-server" + d.IssuerPath
	if d.OpenID {
		p.state.MetadataPath = d.IssuerPath + "/.well-known/openid-configuration"
	}
	p.state.Metadata = map[string]any{
		"issuer":                                         origin + cmp.Or(d.Published, d.IssuerPath),
		"authorization_endpoint":                         origin + d.AuthorizePath,
		"token_endpoint":                                 origin + d.TokenPath,
		"registration_endpoint":                          origin + "/clients",
		"revocation_endpoint":                            origin + "/revoke",
		"code_challenge_methods_supported":               []string{"S256"},
		"authorization_response_iss_parameter_supported": true}
	maps.Copy(p.state.Metadata, d.Metadata)
	maps.DeleteFunc(p.state.Metadata, func(_ string, v any) bool { return v == nil })
}

func (p *Provider) serve(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch r.URL.Path {
	case p.state.MetadataPath:
		reply(w, http.StatusOK, p.state.Metadata)
	case "/clients":
		reply(w, http.StatusCreated, map[string]any{"client_id": registered, "token_endpoint_auth_method": "none"})
	case p.dialect.AuthorizePath:
		p.authorize(w, r)
	case p.dialect.TokenPath:
		p.token(w, r)
	case "/revoke":
		p.revoke(w, r)
	default:
		if p.dialect.FrontPage {
			fmt.Fprint(w, "<!doctype html><title>Welcome</title>")
		} else {
			http.NotFound(w, r)
		}
	}
}

// refuses gives the error code that the parameters of a login page or a token request earn, if any.
func (p *Provider) refuses(request url.Values) string {
	if p.dialect.Refuses != nil {
		return p.dialect.Refuses(request)
	}
	if request.Get("resource") != p.URL {
		return "invalid_target"
	}
	return ""
}

func (p *Provider) authorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if query.Get("code_challenge_method") != "S256" || query.Get("state") == "" {
		http.Error(w, "invalid_request", http.StatusBadRequest)
		return
	}
	back := url.Values{"state": query["state"]}
	if p.state.Metadata["authorization_response_iss_parameter_supported"] == true {
		back.Set("iss", p.Issuer)
	}
	if refusal := p.refuses(query); refusal != "" {
		back.Set("error", refusal)
	} else {
		back.Set("code", rand.Text())
		p.codes[back.Get("code")] = query
		p.state.Scope = query.Get("scope")
		p.lasting = p.dialect.Lasts == nil || p.dialect.Lasts(query, p.consented)
		p.consented = true
	}
	http.Redirect(w, r, query.Get("redirect_uri")+"?"+back.Encode(), http.StatusFound)
}

func (p *Provider) token(w http.ResponseWriter, r *http.Request) {
	grant := r.PostFormValue("grant_type")
	if grant == "refresh_token" {
		p.state.Refreshes++
	}
	refusal := p.client(r)
	if refusal == "" {
		refusal = p.grant(r)
	}
	status := cmp.Or(p.dialect.ErrorStatus, http.StatusBadRequest)
	answer := map[string]any{"error": refusal}
	if refusal == "" {
		status = http.StatusOK
		answer = p.issue(grant, r.PostFormValue("scope"))
	}
	if !p.dialect.Form {
		reply(w, status, answer)
		return
	}
	form := url.Values{}
	for name, v := range answer {
		form.Set(name, fmt.Sprint(v))
	}
	w.Header().Set("Content-Type", "application/x-www-form-urlencoded; charset=utf-8")
	w.WriteHeader(status)
	fmt.Fprint(w, form.Encode())
}

func (p *Provider) revoke(w http.ResponseWriter, r *http.Request) {
	token := r.PostFormValue("token")
	switch refusal := p.client(r); {
	case refusal != "":
		reply(w, http.StatusBadRequest, map[string]any{"error": refusal})
	case !p.dialect.RevokesTogether:
		p.state.Revoked = append(p.state.Revoked, token)
	case slices.Contains(p.state.Revoked, token):
		reply(w, http.StatusBadRequest, map[string]any{"error": "invalid_token", "error_description": "Token expired or revoked"})
	default:
		p.state.Revoked = append(p.state.Revoked, p.state.Refresh, p.state.Access)
	}
}

const exchange = "urn:ietf:params:oauth:grant-type:token-exchange"

// issue gives a narrower token for an exchange or where a scope is asked for, and otherwise the login's.
func (p *Provider) issue(grant, scope string) map[string]any {
	answer := map[string]any{"token_type": "Bearer", "expires_in": 3600}
	maps.Copy(answer, p.dialect.Answer)
	if subject := p.dialect.Subject; subject != "" && grant == "authorization_code" {
		claims := value.Text(map[string]any{"iss": p.Issuer, "sub": subject})
		answer["id_token"] = "header." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".signature"
	}
	if grant == "refresh_token" && !p.dialect.KeepsRefresh || grant == "authorization_code" && p.lasting {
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
	_, _, inHeader := r.BasicAuth()
	switch id, secret := clientOf(r); {
	case p.state.Down:
		return "temporarily_unavailable"
	case p.dialect.SecretIn == "form" && inHeader, p.dialect.SecretIn == "header" && !inHeader:
		return "invalid_client"
	case id != registered && (id != ClientID || secret != ClientSecret):
		return "invalid_client"
	}
	return ""
}

// grant gives the error code that a token request earns, if any.
func (p *Provider) grant(r *http.Request) string {
	id, _ := clientOf(r)
	grant, asked := r.PostFormValue("grant_type"), p.codes[r.PostFormValue("code")]
	delete(p.codes, r.PostFormValue("code"))
	switch refusal := p.refuses(r.PostForm); {
	case refusal != "":
		return refusal
	case grant == exchange && r.PostFormValue("subject_token") != p.state.Access:
		return "invalid_request"
	case grant == exchange, grant == "client_credentials" && id == ClientID:
		return ""
	case grant == "refresh_token" && r.PostFormValue("refresh_token") == p.state.Refresh && !slices.Contains(p.state.Revoked, p.state.Refresh):
		return ""
	case grant == "authorization_code" && asked.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")) &&
		asked.Get("redirect_uri") == r.PostFormValue("redirect_uri") && asked.Get("client_id") == id:
		return ""
	case grant == "refresh_token":
		return cmp.Or(p.dialect.DeadRefresh, "invalid_grant")
	}
	return "invalid_grant"
}
