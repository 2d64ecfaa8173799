package oauth_test

import (
	"context"
	"errors"
	"net"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"behest/internal/oauth"
	"behest/internal/oauth/oauthtest"
)

const redirect = "http://127.0.0.1:1/callback"

// rig is a keeper with a provider, a store that can fail and a clock to move.
type rig struct {
	*testing.T
	provider *oauthtest.Provider
	upstream oauth.Upstream
	keeper   *oauth.Keeper
	now      time.Time
	record   []byte
	full     error
	secret   string
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, provider: oauthtest.New(t), now: time.Now()}
	r.upstream = oauth.Upstream{Name: "notes", URL: r.provider.URL, Secret: func(context.Context) (string, error) { return r.secret, nil }}
	r.restart()
	return r
}

func (r *rig) restart() {
	r.keeper = &oauth.Keeper{Store: r, Now: func() time.Time { return r.now }, DialPublic: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("a test reaches only loopback")
	}}
}

func (r *rig) Login(string) []byte { return r.record }

func (r *rig) SetLogin(_ context.Context, _, _ string, record []byte, _ ...string) error {
	if r.full == nil {
		r.record = record
	}
	return r.full
}

// login lets tamper change what the browser comes back with.
func (r *rig) login(tamper func(url.Values)) error {
	page, err := r.keeper.Begin(r.Context(), r.upstream, redirect)
	if err != nil {
		return err
	}
	back, _ := url.Parse(oauthtest.Consent(r, page))
	query := back.Query()
	if tamper != nil {
		tamper(query)
	}
	return r.keeper.Finish(r.Context(), "owner", "notes", redirect+"?"+query.Encode())
}

func (r *rig) loggedIn() *rig {
	r.Helper()
	if err := r.login(nil); err != nil {
		r.Fatal(err)
	}
	return r
}

func (r *rig) wantToken(rejected string, refreshes int) {
	r.Helper()
	token, err := r.keeper.Token(r.Context(), r.upstream, rejected)
	if s := r.provider.State(); err != nil || token != s.Access || s.Refreshes != refreshes {
		r.Errorf("got %q, %v after %d refreshes; want %q after %d", token, err, s.Refreshes, s.Access, refreshes)
	}
}

func (r *rig) wantError(part string) {
	r.Helper()
	if token, err := r.keeper.Token(r.Context(), r.upstream, ""); token != "" || err == nil || !strings.Contains(err.Error(), part) {
		r.Errorf("got %q, %v; want an error with %q", token, err, part)
	}
}

func TestParallelCallersShareOneRefresh(t *testing.T) {
	r := newRig(t).loggedIn()
	r.wantToken("", 0)
	together := func(rejected string, refreshes int) {
		var callers sync.WaitGroup
		for range 32 {
			callers.Go(func() { r.wantToken(rejected, refreshes) })
		}
		callers.Wait()
	}
	r.now = r.now.Add(time.Hour)
	together("", 1)
	together(r.provider.State().Access, 2)
	r.restart()
	r.now = r.now.Add(time.Hour)
	together("", 3)
}

func TestARefreshIsStoredBeforeItIsUsed(t *testing.T) {
	r := newRig(t).loggedIn()
	r.now, r.full = r.now.Add(time.Hour), errors.New("the disk is full")
	r.wantError("the disk is full")
	r.wantError("the disk is full")
	r.full = nil
	r.wantToken("", 1)
	if !strings.Contains(string(r.record), r.provider.State().Refresh) {
		t.Error("the new refresh token is not in the store")
	}
}

func TestOnlyARefusalEndsALogin(t *testing.T) {
	r := newRig(t).loggedIn()
	r.now = r.now.Add(time.Hour)
	r.provider.Change(func(s *oauthtest.State) { s.Down = true })
	r.wantError("temporarily_unavailable")
	r.provider.Change(func(s *oauthtest.State) { s.Down = false })
	r.wantToken("", 2)

	r.now = r.now.Add(time.Hour)
	r.provider.Change(func(s *oauthtest.State) { s.Refresh = "revoked" })
	r.wantError(oauth.ErrLogin.Error())
	r.restart()
	r.wantError(oauth.ErrLogin.Error())
	r.loggedIn().wantToken("", 3)
}

func TestAConfiguredClientUnderOpenIDDiscovery(t *testing.T) {
	r := newRig(t)
	r.provider.Change(func(s *oauthtest.State) { s.MetadataPath = "/.well-known/openid-configuration" })
	r.upstream.ClientID, r.upstream.Issuer, r.upstream.Scopes, r.secret = oauthtest.ClientID, r.provider.Issuer, []string{"read"}, oauthtest.ClientSecret
	r.loggedIn().wantToken(r.provider.State().Access, 1)
	if scope := r.provider.State().Scope; scope != "read" || strings.Contains(string(r.record), r.secret) {
		t.Errorf("the scope is %q, and the record %s", scope, r.record)
	}
	r.upstream.Scopes = []string{"write"}
	r.wantError(oauth.ErrLogin.Error())
}

func TestLoginsThatAreRefused(t *testing.T) {
	metadata := func(key string, v any) func(*rig) {
		return func(r *rig) { r.provider.Change(func(s *oauthtest.State) { s.Metadata[key] = v }) }
	}
	for name, c := range map[string]struct {
		arrange func(*rig)
		tamper  func(url.Values)
		want    string
	}{
		"another state":         {tamper: func(q url.Values) { q.Set("state", "other") }, want: "does not answer"},
		"another iss":           {tamper: func(q url.Values) { q.Set("iss", "https://other.example") }, want: "does not match"},
		"no iss":                {tamper: func(q url.Values) { q.Del("iss") }, want: "none was received"},
		"no consent":            {tamper: func(q url.Values) { q.Set("error", "access_denied") }, want: "access_denied"},
		"another's metadata":    {arrange: metadata("issuer", "https://other.example"), want: "does not match"},
		"no S256":               {arrange: metadata("code_challenge_methods_supported", []string{"plain"}), want: "PKCE"},
		"not the pinned issuer": {arrange: func(r *rig) { r.upstream.ClientID, r.upstream.Issuer = oauthtest.ClientID, "https://other.example" }, want: "does not match"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			if c.arrange != nil {
				c.arrange(r)
			}
			if err := r.login(c.tamper); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			r.wantError(oauth.ErrLogin.Error())
		})
	}
}
