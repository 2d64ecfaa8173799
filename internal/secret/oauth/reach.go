package oauth

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

const requestTimeout = 30 * time.Second

func loopback(u *url.URL) bool {
	address, _ := netip.ParseAddr(u.Hostname())
	return address.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost")
}

func sameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && cmp.Or(a.Port(), "443") == cmp.Or(b.Port(), "443")
}

func (u Upstream) written() []string {
	return []string{u.URL, u.Issuer, u.Endpoints.Authorize, u.Endpoints.Token, u.Endpoints.Revoke}
}

// Check refuses settings under which a token would cross a network in clear.
func (u Upstream) Check() error {
	for _, address := range u.written() {
		if _, err := u.admit(cmp.Or(address, u.URL)); err != nil {
			return err
		}
	}
	return nil
}

// admit says whether a login may go to an address. It is chosen if the operator wrote its
// origin, or if it and the upstream are both on loopback. Any other is the upstream's
// word, and may be reached only where it is public.
func (u Upstream) admit(address string) (chosen bool, err error) {
	target, err := url.Parse(address)
	if err != nil || !isSecure(target) {
		return false, fmt.Errorf("OAuth needs https, except on loopback, and %q is neither", address)
	}
	if u.chose(target) {
		return true, nil
	}
	if isPrivate(target) {
		return false, fmt.Errorf("the upstream names %s, which is on a private network", target.Host)
	}
	return false, nil
}

func isSecure(target *url.URL) bool {
	if target.Hostname() == "" {
		return false
	}
	return target.Scheme == "https" || target.Scheme == "http" && loopback(target)
}

func (u Upstream) chose(target *url.URL) bool {
	for _, written := range u.written() {
		own, err := url.Parse(written)
		if err != nil {
			continue
		}
		if sameOrigin(own, target) || written == u.URL && loopback(own) && loopback(target) {
			return true
		}
	}
	return false
}

// isPrivate judges only what the address itself shows. A name is judged as it is dialled.
func isPrivate(target *url.URL) bool {
	if loopback(target) {
		return true
	}
	literal, err := netip.ParseAddr(target.Hostname())
	if err != nil {
		return false
	}
	return literal.IsPrivate() || !literal.IsGlobalUnicast()
}

// client admits every request, redirects included. It follows none for a POST, which may hold a secret.
func (k *Keeper) client(u Upstream) *http.Client {
	return &http.Client{
		Timeout:   requestTimeout,
		Transport: transport{keeper: k, upstream: u},
		CheckRedirect: func(_ *http.Request, via []*http.Request) error {
			if via[0].Method != http.MethodGet || len(via) > 5 {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

type transport struct {
	keeper   *Keeper
	upstream Upstream
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	chosen, err := t.upstream.admit(r.URL.String())
	if err != nil {
		return nil, err
	}
	// A proxy would look the name up for itself, so only a chosen address goes through one.
	way := &http.Transport{DisableKeepAlives: true, DialContext: t.keeper.dialPublic}
	if chosen {
		way.DialContext = nil
		way.Proxy = http.ProxyFromEnvironment
	}
	return way.RoundTrip(r)
}
