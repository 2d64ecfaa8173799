//go:build unix

package profile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

// planted is in every secret of these tests.
const planted = "planted-Zx81Qw77Lk02Pp93"

// computer is a person's home with a project in it, and their variables. In names and texts, ~ stands for that home.
type computer struct {
	*testing.T
	home string
	dir  string
	env  map[string]string
}

func newComputer(t *testing.T) *computer {
	t.Parallel()
	c := &computer{T: t, home: filepath.Join(withoutLinks(t.TempDir()), "ada"), dir: "~/shop", env: map[string]string{"PATH": "~/agents"}}
	c.lay("~/shop/README", "~/agents/claude")
	return c
}

func (c *computer) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *computer) path(name string) string { return strings.ReplaceAll(name, "~", c.home) }

// lay makes files, each of them executable: "NAME", "NAME = TEXT" or "NAME -> TARGET".
func (c *computer) lay(files ...string) {
	c.Helper()
	for _, file := range files {
		name, target, isLink := strings.Cut(c.path(file), " -> ")
		name, text, _ := strings.Cut(name, " = ")
		c.must(os.MkdirAll(filepath.Dir(name), 0o700))
		c.must(os.RemoveAll(name))
		if isLink {
			c.must(os.Symlink(target, name))
		} else {
			c.must(os.WriteFile(name, []byte(text), 0o700))
		}
	}
}

func (c *computer) getenv(name string) string { return c.path(c.env[name]) }

func (c *computer) machine() (*Machine, error) {
	return NewMachine(c.path(c.dir), c.home, c.path("~/.behest"), c.getenv)
}

func (c *computer) plan(name string) (*Plan, error) {
	c.Helper()
	m, err := c.machine()
	c.must(err)
	p, err := Load(c.path("~/.behest/profiles"), name)
	if err != nil {
		return nil, err
	}
	return p.Plan(m)
}

// made is a task as it is written, with the command that goes with it.
type made struct {
	Sandbox struct {
		Read, Hide, Private []string
		Env                 map[string]string
	}
	text, script string
	notes        []string
}

func (c *computer) task() made {
	c.Helper()
	plan, err := c.plan("claude")
	c.must(err)
	file, err := plan.Task(c.Context(), Connectors{})
	c.must(err)
	setup, _, err := plan.Command(Connectors{}, nil)
	c.must(err)
	task := made{text: string(file.Text), script: strings.Join(setup, " "), notes: plan.Notes}
	c.must(yaml.Unmarshal(file.Text, &task))
	return task
}

// wantNoSecret looks in the task, the command and every file that is granted.
func (c *computer) wantNoSecret(task made) {
	c.Helper()
	if strings.Contains(task.text+task.script, planted) {
		c.Errorf("a secret is in\n%s\n%s", task.text, task.script)
	}
	for _, granted := range task.Sandbox.Read {
		if withoutLinks(granted) != granted {
			c.Errorf("%s has a link in it", granted)
		}
		c.must(filepath.WalkDir(granted, func(path string, entry os.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && strings.Contains(readStart(path, settingsSize), planted) {
				c.Errorf("%s grants the secret %s", granted, path)
			}
			return err
		}))
	}
}

func (c *computer) wantList(what string, got []string, want ...string) {
	c.Helper()
	for i := range want {
		want[i] = c.path(want[i])
	}
	if !slices.Equal(got, want) {
		c.Errorf("%s is\n%q, want\n%q", what, got, want)
	}
}

func TestWhichFolderIsTheProject(t *testing.T) {
	c := newComputer(t)
	c.lay("~/.git/HEAD", "~/repo/.git/HEAD", "~/repo/a/b/f", "~/repo/inner/.git", "~/repo/inner/c/f", "~/repo/empty/.git/f",
		"~/link -> ~/repo/a", "~/.behest/profiles/f")
	for dir, want := range map[string]string{
		"~/shop": "~/shop", "~/repo": "~/repo", "~/repo/a/b": "~/repo", "~/link/b": "~/repo", "~/repo/empty": "~/repo",
		"~/repo/inner/c": "~/repo/inner",
	} {
		c.dir = dir
		m, err := c.machine()
		c.must(err)
		if m.Project != c.path(want) {
			t.Errorf("the project of %s is %s", dir, m.Project)
		}
	}
	for dir, want := range map[string]string{
		"~": "your whole home", "/": "far more than a project", "~/..": "far more than a project", "~/.behest/profiles": "Behest's own home",
	} {
		c.dir = dir
		if _, err := c.machine(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("in %s: %v", dir, err)
		}
	}
}
