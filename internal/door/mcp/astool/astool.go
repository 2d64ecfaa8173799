// Package astool says how an operation looks to a model, as an MCP tool: its [Name] and its [Definition].
// It is apart from the door so that replay can use it, and so it must stay free of I/O.
package astool

import (
	"regexp"
	"strings"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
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
