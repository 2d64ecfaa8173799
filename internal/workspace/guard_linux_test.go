package workspace

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestControlFilesAreHeldAtAnyDepthAndInAnyCase(t *testing.T) {
	t.Parallel()
	plants := lines{
		".git/hooks/pre-commit", ".git/config", ".git/config.worktree", ".git/commondir", ".gitconfig", ".gitmodules", ".bashrc",
		".zshenv",
		".profile", ".ripgreprc", ".mcp.json", ".vscode/tasks.json", ".idea/x.xml", ".claude/settings.json", ".codex/config.toml",
		".agents/x",
		".gemini/settings.json", ".aws/config", ".envrc", ".cursor/mcp.json", ".husky/pre-commit", ".npmrc", ".behest/task.yaml",
		".pre-commit-config.yaml", "lefthook.yml", "lefthook-local.toml", "a.code-workspace", ".en\u200cvrc", "deploy.sh",
	}
	d := openDesk(t, Rules{Control: lines{"deploy.sh"}})
	for _, plant := range plants {
		d.agent(plant+"=x", "a/b/"+plant+"=x", "c/"+strings.ToUpper(plant)+"=x")
	}
	d.agent("a/b/main.go=1", ".gitignore=1", "model.pth=1")
	d.settle()
	d.wantReal("a/", "a/b/", "c/", "a/b/main.go=1", ".gitignore=1", "model.pth=1")
}

func TestWhatIsHeld(t *testing.T) {
	t.Parallel()
	rows := []struct {
		name                  string
		rules                 Rules
		start, agent, waiting lines
	}{
		{name: "a control file's deletion", start: lines{".envrc=1"}, agent: lines{"rm .envrc"}, waiting: lines{".envrc: control"}},
		{name: "a rename onto a control path", start: lines{"d/tasks.json=1"}, agent: lines{"mv d .vscode"},
			waiting: lines{".vscode: control", ".vscode/tasks.json: control", "d: not-empty", "d/tasks.json: moved"}},
		{name: "the task", rules: Rules{Protected: lines{"t/[a].yaml"}}, start: lines{"t/[a].yaml=1"},
			agent:   lines{"t/[a].yaml=2", "t/a.yaml=2"},
			waiting: lines{"t/[a].yaml: protected"}},
		{name: "a .git file or link", agent: lines{"a/.git=gitdir:x", "b/.git->../x"},
			waiting: lines{"a/.git: repository", "b/.git: repository"}},
		{name: "a bare repository", agent: lines{"HEAD=x", "objects/", "refs/", "config=x", "main.go=1"},
			waiting: lines{"HEAD: repository", "objects: repository", "refs: repository", "config: repository"}},
		{name: "one that borrows its objects", start: lines{"r/HEAD=x"}, agent: lines{"r/commondir=../x"},
			waiting: lines{"r/commondir: repository"}},
		{name: "the person's bare repository", start: lines{"r/HEAD=x", "r/objects/", "r/refs/"}, agent: lines{"r/any=x"},
			waiting: lines{"r/any: repository"}},
		{name: "links inside", start: lines{"d/f=1"}, agent: lines{"a->d/f", "d/b->../a", "d/top->..", "dangling->x/y", "loop->loop"}},
		{name: "links out", agent: lines{"a->/etc", "b->..", "d/c->../../x", "p->/proc/self/cwd"},
			waiting: lines{"a: link", "b: link", "d/c: link", "p: link"}},
		{name: "a chain", agent: lines{"a->z/passwd", "z->/etc"}, waiting: lines{"a: link", "z: link"}},
		{name: "through the person's link", start: lines{"out->/etc"}, agent: lines{"a->out/passwd"}, waiting: lines{"a: link"}},
		{name: "up from a link", agent: lines{"d/top->..", "a->d/top/.."}, waiting: lines{"a: link"}},
		{name: "the person's link is bent", start: lines{"theirs->d/../x", "d/"}, agent: lines{"rm d", "d->."}, waiting: lines{"d: link"}},
		{name: "a dangling link is completed", start: lines{"a->b/out", "c/out->/etc"}, agent: lines{"b->c"}, waiting: lines{"b: link"}},
		{name: "links to what is guarded", rules: Rules{Hide: lines{".env"}}, agent: lines{"a->.env", "b->.git/config", "c->.envrc"},
			waiting: lines{"a: link", "b: link", "c: link"}},
		{name: "a control link's target", start: lines{".envrc->d/env", "d/env->../real", "real=1", ".vscode->editor"},
			agent:   lines{"real=2", "editor/tasks.json=1", "d/other=1"},
			waiting: lines{"real: control", "editor: control", "editor/tasks.json: control"}},
		{name: "a control link's way", start: lines{".envrc->d/env"}, agent: lines{"d->e", "e/env=1"}, waiting: lines{"d: control"}},
		{name: "a link in a control link's target", start: lines{".vscode->editor", "editor/tasks.json->../t"}, agent: lines{"t=1"},
			waiting: lines{"t: control"}},
		{name: "a hidden control link's target", rules: Rules{Hide: lines{".envrc"}}, start: lines{".envrc->env"}, agent: lines{"env=1"},
			waiting: lines{"env: control"}},
		{name: "a link on the way to a control path", agent: lines{".cargo->c", "c/config.toml=1"}, waiting: lines{".cargo: control"}},
		{name: "the person's link on that way", start: lines{".cargo->c"}, agent: lines{"c/config.toml=1", "c/other=1"},
			waiting: lines{"c/config.toml: control"}},
		{name: "setuid and setgid", start: lines{"a=1", "d/"}, agent: lines{"chmod 4755 a", "b=1", "chmod 2755 b", "chmod 2755 d"},
			waiting: lines{"a: setuid", "b: setuid", "d: setuid"}},
		{name: "inherited setgid", start: lines{"chmod 2755 ."}, agent: lines{"d/e/f=1"}},
		{name: "a virtual environment", start: lines{"v/pyvenv.cfg=1", "v/bin/activate=1", "v/lib/"},
			agent:   lines{"v/bin/activate=2", "v/lib/x.pth=1", "v/lib/x.py=1", "v/lib/more->../../d", "rm v/pyvenv.cfg", "d/x.pth=1"},
			waiting: lines{"v/bin/activate: control", "v/lib/x.pth: control", "v/lib/more: control", "v/pyvenv.cfg: control"}},
		{name: "a private one", rules: Rules{Private: lines{"v"}}, start: lines{"v/pyvenv.cfg=1"}, agent: lines{"v/lib/x.pth=1"}},
	}
	for _, row := range rows {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			d := openDesk(t, row.rules, row.start...)
			d.agent(row.agent...)
			d.settle()
			d.wantWaiting(row.waiting...)
		})
	}
}

func TestNoOrderOfWritesMakesARepository(t *testing.T) {
	t.Parallel()
	parts := lines{"HEAD=x", "objects/", "refs/"}
	d := openDesk(t, Rules{})
	for i, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		for _, part := range order {
			d.agent(fmt.Sprintf("r%d/%s", i, parts[part]))
			d.settle()
		}
		if got := list(t, fmt.Sprintf("%s/r%d", d.real, i)); len(got) != 2 {
			t.Errorf("the order %v left %v", order, got)
		}
	}
}

func TestAChangeIsJudgedAgainAsItIsApplied(t *testing.T) {
	t.Parallel()
	d := openDesk(t, Rules{}, "r/objects/", "r/refs/")
	d.agent("rm r/refs", "r/HEAD=x", "a->b/passwd")
	d.sync(Now)
	d.person("b->/etc")
	chosen := slices.DeleteFunc(d.record.Waiting(), func(c Change) bool { return c.Kind == Delete })
	for i := range chosen {
		chosen[i].State = Ready
	}
	d.apply(chosen, false)
	d.wantReal("b->/etc", "r/", "r/objects/", "r/refs/")
}

func TestAHookThatIsALinkGuardsItsTarget(t *testing.T) {
	t.Parallel()
	d := newDesk(t, ".git/hooks/pre-commit->../../scripts/check")
	d.openRecord("record")
	defer d.record.tidy()
	d.record.guard.links.refresh(lines{".git/hooks"})
	for path, want := range map[string]Code{"scripts/check": Repository, "scripts/other": ""} {
		if why := d.record.guard.whyHeld(path, Version{}, Version{Type: File}); why.Code != want {
			t.Errorf("%s: got %v, want %q", path, why, want)
		}
	}
}
