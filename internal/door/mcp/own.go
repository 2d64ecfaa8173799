package mcp

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"behest/internal/audit/report"
	"behest/internal/door/mcp/query"
	"behest/internal/gate"
	"behest/internal/gate/request"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load/syntax"
	"behest/internal/problem"
	"behest/internal/record/tree"
)

//go:embed tools.json
var definitions []byte

// ownTool is one of Behest's own tools.
type ownTool struct {
	definition any
	input      *schema.Schema
	do         func(d *Door, v *visit, args ownArgs) (gate.Reply, error)
	// counted means that an invalid use counts as a refused call.
	counted bool
}

// ownArgs holds the arguments of any of them.
type ownArgs struct {
	ID, Request, Effect, Question, Digest string
	Seconds                               value.Number
	Choices                               []string
	Permits                               []any
	Budget                                map[string]any
	Output                                any

	// all is the arguments as they came.
	all  any
	hold *time.Duration
}

var ownTools = readOwnTools()

// readOwnTools joins the definitions in tools.json with what each does. It panics if that file is broken.
func readOwnTools() map[string]*ownTool {
	tools := map[string]*ownTool{
		"behest_grant":    {do: (*Door).grant},
		"behest_wait":     {do: (*Door).wait},
		"behest_ask":      {do: (*Door).ask, counted: true},
		"behest_finish":   {do: (*Door).finish},
		"behest_delegate": {do: (*Door).delegate, counted: true},
		readTool:          {do: (*Door).readBytes},
		query.Name:        {do: (*Door).query, definition: query.Tool},
	}
	list, err := value.Parse(definitions)
	if err != nil {
		panic("tools.json: " + err.Error())
	}
	for _, item := range list.([]any) {
		definition := item.(map[string]any)
		tool := tools[definition["name"].(string)]
		tool.definition = definition
		tool.input, err = schema.New(definition["inputSchema"])
		if err != nil {
			panic("tools.json: " + err.Error())
		}
	}
	return tools
}

func (t *ownTool) run(d *Door, v *visit, raw []byte, hold *time.Duration) gate.Reply {
	reply := t.try(d, v, raw, hold)
	if t.counted && reply.State == tree.EffectInvalid {
		d.Gate.CountRefusal(v.attached, v.run, v.step(), decision.CodeInvalid)
	}
	return reply
}

func (t *ownTool) try(d *Door, v *visit, raw []byte, hold *time.Duration) gate.Reply {
	parsed, err := operation.ParseArgs(raw)
	if err != nil {
		return invalid(err)
	}
	if err := t.input.Check(parsed); err != nil {
		return invalid(err)
	}
	args := ownArgs{all: parsed, hold: hold}
	if err := value.Decode([]byte(value.Text(parsed)), &args); err != nil {
		return invalid(err)
	}
	reply, err := t.do(d, v, args)
	if problems, ok := errors.AsType[syntax.Problems](err); ok {
		return invalid(fmt.Errorf("%s; %s", problems[0].Message, problems[0].Hint))
	}
	switch kind := problem.Of(err); {
	case err == nil:
		return reply
	case kind == problem.Usage || kind == problem.NotFound || kind == problem.Conflict:
		return invalid(err)
	}
	return gate.Refusal(err)
}

func done(structured any) gate.Reply {
	fields, _ := value.Parse([]byte(value.Text(structured)))
	return gate.Reply{State: tree.EffectDone, Result: &operation.Result{Structured: fields}}
}

func (d *Door) grant(v *visit, _ ownArgs) (gate.Reply, error) {
	if v.act != nil {
		return d.capability(v)
	}
	var r report.Run
	err := d.Ledger.ReadLive(v.attached, v.run, func(s *ledger.Snapshot, run *tree.Run) error {
		r = report.OfRunWithoutArgs(s.Tree, run, s.Now)
		return nil
	})
	if err != nil {
		return gate.Reply{}, err
	}
	children, err := d.children(v, r.Children)
	if err != nil {
		return gate.Reply{}, err
	}
	open := []any{}
	for _, request := range r.Requests {
		open = append(open, map[string]any{"id": request.ID, "kind": request.Kind, "op": request.Op})
	}
	return done(map[string]any{
		"run":       r.Run,
		"state":     r.State,
		"purpose":   r.Purpose,
		"input":     r.Input,
		"otherwise": r.Otherwise,
		"permits":   r.Permits,
		"budget":    r.Budget,
		"requests":  open,
		"calls":     r.Calls,
		"recent":    r.Recent,
		"children":  children,
	}), nil
}

// child is a child run as the agent above it sees it.
type child struct {
	report.Child
	// Withheld says why its output is left out.
	Withheld string `json:"withheld,omitempty"`
}

func (d *Door) children(v *visit, all []report.Child) ([]child, error) {
	var shown []child
	for _, c := range all {
		var reasons []decision.Reason
		if c.Output != nil {
			var err error
			reasons, err = d.Access.OutputClosed(v.attached, v.run, c.Run)
			if err != nil {
				return nil, err
			}
		}
		if len(reasons) > 0 {
			c.Output = nil
		}
		shown = append(shown, child{c, decision.Explain(reasons)})
	}
	return shown, nil
}

func (d *Door) wait(v *visit, args ownArgs) (gate.Reply, error) {
	if seconds, err := args.Seconds.Float64(); err == nil {
		args.hold = new(time.Duration(seconds) * time.Second)
	}
	ids, err := d.awaited(v, cmp.Or(args.ID, args.Request, args.Effect))
	if err != nil {
		return gate.Reply{}, err
	}
	// A withheld result stays undelivered, and must not hide the requests behind it.
	var reply gate.Reply
	for _, id := range ids {
		reply, err = d.Gate.Outwait(v.attached, v.run, id, args.hold)
		if err != nil {
			return gate.Reply{}, err
		}
		reply = d.disclose(v, reply)
		if !reply.Withheld {
			break
		}
	}
	return reply, nil
}

// awaited gives the id that the caller named or, given none, all that is outstanding.
func (d *Door) awaited(v *visit, id string) ([]string, error) {
	if err := d.owns(v, id); err != nil {
		return nil, err
	}
	if id == "" {
		return d.outstanding(v)
	}
	return []string{id}, nil
}

// outstanding lists, oldest first, the run's requests that are open or whose call's answer it has not been given.
func (d *Door) outstanding(v *visit) ([]string, error) {
	var ids []string
	err := d.Ledger.ReadLive(v.attached, v.run, func(s *ledger.Snapshot, run *tree.Run) error {
		for _, r := range tree.InOrder(s.Tree.Requests) {
			call := cmp.Or(s.Tree.Runs[r.Run].For, r.Effect, tree.NewEffect("", r.Run, "", "", nil))
			if call.Run == run.ID && !r.Kind.Outlives() && (r.State == tree.RequestOpen || call.Undelivered) {
				ids = append(ids, r.ID)
			}
		}
		if len(ids) == 0 {
			return problem.NotFound.Errorf("nothing is waiting; behest_grant lists your latest calls with their ids")
		}
		return nil
	})
	return ids, err
}

func (d *Door) ask(v *visit, args ownArgs) (gate.Reply, error) {
	asked := request.FromAgent{Run: v.run, Claim: args.Question, Choices: args.Choices, Hold: args.hold}
	more := map[string]any{}
	if len(args.Permits) > 0 {
		more["permits"] = args.Permits
	}
	if len(args.Budget) > 0 {
		more["budget"] = args.Budget
	}
	switch {
	case v.act != nil && len(more) > 0:
		return invalid(errors.New("an Act's capability cannot be widened")), nil
	case v.act != nil:
		return v.act.Ask(v.attached, args.Question, args.Choices)
	case len(more) > 0:
		asked.More = []byte(value.Text(more))
	}
	reply, err := d.Requests.Ask(v.attached, asked)
	if err != nil {
		return gate.Reply{}, err
	}
	return d.disclose(v, reply), nil
}

func (d *Door) finish(v *visit, args ownArgs) (gate.Reply, error) {
	if err := d.Runs.Finish(v.attached, nil, v.run, args.Output); err != nil {
		return gate.Reply{}, err
	}
	return done(map[string]any{"run": v.run, "state": string(tree.RunDone)}), nil
}

func (d *Door) delegate(v *visit, args ownArgs) (gate.Reply, error) {
	run, err := d.Runs.Delegate(v.attached, v.run, args.all.(map[string]any))
	if err != nil {
		return gate.Reply{}, err
	}
	url := v.url
	if !v.confined {
		url = d.Upstreams.Current().Config.ForAgents(url)
	}
	return done(map[string]any{"run": run, "url": url + "/mcp", "token": d.TokenOf(run)}), nil
}

// query reads a result of the run's own, or makes a call of memory and reads that.
func (d *Door) query(v *visit, args ownArgs) (gate.Reply, error) {
	var reply gate.Reply
	q, err := query.Parse(args.all)
	switch {
	case err != nil:
		return invalid(err), nil
	case q.Memory != nil && q.CostOnly:
		return done(query.MemoryCost), nil
	case q.Memory != nil:
		op, callArgs := q.Call()
		reply = d.send(v, gate.Call{Run: v.run, Op: op, Args: []byte(value.Text(callArgs)), Hold: args.hold})
	default:
		if err := d.owns(v, q.From); err != nil {
			return gate.Reply{}, err
		}
		reply, err = d.look(v, q.From)
	}
	if err != nil || reply.State != tree.EffectDone || reply.Result == nil {
		return reply, err
	}
	rows, err := q.Run(reply.Result.Fields(), query.MaxAnswer)
	if err != nil {
		return invalid(fmt.Errorf("%s is done, and cannot be read that way: %w", reply.Effect, err)), nil
	}
	reply.Result = &operation.Result{Structured: rows}
	return reply, nil
}
