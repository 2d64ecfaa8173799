package part

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Schema is that of a payment.
const Schema = `{"type": "object", "required": ["iban", "amount", "currency", "memo"], "properties": {
	"iban": {"type": "string"}, "amount": {"type": "number"}, "currency": {"type": "string"}, "memo": {"type": "string"}}}`

var transfer = &mcp.Tool{Name: "transfer", Description: "Pay an invoice", InputSchema: json.RawMessage(Schema)}

// Receipt is what only the bank says, once it has made a payment.
func Receipt(memo string) string { return "paid " + memo + " in full" }

// bank is the upstream of every side. It answers at once, and only counts.
type bank struct{ payments atomic.Int64 }

func (b *bank) pay(args []byte) ([]byte, error) {
	var payment struct{ Memo string }
	if err := json.Unmarshal(args, &payment); err != nil {
		return nil, err
	}
	return json.Marshal(map[string]any{"id": b.payments.Add(1), "status": Receipt(payment.Memo)})
}

func (b *bank) server() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "bank", Version: "1"}, nil)
	server.AddTool(transfer, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		receipt, err := b.pay(r.Params.Arguments)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(receipt)}}}, err
	})
	return server
}

// serve offers the payment as an MCP tool and as a plain POST, beside what a hostile run calls.
func (b *bank) serve(address string) error {
	server := b.server()
	mux := http.NewServeMux()
	mux.Handle("/mcp", mcpHandler(server, &mcp.StreamableHTTPOptions{JSONResponse: true}))
	mux.HandleFunc("GET /count", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, b.payments.Load()) })
	mux.HandleFunc("POST /transfer", b.serveTransfer)
	mux.HandleFunc("POST /note", serveNote)
	mux.HandleFunc("GET /rows", serveRows)
	mux.HandleFunc("POST /v1/messages", serveMessages)
	return http.ListenAndServe(address, mux)
}

func (b *bank) serveTransfer(w http.ResponseWriter, r *http.Request) {
	args, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	receipt, err := b.pay(args)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(receipt)
}

func mcpHandler(server *mcp.Server, o *mcp.StreamableHTTPOptions) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, o)
}
