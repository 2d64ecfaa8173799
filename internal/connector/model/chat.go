package model

import (
	"fmt"
	"regexp"

	"behest/internal/connector"
	"behest/internal/kernel/keyorder"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// chat is a call's arguments, and how they are to be sent.
type chat struct {
	System      string
	Messages    []message
	Tools       []tool
	Schema      object
	SchemaOrder string `json:"schema_order"`

	model     string
	maxTokens int64
	// order is that of Schema's keys.
	order *keyorder.Order
	// digest is that of the whole conversation. See [reasoning].
	digest string

	format   format
	atOpenAI bool
	workarounds
}

type message struct {
	Role, Content string
	Calls         []toolCall `json:"tool_calls"`
	CallID        string     `json:"tool_call_id"`
	Reasoning     string

	// thought is Reasoning, read. Edited means that what comes before this message has changed since.
	thought reasoning
	edited  bool
}

type tool struct {
	Name, Description string
	Input             object

	// offered is Input as every provider takes it.
	offered offeredSchema
}

type toolCall struct{ ID, Name, Arguments string }

func (c *Connector) parse(call connector.Call) (chat, error) {
	var turn chat
	if c.api.write == nil {
		return turn, fmt.Errorf("there is no api %q; use openai or anthropic", c.options.API)
	}
	if call.Op() != "chat" {
		return turn, fmt.Errorf("there is no operation %q; use chat", call.Op())
	}
	if err := c.input.Check(call.Args()); err != nil {
		return turn, fmt.Errorf("%w; correct the arguments", err)
	}
	if err := value.Decode([]byte(value.Text(call.Args())), &turn); err != nil {
		return turn, err
	}
	turn.model = c.options.Name
	turn.maxTokens = wholeNumber(call.Args()["max_tokens"])
	if budget := c.body.thinkingBudget(); budget >= turn.maxTokens {
		return turn, fmt.Errorf("the thinking budget of %d tokens in the connector's body leaves no room for a reply; %s",
			budget, operation.SpentOnReasoning)
	}
	turn.order = keyorder.Unpack(turn.SchemaOrder, turn.Schema)
	for i, t := range turn.Tools {
		turn.Tools[i].offered = offer(t.Input)
	}
	turn.readReasoning()
	for _, m := range turn.Messages {
		for i, made := range m.Calls {
			m.Calls[i] = turn.asOffered(made)
		}
	}
	return turn, nil
}

// wholeNumber is 0 for any other value. An integer may be written 1e3.
func wholeNumber(v any) int64 {
	d, _ := value.AsDecimal(v)
	n, _ := d.Int64()
	return n
}

func (turn chat) schemaOf(name string) offeredSchema {
	for _, t := range turn.Tools {
		if t.Name == name {
			return t.offered
		}
	}
	return offeredSchema{}
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// asOffered is an earlier call as it goes back to the provider. A model may write anything as a name or as
// arguments, and servers refuse a history that holds it; this lets the conversation go on, so that the model can be told.
func (turn chat) asOffered(call toolCall) toolCall {
	parsed, err := value.Parse([]byte(call.Arguments))
	if _, isObject := parsed.(object); !isObject || err != nil {
		call.Arguments = "{}"
	}
	call.Arguments = turn.schemaOf(call.Name).aliased(call.Arguments)
	call.Name = fmt.Sprintf("%.64s", notInName.ReplaceAllString(call.Name, "_"))
	return call
}

// received is a reply in the terms of the call's own arguments, and fit to be sent back in the next turn.
func (turn chat) received(r reply) reply {
	taken := map[string]bool{"": true}
	for _, m := range turn.Messages {
		for _, call := range m.Calls {
			taken[call.ID] = true
		}
	}
	next := 1
	for i, call := range r.calls {
		// Gemini may give no id, and some servers give the same in each turn.
		for ; taken[call.ID]; next++ {
			call.ID = fmt.Sprintf("call_%d", next)
		}
		taken[call.ID] = true
		call.Arguments = turn.schemaOf(call.Name).restored(call.Arguments)
		r.calls[i] = call
	}
	r.thought.Format = turn.format.path
	r.thought.Model = turn.model
	r.thought.After = turn.digest
	return r
}
