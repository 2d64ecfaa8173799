package importer

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"behest/internal/audit/report"
	"behest/internal/kernel/operation"
)

func TestInsertKeepsWhatIsThere(t *testing.T) {
	for _, config := range []string{
		"hold: 9s # mine", "# mine\r\nhold: 9s\r\n", "  hold: 9s # mine\n", "{hold: 9s} # mine\n", "# mine\n{}\n", "{}\n# mine\n", "hold: 9s # mine\n...\n", "---\nhold: 9s # mine\n---\n",
		"connectors: {} # mine\nhold: 9s\n", "connectors:\n\n    # mine\n    erp: {mcp: {command: erp}}\nhold: 9s\n",
		"# mine\n{\"connectors\": {\"erp\": {\"mcp\": {\"command\": \"erp\"}}}, \"hold\": \"9s\"}",
	} {
		p, text := plan(t, t.TempDir(), "a.json", `{"command": "x"}`, config)
		text = p.Connectors[0].Hint(text, []report.Operation{{Op: "a.get", Hints: map[string]bool{"readOnlyHint": true}}})
		before, after := operator(t, config), operator(t, text)
		if !strings.Contains(text, "# mine") || after.Hold != before.Hold || len(after.Connectors) != len(before.Connectors)+1 || after.Traits("a.get").Effect != operation.Read {
			t.Errorf("%q became\n%s", config, text)
		}
	}
}

func TestNothingIsReplaced(t *testing.T) {
	config := "connectors:\n  a: {mcp: {command: x}}\n  b: {mcp: {command: mine, env: {K: 'credential://c-token-2'}}}\n"
	p, text := plan(t, t.TempDir(), "f.json", `"a": {"command": "x"}, "b": {"command": "x"}, "c": {"command": "x", "env": {"TOKEN": "swordfish"}}`, config, "c-token")
	if a, b := p.Connectors[0], p.Connectors[1]; a.State != Kept || b.State != Added || b.Name == "b" || len(p.Credentials) != 1 || p.Credentials[0].Name != "c-token-3" {
		t.Errorf("got %+v, %+v and %+v", a, b, p.Credentials)
	}
	if command := operator(t, text).Connectors["b"].MCP.Command; command != "mine" {
		t.Errorf("the operator's own connector runs %s", command)
	}
	if hinted := p.Connectors[0].Hint(text, []report.Operation{{Op: "a.get", Hints: map[string]bool{"readOnlyHint": true}}}); hinted != text {
		t.Errorf("the operator's own connector was given hints:\n%s", hinted)
	}
}

func TestHints(t *testing.T) {
	p, text := plan(t, t.TempDir(), "a.json", `{"command": "x", "disabled_tools": ["off"]}`, StarterConfig)
	read := map[string]bool{"readOnlyHint": true}
	config := operator(t, p.Connectors[0].Hint(text, []report.Operation{{Op: "a.get", Hints: read}, {Op: "a.off", Hints: read}, {Op: "a.*", Hints: read},
		{Op: "a.add", Hints: map[string]bool{"destructiveHint": false}}, {Op: "a.silent"}}))
	for op, want := range map[string]operation.Effect{"get": operation.Read, "add": operation.Reversible, "off": operation.Irreversible, "silent": operation.Irreversible, "later": ""} {
		if got := config.Traits("a." + op).Effect; got != want {
			t.Errorf("%s is %q, want %q", op, got, want)
		}
	}
	// Resources and prompts are no tools, and still need the permit to read.
	c := p.Connectors[0]
	c.Count([]report.Operation{
		{Op: "a.add", Effect: operation.Reversible},
		{Op: "a." + operation.ListResources, Effect: operation.Read},
		{Op: "a." + operation.GetPrompt, Effect: operation.Read},
	})
	if fmt.Sprint(c.Effects) != "map[reversible:1]" || !strings.Contains(p.Task(), "effect: read") {
		t.Errorf("it counts %v, and its task is\n%s", c.Effects, p.Task())
	}
}

// FuzzRead holds that whatever is read gives a file that loads, and refers to no credential but its own.
func FuzzRead(f *testing.F) {
	samples, _ := filepath.Glob("testdata/*.*")
	for _, path := range samples {
		file, _ := os.ReadFile(path)
		f.Add(file, "get")
	}
	for _, tool := range []string{"<<", "a: b\n# c", "${{ x }}", "null", "007", "\u2028\ufeff\x7f", strings.Repeat("long", 300)} {
		file, _ := json.Marshal(map[string]any{tool: map[string]any{"command": "x", "args": []string{tool}, "env": map[string]string{"1": tool}}})
		f.Add(file, tool)
	}
	f.Fuzz(func(t *testing.T, file []byte, tool string) {
		if strings.Contains(string(file), "envFile") || !utf8.ValidString(tool) || tool == "" {
			t.Skip("it would open any path, or is a name that no server can give")
		}
		source, err := Read("/a.json", file, place("/"))
		if err != nil {
			return
		}
		p := source.Plan(operator(t, StarterConfig), nil, "")
		text, err := p.Insert(StarterConfig)
		if err != nil {
			t.Fatal(err)
		}
		own := map[string]bool{}
		for _, c := range p.Credentials {
			if own[c.Name] = true; len(c.Name) > 64 || c.Wanted == "" && (len(c.Secret) < minSecret || strings.Contains(c.Secret, "\x00") || !utf8.ValidString(c.Secret)) {
				t.Fatalf("the vault would refuse %+v", c)
			}
		}
		for _, found := range references.FindAllStringSubmatch(text, -1) {
			if !own[found[1]] {
				t.Fatalf("%s is not its own, in\n%s", found[0], text)
			}
		}
		for _, c := range p.Connectors {
			text = c.Hint(text, []report.Operation{{Op: c.Name + "." + tool}})
		}
		config := operator(t, text)
		for _, c := range p.Connectors {
			if c.State == Added && config.Connectors[c.Name].MCP.URL != c.mcp.URL {
				t.Fatalf("%s was not written as planned:\n%s", c.Name, text)
			}
		}
	})
}
