package task

import (
	"testing"

	"behest/internal/load/source"
)

func TestATypedPathStartsAtTheWorkingFolder(t *testing.T) {
	others := map[string][]byte{
		"/tasks/acts.yaml":  []byte(`acts: {read: {call: {op: files.read, args: {path: "${{ input.p }}"}}}}`),
		"/tasks/child.yaml": []byte(`{permits: [{op: files.read, args: {path: "${{ input.p }}"}}], steps: {again: {task: child.yaml, with: {p: x}}}}`),
	}
	cases := []struct{ name, task, typed, want string }{
		{"a sandbox's folder", `sandbox: {write: ["${{ input.x }}"]}`, ".", "/desk"},
		{"the start of one", `sandbox: {read: "${{input.x}}/src"}`, "../other", "/other"},
		{"a permit's path", `permits: [{op: files.write, args: {path: {in: ["${{ input.x }}"]}}}]`, "a.txt", "/desk/a.txt"},
		{"under, for any operation", `permits: [{op: git.log, args: {repo: {under: "${{ input.x }}"}}}]`, "repo", "/desk/repo"},
		{"a step's call", `steps: {s: {call: {op: files.move, args: {to: "${{ input.x }}"}}}}`, "b", "/desk/b"},
		{"through an Act", `{use: acts.yaml, steps: {s: {act: read, with: {p: "${{ input.x }}"}}}}`, "b", "/desk/b"},
		{"through a task", `steps: {s: {task: child.yaml, with: {p: "${{ input.x }}"}}}`, "b", "/desk/b"},
		{"an absolute path", `sandbox: {write: "${{ input.x }}"}`, "/srv", "/srv"},
		{"a later part", `sandbox: {write: "./out/${{ input.x }}"}`, "a", "a"},
		{"both", `sandbox: {read: "${{ input.x }}", write: "./out/${{ input.x }}"}`, "a", "a"},
		{"a part of a name", `sandbox: {write: "${{ input.x }}.json"}`, "a", "a"},
		{"no path", `steps: {s: {call: {op: files.write, args: {path: a, text: "${{ input.x }}"}}}}`, ".", "."},
		{"an Act's own input of that name", `acts: {a: {call: {op: files.read, args: {path: "${{ input.x }}"}}}}`, "a", "a"},
		{"a text", `{input: {x: {type: string}}, sandbox: {write: "${{ input.x }}"}}`, "a", "/desk/a"},
		{"one of a few names", `{input: {x: {type: string, enum: [dev]}}, sandbox: {write: "${{ input.x }}/out"}}`, "dev", "dev"},
		{"a number", `{input: {x: {type: integer}}, sandbox: {write: "${{ input.x }}/out"}}`, "3", "3"},
		{"a list", `{input: {x: {type: array}}, permits: [{op: files.read, args: {path: {in: "${{ input.x }}"}}}]}`, `["/a"]`, `["/a"]`},
		{"a file that is no task", `[1, 2]`, "a", "a"},
	}
	for _, c := range cases {
		file := source.File{Path: "/tasks/task.yaml", Text: []byte(c.task), Others: others}
		given := Given{Texts: map[string]string{"x": c.typed}}
		if got := given.Anchored(file, "/desk").Texts["x"]; got != c.want {
			t.Errorf("%s: %q became %q, want %q", c.name, c.typed, got, c.want)
		}
	}
}
