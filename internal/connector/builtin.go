package connector

import (
	"encoding/json"

	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
)

// MustDefine reads a built-in connector's embedded list of MCP tool definitions. It gives
// the tools, which still lack their Effect and Paths, and the schema of each one's arguments by name.
func MustDefine(embedded []byte) (tools []Tool, inputs map[string]*schema.Schema) {
	inputs = map[string]*schema.Schema{}
	for _, definition := range mustDecode[[]json.RawMessage](embedded) {
		tool := mustDecode[struct {
			Name        string
			InputSchema *schema.Schema
		}](definition)
		tools = append(tools, Tool{Name: tool.Name, Definition: definition})
		inputs[tool.Name] = tool.InputSchema
	}
	return tools, inputs
}

func mustDecode[T any](embedded []byte) T {
	var out T
	if err := value.Decode(embedded, &out); err != nil {
		panic("tools.json: " + err.Error())
	}
	return out
}
