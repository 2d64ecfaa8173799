// Tcb prints how much of Behest's own code is trusted, as the table in docs/threat-model.md.
package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// part is some packages that are trusted alike.
type part struct {
	name, trust string
	// folders are under internal. A package belongs to the part with the longest folder that holds it.
	folders []string
	lines   int
}

func parts() []*part {
	return []*part{
		{name: "Pure", trust: "Deciding", folders: []string{"kernel", "record"}},
		{name: "The core", trust: "Everything", folders: []string{
			"store", "ledger", "secret", "auth", "load", "upstream", "gate", "run", "sandbox", "door", "server", "problem", "cache", "connector",
			"panics", "workspace",
		}},
		{name: "Read-only", trust: "Reading every run", folders: []string{"audit", "learn", "watch", "textdiff"}},
		{name: "Brokered", trust: "One connector's credentials", folders: []string{
			"connector/mcp", "connector/http", "connector/model", "connector/web", "connector/files", "connector/skim", "connector/sse",
		}},
		{name: "Commands", trust: "A person's token", folders: []string{"cli"}},
	}
}

func main() {
	counted, err := count()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("| Part | Trusted with | Folders under `internal/` | Lines |")
	fmt.Println("|---|---|---|--:|")
	for _, p := range counted {
		fmt.Printf("%s %d |\n", p.row(), p.lines)
	}
}

// row is the part's row of the table, up to its lines.
func (p *part) row() string {
	return fmt.Sprintf("| %s | %s | `%s` |", p.name, p.trust, strings.Join(p.folders, "`, `"))
}

// count goes through the files that are built into the binary for Linux. A package that is in no part is an error.
func count() ([]*part, error) {
	list := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}}|{{.Dir}}|{{join .GoFiles " "}}`, "behest/cmd/behest")
	list.Env = append(os.Environ(), "GOOS=linux", "GOARCH=amd64")
	list.Stderr = os.Stderr
	listed, err := list.Output()
	if err != nil {
		return nil, err
	}
	all := parts()
	for line := range strings.Lines(string(listed)) {
		fields := strings.Split(strings.TrimSpace(line), "|")
		name, isOurs := strings.CutPrefix(fields[0], "behest/internal/")
		if !isOurs {
			continue
		}
		p := partOf(all, name)
		if p == nil {
			return nil, fmt.Errorf("no part holds the package %s", name)
		}
		for _, file := range strings.Fields(fields[2]) {
			source, err := os.ReadFile(filepath.Join(fields[1], file))
			if err != nil {
				return nil, err
			}
			p.lines += bytes.Count(source, []byte("\n"))
		}
	}
	return all, nil
}

func partOf(all []*part, name string) *part {
	var found *part
	longest := 0
	for _, p := range all {
		for _, folder := range p.folders {
			if strings.HasPrefix(name+"/", folder+"/") && len(folder) > longest {
				found = p
				longest = len(folder)
			}
		}
	}
	return found
}
