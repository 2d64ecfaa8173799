package scenario

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/server"
)

const libraryConfig = `
  lib:
    mcp: {url: $BANK/lib}
    domain: hr
  annex:
    mcp: {url: $BANK/annex}
`

// shelve serves an upstream with no tools, and notes in the bank's journal what is fetched from it.
func (b *bank) shelve(name string, uris ...string) *mcp.Server {
	s := mcp.NewServer(&mcp.Implementation{Name: name}, &mcp.ServerOptions{PageSize: 1,
		CompletionHandler: func(ctx context.Context, r *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			b.record(ctx, name, "complete "+r.Params.Ref.Name+r.Params.Ref.URI)
			return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: []string{r.Params.Argument.Value + "ce"}}}, nil
		}})
	read := func(ctx context.Context, r *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		b.record(ctx, name, "read "+r.Params.URI)
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: r.Params.URI, Text: name + " says " + shelvedSecret}}}, nil
	}
	for _, uri := range uris {
		if strings.Contains(uri, "{") {
			s.AddResourceTemplate(&mcp.ResourceTemplate{Name: "template", URITemplate: uri}, read)
		} else {
			s.AddResource(&mcp.Resource{Name: "resource", URI: uri}, read)
		}
	}
	for _, prompt := range []string{"greet", "fire", name + "_own"} {
		s.AddPrompt(&mcp.Prompt{Name: prompt}, func(ctx context.Context, r *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			b.record(ctx, name, "get "+prompt)
			return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: prompt + " " + r.Params.Arguments["who"]}}}}, nil
		})
	}
	b.mux.Handle("/"+name, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, &mcp.StreamableHTTPOptions{Stateless: name == "lib"}))
	return s
}

const shelvedSecret = "hunter2-hunter2"

func newLibrary(t *testing.T) (*house, *mcp.Server) {
	h := emptyHouse(t)
	lib := h.bank.shelve("lib", "doc://open/a", "doc://open/b", "doc://staff/pay", "doc://open/by/{name}", "doc://staff/by/{name}")
	h.bank.shelve("annex", "map://floor/{n}")
	h.configure(libraryConfig)
	h.start(server.Options{})
	return h, lib
}

func (h *house) keepSecret() {
	h.must("PUT /credentials/shelved", object{"secret": shelvedSecret})
}

func (a *agent) ask(method, params string) doc {
	return a.rpc(context.Background(), nil, method, params)
}

func (a *agent) read(uri string) doc { return a.ask("resources/read", fmt.Sprintf(`{"uri":%q}`, uri)) }

// client connects the SDK's client, in the newest revision.
func (a *agent) client(options *mcp.ClientOptions) *mcp.ClientSession {
	a.Helper()
	transport := &mcp.StreamableClientTransport{Endpoint: a.url + "/mcp", HTTPClient: &http.Client{Transport: runBearer(a.runToken)}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, options).Connect(a.Context(), transport, nil)
	if err != nil {
		a.Fatal(err)
	}
	a.Cleanup(func() { _ = session.Close() })
	return session
}

type runBearer string

func (token runBearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

// arrival fails a test whose signal never comes.
func arrival[T any](t testing.TB, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(time.Minute):
		t.Fatal("the signal never came")
	}
	return v
}
