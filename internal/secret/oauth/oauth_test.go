package oauth_test

import (
	"context"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"behest/internal/secret/oauth"
	"behest/internal/secret/oauth/oauthtest"
)

const redirect = "http://127.0.0.1:1/callback"

// rig is a keeper with a provider, a store that can fail and a clock to move.
type rig struct {
	*testing.T
	provider *oauthtest.Provider
	upstream oauth.Upstream
	keeper   *oauth.Keeper
	now      time.Time
	turn     sync.Mutex
	mu       sync.Mutex
	record   []byte
	resets   []string
	full     error
	secret   string
}

func newRig(t *testing.T) *rig { return rigSpeaking(t, oauthtest.Dialect{}) }

func rigSpeaking(t *testing.T, d oauthtest.Dialect) *rig {
	t.Parallel()
	r := &rig{T: t, provider: oauthtest.Speaking(t, d), now: time.Now()}
	r.upstream = oauth.Upstream{Name: "notes", URL: r.provider.URL, Secret: func(context.Context) (string, error) { return r.secret, nil }}
	r.restart()
	return r
}

func (r *rig) restart() {
	r.keeper = oauth.NewKeeper(r, func() time.Time { return r.now }, func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("a test reaches only loopback")
	})
}

func (r *rig) Login(string) ([]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.record, nil
}

func (r *rig) SetLogin(_ context.Context, c oauth.Change) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.full == nil {
		if r.record = c.Record; c.Reset != "" {
			r.resets = append(r.resets, c.Reset)
		}
	}
	return r.full
}

func (r *rig) Take(context.Context, string) (func(), error) {
	r.turn.Lock()
	return r.turn.Unlock, nil
}

// direct has the upstream's settings say where to log in.
func (r *rig) direct() *rig {
	u := &r.upstream
	u.Direct, u.Resource, u.ClientID, u.Issuer, r.secret = true, u.URL, oauthtest.ClientID, r.provider.Issuer, oauthtest.ClientSecret
	return r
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
	return r.keeper.Finish(r.Context(), "owner", "notes", redirect+"?"+query.Encode(), false)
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
	if len(r.resets) != 1 || !strings.Contains(r.resets[0], "invalid_grant") {
		t.Errorf("the resets are %q", r.resets)
	}
}

func TestTwoNodesShareOneRefresh(t *testing.T) {
	r := newRig(t).loggedIn()
	other := r.keeper
	r.restart()
	r.wantToken("", 0)
	r.now = r.now.Add(time.Hour)
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() { r.wantToken("", 1) })
		callers.Go(func() {
			if token, err := other.Token(r.Context(), r.upstream, ""); token != r.provider.State().Access {
				t.Errorf("the other node got %q, %v", token, err)
			}
		})
	}
	callers.Wait()
}

func TestADirectLogin(t *testing.T) {
	for name, arrange := range map[string]func(*rig){
		"by metadata": func(*rig) {},
		"by endpoints": func(r *rig) {
			r.provider.Change(func(s *oauthtest.State) { s.MetadataPath = "/nowhere" })
			at := r.provider.Issuer
			r.upstream.Issuer, r.upstream.Endpoints = "", oauth.Endpoints{Authorize: at + "/authorize", Token: at + "/oauth/token", Revoke: at + "/revoke"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t).direct()
			arrange(r)
			r.loggedIn().wantToken(r.provider.State().Access, 1)
			atProvider, err := r.keeper.Logout(r.Context(), "owner", r.upstream)
			if s := r.provider.State(); atProvider != nil || err != nil || !slices.Equal(s.Revoked, []string{s.Refresh, s.Access}) {
				t.Errorf("the logout gave %v and %v, and revoked %q", atProvider, err, s.Revoked)
			}
			r.wantError(oauth.ErrLogin.Error())
		})
	}
}

func TestANarrowerTokenThatIsNotOneIsRefused(t *testing.T) {
	for want, change := range map[string]func(r *rig, answer object){
		"all runs share": func(r *rig, answer object) { answer["access_token"] = r.provider.State().Access },
		"not asked for":  func(_ *rig, answer object) { answer["scope"] = "openid read write" },
		"too short":      func(_ *rig, answer object) { answer["access_token"] = "abc" },
		"only bearer":    func(_ *rig, answer object) { answer["token_type"] = "DPoP" },
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t).loggedIn()
			r.provider.Change(func(s *oauthtest.State) { s.Lending = func(answer object) { change(r, answer) } })
			for _, by := range []string{oauth.ByExchange, oauth.ByRefresh} {
				if got, err := r.keeper.Narrow(r.Context(), r.upstream, oauth.Narrowing{By: by, Scopes: []string{"read"}}); got != nil || !strings.Contains(err.Error(), want) {
					t.Errorf("by %s: got %v, %v", by, got, err)
				}
			}
			if s := r.provider.State(); slices.Contains(s.Revoked, s.Access) || slices.Contains(s.Revoked, s.Refresh) {
				t.Error("the login's own token was revoked")
			}
		})
	}
}

type object = map[string]any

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
		"direct, another iss":   {arrange: func(r *rig) { r.direct() }, tamper: func(q url.Values) { q.Set("iss", "https://other.example") }, want: "does not match"},
		"direct, no iss":        {arrange: func(r *rig) { r.direct() }, tamper: func(q url.Values) { q.Del("iss") }, want: "does not match"},
		"direct, no consent":    {arrange: func(r *rig) { r.direct() }, tamper: func(q url.Values) { q.Set("error", "access_denied") }, want: "access_denied"},
		"direct, no S256":       {arrange: func(r *rig) { metadata("code_challenge_methods_supported", []string{"plain"})(r.direct()) }, want: "PKCE"},
		"direct, no metadata":   {arrange: func(r *rig) { r.direct().upstream.Issuer += "/elsewhere" }, want: "publishes no metadata"},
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
