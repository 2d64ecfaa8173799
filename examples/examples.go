// Package examples carries the examples inside the binary, for `behest init --example`.
package examples

import (
	"embed"
	"io/fs"
	"path"
	"strings"

	"github.com/rogpeppe/go-internal/txtar"
)

// The orders that someone's run left in invoices/outbox must stay out.
//
//go:embed invoices/*.yaml invoices/*.csv invoices/inbox invoices/outbox/.gitignore support coding-agent trip
var folders embed.FS

// Go embeds nothing of another module, which trip/oauth is. `make examples` writes this copy of it.
//
//go:embed trip-oauth.txtar
var tripOAuth []byte

// Example is one folder.
type Example struct {
	Name string
	// Needs is what it takes to run beyond the binary, and Next how to begin once in its folder.
	Needs, Next string
}

const readme = "follow README.md"

// All lists them, the simplest first.
var All = []Example{
	{"invoices", "nothing else", "behest run task.yaml"},
	{"support", "Go, to run its stand-in shop and model, and curl", readme},
	{"coding-agent", "Linux with bubblewrap, git, Node, Claude Code or Codex, and a key for its model", readme},
	{"trip", "Go, Python 3.11 and micromamba, to install and run its mail, calendar and OAuth servers", readme},
}

// Files gives the example's files, by their paths in its folder.
func (e Example) Files() (map[string][]byte, error) {
	files := map[string][]byte{}
	err := fs.WalkDir(folders, e.Name, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if path.Ext(file) == ".go" {
			// Outside the checkout, its stand-ins need a module of their own.
			files["go.mod"] = []byte("module " + e.Name + "\n\ngo 1.26\n")
		}
		text, err := folders.ReadFile(file)
		if err != nil {
			return err
		}
		files[strings.TrimPrefix(file, e.Name+"/")] = text
		return nil
	})
	if err != nil {
		return nil, err
	}
	if e.Name == "trip" {
		for _, file := range txtar.Parse(tripOAuth).Files {
			files[file.Name] = file.Data
		}
	}
	return files, nil
}
