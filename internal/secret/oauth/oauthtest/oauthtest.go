// Package oauthtest is a stand-in for a provider, on loopback: a strict authorization
// server that rotates refresh tokens, and an MCP server and an HTTP API that take only its tokens.
package oauthtest

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// The client that every provider knows beforehand.
const (
	ClientID     = "configured-client"
	ClientSecret = "configured-client-secret"
)

// Provider has the tools note, which keeps a text, and token, which gives back the caller's token.
type Provider struct {
	// URL is the MCP server's, and Issuer the authorization server's. API has the same two tools, as POST /note and GET /token.
	URL, Issuer, API string

	dialect Dialect

	mu    sync.Mutex
	state State
	// codes holds the request that each authorization code answered.
	codes map[string]url.Values
	// consented means that someone has logged in, and lasting that the latest login gets a refresh token.
	consented, lasting bool
}

// State is what a test may look at and change.
type State struct {
	// Metadata is served at MetadataPath.
	Metadata     map[string]any
	MetadataPath string
	// Access and Refresh are the login's only valid tokens.
	Access, Refresh string
	// Lent holds the narrower tokens in order, each as "SCOPE~RANDOM". They are valid unless they are in Revoked.
	Lent, Revoked []string
	// Lending, if set, is called without the lock on each answer that holds a narrower token, and may change it.
	Lending func(answer map[string]any)
	// Scope is the one that was last asked for.
	Scope string
	// Down makes the token and revocation endpoints fail.
	Down bool
	// Refreshes counts every try, and Bearers the requests to the MCP server that had a token.
	Refreshes, Bearers int
	Notes              []string
	// Used holds the token of each call of a tool.
	Used []string
}

// Change runs fn on the state, and gives the result.
func (p *Provider) Change(fn func(*State)) State {
	p.mu.Lock()
	defer p.mu.Unlock()
	fn(&p.state)
	return p.state
}

// State is the present one.
func (p *Provider) State() State { return p.Change(func(*State) {}) }

// New starts a provider that keeps to the specifications, and ends with the test.
func New(t testing.TB) *Provider { return Speaking(t, Dialect{}) }

// Speaking starts a provider that has a dialect.
func Speaking(t testing.TB, d Dialect) *Provider {
	d.AuthorizePath = cmp.Or(d.AuthorizePath, "/authorize")
	d.TokenPath = cmp.Or(d.TokenPath, "/oauth/token")
	p := &Provider{dialect: d, codes: map[string]url.Values{}}
	resource := http.NewServeMux()
	upstream, issuer := httptest.NewServer(resource), httptest.NewServer(http.HandlerFunc(p.serve))
	t.Cleanup(func() {
		upstream.CloseClientConnections()
		upstream.Close()
		issuer.Close()
	})
	p.URL = upstream.URL + "/mcp"
	p.API = upstream.URL
	p.describe(issuer.URL)
	resource.Handle("/metadata", auth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{
		Resource: p.URL, AuthorizationServers: []string{p.Issuer}, ScopesSupported: []string{"notes"}}))
	protect := auth.RequireBearerToken(p.verify, &auth.RequireBearerTokenOptions{ResourceMetadataURL: upstream.URL + "/metadata"})
	server := p.tools()
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	resource.Handle("/mcp", protect(handler))
	resource.Handle("POST /note", protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in text
		_ = json.NewDecoder(r.Body).Decode(&in)
		p.use(r.Header, in.Text)
		reply(w, http.StatusOK, map[string]any{"text": in.Text})
	})))
	resource.Handle("GET /token", protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply(w, http.StatusOK, map[string]any{"text": p.use(r.Header)})
	})))
	return p
}

type text struct {
	Text string `json:"text"`
}

// use counts a call of a tool, and gives its authorization.
func (p *Provider) use(header http.Header, notes ...string) string {
	bearer := header.Get("Authorization")
	p.Change(func(s *State) {
		s.Notes, s.Used = append(s.Notes, notes...), append(s.Used, strings.TrimPrefix(bearer, "Bearer "))
	})
	return bearer
}

func (p *Provider) verify(_ context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
	s := p.Change(func(s *State) { s.Bearers++ })
	if s.Access != token && !slices.Contains(s.Lent, token) || slices.Contains(s.Revoked, token) {
		return nil, auth.ErrInvalidToken
	}
	return &auth.TokenInfo{Expiration: time.Now().Add(time.Hour)}, nil
}

func (p *Provider) tools() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "notes", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "note"}, func(_ context.Context, r *mcp.CallToolRequest, in text) (*mcp.CallToolResult, text, error) {
		p.use(r.Extra.Header, in.Text)
		return nil, in, nil
	})
	mcp.AddTool(server, &mcp.Tool{Name: "token"}, func(_ context.Context, r *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, text, error) {
		return nil, text{p.use(r.Extra.Header)}, nil
	})
	return server
}

// Consent is a person who opens a page and agrees. It gives the address that their browser is sent to.
func Consent(t testing.TB, page string) string {
	t.Helper()
	browser := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := browser.Get(page)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusFound {
		t.Fatalf("%s answers %s", page, response.Status)
	}
	return response.Header.Get("Location")
}

func reply(w http.ResponseWriter, status int, body map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
