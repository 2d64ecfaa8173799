package load

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	"behest/internal/kernel/expr"
	"behest/internal/record/act"
)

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
