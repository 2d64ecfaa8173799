// Package bridge serves an agent what it needs beside its tools: a model, and a
// proxy. A run's token opens both, and each use is a call through the gate. Start at [New].
package bridge

import (
	"context"
	"net/http"

	"behest/internal/gate"
	"behest/internal/gate/inflight"
	"behest/internal/gate/receipt"
	"behest/internal/gate/recheck"
	"behest/internal/ledger"
	"behest/internal/upstream"
)

// The base URLs of the model endpoint, as OPENAI_BASE_URL and ANTHROPIC_BASE_URL want them.
const (
	OpenAIPath    = "/openai/v1"
	AnthropicPath = "/anthropic"
)

// Parts is what the bridge needs from above.
type Parts struct {
	Ledger    *ledger.Ledger
	Gate      *gate.Gate
	Upstreams *upstream.Registry
	Access    *recheck.Checker
	Receipts  *receipt.Keeper
	Budget    *inflight.Budget
	// Background ends the watch over tunnels and streams, once the gate has closed.
	Background *gate.Background
	// RunOf gives the run that a token belongs to.
	RunOf func(token string) (run string, ok bool)
	// Life ends when the server stops, and every tunnel with it.
	Life context.Context
	// Next serves all other requests. The bridge stands before it, since a proxy's have no path to route by.
	Next http.Handler
}

type door struct {
	Parts
	visits  visits
	watcher *watcher
}

// New makes the handler of a whole listener.
func New(parts Parts) http.Handler {
	d := &door{
		Parts:   parts,
		visits:  visits{byTree: map[string]int{}},
		watcher: &watcher{ledger: parts.Ledger.View, upstreams: parts.Upstreams, access: parts.Access, life: parts.Background.Context()},
	}
	mux := http.NewServeMux()
	mux.Handle("/", parts.Next)
	mux.Handle("POST "+OpenAIPath+"/chat/completions", d.endpoint(chat, d.relay))
	mux.Handle("POST "+OpenAIPath+"/responses", d.endpoint(responses, d.relay))
	mux.Handle("GET "+OpenAIPath+"/models", d.endpoint(chat, d.list))
	mux.Handle(OpenAIPath+"/", d.endpoint(chat, unserved))
	mux.Handle("POST "+AnthropicPath+"/v1/messages", d.endpoint(messages, d.relay))
	mux.Handle("POST "+AnthropicPath+"/v1/messages/count_tokens", d.endpoint(messages, d.estimate))
	mux.Handle("GET "+AnthropicPath+"/v1/models", d.endpoint(messages, d.list))
	mux.Handle(AnthropicPath+"/", d.endpoint(messages, unserved))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect || r.URL.IsAbs() {
			d.proxy(w, r)
		} else {
			mux.ServeHTTP(w, r)
		}
	})
}
