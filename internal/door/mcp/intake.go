package mcp

import (
	"bytes"
	"fmt"
	"io"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"behest/internal/door/intake"
	"behest/internal/kernel/value"
)

const (
	// sdkCopies is how many copies of a body are alive while its request is: the door's, and those of the SDK.
	sdkCopies = 4
	// MaxBatch bounds the messages of one request, in the revisions of MCP that have batches.
	MaxBatch = 10
)

// read takes a request's body within the budget, and leaves it for the SDK to read again.
func (d *Door) read(r *http.Request, v *visit) ([]byte, *intake.Refusal) {
	body, refusal := intake.ReadInTurn(r, intake.Limits{
		Size:      mcp.DefaultMaxRequestBodyBytes,
		Footprint: intake.MaxFootprint,
		Copies:    sdkCopies,
		Check:     func() *intake.Refusal { return d.barred(r, v) },
	})
	if refusal != nil {
		return nil, refusal
	}
	if isBatch(body) && gjson.GetBytes(body, "#").Int() > MaxBatch {
		return nil, &intake.Refusal{Status: http.StatusRequestEntityTooLarge, Message: fmt.Sprintf("a batch has at most %d messages", MaxBatch)}
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body, nil
}

func isBatch(body []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) }

// barred refuses, unread, a large request that could do nothing. A small one is read, since it may ask what became of an earlier call.
func (d *Door) barred(r *http.Request, v *visit) *intake.Refusal {
	reason, err := d.Gate.TokenBarred(r.Context(), v.run)
	if err != nil || reason == nil {
		return nil // The call meets the error again, and words it.
	}
	const advice = ". This request was not read. If it repeats an earlier call, behest_grant says what became of that"
	return &intake.Refusal{Status: http.StatusForbidden, Message: reason.Message + advice}
}

// refuse answers a request that was not parsed: with an error of JSON-RPC if it begins with its id, and otherwise in words.
func refuse(w http.ResponseWriter, r *http.Request, refusal *intake.Refusal) {
	refusal.Prepare(w, r)
	text := "Behest: " + refusal.Message
	id := gjson.GetBytes(refusal.Head, "id")
	if id.Type != gjson.Number && id.Type != gjson.String || !gjson.Valid(id.Raw) {
		http.Error(w, text, refusal.Status)
		return
	}
	code := jsonrpc.CodeInvalidRequest
	if refusal.Status == http.StatusTooManyRequests {
		code = jsonrpc.CodeInternalError
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(refusal.Status)
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%s}}`+"\n", id.Raw, code, value.Text(text))
}
