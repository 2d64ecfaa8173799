package importer

import (
	"fmt"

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

// Task allows the reads of the connectors that have been counted, and asks about
// their writes. It is empty if there are none. It selects by effect, so that it
// follows behest.yaml and holds no text of an upstream's.
func (p *Plan) Task() string {
	var permits string
	for _, c := range p.Connectors {
		for _, effect := range []operation.Effect{operation.Read, operation.Reversible, operation.Irreversible} {
			if c.Effects[string(effect)] == 0 && (effect != operation.Read || !c.hasMethods) {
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
