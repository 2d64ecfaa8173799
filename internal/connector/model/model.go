// Package model is the connector to a language model, over OpenAI's chat
// completions or Anthropic's messages. Start at [New].
//
// It passes a schema on and does not check the reply against it. Servers may
// ignore a schema silently, so whoever uses the text must.
package model

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
)

// Options say which model to reach. URL, Key and the values of Headers go
// through Resolve at each call, and no error quotes them.
type Options struct {
	// API is "openai" or "anthropic".
	API string
	// URL is the API's base, with its version: http://127.0.0.1:8080/v1. The default is the vendor's.
	URL string
	// Name is the model's name. Key may be empty.
	Name, Key string
	// Headers are sent with each request, in place of the API's own of the same name.
	Headers map[string]string
	// Resolve may be nil, and the settings are then used as written.
	Resolve connector.Resolver
	// Secrets is needed only to relay.
	Secrets Secrets
}

type object = map[string]any

// api is one vendor's wire format.
type api struct {
	url, path string
	header    func(key string) http.Header
	write     func(chat) object
	read      func(body []byte) (reply, error)
}

var apis = map[string]api{"openai": openAI, "anthropic": anthropic}

//go:embed chat.json
var definition []byte

// Connector is one model.
type Connector struct {
	options   Options
	api       api
	listing   connector.Listing
	input     *schema.Schema
	transport *http.Transport
	// renamed means that the server has refused max_tokens for max_completion_tokens.
	renamed atomic.Bool
}

// New makes a connector. It sends nothing until it is called.
func New(options Options) *Connector {
	var tool struct{ InputSchema *schema.Schema }
	if err := value.Decode(definition, &tool); err != nil {
		panic("chat.json: " + err.Error())
	}
	return &Connector{
		options: options, api: apis[options.API], input: tool.InputSchema,
		transport: &http.Transport{Proxy: http.ProxyFromEnvironment},
		listing:   connector.Listing{Tools: []connector.Tool{{Name: "chat", Definition: definition, Effect: operation.Read}}},
	}
}

// Tools lists the one operation, chat.
func (c *Connector) Tools(context.Context) (*connector.Listing, error) { return &c.listing, nil }

// Close has nothing to end.
func (c *Connector) Close() error { return nil }

// Do asks for one turn. It sends again only when the provider wants max_tokens by another name.
func (c *Connector) Do(ctx context.Context, call connector.Call) (operation.Result, error) {
	if call.Args()[operation.RelayArg] != nil {
		return c.relay(ctx, call)
	}
	turn, err := c.parse(call)
	if err != nil {
		return operation.Result{}, &connector.NotDone{Err: err}
	}
	to, err := c.resolve(ctx, c.api.path)
	if err != nil {
		return operation.Result{}, &connector.NotDone{Err: err}
	}
	turn.model, turn.renamed = c.options.Name, c.renamed.Load()
	body, err := c.post(ctx, to, call.Deadline, c.api.write(turn))
	if refused, ok := errors.AsType[*fault](err); ok && !turn.renamed && refusesMaxTokens(refused) {
		turn.renamed = true
		c.renamed.Store(true)
		body, err = c.post(ctx, to, call.Deadline, c.api.write(turn))
	}
	if err != nil {
		return operation.Result{}, err
	}
	r, err := c.api.read(body)
	if err != nil {
		return operation.Result{}, fmt.Errorf("%w: %s; check the connector's url and api", connector.ErrUnreadable, to.hide(err.Error()))
	}
	return r.result(turn.maxTokens), nil
}

// chat is a call's arguments.
type chat struct {
	System   string
	Messages []struct {
		Role, Content string
		Calls         []toolCall `json:"tool_calls"`
		CallID        string     `json:"tool_call_id"`
	}
	Tools []struct {
		Name, Description string
		Input             object
	}
	Schema object

	model     string
	maxTokens int64
	renamed   bool
}

type toolCall struct{ ID, Name, Arguments string }

func (c *Connector) parse(call connector.Call) (turn chat, err error) {
	if c.api.write == nil {
		return turn, fmt.Errorf("there is no api %q; use openai or anthropic", c.options.API)
	}
	if call.Op() != "chat" {
		return turn, fmt.Errorf("there is no operation %q; use chat", call.Op())
	}
	if err := c.input.Check(call.Args()); err != nil {
		return turn, fmt.Errorf("%w; correct the arguments", err)
	}
	// An integer may be written 1e3.
	most, _ := value.AsDecimal(call.Args()["max_tokens"])
	turn.maxTokens, _ = most.Int64()
	err = value.Decode([]byte(value.Text(call.Args())), &turn)
	return turn, err
}
