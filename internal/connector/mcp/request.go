package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/connector"
)

// placeholderMethod is the method under which the SDK's client numbers, stamps and cancels
// every exchange. The connection writes the real one in its place.
const placeholderMethod = "behest/exchange"

// exchange is a request whose reply is kept from the SDK, which would round its
// numbers, drop its unknown fields, cache it, or send the request again.
type exchange struct {
	method string
	id     jsonrpc.ID
	reply  chan *jsonrpc.Response
	// call gives the reply its room.
	call connector.Call
	// caller, if there is one, gets the progress that bears token, and the questions.
	caller connector.Caller
	token  string
	// life ends with the exchange.
	life context.Context
	// deadline, unless it is zero, is when it may no longer be sent.
	deadline time.Time
}

type exchangeKey struct{}

// deadlineKey holds an exchange's deadline while its own request is sent, and not its cancellation.
type deadlineKey struct{}

func deadlineOf(ctx context.Context) time.Time {
	deadline, _ := ctx.Value(deadlineKey{}).(time.Time)
	return deadline
}

// looseParams are those of any method.
type looseParams struct {
	sdk.ParamsBase
	fields map[string]any
}

func (p *looseParams) MarshalJSON() ([]byte, error) {
	all := map[string]any{}
	maps.Copy(all, p.fields)
	if len(p.Meta) > 0 {
		all["_meta"] = p.Meta
	}
	return json.Marshal(all)
}

// ask makes one request, for a call or else for the connector itself, and gives the
// raw result once there is room to parse it. A [*jsonrpc.Error] from it is one that the upstream really sent.
func (s *session) ask(ctx context.Context, call connector.Call, method string, fields map[string]any) (json.RawMessage, error) {
	life, end := context.WithCancel(ctx)
	defer end()
	x := &exchange{method: method, reply: make(chan *jsonrpc.Response, 1), call: call, caller: call.Caller, life: life}
	params := &looseParams{ParamsBase: sdk.ParamsBase{Meta: sdk.Meta{}}, fields: fields}
	if method == methodCall {
		x.deadline = call.Deadline
	}
	if call.Key != "" {
		params.Meta["behest/key"] = call.Key
	}
	if x.caller != nil {
		x.token = rand.Text()
		params.Meta["progressToken"] = x.token
	}
	// The SDK's own result is of no use: the connection hands the real reply to x.
	_, _ = sdk.CallCustomMethod[*looseParams, *sdk.ResultBase](context.WithValue(ctx, exchangeKey{}, x), s.client, placeholderMethod, params)
	s.pending.Delete(x.id)
	select {
	case reply := <-x.reply:
		if reply.Error != nil {
			return nil, reply.Error
		}
		return reply.Result, call.MakeRoomFor(reply.Result)
	default:
	}
	switch {
	case !x.id.IsValid():
		return nil, &connector.NotDone{Err: errExpired}
	case ctx.Err() != nil:
		return nil, noReply(ctx.Err())
	}
	return nil, noReply(context.Cause(s.life))
}
