package task

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	"behest/internal/kernel/expr"
	"behest/internal/load/syntax"
	"behest/internal/record/act"
)

func (w *workflow) program(n *syntax.Node, s syntax.Scope) *act.Program {
	if !w.Object(n, "command", "file", "script", "sha256") {
		return nil
	}
	w.hasProgram = true
	file, script := n.Get("file"), n.Get("script")
	p := &act.Program{Command: w.command(n.Get("command")), Name: "script"}
	switch {
	case file != nil && script != nil, file == nil && script == nil && p.Command == nil:
		w.Fail(n, "give a file, a script, or a command alone", "it is not plain what this program is")
	case file != nil:
		p.Name = filepath.Base(w.Path(file))
		p.File, _ = w.Referenced(file)
		if len(p.File) > syntax.MaxFile {
			w.Fail(file, "install it in a folder that the sandbox may read, and name it in command",
				"a program's file may have at most %d MiB", syntax.MaxFile>>20)
		}
	case script != nil:
		p.Script = w.Template(script, s)
		// A script into which nothing is filled is kept as a file, so that it can be pinned.
		text := w.Text(script)
		if text != "" && !strings.Contains(text, "${{") {
			p.File = []byte(text)
			p.Script = nil
		}
	}
	first, _, _ := strings.Cut(string(p.File), "\n")
	if p.Command == nil && strings.HasPrefix(first, "#!") && strings.HasSuffix(first, "\r") {
		w.Fail(n, "save it with LF line ends, or name its interpreter in command",
			"%s has Windows line ends, so its #! line names no interpreter", p.Name)
	}
	p.Pinned = n.Has("sha256")
	w.checkPin(n, p)
	return p
}

// checkPin compares a program with its sha256, or warns that it has none.
func (w *workflow) checkPin(n *syntax.Node, p *act.Program) {
	pin := n.Get("sha256")
	digest := fmt.Sprintf("%x", sha256.Sum256(p.File))
	switch {
	case pin == nil && n.Has("file"):
		w.Warn(n.Get("file"), "if you trust it, add sha256: "+digest, "%s is not pinned, so what it gives is unsigned", p.Name)
	case pin == nil:
	case p.Script != nil || !n.Has("file", "script"):
		w.Fail(pin, "remove it", "only a file, or a script with no ${{ }}, can be pinned")
	case p.File != nil && !strings.EqualFold(strings.TrimPrefix(expr.AsText(pin.Value), "sha256:"), digest):
		w.Fail(pin, "if you trust it as it is now, write sha256: "+digest, "%s is not the program that was pinned", p.Name)
	}
}

// command reads a program and its arguments. No shell splits them, so they are a list.
func (r *reader) command(n *syntax.Node) []string {
	if n == nil {
		return nil
	}
	var words []string
	for _, item := range r.Several(n) {
		word := r.Scalar(item)
		if strings.Contains(word, "${{") {
			r.Fail(item, "give it as an input, which the program reads from its envelope", "nothing is filled into a command")
		}
		words = append(words, word)
	}
	if len(words) == 0 || !n.IsList() && strings.Contains(words[0], " ") {
		r.Wrong(n, "a list of words", "[python3, -u]")
	}
	return words
}
