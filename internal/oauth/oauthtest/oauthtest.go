// Package oauthtest is a stand-in for a provider, on loopback: a strict authorization
// server that rotates refresh tokens, and an MCP server that takes only its tokens.
package oauthtest

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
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
	// URL is the MCP server's, and Issuer the authorization server's.
	URL, Issuer string

	mu    sync.Mutex
	state State
	// codes holds the request that each authorization code answered.
	codes map[string]url.Values
}

// State is what a test may look at and change.
type State struct {
	// Metadata is served at MetadataPath.
	Metadata     map[string]any
	MetadataPath string
	// Access and Refresh are the only tokens that are valid.
	Access, Refresh string
	// Scope is the one that was last asked for.
	Scope string
	// Down makes the token endpoint fail.
	Down bool
	// Refreshes counts every try, and Bearers the requests to the MCP server that had a token.
	Refreshes, Bearers int
	Notes              []string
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

// New starts a provider that ends with the test.
func New(t testing.TB) *Provider {
	p, resource := &Provider{codes: map[string]url.Values{}}, http.NewServeMux()
	upstream, issuer := httptest.NewServer(resource), httptest.NewServer(http.HandlerFunc(p.serve))
	t.Cleanup(func() { upstream.CloseClientConnections(); upstream.Close(); issuer.Close() })
	p.URL, p.Issuer = upstream.URL+"/mcp", issuer.URL
	p.state = State{MetadataPath: "/.well-known/oauth-authorization-server", Metadata: map[string]any{
		"issuer": p.Issuer, "authorization_endpoint": p.Issuer + "/authorize", "token_endpoint": p.Issuer + "/oauth/token",
		"registration_endpoint": p.Issuer + "/clients", "code_challenge_methods_supported": []string{"S256"},
		"authorization_response_iss_parameter_supported": true}}
	resource.Handle("/metadata", auth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{
		Resource: p.URL, AuthorizationServers: []string{p.Issuer}, ScopesSupported: []string{"notes"}}))
	protect := auth.RequireBearerToken(p.verify, &auth.RequireBearerTokenOptions{ResourceMetadataURL: upstream.URL + "/metadata"})
	server := p.tools()
	resource.Handle("/mcp", protect(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})))
	return p
}

func (p *Provider) verify(_ context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
	if p.Change(func(s *State) { s.Bearers++ }).Access != token {
		return nil, auth.ErrInvalidToken
	}
	return &auth.TokenInfo{Expiration: time.Now().Add(time.Hour)}, nil
}

func (p *Provider) tools() *mcp.Server {
	type text struct {
		Text string `json:"text"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "notes", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "note"}, func(_ context.Context, _ *mcp.CallToolRequest, in text) (*mcp.CallToolResult, text, error) {
		p.Change(func(s *State) { s.Notes = append(s.Notes, in.Text) })
		return nil, in, nil
	})
	mcp.AddTool(server, &mcp.Tool{Name: "token"}, func(_ context.Context, r *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, text, error) {
		return nil, text{r.Extra.Header.Get("Authorization")}, nil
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
