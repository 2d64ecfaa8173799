package runner

import (
	"errors"
	"slices"
	"strings"

	"behest/internal/audit/report"
	"behest/internal/door/mcp"
	"behest/internal/door/mcp/query"
	"behest/internal/gate"
	"behest/internal/kernel/grant"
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
	grantTool = tool{Name: "behest_grant", Description: "Show what you may do, and what is left of each limit.", Input: object{"type": "object", "properties": object{}}}
	askTool   = tool{Name: "behest_ask", Description: "Ask a person a question, and wait for the answer.",
		Input: object{"type": "object", "properties": object{"question": object{"type": "string"}}, "required": []any{"question"}}}
	queryTool = tool{Name: query.Name, Description: query.Tool["description"].(string), Input: query.Tool["inputSchema"]}
)

// tools lists what the capability permits, but for the model itself, and those of Behest's own that the contract names.
func (t *Turn) tools() (all []tool) {
	own := &grant.Grant{Permits: t.State.Capability.Grant.Permits[1:]}
	for _, connector := range own.Connectors() {
		ops, _, _ := t.Setting.Catalog(connector)
		for _, op := range ops {
			if own.Covers(op) && !op.Bridged {
				definition := mcp.Definition(op)
				description, _ := definition["description"].(string)
				all = append(all, tool{mcp.Name(op.Name), description, definition["inputSchema"], op.Name})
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

// use makes the move that a tool call asks for. A name that is no tool's goes to the gate, which refuses it on the record.
func (t *Turn) use(c *conversation, call toolCall) any {
	told := func(v any, from *origin.Label, err error) any {
		if err != nil {
			v = object{"error": err.Error()}
		}
		return &Told{origin.Value{V: v, Label: from}}
	}
	args, err := gate.ParseArgs([]byte(call.Arguments))
	offered := slices.IndexFunc(c.tools, func(t tool) bool { return t.Name == call.Name })
	switch fields, _ := args.(object); {
	case err != nil:
		return told(nil, nil, err)
	case call.Name == query.Name:
		return c.query(args, told)
	case offered < 0:
		if op := strings.Replace(call.Name, "_", ".", 1); op != c.model.Op() {
			return &flow.Call{Op: op, Args: c.labelled(args)}
		}
		return told(nil, nil, errors.New("there is no such tool"))
	case call.Name == grantTool.Name:
		var shown any
		_ = value.Decode([]byte(value.Text(object{"permits": report.Permits(t.State.Capability, t.now())[1:], "budget": report.Budget(t.State.Capability, t.now())})), &shown)
		return told(shown, nil, nil)
	case call.Name == askTool.Name:
		if question, _ := fields["question"].(string); question != "" && len(question) <= 10_000 {
			return &entry.Asked{Kind: entry.Question, Claim: question}
		}
		return told(nil, nil, errors.New("give a question of up to 10,000 bytes"))
	}
	return &flow.Call{Op: c.tools[offered].op, Args: c.labelled(args)}
}

func (c *conversation) query(args any, told func(any, *origin.Label, error) any) any {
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
	from, given := c.values[q.From]
	if !given {
		return told(nil, nil, errors.New("you have no such handle or result"))
	}
	rows, err := q.Run(from.V, c.share())
	return told(rows, &origin.Label{Own: from.Label.All()}, err)
}

// answer adds what came of a tool call.
func (c *conversation) answer(call toolCall, beat tree.TrailItem) {
	d, got := &datum{}, origin.Value{}
	switch e := beat.Effect; {
	case beat.Told != nil:
		got = *beat.Told
	case beat.Request != nil:
		last := beat.Request.Last()
		d.State, got = beat.Request.State, origin.Value{V: last.Note, Label: &origin.Label{Own: origin.Of(origin.Person, last.Entry)}}
		if last.Value != nil {
			got.V = last.Value
		}
	case e.State != tree.Done:
		d.State, got = e.State, origin.Value{V: flow.Fault(e).Message, Label: e.Result.Label}
	default:
		d.State, d.handle, got, c.values[e.ID] = e.State, e.ID, e.Result, e.Result
		for _, approval := range e.Approvals {
			d.ApprovedBy = append(d.ApprovedBy, approval.By)
		}
		if args, _ := gate.ParseArgs([]byte(call.Arguments)); call.Name == query.Name {
			q, _ := query.Parse(args)
			if rows, err := q.Run(got.V, c.share()); err == nil {
				got.V = rows
			} else {
				got.V = object{"error": err.Error(), "handle": e.ID}
			}
		}
	}
	d.Value, d.Origins, c.read = got.V, got.Label.All().Classes(), c.read.Union(got.Label.All())
	c.say(message{Role: "tool", ToolCallID: call.ID, datum: d})
}
