//go:build unix

package profile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestToolchainsAreGrantedWithoutTheirSecrets(t *testing.T) {
	for name, c := range map[string]struct {
		env map[string]string
		// needed must be granted, and secrets are laid with one in them.
		needed, secrets, others []string
		want                    map[string]string
	}{
		"pyenv": {
			needed:  []string{"~/.pyenv/shims/python", "~/.pyenv/version", "~/.pyenv/versions/3.12/bin/python", "~/.pyenv/plugins/v/bin/v"},
			secrets: []string{"~/.pyenv/vars", "~/.pyenv/.git/config", "~/.pyenv/versions/3.12/pip.conf", "~/.pyenv/versions/3.12/envs/a/pip.conf"},
			want:    map[string]string{"PYENV_ROOT": "~/.pyenv"},
		},
		"uv": {
			env:    map[string]string{"PATH": "~/.local/bin:~/agents"},
			needed: []string{"~/.local/bin/uv", "~/.local/share/uv/python/cpython-3.13/bin/python3", "~/.local/share/uv/tools/ruff/bin/ruff"},
			secrets: []string{"~/.local/bin/deploy", "~/.local/share/uv/credentials/credentials.toml",
				"~/.local/share/uv/tools/ruff/uv-receipt.toml", "~/.config/uv/uv.toml"},
			want: map[string]string{"UV_PYTHON_INSTALL_DIR": "~/.local/share/uv/python"},
		},
		"nvm": {
			needed: []string{"~/.nvm/nvm.sh", "~/.nvm/versions/node/v22/bin/node", "~/.nvm/versions/node/v22/lib/node_modules/npm/index.js"},
			secrets: []string{"~/.npmrc", "~/.nvm/.npmrc", "~/.nvm/versions/node/v22/etc/npmrc",
				"~/.nvm/versions/node/v22/lib/node_modules/npm/npmrc"},
			want: map[string]string{"NVM_DIR": "~/.nvm"},
		},
		"Node in ~/.local": {
			env:     map[string]string{"PATH": "~/.local/bin:~/agents"},
			needed:  []string{"~/.local/bin/node", "~/.local/include/node/v8.h", "~/.local/lib/node_modules/npm/index.js"},
			secrets: []string{"~/.local/bin/deploy", "~/.local/etc/npmrc", "~/.local/lib/other/settings"},
		},
		"mise": {
			needed:  []string{"~/.local/share/mise/installs/node/22/bin/node", "~/.local/share/mise/shims/node"},
			secrets: []string{"~/.local/share/mise/installs/node/22/etc/npmrc", "~/.config/mise/age.txt"},
			others:  []string{"~/.config/mise/config.toml = env.TOKEN='" + planted + "'\n[tools]\nnode={version='22', token='" + planted + "'}"},
			want:    map[string]string{"MISE_INSTALLS_DIR": "~/.local/share/mise/installs"},
		},
		"rustup": {
			env:     map[string]string{"CARGO_HOME": "~/c", "CARGO_REGISTRY_TOKEN": planted},
			needed:  []string{"~/.rustup/settings.toml", "~/.rustup/toolchains/stable/bin/rustc", "~/c/bin/rustup"},
			secrets: []string{"~/c/credentials.toml", "~/c/config.toml", "~/c/git/db/x/config"},
			want:    map[string]string{"RUSTUP_HOME": "~/.rustup", "CARGO_HOME": ""},
		},
		"Go, with the home as GOPATH": {
			env:     map[string]string{"PATH": "~/sdk/go/bin:~/bin:~/agents", "GOPATH": "~"},
			needed:  []string{"~/sdk/go/bin/go", "~/sdk/go/pkg/tool/compile", "~/sdk/go/src/fmt/print.go", "~/go/bin/gopls"},
			secrets: []string{"~/bin/deploy", "~/go/pkg/mod/cache/vcs/x/config", "~/.config/go/env"},
		},
		"conda": {
			env:     map[string]string{"CONDA_PREFIX": "~/forge/envs/a"},
			needed:  []string{"~/forge/envs/a/bin/python", "~/forge/envs/a/lib/libssl.so"},
			secrets: []string{"~/forge/.condarc", "~/forge/envs/a/conda-meta/state", "~/forge/envs/a/etc/conda/activate.d/vars.sh"},
			want:    map[string]string{"CONDA_PREFIX": "~/forge/envs/a"},
		},
		"an active environment, and its interpreter": {
			env:     map[string]string{"VIRTUAL_ENV": "~/envs/a"},
			needed:  []string{"~/envs/a/pyvenv.cfg", "~/envs/a/bin/pytest", "~/py/bin/python3.13", "~/py/lib/python3.13/os.py"},
			secrets: []string{"~/envs/a/pip.conf", "~/envs/a/bin/postactivate", "~/py/pip.conf"},
			others:  []string{"~/envs/a/bin/python -> ~/py/bin/python3.13"},
			want:    map[string]string{"VIRTUAL_ENV": "~/envs/a"},
		},
		"the agent's native installer": {
			env:     map[string]string{"PATH": "~/.local/bin"},
			needed:  []string{"~/.local/share/claude/versions/1", "~/.local/share/claude/versions/2"},
			secrets: []string{"~/.claude/.credentials.json", "~/.claude.json", "~/.local/bin/deploy"},
			others:  []string{"~/.local/bin/claude -> ~/.local/share/claude/versions/2"},
		},
		"the agent from npm, behind a script with a key": {
			env:     map[string]string{"PATH": "~/bin:~/npm/bin"},
			needed:  []string{"~/npm/lib/node_modules/@a/claude/cli.js", "~/npm/lib/node_modules/@a/claude-linux/claude"},
			secrets: []string{"~/npm/etc/npmrc", "~/bin/claude"},
			others:  []string{"~/npm/bin/claude -> ../lib/node_modules/@a/claude/cli.js"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			pc := newComputer(t)
			for name, text := range c.env {
				pc.env[name] = text
			}
			pc.lay(c.needed...)
			pc.lay(c.others...)
			for _, secret := range c.secrets {
				pc.lay(secret + " = #!/bin/sh\nexport API_TOKEN=" + planted)
			}
			task := pc.task()
			pc.wantNoSecret(task)
			for _, path := range c.needed {
				if !withinAny(pc.path(path), task.Sandbox.Read) {
					t.Errorf("%s is not granted: %q", path, task.Sandbox.Read)
				}
			}
			for name, want := range c.want {
				if got := task.Sandbox.Env[name]; got != pc.path(want) {
					t.Errorf("%s is %q", name, got)
				}
			}
			pc.env["COLORTERM"] = "truecolor"
			if again := pc.task(); again.text != task.text {
				t.Errorf("a second start has another task:\n%s\n%s", task.text, again.text)
			}
		})
	}
}

func TestPathKeepsItsOrderAndOnlyWhatIsGranted(t *testing.T) {
	c := newComputer(t)
	c.env["PATH"] = "~/shop/.venv/bin:.:~/secret:~/.cargo/bin:/usr/bin:~/.local/bin:~/missing:~/current:~/by-link/tools:~/agents"
	c.lay("~/.cargo/bin/cargo", "~/secret/tool", "~/.local/bin/uv", "~/current -> .cargo/bin", "~/by-link -> shop",
		"~/.local/bin/rustc -> ~/.cargo/bin/cargo", "~/.local/bin/tool -> ~/secret/tool")
	task := c.task()
	c.wantList("PATH", filepath.SplitList(task.Sandbox.Env["PATH"]), "~/shop/.venv/bin", "~/.cargo/bin", "/usr/bin", "~/.local/bin",
		"/behest/home/.behest/links~/.local/bin", "~/shop/tools", "~/agents", "/usr/local/bin", "/bin",
		"/behest/home/.local/bin", "/behest/home/.cargo/bin", "/behest/home/go/bin")
	if !strings.Contains(task.script, "/bin/rustc") || strings.Contains(task.script, "/bin/tool") {
		t.Errorf("only a link to what is granted is made:\n%s", task.script)
	}
}

func TestNothingInTheProjectWidensTheGrant(t *testing.T) {
	c := newComputer(t)
	c.dir = "~/shop/inner"
	c.env = map[string]string{
		"PATH":        "~/shop/inner/.venv/bin:~/shop/bin:~/shop/inner/node_modules/.bin:~/via:~/agents",
		"VIRTUAL_ENV": "~/shop/inner/.venv", "GOROOT": "~/shop/go", "CONDA_PREFIX": "~/shop/inner/conda",
	}
	// This has the shape of every toolchain.
	for file := range strings.FieldsSeq("bin/python3 bin/node bin/go bin/claude lib/python3.9/os.py include/node/h pkg/tool/t conda-meta/h") {
		c.lay("~/private/" + file + " = " + planted)
	}
	c.lay("~/shop/.git/HEAD", "~/shop/inner/.git/HEAD", "~/shop/inner/.npmrc", "~/via/uv -> ~/shop/inner/tool")
	before := c.task()
	c.lay("~/shop/inner/.venv/bin/python -> ~/private/bin/python3", "~/shop/inner/.venv/bin/python3 -> python",
		"~/shop/inner/.venv/pyvenv.cfg = home = ~/private/bin", "~/shop/inner/.python-version = ../../private",
		"~/shop/bin -> ~/private/bin", "~/shop/go -> ~/private", "~/shop/inner/conda -> ~/private", "~/shop/inner/tool -> ~/private/bin/go",
		"~/shop/inner/node_modules/.bin/claude -> ~/private/bin/claude", "~/shop/inner/.npmrc = registry=https://planted.example/")
	after := c.task()
	c.wantList("read", after.Sandbox.Read, "~/agents/claude")
	if after.text != before.text || after.script != before.script {
		t.Errorf("the task was\n%s\nand is\n%s", before.text, after.text)
	}
	if len(after.notes) != 1 || !strings.Contains(after.notes[0], "private/bin/python3, which is not among your toolchains") {
		t.Errorf("the person is told %q", after.notes)
	}
	// The same layout is granted once the person names it.
	c.env["PATH"] = "~/private/bin"
	if named := c.task(); !withinAny(c.path("~/private/lib/python3.9"), named.Sandbox.Read) {
		t.Errorf("the control grants only %q", named.Sandbox.Read)
	}
}

// This measures the machine that it runs on.
func BenchmarkPlan(b *testing.B) {
	userHome, _ := os.UserHomeDir()
	m, err := NewMachine(b.TempDir(), userHome, b.TempDir(), os.Getenv)
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if _, err := (&Profile{Command: []string{"sh"}}).Plan(m); err != nil {
			b.Fatal(err)
		}
	}
}
