package mcp

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/door/mcp/astool"
	"behest/internal/gate"
	"behest/internal/kernel/operation"
	"behest/internal/record/act"
)

// operation undoes [astool.Name]. A name that is no tool's is passed on for the gate to refuse.
func (d *Door) operation(v *visit, tool string) string {
	connector, short, _ := strings.Cut(tool, "_")
	plain := connector + "." + short
	set := d.Upstreams.Current()
	if short == "" || set.Config.Connectors[connector] == nil || operation.IsMethod(plain) {
		return gate.Offered + "." + tool
	}
	catalog := d.Upstreams.Catalog(v.attached, set, connector)
	if _, err := catalog.Find(plain); err == nil || catalog.SetAside[plain] != "" {
		return plain
	}
	// An upstream's texts use its own names, so git_log does for git_git_log.
	named := func(op *operation.Spec) bool { return astool.Name(op.Name) == tool || op.Name == connector+"."+tool }
	if i := slices.IndexFunc(catalog.Ops, named); i >= 0 && !operation.IsMethod(catalog.Ops[i].Name) {
		return catalog.Ops[i].Name
	}
	return plain
}

func (s *view) tools() (mcp.Result, error) {
	tools := []any{}
	set := s.Upstreams.Current()
	for _, name := range slices.Sorted(maps.Keys(s.acts)) {
		tools = append(tools, offered(s.acts[name]))
	}
	for _, connector := range s.granted.Connectors() {
		for _, op := range s.Upstreams.Catalog(s.attached, set, connector).Ops {
			if (!s.granted.Strict || s.granted.Covers(op)) && !operation.IsMethod(op.Name) && !op.Bridged {
				tools = append(tools, astool.Definition(op))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ownTools)) {
		if s.sees(name) && (name != readTool || s.mayGetBytes()) {
			tools = append(tools, ownTools[name].definition)
		}
	}
	return s.result(map[string]any{"tools": tools}, nil), nil
}

// offered is an Act as a tool.
func offered(c *act.Contract) map[string]any {
	tool := map[string]any{"name": c.Name, "description": cmp.Or(c.Does, c.Name), "inputSchema": c.Input}
	if c.Output != nil {
		tool["outputSchema"] = c.Output
	}
	return tool
}
