//go:build unix

package profile

import (
	"strings"
	"testing"

	"behest/internal/kernel/value"
	"behest/internal/load/config"
	"behest/internal/load/source"
	"behest/internal/server/home"
)

func TestWrongProfiles(t *testing.T) {
	c := newComputer(t)
	for text, want := range map[string]string{
		"":                                     "is not a profile",
		"comand: [claude]":                     "comand",
		"title: X":                             "needs a command",
		"command: [nowhere]\ninstall: get it":  "To install it: get it",
		"command: [claude]\nseed: {../x: y}":   "inside HOME",
		"command: [claude]\ntask: [x]":         "keys of a task",
		"command: [claude]\nmodel: {api: x}":   "anthropic or openai",
		"command: [claude]\nenv: {'a;b': c}":   "name of a variable",
		"command: [claude, '{{.Nothing}}']":    "Nothing",
		"command: [claude]\nseed: {a: '{{ x'}": "the profile mine: a:",
	} {
		c.lay("~/.behest/profiles/mine.yaml = " + text)
		plan, err := c.plan("mine")
		if err == nil {
			_, _, err = plan.Command(Connectors{}, nil)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestWhatAProjectHidesAndKeepsPrivate(t *testing.T) {
	c := newComputer(t)
	c.lay("~/shop/.env.example", "~/shop/api/.env.production", "~/shop/a[1]/Server.PEM", "~/shop/new\nline.key", "~/shop/.aws/config",
		"~/shop/node_modules/x/test.pem", "~/shop/py/pyvenv.cfg", "~/shop/py/lib/site-packages/cacert.pem", "~/shop/py/.env",
		"~/shop/rs/Cargo.toml", "~/shop/rs/member/Cargo.toml", "~/shop/rs/target/.env", "~/shop/.env.local/pyvenv.cfg")
	task := c.task()
	c.wantList("hide", task.Sandbox.Hide,
		"./.aws", "./.env", `./a\[1\]/Server.PEM`, "./api/.env.production", "./new?line.key", "./py/.env", "./rs/target/.env")
	named := builtIn[projectData]("project.yaml").Dependencies
	c.wantList("private", task.Sandbox.Private, append(named, "./.env.local", "./py", "./rs/target", "./venv")...)

	c.lay("~/shop/.env", "~/shop/main.go", "~/shop/.venv/pyvenv.cfg", "~/shop/api/node_modules/x", "~/shop/venv/pyvenv.cfg")
	if later := c.task(); later.text != task.text {
		t.Errorf("a day's work changed the task:\n%s\n%s", task.text, later.text)
	}
}

func TestWhichConnectorsServeAnAgent(t *testing.T) {
	claude, err := Load(t.TempDir(), "claude")
	if err != nil {
		t.Fatal(err)
	}
	const (
		priced  = "work: {model: {api: anthropic, name: big, key: 'credential://anthropic', price: {input: 1, output: 1, unit: USD}}}"
		gateway = "anthropic: {model: {api: anthropic, name: m, url: 'https://gateway.example/v1', choices: '*'}}"
		local   = "llm: {model: {api: anthropic, name: m, url: 'http://127.0.0.1:1/v1'}}, gpt: {model: {api: openai, name: m}}"
	)
	for _, c := range []struct{ connectors, variable, want, added string }{
		{"", "", `[["anthropic"],null,""]`, `choices: ["claude-*"]`},
		{local, "", `[["anthropic"],null,""]`, "key: credential://anthropic\n"},
		{local, "http://127.0.0.1:1/", `[["llm"],null,"m"]`, ""},
		{priced, "", `[["work"],["USD"],"big"]`, ""},
		{priced, "https://api.anthropic.com", `[["work"],["USD"],"big"]`, ""},
		// The vendor's key does not go to a gateway.
		{priced, "https://gateway.example", `[["anthropic-2"],null,""]`,
			"url: \"https://gateway.example/v1\"\n    key: credential://anthropic-2\n"},
		{gateway, "", `[["anthropic"],null,""]`, ""},
		{gateway, "https://other.example/v1", `[["anthropic-2"],null,""]`, `url: "https://other.example/v1"`},
	} {
		settings, err := config.Load(source.File{Path: "/behest.yaml", Text: []byte("connectors: {" + c.connectors + "}")}, "/home/ada")
		if err != nil {
			t.Fatal(err)
		}
		found, err := claude.Model.Connectors(settings, func(string) string { return c.variable })
		if got := value.Text([]any{found.Names, found.Units, found.Fixed}); err != nil || got != c.want {
			t.Errorf("%v: %s, %v", c, got, err)
		}
		if (found.Missing != nil) != (c.added != "") || found.Missing != nil && !strings.Contains(found.Missing.YAML, c.added) {
			t.Errorf("%v: it would add %+v", c, found.Missing)
		}
	}
	_, err = claude.Model.Connectors(&config.Config{}, func(string) string { return "https://ada:" + planted + "@gateway.example" })
	if err == nil || strings.Contains(err.Error(), planted) {
		t.Errorf("an address with a password: %v", err)
	}
}

func TestAcceptanceIsOfOneFormByOnePerson(t *testing.T) {
	c := newComputer(t)
	acceptance := func(token string) Acceptance {
		m, err := c.machine()
		c.must(err)
		task, err := m.OwnTask()
		c.must(err)
		return AcceptanceOf(home.Home(c.path("~/.behest")), token, *task)
	}
	c.lay("~/shop/.behest/task.yaml = use: ['*.acts']", "~/shop/.behest/a.acts = acts: {a: {program: {file: ../a.py}}}", "~/shop/a.py")
	for _, change := range []string{"~/shop/a.py = 2", "~/shop/.behest/b.acts = {}", "~/shop/.behest/task.yaml = use: [a.acts]"} {
		c.must(acceptance("ada").Give())
		if !acceptance("ada").Given() || acceptance("bob").Given() {
			t.Fatal("the yes is Ada's alone")
		}
		c.lay(change)
		if acceptance("ada").Given() {
			t.Errorf("the yes outlasts %s", change)
		}
	}
	c.lay("~/shop/.behest/task.yaml -> ../a.py")
	m, err := c.machine()
	c.must(err)
	if _, err := m.OwnTask(); err == nil {
		t.Error("a link is taken for the task")
	}
}
