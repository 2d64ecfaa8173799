package mcp

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/gate"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/record/act"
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
	set := d.Upstreams.Current()
	if short == "" || set.Config.Connectors[connector] == nil || operation.IsMethod(plain) {
		return gate.Offered + "." + tool
	}
	catalog := d.Upstreams.Catalog(v.attached, set, connector)
	if _, err := catalog.Find(plain); err == nil || catalog.SetAside[plain] != "" {
		return plain
	}
	// An upstream's texts use its own names, so git_log does for git_git_log.
	named := func(op *operation.Spec) bool { return Name(op.Name) == tool || op.Name == connector+"."+tool }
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
				tools = append(tools, Definition(op))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ownTools)) {
		if s.sees(name) {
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

// Definition is the upstream's own, under Behest's name for it.
func Definition(op *operation.Spec) map[string]any {
	parsed, _ := value.Parse(op.Tool)
	tool := parsed.(map[string]any)
	tool["name"] = Name(op.Name)
	tool["inputSchema"].(map[string]any)["type"] = "object"
	// These say how the upstream may be called, not how Behest may.
	delete(tool, "execution")
	unmirror(tool["inputSchema"])
	if op.Changed {
		tool["description"] = "This tool has changed since the operator accepted it. " +
			"Its description is withheld, and each call needs a person's approval."
	}
	return tool
}

// unmirror removes a schema's requests to repeat arguments in headers.
func unmirror(schema any) {
	fields, _ := schema.(map[string]any)
	delete(fields, "x-mcp-header")
	properties, _ := fields["properties"].(map[string]any)
	for _, property := range properties {
		unmirror(property)
	}
}
