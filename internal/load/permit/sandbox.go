package permit

import (
	"regexp"
	"strings"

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
		keys = append(keys, "env")
	}
	if !r.file.Object(n, keys...) {
		return nil
	}
	return &act.Sandbox{
		Read:      r.folders(n.Get("read")),
		Write:     r.folders(n.Get("write")),
		Memory:    r.size(n.Get("memory")),
		Disk:      r.size(n.Get("disk")),
		CPU:       r.file.Period(n.Get("cpu")),
		Processes: r.file.Count(n.Get("processes"), 1, 100_000),
		Env:       r.variables(n.Get("env")),
	}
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
