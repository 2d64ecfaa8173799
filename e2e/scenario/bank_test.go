package scenario

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/kernel/value"
)

// bank is a real MCP server on loopback that keeps a journal of all that reaches it.
type bank struct {
	url string
	web *httptest.Server
	mcp *mcp.Server
	mux *http.ServeMux

	mu      sync.Mutex
	journal []string
	// then runs once a call is in the journal. A result of its own takes the place of the tool's.
	then func(ctx context.Context, tool string) *mcp.CallToolResult
}

func newBank(t testing.TB) *bank {
	b := &bank{mcp: mcp.NewServer(&mcp.Implementation{Name: "bank"}, &mcp.ServerOptions{PageSize: 2}), mux: http.NewServeMux()}
	b.add(`{"name":"transfer","inputSchema":{"type":"object","required":["iban","amount"],"properties":{"iban":{"type":"string"},"amount":{},"memo":{"type":"string"}}}}`, nil)
	b.add(`{"name":"suppliers","inputSchema":{"type":"object"}}`, json.RawMessage(`{"suppliers":[{"name":"paper","iban":"GB1","active":true},{"name":"freight","iban":"DE2","active":false}]}`))
	for _, name := range []string{"echo", "book", "unbook"} {
		b.add(`{"name":"`+name+`","inputSchema":{"type":"object"}}`, nil)
	}
	b.mux.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return b.mcp },
		&mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true}))
	b.web = httptest.NewServer(b.mux)
	b.url = b.web.URL
	t.Cleanup(func() { b.web.CloseClientConnections(); b.web.Close() })
	return b
}

// add serves a tool that answers with result, or else with its own arguments. It fails when told {"fail": true}.
func (b *bank) add(definition string, result json.RawMessage) {
	tool := &mcp.Tool{}
	if err := value.Decode([]byte(definition), tool); err != nil {
		panic(err)
	}
	b.mcp.AddTool(tool, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if own := b.record(ctx, tool.Name, parse(r.Params.Arguments).String()); own != nil {
			return own, nil
		}
		if parse(r.Params.Arguments).at("fail").v == true {
			return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: "no seats are left"}}}, nil
		}
		structured := r.Params.Arguments
		if result != nil {
			structured = result
		}
		return &mcp.CallToolResult{StructuredContent: structured, Content: []mcp.Content{&mcp.TextContent{Text: string(structured)}}}, nil
	})
}

func (b *bank) record(ctx context.Context, tool, args string) *mcp.CallToolResult {
	b.mu.Lock()
	b.journal = append(b.journal, tool+" "+args)
	then := b.then
	b.mu.Unlock()
	if then == nil {
		return nil
	}
	return then(ctx, tool)
}

func (b *bank) on(then func(ctx context.Context, tool string) *mcp.CallToolResult) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.then = then
}

// dropNext loses the reply to the next call, once that has been carried out.
func (b *bank) dropNext() {
	b.on(func(context.Context, string) *mcp.CallToolResult {
		b.on(nil)
		b.web.CloseClientConnections()
		return nil
	})
}

// hang keeps each call waiting until release is called, and says when one has arrived.
func (b *bank) hang(t testing.TB) (arrived <-chan struct{}, release func()) {
	came, released := make(chan struct{}, 100), make(chan struct{})
	b.on(func(context.Context, string) *mcp.CallToolResult {
		came <- struct{}{}
		<-released
		return nil
	})
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(release)
	return came, release
}

// saw lists the calls whose lines begin with prefix.
func (b *bank) saw(prefix string) (lines []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, line := range b.journal {
		if strings.HasPrefix(line, prefix) {
			lines = append(lines, line)
		}
	}
	return lines
}

// wantJournal checks all that has reached the bank, in order.
func (h *house) wantJournal(lines ...string) {
	h.Helper()
	if got := h.bank.saw(""); strings.Join(got, "\n") != strings.Join(lines, "\n") {
		h.Fatalf("the bank saw\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(lines, "\n"))
	}
}
