// Package model is the connector to a language model, over OpenAI's chat
// completions or responses, or Anthropic's messages. Start at [New].
//
// It passes a schema on and does not check the reply against it. Servers may
// ignore a schema silently, so whoever uses the text must.
package model

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"behest/internal/connector"
	"behest/internal/connector/exchange"
	"behest/internal/kernel/keyorder"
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
	// Format is "chat" or "responses", for calls to openai that are not relayed. The default is
	// responses for OpenAI's own server and for one that asks for it, and chat for any other.
	Format string
	// Body, unless empty, is a JSON object whose fields are laid over those of each request.
	Body string
	// Resolve may be nil, and the settings are then used as written.
	Resolve connector.Resolver `json:"-"`
	// Secrets is needed only to relay.
	Secrets Secrets `json:"-"`
}

// BaseURL is URL, or else the vendor's.
func (o Options) BaseURL() string { return cmp.Or(o.URL, apis[o.API].url) }

type object = map[string]any

// api is one vendor, with the format that all servers of its kind speak.
type api struct {
	url    string
	header func(key string) http.Header
	format
}

// format is one way to write a turn and read its reply.
type format struct {
	path  string
	write func(chat) object
	read  func(body []byte) (reply, error)
	// schemaAt is where a request holds the reply's schema.
	schemaAt []string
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
	body      addition

	// What the server has asked for, by refusing a request: max_completion_tokens
	// in place of max_tokens, the responses format, and no request for encrypted reasoning.
	completionTokens, wantsResponses, unencrypted atomic.Bool
}

// New makes a connector. It sends nothing until it is called.
func New(options Options) *Connector {
	var tool struct{ InputSchema *schema.Schema }
	if err := value.Decode(definition, &tool); err != nil {
		panic("chat.json: " + err.Error())
	}
	tools := []connector.Tool{{Name: "chat", Definition: definition, Effect: operation.Read}}
	return &Connector{
		options:   options,
		api:       apis[options.API],
		listing:   connector.Listing{Tools: tools},
		input:     tool.InputSchema,
		transport: &http.Transport{Proxy: http.ProxyFromEnvironment, HTTP2: exchange.HTTP2()},
		body:      additionOf(options.Body),
	}
}

// Tools lists the one operation, chat.
func (c *Connector) Tools(context.Context) (*connector.Listing, error) { return &c.listing, nil }

// Close has nothing to end.
func (c *Connector) Close() error { return nil }

// Do asks for one turn. It sends again only after the provider has refused the form of the request, and so has done no work.
func (c *Connector) Do(ctx context.Context, call connector.Call) (operation.Result, error) {
	if call.Args()[operation.RelayArg] != nil {
		return c.relay(ctx, call)
	}
	turn, err := c.parse(call)
	if err != nil {
		return operation.Result{}, &connector.NotDone{Err: err}
	}
	to, err := c.resolve(ctx)
	if err != nil {
		return operation.Result{}, &connector.NotDone{Err: err}
	}
	c.choose(&turn, to)
	for {
		result, err := c.ask(ctx, to, call, turn)
		refusal, refused := errors.AsType[*fault](err)
		if !refused {
			return result, err
		}
		changed := c.workAround(&turn, refusal)
		if !changed {
			return result, err
		}
	}
}

func (c *Connector) ask(ctx context.Context, to endpoint, call connector.Call, turn chat) (operation.Result, error) {
	request := c.body.encode(turn.format.write(turn), keyorder.At(turn.order, turn.format.schemaAt...))
	answer, err := c.post(ctx, to, turn.format.path, call, request)
	if err != nil {
		return operation.Result{}, err
	}
	r, err := turn.format.read(answer)
	if err != nil {
		return operation.Result{}, fmt.Errorf("%w: %s; check the connector's url and api", connector.ErrUnreadable, to.hide(err.Error()))
	}
	if r.usage != nil {
		r.usage.settleWrites(c.body.caching)
	}
	if r.fingerprint == ollamaFingerprint && c.promptWasCut(ctx, to, call, request, r.usage) {
		r.flaw = errCut.Error()
	}
	return turn.received(r).result(turn.maxTokens), nil
}
