package config

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"behest/internal/load/syntax"
)

// Console is how people log in to the web console.
type Console struct {
	// Session is how long a login lasts.
	Session time.Duration
	OIDC    *OIDC
}

// OIDC is an OpenID Connect provider that vouches for people.
type OIDC struct {
	// ClientSecret is credential://NAME, or empty for a public client.
	Issuer, ClientID, ClientSecret string
	Scopes                         []string
	// Claim holds a person's name, or else a key of People.
	Claim  string
	People map[string]string
}

const defaultSession = 12 * time.Hour

func (r *reader) console(n *syntax.Node) Console {
	r.Object(n, "session", "oidc")
	return Console{
		Session: cmp.Or(r.Period(n.Get("session")), defaultSession),
		OIDC:    r.oidc(n.Get("oidc")),
	}
}

func (r *reader) oidc(n *syntax.Node) *OIDC {
	if !r.Object(n, "issuer!", "client_id!", "client_secret", "scopes", "claim", "people") {
		return nil
	}
	o := &OIDC{
		Issuer:       r.Text(n.Get("issuer")),
		ClientID:     r.Text(n.Get("client_id")),
		ClientSecret: r.Text(n.Get("client_secret")),
		Scopes:       r.Texts(n.Get("scopes")),
		Claim:        cmp.Or(r.Text(n.Get("claim")), "email"),
		People:       map[string]string{},
	}
	if o.Scopes == nil {
		o.Scopes = []string{"email", "profile"}
	}
	if !slices.Contains(o.Scopes, "openid") {
		o.Scopes = append([]string{"openid"}, o.Scopes...)
	}
	for _, person := range r.Pairs(n.Get("people")) {
		o.People[person.Name] = r.Text(person)
	}
	if o.Issuer != "" && !Private(o.Issuer) {
		r.Wrong(n.Get("issuer"), "an https URL", "https://accounts.example")
	}
	if o.ClientSecret != "" && !strings.HasPrefix(o.ClientSecret, credentialPrefix) {
		r.Fail(n.Get("client_secret"), storeSecret, "a client's secret belongs in the vault")
	}
	return o
}

// Private reports whether nobody on the way can read or change what is sent to a URL: it is https, or on loopback.
func Private(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "https" || u.Scheme == "http" && (ip.IsLoopback() || u.Hostname() == "localhost")
}
