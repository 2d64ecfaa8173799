package load

import (
	"strings"

	"behest/internal/kernel/act"
)

func (g *grants) upstreamSandbox(mcp *node) *act.Sandbox {
	s := g.sandbox(mcp.get("sandbox"))
	for _, arg := range g.list(mcp.get("args")) {
		if s != nil && strings.Contains(g.setting(arg), "credential://") {
			g.fail(arg, "give it in env", "a command line can be read from outside the sandbox, so it cannot hold a credential")
		}
	}
	return s
}
