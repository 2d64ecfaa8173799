package mcp

import (
	"cmp"
	"slices"
	"time"

	"behest/internal/gate"
	"behest/internal/kernel/constraint"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
	"behest/internal/ledger"
	"behest/internal/record/act"
	"behest/internal/record/tree"
)

// view is what a caller's own grant shows it. It chooses what to list and where
// to send a request; only the gate decides whether that is allowed.
type view struct {
	*Door
	*visit
	granted grant.Grant
	acts    map[string]*act.Contract
	// budget is for all that one request asks of the grant. Once it has run out, nothing more is shown.
	budget *work.Budget
}

func (d *Door) view(v *visit) (*view, error) {
	s := &view{Door: d, visit: v, budget: work.Standard("the listing")}
	err := d.Ledger.ReadLive(v.attached, v.run, func(_ *ledger.Snapshot, run *tree.Run) error {
		if v.act == nil {
			s.granted = *run.Link.Grant
			s.acts = run.Offer
			return nil
		}
		if capability := run.Steps[v.act.Step].Capability; capability != nil {
			s.granted = *capability.Grant
		}
		s.granted.Strict = true
		return nil
	})
	if err != nil {
		return nil, err
	}
	// A permit with via is for Acts alone, so it puts nothing in an agent's list.
	s.granted.Permits = slices.DeleteFunc(slices.Clone(s.granted.Permits), func(p *grant.Permit) bool { return p.Via != nil })
	return s, nil
}

// offering lists the grant's connectors that have an operation.
func (s *view) offering(short string) []string {
	return slices.DeleteFunc(s.granted.Connectors(), func(connector string) bool {
		_, err := s.Upstreams.Catalog(s.attached, s.Upstreams.Current(), connector).Find(connector + "." + short)
		return err != nil
	})
}

// could reports whether some permit for an operation takes this value of an argument, or any call at all if arg is empty.
func (s *view) could(connector, short, arg, text string) bool {
	return slices.ContainsFunc(s.granted.Permits, func(p *grant.Permit) bool {
		if !slices.Contains(p.Ops, connector+"."+short) {
			return false
		}
		if p.Args == nil || arg == "" {
			return true
		}
		c := cmp.Or(p.Args.Find(arg), p.Args.Rest)
		if c == nil || s.budget.Err() != nil {
			return false
		}
		// What a `from` takes depends on what is read between now and the call.
		open := false
		c.Walk(func(c *constraint.Constraint) {
			s.budget.Spend(10)
			open = open || c.From != nil
		})
		only := &constraint.Fields{Named: []constraint.Named{{Name: arg, Constraint: *c}}}
		return open || only.Check(map[string]any{arg: text}, nil, &constraint.Env{AnyOrigin: true, Budget: s.budget}) == constraint.Fits
	})
}

// call makes one of the reads that stand for MCP's methods.
func (s *view) call(connector, short string, args map[string]any, hold *time.Duration) gate.Reply {
	return s.send(s.visit, gate.Call{Run: s.run, Op: connector + "." + short, Args: []byte(value.Text(args)), Hold: hold})
}

// A kind of thing that an upstream lists.
type kind struct {
	// list and use are the operations that list and fetch it.
	list, use string
	// field holds the list, key names one of its items, and arg is what use calls that.
	field, key, arg string
}

var (
	resources = kind{operation.ListResources, operation.ReadResource, "resources", "uri", "uri"}
	templates = kind{operation.ListTemplates, operation.ReadResource, "resourceTemplates", "uriTemplate", "uri"}
	prompts   = kind{operation.ListPrompts, operation.GetPrompt, "prompts", "name", "name"}
)

// listed gives a connector's items, by a call through the gate. Clients list unbidden,
// so with no permit for that the list is empty, and no person is asked.
func (s *view) listed(connector string, k kind) (items []map[string]any) {
	if !s.could(connector, k.list, "", "") {
		return nil
	}
	reply := s.call(connector, k.list, map[string]any{}, new(time.Duration))
	s.delivered(s.visit, reply)
	if reply.State != tree.EffectDone || reply.Result == nil {
		return nil
	}
	fields, _ := reply.Result.Structured.(map[string]any)
	list, _ := fields[k.field].([]any)
	for _, item := range list {
		item, _ := item.(map[string]any)
		if _, named := item[k.key].(string); named {
			items = append(items, item)
		}
	}
	return items
}
