package importer

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"behest/internal/load/config"
	"behest/internal/load/source"
	"behest/internal/load/syntax"
)

func place(dir string) Place {
	env := map[string]string{"SET_TOKEN": "swordfish-two", "PLAIN": "plain"}
	return Place{Dir: dir, UserHome: "/home/u", Getenv: func(name string) string { return env[name] }}
}

func operator(t *testing.T, text string) *config.Config {
	t.Helper()
	config, err := config.Load(source.File{Path: "/h/behest.yaml", Text: []byte(text)}, "")
	if err != nil {
		t.Fatalf("%v, in\n%s", err, text)
	}
	return config
}

func plan(t *testing.T, dir, name, file, config string, credentials ...string) (*Plan, string) {
	t.Helper()
	source, err := Read(filepath.Join(dir, name), []byte(file), place(dir))
	if err != nil {
		t.Fatal(err)
	}
	p := source.Plan(operator(t, config), credentials, "http://127.0.0.1:7420")
	text, err := p.Insert(config)
	if err != nil {
		t.Fatal(err)
	}
	return p, text
}

// outcome is a line for each server as behest.yaml then has it, with a secret as <value> and one to be set as <?>.
func outcome(t *testing.T, dir, name, file string) string {
	t.Helper()
	p, text := plan(t, dir, name, file, StarterConfig)
	var lines []string
	for _, c := range p.Connectors {
		if c.State != Added {
			lines = append(lines, c.Problem)
			continue
		}
		m := operator(t, text).Connectors[c.Name].MCP
		line := fmt.Sprint(c.Name, ": ", m.Command+m.URL, " ", m.Args, " ", m.Env, "", m.Headers)
		lines = append(lines, strings.TrimSpace(strings.NewReplacer("map[]", "", " []", "", "map", "", dir, "DIR").Replace(line)))
	}
	return references.ReplaceAllStringFunc(strings.Join(lines, "\n"), func(ref string) string {
		for _, c := range p.Credentials {
			if reference+c.Name == ref {
				return "<" + c.Secret + strings.Repeat("?", min(1, len(c.Wanted))) + ">"
			}
		}
		return ref
	})
}

func TestEachClientsFileHoweverItIsSaved(t *testing.T) {
	for name, want := range map[string]string{
		"claude.json": "my-tracker: tracker-mcp [--api-key=<swordfish-one> --root /home/u/notes] [PORT:8080 REGION:eu-west-1 TRACKER_TOKEN:<swordfish-two>]\n" +
			"remote: http://127.0.0.1:1/mcp [Authorization:Bearer <?>]\nit is disabled",
		"vscode.json": "memory-mcp: db-mcp [postgres://app:<?>@127.0.0.1/shop DIR/data]",
		"codex.toml": "docs: DIR/bin/docs-mcp [--stdio] [LOG_LEVEL:debug PLAIN:plain SET_TOKEN:<swordfish-two>]\n" +
			"remote: http://127.0.0.1:1/mcp [Authorization:Bearer <swordfish-two> X-Api-Key:<?> X-Region:eu-west-1]\nit is disabled",
	} {
		file, _ := os.ReadFile(filepath.Join("testdata", name))
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(file)
		for _, saved := range []string{string(file), "\ufeff" + strings.ReplaceAll(string(file), "\n", "\r\n"), string(wide)} {
			if got := outcome(t, t.TempDir(), name, saved); got != want {
				t.Errorf("%s gives\n%s\nwant\n%s", name, got, want)
			}
		}
	}
}

func TestShapes(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{".env": "# keys\nexport API_KEY='swordfish'\nMODE=a\n", "my tool": ""} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for file, want := range map[string]string{
		"// mine\n\"a\": {\"command\": \"x\",}, // last":                                                    "a: x",
		`"mcpServers": {"_comment": "mine", "Café": {"command": "x"}}`:                                      "cafe: x",
		`"a": {"url": "http://127.0.0.1:1", "headers": {"A": null, "Authorization": " Bearer swordfish "}}`: "a: http://127.0.0.1:1 [Authorization:Bearer <swordfish>]",
		`{"command": "x"}`: "snippet: x",
		`{"mcp": {"servers": {"日本": {"command": "x", "env": {"A": null}}}}}`:                  "server: x",
		`"a": {"command": "MODE=b x -y 'two words' --token swordfish"}`:                       "a: x [-y two words --token <swordfish>] [MODE:b]",
		`"a": {"command": "./my tool", "args": "-v ${userHome}"}`:                             "a: DIR/my tool [-v /home/u]",
		`"a": {"command": "C:\\Program Files\\x.exe"}`:                                        `a: C:\Program Files\x.exe`,
		`"a": {"command": "x", "envFile": ".env", "env": {"MODE": "${env:PLAIN}"}}`:           "a: x [API_KEY:<swordfish> MODE:plain]",
		`"a": {"command": "x", "args": ["Authorization:${H}"], "env": {"H": "y"}}`:            "a: x [Authorization:${H}] [H:y]",
		`"a": {"command": "x", "args": ["${UNSET}_x"]}`:                                       "a: x [<?>]",
		`"a": {"url": "http://127.0.0.1:${UNSET}/mcp"}`:                                       "a: <?>",
		`"A": {"command": "x"},` + "\n" + `"a": {"command": "y"}`:                             "a: x\na-2: y",
		`"a": {"command": "/opt/behest", "args": ["mcp", "run_1"]}`:                           itself,
		`"a": {"url": "http://localhost:7420/mcp"}`:                                           itself,
		`"a": {"command": "cd x && y"}`:                                                       "its command line needs a shell",
		`"a": {"command": "${UNSET}/x"}`:                                                      "its command, cwd or envFile holds",
		`"a": {"command": "x", "args": ["${command:pick}"]}`:                                  "only the client can",
		`"a": {"command": "x", "env": {"PASSWORD": "abc"}}`:                                   "the secret in its PASSWORD is shorter",
		`"a": {"command": "x", "env": {"A": "credential://bank"}}`:                            "it holds credential://",
		`"a": {"command": "x", "args": ["credential:${/}${/}bank"]}`:                          "it holds credential://",
		`"a": {"command": "x", "sandboxEnabled": true}`:                                       "the client runs it in a sandbox",
		`"projects": {".": {"mcpServers": {"a": {"command": "./x"}}}}`:                        "a: DIR/x",
		`"projects": {"gone": {"mcpServers": {"a": {"command": "x"}}}}`:                       "the folder that it runs in does not exist",
		`"mcpServers": {"a": {}}, "projects": {"` + dir + `": {"disabledMcpServers": ["a"]}}`: "it is disabled",
	} {
		got := outcome(t, dir, "snippet.json", file)
		if added := regexp.MustCompile(`^\w+: `).MatchString(want); added && got != want || !strings.HasPrefix(got, want) {
			t.Errorf("%s gives\n%s\nwant\n%s", file, got, want)
		}
	}
}

func TestBadInputNamesItsLineAndNoValue(t *testing.T) {
	for file, line := range map[string]int{
		"":                                       1,
		"[]":                                     1,
		"{\"mcpServers\": {\n\"a\": swordfish}}": 2,
		"{\"mcpServers\": {\n\"a\": \"swordfish\"}}":                         2,
		"\"a\": {\"command\": \"x\",\n\n\"env\": [\"K=swordfish\"]}":         3,
		"\"a\": {\"command\": \"x\",\n\"disabled\": \"swordfish\"}":          2,
		"{\n\"swordfish\xe9\": 1}":                                           2,
		"[mcp_servers.a]\ncommand = swordfish":                               2,
		"[mcp_servers.a]\ncommand = 'x'\n\nenv = ['swordfish']":              4,
		"[mcp_servers.a]\ncommand = 'x'\n[mcp_servers.a]\nurl = 'swordfish'": 3,
	} {
		_, err := Read("/x/mcp.json", []byte(file), place("/"))
		if problems, _ := errors.AsType[syntax.Problems](err); len(problems) != 1 || problems[0].Line != line || strings.Contains(err.Error(), "swordfish") {
			t.Errorf("%q gives %v, want one problem on line %d", file, err, line)
		}
	}
}
