package oauthtest

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Dialect is how a real provider departs from the specifications, by its documentation. The zero value departs in nothing.
type Dialect struct {
	// IssuerPath follows the origin in the issuer, and Published replaces it in the metadata.
	IssuerPath, Published string
	// AuthorizePath and TokenPath are those of the endpoints.
	AuthorizePath, TokenPath string
	// Metadata is laid over the usual. A nil removes its key.
	Metadata map[string]any
	// OpenID means that only OpenID Connect's metadata is served. FrontPage means that any unknown path gets a page of HTML.
	OpenID, FrontPage bool
	// SecretIn is "header" or "form" if the client's secret is taken only there.
	SecretIn string
	// Refuses gives the error that a login page or a token request earns, if any. If it is nil, both need the resource.
	Refuses func(request url.Values) string
	// Lasts says whether a login gets a refresh token. If it is nil, each does.
	Lasts func(page url.Values, consentedBefore bool) bool
	// KeepsRefresh means that a refresh gives no new refresh token.
	KeepsRefresh bool
	// DeadRefresh replaces invalid_grant for a refresh, and ErrorStatus the token endpoint's 400.
	DeadRefresh string
	ErrorStatus int
	// Answer is laid over each answer that has a token. Form means that answers are form-encoded.
	Answer map[string]any
	Form   bool
	// RevokesTogether means that revoking either token of a login ends both, and that an ended token is an error.
	RevokesTogether bool
	// Subject, if set, is that of an ID token which comes with each login.
	Subject string
}

func refusesNothing(url.Values) string { return "" }

func asksOffline(page url.Values, _ bool) bool {
	return slices.Contains(strings.Fields(page.Get("scope")), "offline_access")
}

// The dialects of some providers.
var (
	Google = Dialect{
		AuthorizePath: "/o/oauth2/v2/auth", OpenID: true, KeepsRefresh: true, RevokesTogether: true, Subject: "110169484474386276334",
		Metadata: map[string]any{"scopes_supported": []string{"openid", "email", "profile"}, "registration_endpoint": nil},
		Refuses: func(request url.Values) string {
			if asksOffline(request, false) {
				return "invalid_scope"
			}
			return ""
		},
		Lasts: func(page url.Values, consentedBefore bool) bool {
			return page.Get("access_type") == "offline" && (!consentedBefore || page.Get("prompt") == "consent")
		},
	}
	// Entra is a tenant in which only an administrator may consent.
	Entra = Dialect{
		IssuerPath: "/organizations/v2.0", Published: "/{tenantid}/v2.0", OpenID: true, Lasts: asksOffline, DeadRefresh: "interaction_required",
		AuthorizePath: "/organizations/oauth2/v2.0/authorize", TokenPath: "/organizations/oauth2/v2.0/token",
		Metadata: map[string]any{"scopes_supported": []string{"openid", "profile", "email", "offline_access"},
			"code_challenge_methods_supported": nil,
			"registration_endpoint":            nil, "revocation_endpoint": nil, "authorization_response_iss_parameter_supported": nil},
		Refuses: func(request url.Values) string {
			switch {
			case request.Has("resource"):
				return "invalid_target"
			case request.Get("prompt") == "consent":
				return "access_denied"
			}
			return ""
		},
	}
	// Okta's client is registered for one of the two methods that the metadata lists.
	Okta = Dialect{
		IssuerPath: "/oauth2/default", OpenID: true, Refuses: refusesNothing, Lasts: asksOffline, SecretIn: "form",
		Metadata: map[string]any{"scopes_supported": []string{"openid", "offline_access"},
			"token_endpoint_auth_methods_supported": []string{"client_secret_basic", "client_secret_post"}},
	}
	// Auth0 has no default audience, so a request must name one.
	Auth0 = Dialect{
		Published: "/", Lasts: asksOffline, ErrorStatus: http.StatusForbidden,
		Metadata: map[string]any{"scopes_supported": []string{"openid", "offline_access"}, "authorization_response_iss_parameter_supported": nil},
		Refuses: func(request url.Values) string {
			first := request.Has("response_type") || request.Get("grant_type") == "client_credentials"
			if first && request.Get("audience") == "" {
				return "access_denied"
			}
			return ""
		},
	}
	GitHub = Dialect{
		IssuerPath: "/login/oauth", Refuses: refusesNothing, Form: true, ErrorStatus: http.StatusOK, DeadRefresh: "bad_refresh_token",
		Metadata: map[string]any{"registration_endpoint": nil, "revocation_endpoint": nil},
		Answer:   map[string]any{"token_type": "bearer"},
	}
	Slack = Dialect{
		Refuses: refusesNothing, ErrorStatus: http.StatusOK, DeadRefresh: "invalid_refresh_token",
		Metadata: map[string]any{
			"registration_endpoint":                 nil,
			"revocation_endpoint":                   nil,
			"token_endpoint_auth_methods_supported": []string{"client_secret_post"},
		},
		Answer: map[string]any{"ok": true, "token_type": "user"},
	}
)
