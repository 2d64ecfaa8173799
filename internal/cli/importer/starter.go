package importer

import (
	"encoding/json"
	"fmt"
	"path"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"behest/internal/audit/report"
	"behest/internal/kernel/operation"
)

// StarterConfig is the operator's file of a new home.
const StarterConfig = `# The operator's file: what Behest can reach, and the rules over every task.
# An edit takes effect at once, and a bad one changes nothing.
# The connectors files, web and memory are built in. To add MCP servers, run
# "behest init --from FILE" on your client's configuration.

hold: 45s # how long a call waits for you before it answers "waiting"
`

// StarterTask needs only what is built in.
const StarterTask = `# A task is a purpose and a grant. This one has steps, so "behest run" carries it out.
# Without steps and output, "behest open" hands the same grant to an agent.
purpose: List the files in this folder
expires: 1h
permits: # a call that fits none of these waits for your answer
  - {op: files.list, args: {path: {under: .}, glob: {optional: true}}}
steps:
  folder: {call: {op: files.list, args: {path: .}}}
output:
  files: "${{ steps.folder.entries.map(entry, entry.name) }}"
`

// startProblem says why a connector's server did not start, if that is all that its list of operations holds.
func (c *Connector) startProblem(ops []report.Operation) string {
	if len(ops) == 1 && ops[0].Op == c.Name+".*" {
		return ops[0].Problem
	}
	return ""
}

// Count takes note of the operations that a connector has, or of why it has none.
func (c *Connector) Count(ops []report.Operation) {
	c.Effects = map[string]int{}
	c.Problem = c.startProblem(ops)
	if c.Problem != "" {
		return
	}
	for _, op := range ops {
		covered, _ := path.Match(c.Name+".*", op.Op)
		switch {
		case op.Problem != "":
			c.Notes = append(c.Notes, op.Op+" is "+op.Problem)
		case !covered:
			c.Notes = append(c.Notes, op.Op+" has a / in its name, so each call asks until a permit names it")
		default:
			c.Effects[string(op.Effect)]++
		}
	}
}

// Task allows the reads of the connectors that have been counted, and asks about
// their writes. It is empty if there are none. It selects by effect, so that it
// follows behest.yaml and holds no text of an upstream's.
func (p *Plan) Task() string {
	var permits string
	for _, c := range p.Connectors {
		for _, effect := range []operation.Effect{operation.Read, operation.Reversible, operation.Irreversible} {
			if c.Effects[string(effect)] == 0 {
				continue
			}
			permits += fmt.Sprintf("  - {name: %s-%s, op: \"%[1]s.*\", effect: %[2]s", c.Name, effect)
			if effect != operation.Read {
				permits += ", ask: true"
			}
			permits += "}\n"
		}
	}
	if permits == "" {
		return ""
	}
	return `# Reads are allowed, and each write waits for your answer. behest.yaml says which is which.
purpose: Let an agent read freely, and ask before it changes anything
expires: 7d
permits:
` + permits
}

// Entry is what to paste into a client's file, to reach the run RUN through program.
func (client Client) Entry(program string, env map[string]string) string {
	server := struct {
		Type    string            `json:"type,omitempty" toml:"-"`
		Command string            `json:"command" toml:"command"`
		Args    []string          `json:"args" toml:"args"`
		Env     map[string]string `json:"env,omitempty" toml:"env,inline,omitempty"`
	}{Command: program, Args: []string{"mcp", "RUN"}, Env: env}
	keys := []string{"mcpServers"}
	switch client {
	case Codex:
		text, _ := toml.Marshal(server)
		return "[mcp_servers.behest]\n" + strings.TrimSpace(string(text))
	case VSCode:
		server.Type, keys = "stdio", []string{"servers"}
	case VSCodeSettings:
		server.Type, keys = "stdio", []string{"servers", "mcp"}
	}
	entry := map[string]any{"behest": server}
	for _, key := range keys {
		entry = map[string]any{key: entry}
	}
	text, _ := json.MarshalIndent(entry, "", "  ")
	return string(text)
}
