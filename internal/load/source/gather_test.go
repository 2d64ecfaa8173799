package source_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"behest/internal/load/source"
)

// folder writes files into a new folder, and gives the one named main.yaml.
func folder(t *testing.T, files map[string]string) source.File {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return source.File{Path: filepath.Join(dir, "main.yaml"), Text: []byte(files["main.yaml"])}
}

func relative(to source.File, paths []string) string {
	var names []string
	for _, path := range paths {
		name, _ := filepath.Rel(filepath.Dir(to.Path), path)
		names = append(names, filepath.ToSlash(name))
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), " ")
}

func TestGather(t *testing.T) {
	for name, c := range map[string]struct {
		files          map[string]string
		found, missing string
	}{
		"a program in a file of Acts starts at the task": {
			files: map[string]string{"main.yaml": "use: acts/*.yaml", "acts/a.yaml": "program: {file: a.py}", "a.py": "1", "acts/a.py": "2"},
			found: "a.py acts/a.yaml",
		},
		"a child's files start at the child": {
			files: map[string]string{
				"main.yaml":      "steps: {group: {steps: {a: {task: sub/child.yaml}}}}",
				"sub/child.yaml": "steps: {a: {program: {file: a.py}}}",
				"sub/a.py":       "1",
			},
			found: "sub/a.py sub/child.yaml",
		},
		"tasks that start each other": {
			files: map[string]string{"main.yaml": "steps: {a: {task: b.yaml}}", "b.yaml": "steps: {a: {task: main.yaml}}"},
			found: "b.yaml main.yaml",
		},
		"a connector's files, of which one is a folder": {
			files: map[string]string{
				"main.yaml": "connectors: {a: {http: {openapi: api.json}, shared_signals: {jwks_file: keys}}}",
				"api.json":  "{}",
				"keys/one":  "{}",
			},
			found:   "api.json",
			missing: "keys",
		},
		"a file that is not there": {files: map[string]string{"main.yaml": "steps: {a: {task: gone.yaml}}"}, missing: "gone.yaml"},
		"a file that is not YAML":  {files: map[string]string{"main.yaml": "steps: {"}},
	} {
		t.Run(name, func(t *testing.T) {
			file := folder(t, c.files)
			wanted, err := file.Gather()
			if err != nil {
				t.Fatal(err)
			}
			found := relative(file, slices.Collect(maps.Keys(file.Others)))
			missing := relative(file, slices.DeleteFunc(wanted, func(path string) bool { return file.Others[path] != nil }))
			if found != c.found || missing != c.missing {
				t.Errorf("it found %q and missed %q, want %q and %q", found, missing, c.found, c.missing)
			}
		})
	}
}

func TestTooManyFilesAreRefused(t *testing.T) {
	files := map[string]string{"main.yaml": "use: acts/*.yaml"}
	for i := range 201 {
		files[fmt.Sprintf("acts/%d.yaml", i)] = "compute: 1"
	}
	file := folder(t, files)
	_, err := file.Gather()
	if err == nil || !strings.Contains(err.Error(), "more than 200 files") {
		t.Errorf("got %v", err)
	}
}

func TestAFleetComparesWhatAFileSaysToAllItsNodes(t *testing.T) {
	shared := func(path, text string) string { return source.File{Path: path, Text: []byte(text)}.Shared() }
	want := shared("/a/behest.yaml", "hold: 1s\nlisten: 127.0.0.1:1")
	if shared("/b/behest.yaml", "{drain: 5s, hold: 1s}") != want {
		t.Error("the layout, the folder or a node's own key counts")
	}
	if shared("/a/behest.yaml", "hold: 2s") == want {
		t.Error("a key for the whole fleet does not count")
	}
	if got := shared("/a/behest.yaml", "listen: 127.0.0.1:1"); got != "" {
		t.Errorf("a file with only a node's keys gives %q", got)
	}
}
