package load

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize"

	"behest/internal/kernel/act"
	"behest/internal/kernel/expr"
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

func (w *workflow) program(n *node, s scope) *act.Program {
	if !w.object(n, "command", "file", "script", "sha256") {
		return nil
	}
	file, script, pin := n.get("file"), n.get("script"), n.get("sha256")
	p := &act.Program{Command: w.command(n.get("command")), Name: "script"}
	switch w.programs = true; {
	case file != nil && script != nil || file == nil && script == nil && p.Command == nil:
		w.fail(n, "give a file, a script, or a command alone", "it is not plain what this program is")
	case file != nil:
		p.Name = filepath.Base(w.file(file))
		if p.File, _ = w.other(file); len(p.File) > MaxFile {
			w.fail(file, "install it in a folder that the sandbox may read, and name it in command", "a program's file may have at most %d MiB", MaxFile>>20)
		}
	case script != nil:
		if p.Script = w.template(script, s); w.text(script) != "" && !strings.Contains(w.text(script), "${{") {
			p.File, p.Script = []byte(w.text(script)), nil
		}
	}
	if first, _, _ := strings.Cut(string(p.File), "\n"); p.Command == nil && strings.HasPrefix(first, "#!") && strings.HasSuffix(first, "\r") {
		w.fail(n, "save it with LF line ends, or name its interpreter in command", "%s has Windows line ends, so its #! line names no interpreter", p.Name)
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(p.File))
	switch p.Pinned = pin != nil; {
	case pin != nil && (p.Script != nil || file == nil && script == nil):
		w.fail(pin, "remove it", "only a file, or a script with no ${{ }}, can be pinned")
	case pin != nil && p.File != nil && !strings.EqualFold(strings.TrimPrefix(expr.AsText(pin.v), "sha256:"), digest):
		w.fail(pin, "if you trust it as it is now, write sha256: "+digest, "%s is not the program that was pinned", p.Name)
	case pin == nil && file != nil:
		w.warn(file, "if you trust it, add sha256: "+digest, "%s is not pinned, so what it gives is unsigned", p.Name)
	}
	return p
}
