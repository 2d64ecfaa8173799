package toolset

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/gate"
	"behest/internal/kernel/act"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/tree"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
)

// maxName leaves room for a client's own prefix within the 64 characters that models take.
const maxName = 48

var unfit = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// Name is an operation's name as a tool. One that has to be altered ends in a
// digest of the original, so that it is stable and no other's.
func Name(op string) string {
	name := strings.Replace(op, ".", "_", 1)
	if len(name) <= maxName && !unfit.MatchString(name) {
		return name
	}
	name = unfit.ReplaceAllString(name, "_")
	return name[:min(len(name), maxName-9)] + "_" + value.Digest(op)[:8]
}

// operation undoes Name. A name that is no tool's is passed on for the gate to refuse.
func (d *Door) operation(v *visit, tool string) string {
	connector, short, _ := strings.Cut(tool, "_")
	plain := connector + "." + short
	w := d.Gate.World()
	if short == "" || w.Config.Connectors[connector] == nil {
		return gate.Offered + "." + tool
	}
	offer := d.Gate.Offer(v.attached, w, connector)
	if _, err := offer.Find(plain); err == nil {
		return plain
	}
	if i := slices.IndexFunc(offer.Ops, func(op *operation.Spec) bool { return Name(op.Name) == tool }); i >= 0 {
		return offer.Ops[i].Name
	}
	return plain
}

// listing stands in for the SDK's, which would round numbers and drop fields that it does not know.
type listing struct {
	mcp.ResultBase
	ResultType string `json:"resultType,omitempty"`
	*mcp.Cacheable
	Tools []any `json:"tools"`
}

func (d *Door) list(v *visit) (mcp.Result, error) {
	var granted grant.Grant
	var acts map[string]*act.Contract
	err := d.Ledger.UpdateRun(v.attached, v.run, func(_ *ledger.Tx, run *tree.Run) error {
		if granted, acts = *run.Link.Grant, run.Offer; v.act != nil {
			granted, acts = *cmp.Or(run.Steps[v.act.Step].Capability, &grant.Link{Grant: &grant.Grant{}}).Grant, nil
			granted.Strict = true
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	list, w := &listing{}, d.Gate.World()
	if v.modern {
		list.ResultType, list.Cacheable = complete, &mcp.Cacheable{CacheScope: "private"}
	}
	// A permit with via is for Acts alone, so it puts nothing in an agent's list.
	granted.Permits = slices.DeleteFunc(slices.Clone(granted.Permits), func(p *grant.Permit) bool { return p.Via != nil })
	for _, name := range slices.Sorted(maps.Keys(acts)) {
		list.Tools = append(list.Tools, offered(acts[name]))
	}
	for _, connector := range granted.Connectors() {
		for _, op := range d.Gate.Offer(v.attached, w, connector).Ops {
			if !granted.Strict || granted.Covers(op) {
				list.Tools = append(list.Tools, Definition(op))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ownTools)) {
		if v.sees(name) {
			list.Tools = append(list.Tools, ownTools[name].definition)
		}
	}
	return list, nil
}

// offered is an Act as a tool.
func offered(c *act.Contract) map[string]any {
	tool := map[string]any{"name": c.Name, "description": cmp.Or(c.Does, c.Name), "inputSchema": c.Input}
	if c.Output != nil {
		tool["outputSchema"] = c.Output
	}
	return tool
}

// Definition is the upstream's own, under Behest's name for it.
func Definition(op *operation.Spec) map[string]any {
	parsed, _ := value.Parse(op.Tool)
	tool := parsed.(map[string]any)
	tool["name"], tool["inputSchema"].(map[string]any)["type"] = Name(op.Name), "object"
	// That says how the upstream may be called, not how Behest may.
	delete(tool, "execution")
	if op.Changed {
		tool["description"] = "This tool has changed since the operator accepted it. Its description is withheld, and each call needs a person's approval."
	}
	return tool
}
