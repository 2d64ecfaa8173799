package load

import (
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"

	"behest/internal/kernel/expr"
	"behest/internal/record/act"
)

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (g *grants) sandbox(n *node, keys ...string) *act.Sandbox {
	if !g.object(n, append(keys, "read", "write", "memory", "disk", "processes")...) {
		return nil
	}
	s := &act.Sandbox{Read: g.folders(n.get("read")), Write: g.folders(n.get("write")), Env: map[string]string{},
		Memory: g.size(n.get("memory")), Disk: g.size(n.get("disk")), Processes: g.count(n.get("processes"), 1, 100_000)}
	for _, variable := range g.pairs(n.get("env")) {
		if filled := g.fill(variable); filled != nil {
			s.Env[variable.name] = g.setting(filled)
		}
		if !variableName.MatchString(variable.name) || strings.HasPrefix(variable.name, "BEHEST_") {
			g.fail(variable, "use letters, digits and _, and do not begin with BEHEST_", "%q cannot be the name of a variable", variable.name)
		} else if strings.Contains(expr.AsText(variable.v), "credential://") {
			g.fail(variable, "reach that system through a connector", "no credential enters a sandbox")
		}
	}
	return s
}

// size reads a number of bytes, with a unit so that nobody has to guess it.
func (r *reader) size(n *node) int64 {
	if n == nil {
		return 0
	}
	text, _ := n.v.(string)
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes < 1<<20 || bytes > 1<<50 || strings.Contains(text, ",") {
		r.wrong(n, "a size of 1 MiB or more", "512MiB or 4GB")
	}
	return int64(bytes)
}

// command reads a program and its arguments. No shell splits them, so they are a list.
func (g *grants) command(n *node) (words []string) {
	for _, word := range g.several(n) {
		if words = append(words, g.setting(word)); strings.Contains(words[len(words)-1], "${{") {
			g.fail(word, "give it as an input, which the program reads from its envelope", "nothing is filled into a command")
		}
	}
	if n != nil && (len(words) == 0 || n.items == nil && strings.Contains(words[0], " ")) {
		g.wrong(n, "a list of words", "[python3, -u]")
	}
	return words
}

func (g *grants) upstreamSandbox(mcp *node) *act.Sandbox {
	s := g.sandbox(mcp.get("sandbox"))
	for _, arg := range g.list(mcp.get("args")) {
		if s != nil && strings.Contains(g.setting(arg), "credential://") {
			g.fail(arg, "give it in env", "a command line can be read from outside the sandbox, so it cannot hold a credential")
		}
	}
	return s
}
