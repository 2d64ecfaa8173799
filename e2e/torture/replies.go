//go:build linux

package main

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
)

// badReply is what the witness answers once it has done the work. A positive one is an HTTP status,
// and one below -100 is the code of a JSON-RPC error.
type badReply int

const (
	// success is an honest answer.
	success badReply = -iota
	// toolError is an MCP result with isError.
	toolError
	// dropped is a connection that closes with no answer.
	dropped
	// late is a success that is kept back until the scenario releases it.
	late
)

var (
	httpErrors = []badReply{400, 401, 403, 404, 408, 409, 422, 429, 499, 500, 502, 503, 504}
	mcpErrors  = []badReply{toolError, -32700, -32600, -32601, -32602, -32603, -32000, -32001}
)

// badReplies is how the witness treats the payments of one dishonest run.
type badReplies struct {
	reply badReply
	// sends is how many sends of each payment get that reply. Later ones succeed.
	sends int
	// kept counts the late replies whose callers still listen. Closing released lets them go.
	kept     int
	released chan struct{}
}

// misbehave sets the replies to the payments of the run with this reference.
func (w *witness) misbehave(run string, reply badReply, sends int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.bad[run] = &badReplies{reply: reply, sends: sends, released: make(chan struct{})}
}

// release sends a run's late replies, and reports whether anyone was listening for one.
func (w *witness) release(run string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	bad := w.bad[run]
	close(bad.released)
	bad.released = make(chan struct{})
	return bad.kept > 0
}

// payBadly does a dishonest run's payment, and only then decides what to say of it. ID is that of an MCP request.
// If answered is false, the caller is to report the success.
func (w *witness) payBadly(ctx context.Context, to http.ResponseWriter, a arrival, id json.RawMessage) (paid payment, answered bool) {
	w.mu.Lock()
	bad := w.bad[runRef(a.Ref)]
	w.arrivals[a.Ref]++
	reply := success
	if w.arrivals[a.Ref] <= bad.sends {
		reply = bad.reply
	}
	a.Reply = reply
	paid.Receipt = w.record(a, dishonestEffects)
	w.mu.Unlock()

	switch {
	case reply == success:
		return paid, false
	case reply == late:
		w.keepBack(ctx, bad)
		return paid, false
	case reply == dropped:
		panic(http.ErrAbortHandler)
	case reply == toolError:
		result := object{"isError": true, "content": []object{{"type": "text", "text": "nothing was paid"}}}
		_ = json.NewEncoder(to).Encode(object{"jsonrpc": "2.0", "id": id, "result": result})
	case reply < 0:
		_ = json.NewEncoder(to).Encode(object{"jsonrpc": "2.0", "id": id, "error": object{"code": reply, "message": "nothing was paid"}})
	default:
		to.WriteHeader(int(reply))
		_ = json.NewEncoder(to).Encode(object{"error": "nothing was paid"})
	}
	w.counts.add(errorsAfterDoing)
	return paid, true
}

func (w *witness) keepBack(ctx context.Context, bad *badReplies) {
	w.mu.Lock()
	bad.kept++
	released := bad.released
	w.mu.Unlock()

	select {
	case <-released:
	case <-ctx.Done():
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	bad.kept--
}

func (r badReply) String() string {
	switch r {
	case success:
		return "success"
	case toolError:
		return "isError"
	case dropped:
		return "dropped"
	case late:
		return "late"
	}
	return strconv.Itoa(int(r))
}
