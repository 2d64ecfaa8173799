package model

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"behest/internal/connector"
	"behest/internal/connector/exchange"
	"behest/internal/kernel/keyorder"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// Secrets is what a relay knows of the secrets that no client may see.
type Secrets struct {
	Scrub func(string) string
	// Unfinished reports whether text ends in the beginning of one.
	Unfinished func(string) bool
}

// passed lists how the provider's headers begin that reach the client: those by which it paces itself, retries or reports a fault.
var passed = []string{"Retry-After", "X-Should-Retry", "Request-Id", "X-Request-Id",
	"Anthropic-Ratelimit-", "X-Ratelimit-", "Ratelimit", "Anthropic-Thinking-"}

// relayedCall is an agent's own request, which is passed to the provider.
type relayedCall struct {
	*Connector
	call connector.Call
	to   endpoint
	how  operation.Relay
}

// relay sends an agent's own request, and hands on the answer as it comes. An answer
// that is lost is a failure whose reservation stands, since nobody could be given it later.
func (c *Connector) relay(ctx context.Context, call connector.Call) (operation.Result, error) {
	if call.Deliver == nil {
		return operation.Result{}, &connector.NotDone{Err: connector.ErrNoClient}
	}
	to, err := c.resolve(ctx)
	if err != nil {
		return operation.Result{}, &connector.NotDone{Err: err}
	}
	r := relayedCall{Connector: c, call: call, to: to, how: operation.RelayOf(call.Args())}
	r.how.Caching = max(r.how.Caching, c.body.caching)
	for name, text := range r.how.Headers {
		to.header.Add(name, text)
	}
	return r.exchange(ctx)
}

func (r relayedCall) exchange(ctx context.Context) (operation.Result, error) {
	limit := r.limitName()
	request := r.encode(limit)
	response, err := r.send(ctx, r.to, r.how.API, r.call.Deadline, request)
	if _, unsent := errors.AsType[*connector.NotDone](err); unsent {
		return operation.Result{}, err
	}
	if err != nil {
		return operation.Failure(err.Error()), nil
	}
	defer response.Body.Close()
	head := r.headOf(response)
	if response.StatusCode != http.StatusOK {
		data, _ := exchange.Read(r.call, response, operation.MaxArgs)
		f := readFault(response, data, r.to)
		if r.how.API == operation.ChatAPI && limit == "max_tokens" && refusesMaxTokens(f) {
			r.completionTokens.Store(true)
			return r.exchange(ctx)
		}
		return r.handOnFault(f, head)
	}

	t := &tally{dialect: dialects[r.how.API], limit: r.call.Args()["max_tokens"], asked: r.how, requestSize: int64(len(request))}
	checkPrompt := func() error {
		if t.fingerprint == ollamaFingerprint && r.promptWasCut(ctx, r.to, r.call, request, t.used()) {
			return errCut
		}
		return nil
	}
	if strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), eventStream) {
		head.Header.Set("Content-Type", eventStream)
		s := &stream{
			tally:     t,
			secrets:   r.options.Secrets,
			hide:      r.to.hide,
			hand:      r.call.Deliver,
			beforeEnd: checkPrompt,
			next:      head,
		}
		return t.result(s.relay(response.Body)), nil
	}
	return t.result(r.handOnWhole(response, head, t, checkPrompt)), nil
}

// handOnWhole hands on an answer that is not a stream, unless checkPrompt finds fault with it.
func (r relayedCall) handOnWhole(response *http.Response, head connector.Part, t *tally, checkPrompt func() error) error {
	data, err := exchange.Read(r.call, response, operation.MaxResult/2)
	if err != nil {
		return err
	}
	if err := t.whole(data); err != nil {
		return err
	}
	head.Last = true
	if err := checkPrompt(); err != nil {
		// Clients know this code, and shorten their conversation.
		head.Status = http.StatusBadRequest
		failure := object{"type": "invalid_request_error", "code": "context_length_exceeded", "message": "Behest: " + err.Error()}
		head.Data = []byte(value.Text(object{"error": failure}))
		return errors.Join(err, r.call.Deliver(head))
	}
	head.Data = []byte(r.options.Secrets.Scrub(string(data)))
	return r.call.Deliver(head)
}

func (r relayedCall) limitName() string {
	switch {
	case r.how.API == operation.ResponsesAPI:
		return "max_output_tokens"
	case r.how.API == operation.ChatAPI && (r.completionTokens.Load() || r.to.isOpenAI()):
		return "max_completion_tokens"
	}
	return "max_tokens"
}

// encode writes the arguments that were checked, with their keys in the client's order, and with the limits that were reserved for.
func (r relayedCall) encode(limit string) []byte {
	request := maps.Clone(r.call.Args())
	delete(request, operation.RelayArg)
	order := keyorder.Unpack(r.how.Order, request)
	if r.how.Tools > 0 {
		request = limitTools(request, r.how)
	}
	most := request["max_tokens"]
	delete(request, "max_tokens")
	request[limit] = most
	return r.body.encode(request, order)
}

func (r relayedCall) headOf(response *http.Response) connector.Part {
	head := connector.Part{Status: response.StatusCode, Header: http.Header{"Content-Type": {"application/json"}}}
	for name := range response.Header {
		text := response.Header.Get(name)
		if text != "" && slices.ContainsFunc(passed, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			head.Header.Set(name, r.options.Secrets.Scrub(text))
		}
	}
	return head
}

// handOnFault hands on the provider's own error, which clients read to decide what to try next.
func (r relayedCall) handOnFault(f *fault, head connector.Part) (operation.Result, error) {
	if f.status >= http.StatusBadRequest {
		head.Last = true
		// With no data, the bridge words the error.
		if f.body != "" {
			head.Data = []byte(r.to.hide(r.options.Secrets.Scrub(f.body)))
		}
		// SDKs would try a 429 again, and for a long Retry-After would wait their own short time.
		if f.spent && head.Header.Get("X-Should-Retry") == "" {
			head.Header.Set("X-Should-Retry", "false")
		}
		_ = r.call.Deliver(head) // The outcome is the same if the client has gone.
	}
	if f.refused() {
		return operation.Result{}, f.forGate()
	}
	return operation.Failure(f.Error()), nil
}
