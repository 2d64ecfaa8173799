package importer

import (
	"encoding/json"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Entry is what to paste into a client's file, to reach the run RUN through program.
func (client Client) Entry(program string, env map[string]string) string {
	server := struct {
		Type    string            `json:"type,omitempty" toml:"-"`
		Command string            `json:"command" toml:"command"`
		Args    []string          `json:"args" toml:"args"`
		Env     map[string]string `json:"env,omitempty" toml:"env,inline,omitempty"`
	}{Command: program, Args: []string{"mcp", "RUN"}, Env: env}
	// These lead to the entry, from the inside out.
	var keys []string
	switch client {
	case Claude:
		keys = []string{"mcpServers"}
	case Codex:
		text, _ := toml.Marshal(server)
		return "[mcp_servers.behest]\n" + strings.TrimSpace(string(text))
	case VSCode:
		server.Type = "stdio"
		keys = []string{"servers"}
	case VSCodeSettings:
		server.Type = "stdio"
		keys = []string{"servers", "mcp"}
	}
	entry := map[string]any{"behest": server}
	for _, key := range keys {
		entry = map[string]any{key: entry}
	}
	text, _ := json.MarshalIndent(entry, "", "  ")
	return string(text)
}
