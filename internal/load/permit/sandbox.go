package permit

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/dustin/go-humanize"

	"behest/internal/kernel/expr"
	"behest/internal/load/syntax"
	"behest/internal/record/act"
)

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Sandbox reads what a confined process may use. In behest.yaml it has no env, since an MCP server has its own.
func (r *Reader) Sandbox(n *syntax.Node) *act.Sandbox {
	keys := []string{"read", "write", "memory", "disk", "cpu", "processes"}
	if r.holder != Operator {
		keys = append(keys, "env", "apply", "hide", "private", "only", "direct", "ports", "home")
	}
	if !r.file.Object(n, keys...) {
		return nil
	}
	s := &act.Sandbox{
		Read:      r.folders(n.Get("read")),
		Write:     r.folders(n.Get("write")),
		Memory:    r.size(n.Get("memory")),
		Disk:      r.size(n.Get("disk")),
		CPU:       r.file.Period(n.Get("cpu")),
		Processes: r.file.Count(n.Get("processes"), 1, 100_000),
		Env:       r.variables(n.Get("env")),
		Hide:      r.FilePatterns(n.Get("hide")),
		Private:   r.FilePatterns(n.Get("private")),
		Only:      r.FilePatterns(n.Get("only")),
		Direct:    r.folders(n.Get("direct")),
		Ports:     r.ports(n.Get("ports")),
	}
	if r.file.Choice(n.Get("apply"), "auto", act.ApplyAsk) == act.ApplyAsk {
		s.Apply = act.ApplyAsk
	}
	if r.file.Choice(n.Get("home"), "fresh", act.HomeProject) == act.HomeProject {
		s.Home = act.HomeProject
	}
	r.checkCopies(n, s)
	return s
}

// checkCopies refuses keys that could not do what they say, and warns of those that pass no gate.
func (r *Reader) checkCopies(n *syntax.Node, s *act.Sandbox) {
	for _, key := range []string{"apply", "hide", "private", "only"} {
		if n.Has(key) && !n.Has("write") {
			r.file.Fail(n.Get(key), "add `write`, or remove it", "%s is about the copies of `write` folders, and there are none", key)
		}
	}
	if only := n.Get("only"); only.IsList() && len(r.file.List(only)) == 0 {
		r.file.Fail(only, "to hold every change, write `apply: ask`", "only names nothing")
	}
	for _, folder := range s.Direct {
		if slices.Contains(s.Write, folder) {
			r.file.Fail(n.Get("direct"), "name it once", "%s is under both write and direct", folder)
		}
		r.file.Warn(n.Get("direct"), "use `write`, unless it holds sockets or is too large to copy",
			"what is done in %s is not checked or recorded, cannot be undone, and may run under your account later", folder)
	}
	if len(s.Ports) > 0 {
		r.file.Warn(n.Get("ports"), "leave it out unless you need to see the agent's server",
			"a page that the agent serves can send anything out through your browser, unrecorded")
	}
}

// FilePatterns reads patterns for the paths inside a folder.
func (r *Reader) FilePatterns(n *syntax.Node) []string {
	var patterns []string
	for _, item := range r.file.Several(n) {
		filled := r.file.Fill(item)
		if filled == nil {
			continue
		}
		written := r.file.Text(filled)
		pattern := strings.TrimRight(written, "/")
		switch {
		case strings.HasPrefix(written, "/"), strings.HasPrefix(written, "~/"), slices.Contains(strings.Split(pattern, "/"), ".."):
			r.file.Fail(item, "write it as seen from inside the folder, such as src/** or .env", "%q is not inside a `write` folder", written)
		case pattern == "" || pattern == "." || strings.HasPrefix(pattern, "!") || !doublestar.ValidatePattern(pattern):
			r.file.Wrong(filled, "a pattern for paths", `.env or "**/*.pem"`)
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}

func (r *Reader) ports(n *syntax.Node) []int {
	var ports []int
	for _, item := range r.file.Several(n) {
		filled := r.file.Fill(item)
		if filled == nil {
			continue
		}
		port := r.file.Count(filled, 1024, 65535)
		if !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	return ports
}

func (r *Reader) variables(n *syntax.Node) map[string]string {
	env := map[string]string{}
	for _, variable := range r.file.Pairs(n) {
		if filled := r.file.Fill(variable); filled != nil {
			env[variable.Name] = r.file.Scalar(filled)
		}
		switch {
		case !variableName.MatchString(variable.Name) || strings.HasPrefix(variable.Name, "BEHEST_"):
			r.file.Fail(variable, "use letters, digits and _, and do not begin with BEHEST_",
				"%q cannot be the name of a variable", variable.Name)
		case strings.Contains(expr.AsText(variable.Value), "credential://"):
			r.file.Fail(variable, "reach that system through a connector", "no credential enters a sandbox")
		}
	}
	return env
}

// size reads a number of bytes, with a unit so that nobody has to guess it.
func (r *Reader) size(n *syntax.Node) int64 {
	if n == nil {
		return 0
	}
	text, _ := n.Value.(string)
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes < 1<<20 || bytes > 1<<50 || strings.Contains(text, ",") {
		r.file.Wrong(n, "a size of 1 MiB or more", "512MiB or 4GB")
	}
	return int64(bytes)
}
