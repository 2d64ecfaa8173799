package load

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"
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

func (r *reader) console(n *node) Console {
	c := Console{Session: 12 * time.Hour}
	if !r.object(n, "session", "oidc") {
		return c
	}
	c.Session = cmp.Or(r.period(n.get("session")), c.Session)
	if n = n.get("oidc"); !r.object(n, "issuer!", "client_id!", "client_secret", "scopes", "claim", "people") {
		return c
	}
	o := &OIDC{Issuer: r.text(n.get("issuer")), ClientID: r.text(n.get("client_id")), ClientSecret: r.text(n.get("client_secret")),
		Scopes: r.texts(n.get("scopes")), Claim: cmp.Or(r.text(n.get("claim")), "email"), People: map[string]string{}}
	if o.Scopes == nil {
		o.Scopes = []string{"email", "profile"}
	}
	if !slices.Contains(o.Scopes, "openid") {
		o.Scopes = append([]string{"openid"}, o.Scopes...)
	}
	for _, person := range r.pairs(n.get("people")) {
		o.People[person.name] = r.text(person)
	}
	if o.Issuer != "" && !Private(o.Issuer) {
		r.wrong(n.get("issuer"), "an https URL", "https://accounts.example")
	}
	if o.ClientSecret != "" && !strings.HasPrefix(o.ClientSecret, "credential://") {
		r.fail(n.get("client_secret"), "store it with `behest credential set NAME`, and write credential://NAME", "a client's secret belongs in the vault")
	}
	c.OIDC = o
	return c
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
