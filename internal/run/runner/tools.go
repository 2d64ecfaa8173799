package runner

import (
	"errors"
	"slices"
	"strings"

	"behest/internal/audit/report"
	"behest/internal/door/mcp/astool"
	"behest/internal/door/mcp/query"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/run/flow"
)

// tool is one as a model is offered it.
type tool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Input       any    `json:"input"`

	op string
}

type object = map[string]any

var (
	grantTool = tool{
		Name:        "behest_grant",
		Description: "Show what you may do, and what is left of each limit.",
		Input:       object{"type": "object", "properties": object{}},
	}
	askTool = tool{
		Name:        "behest_ask",
		Description: "Ask a person a question, and wait for the answer.",
		Input:       object{"type": "object", "properties": object{"question": object{"type": "string"}}, "required": []any{"question"}},
	}
	queryTool = tool{Name: query.Name, Description: query.Tool["description"].(string), Input: query.Tool["inputSchema"]}
)

// tools lists what the capability permits, but for the model itself, and those of Behest's own that the contract names.
func (t *Turn) tools() (all []tool) {
	own := &grant.Grant{Permits: t.State.Capability.Grant.Permits[1:]}
	for _, connector := range own.Connectors() {
		ops, _, _ := t.Setting.Catalog(connector)
		for _, op := range ops {
			if own.Covers(op) && !op.Bridged {
				definition := astool.Definition(op)
				description, _ := definition["description"].(string)
				all = append(all, tool{astool.Name(op.Name), description, definition["inputSchema"], op.Name})
			}
		}
	}
	for _, builtIn := range []tool{grantTool, askTool, queryTool} {
		if slices.Contains(t.Contract.Model.Tools, builtIn.Name) || builtIn.Name == grantTool.Name && len(own.Permits) > 0 {
			all = append(all, builtIn)
		}
	}
	return all
}

// told tells a model a value from some origin, or else an error.
func told(v any, from *origin.Label, err error) *Told {
	if err != nil {
		v = object{"error": err.Error()}
	}
	return &Told{origin.Value{V: v, Label: from}}
}

// use makes the move that a tool call asks for. A name that is no tool's goes to the gate, which refuses it on the record.
func (t *Turn) use(c *conversation, call toolCall) any {
	args, err := operation.ParseArgs([]byte(call.Arguments))
	offered := slices.IndexFunc(c.tools, func(t tool) bool { return t.Name == call.Name })
	switch fields, _ := args.(object); {
	case err != nil:
		return told(nil, nil, err)
	case call.Name == query.Name:
		return c.query(args)
	case offered < 0:
		if op := strings.Replace(call.Name, "_", ".", 1); op != c.model.Op() {
			return &flow.Call{Op: op, Args: c.labelled(args)}
		}
		return told(nil, nil, errors.New("there is no such tool"))
	case call.Name == grantTool.Name:
		// The first permit is for the model itself.
		permits := report.Permits(t.State.Capability, t.now())[1:]
		text := value.Text(object{"permits": permits, "budget": report.Budget(t.State.Capability, t.now())})
		var shown any
		_ = value.Decode([]byte(text), &shown)
		return told(shown, nil, nil)
	case call.Name == askTool.Name:
		if question, _ := fields["question"].(string); question != "" && len(question) <= 10_000 {
			return &entry.Asked{Kind: entry.AskQuestion, Claim: question}
		}
		return told(nil, nil, errors.New("give a question of up to 10,000 bytes"))
	}
	return &flow.Call{Op: c.tools[offered].op, Args: c.labelled(args)}
}

func (c *conversation) query(args any) any {
	q, err := query.Parse(args)
	switch {
	case err != nil:
		return told(nil, nil, err)
	case q.Memory != nil && q.CostOnly:
		return told(query.MemoryCost, nil, nil)
	case q.Memory != nil:
		op, args := q.Call()
		return &flow.Call{Op: op, Args: c.labelled(args)}
	}
	read, given := c.values[q.From]
	if !given {
		return told(nil, nil, errors.New("you have no such handle or result"))
	}
	from := read()
	rows, err := q.Run(from.V, c.share())
	return told(rows, &origin.Label{Own: from.Label.All()}, err)
}

// answer adds what came of a tool call.
func (c *conversation) answer(call toolCall, item tree.TrailItem) {
	d := &datum{}
	var got origin.Value
	switch e := item.Effect; {
	case item.Told != nil:
		got = item.Told.Read()
	case item.Request != nil:
		last := item.Request.Last()
		d.State = string(item.Request.State)
		got = origin.Value{V: last.Note, Label: &origin.Label{Own: origin.Of(origin.Person, last.Entry)}}
		if last.Value != nil {
			got.V = last.Value
		}
	case e.State != tree.EffectDone:
		d.State = string(e.State)
		got = origin.Value{V: flow.Fault(e).Message, Label: e.Result().Label}
	default:
		d.State = string(e.State)
		d.handle = e.ID
		c.values[e.ID] = e.Result
		for _, approval := range e.Approvals {
			d.ApprovedBy = append(d.ApprovedBy, approval.By)
		}
		got = c.shown(call, e, d)
	}
	if item.Effect != nil && item.Effect.StateLost {
		d.Notice = operation.StateLostNotice
	}
	d.Value = got.V
	d.Origins = got.Label.All().Classes()
	c.read = c.read.Union(got.Label.All())
	c.say(message{Role: "tool", ToolCallID: call.ID, datum: d})
}

// shown gives what the model is shown of a call's result. One that is larger than its share is not read again at each turn:
// the datum gets its handle, and the value is empty.
func (c *conversation) shown(call toolCall, e *tree.Effect, d *datum) origin.Value {
	gist := e.Gist(query.Outline)
	label := &origin.Label{Own: gist.Origins}
	switch {
	case call.Name == query.Name:
		return origin.Value{V: c.queried(call, e), Label: label}
	case gist.Size > max(c.share(), minShrunk):
		d.Handle = d.handle
		d.Outline = gist.Outline
		return origin.Value{Label: label}
	}
	return e.Result()
}

// queried runs a call of behest_query on the result of the call of memory that it came to.
func (c *conversation) queried(call toolCall, e *tree.Effect) any {
	// Both were read without error when the call was made.
	args, _ := operation.ParseArgs([]byte(call.Arguments))
	q, _ := query.Parse(args)
	rows, err := q.Run(e.Result().V, c.share())
	if err != nil {
		return object{"error": err.Error(), "handle": e.ID}
	}
	return rows
}
