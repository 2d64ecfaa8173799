package model

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"behest/internal/connector"
	"behest/internal/connector/exchange"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// Secrets is what a relay knows of the secrets that no client may see.
type Secrets struct {
	Scrub func(string) string
	// Unfinished reports whether text ends in the beginning of one.
	Unfinished func(string) bool
}

// passed lists the provider's headers that reach the client.
var passed = []string{"Retry-After", "Retry-After-Ms", "X-Should-Retry", "Request-Id", "X-Request-Id"}

// relay sends an agent's own request, once, and hands on the answer as it comes. An answer
// that is lost is a failure whose reservation stands, since nobody could be given it later.
func (c *Connector) relay(ctx context.Context, call connector.Call) (operation.Result, error) {
	how, _ := call.Args()[operation.RelayArg].(object)
	format, _ := how["api"].(string)
	if call.Hand == nil {
		return operation.Result{}, &connector.NotDone{Err: connector.ErrNoClient}
	}
	to, err := c.resolve(ctx, format)
	if err != nil {
		return operation.Result{}, &connector.NotDone{Err: err}
	}
	body := maps.Clone(call.Args())
	delete(body, operation.RelayArg)
	delete(body, "max_tokens")
	body[c.limitName(format)] = call.Args()["max_tokens"]
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.url, strings.NewReader(value.Text(body)))
	if err != nil {
		return operation.Result{}, &connector.NotDone{Err: errURL}
	}
	request.Header = to.header
	headers, _ := how["headers"].(object)
	for name, text := range headers {
		request.Header.Add(name, fmt.Sprint(text))
	}
	response, err := exchange.Send(c.transport, request, call.Deadline)
	if _, unsent := errors.AsType[*connector.NotDone](err); unsent {
		return operation.Result{}, err
	} else if err != nil {
		return operation.Failure(err.Error()), nil
	}
	defer response.Body.Close()

	head := connector.Part{Status: response.StatusCode, Header: http.Header{"Content-Type": {"application/json"}}}
	for _, name := range passed {
		if text := response.Header.Get(name); text != "" {
			head.Header.Set(name, c.options.Secrets.Scrub(text))
		}
	}
	t := &tally{dialect: dialects[format], limit: call.Args()["max_tokens"]}
	switch {
	case response.StatusCode != http.StatusOK:
		return c.turnedAway(call, response, to, head)
	case strings.HasPrefix(response.Header.Get("Content-Type"), eventStream):
		head.Header.Set("Content-Type", eventStream)
		s := &stream{tally: t, secrets: c.options.Secrets, hide: to.hide, hand: call.Hand, next: head}
		return t.result(s.relay(response.Body)), nil
	}
	data, err := exchange.Read(response, operation.MaxResult/2)
	if err == nil {
		err = t.whole(data)
	}
	if err == nil {
		head.Data, head.Last = []byte(c.options.Secrets.Scrub(string(data))), true
		err = call.Hand(head)
	}
	return t.result(err), nil
}

func (c *Connector) limitName(format string) string {
	switch {
	case format == operation.ResponsesAPI:
		return "max_output_tokens"
	case format == operation.ChatAPI && c.renamed.Load():
		return "max_completion_tokens"
	}
	return "max_tokens"
}

// turnedAway hands on the provider's own error, which clients read to decide what to try next.
func (c *Connector) turnedAway(call connector.Call, response *http.Response, to endpoint, head connector.Part) (operation.Result, error) {
	data, _ := exchange.Read(response, operation.MaxArgs)
	f := readFault(response, data, to)
	if refusesMaxTokens(f) && !c.renamed.Swap(true) {
		return operation.Result{}, &connector.NotDone{Err: errors.New("the provider takes only max_completion_tokens, which Behest sends from now on; try again")}
	}
	if head.Last = true; f.status >= http.StatusBadRequest {
		// With no data, the bridge words the error.
		if gjson.ValidBytes(data) && gjson.GetBytes(data, "error").IsObject() {
			head.Data = []byte(to.hide(c.options.Secrets.Scrub(string(bytes.TrimSpace(data)))))
		}
		_ = call.Hand(head)
	}
	if f.refused() {
		return operation.Result{}, f.proof()
	}
	return operation.Failure(f.Error()), nil
}
