//go:build real && linux

package workspace

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"behest/internal/sandbox"
	"behest/internal/workspace/repo"
)

// newRepository is a desk on a disk, whose real folder is a repository in which the person has run a script.
func newRepository(t testing.TB, script string) *desk {
	d := deskAt(t, t.TempDir())
	must(t, os.Mkdir(d.real, 0o755))
	t.Cleanup(d.close)
	d.outside("git init -qb main; git config user.name Pat; git config user.email pat@example.com; git config gc.auto 0\n" + script)
	return d
}

func (d *desk) outside(script string) string {
	d.t.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = d.real
	cmd.Env = []string{"PATH=" + sandbox.DefaultPath}
	out, err := cmd.CombinedOutput()
	if err != nil {
		d.t.Fatalf("the person's %q: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (d *desk) inside(script string) string {
	d.t.Helper()
	var out strings.Builder
	spec := sandbox.Spec{Command: []string{"bash", "-ec", script + " 2>&1"}, Dir: d.real, Stdout: &out, Stderr: os.Stderr}
	for _, m := range d.copy.Mounts() {
		spec.Mounts = append(spec.Mounts, sandbox.Mount(m))
	}
	code, err := sandbox.Run(d.t.Context(), spec)
	if err != nil || code != 0 {
		d.t.Fatalf("the agent's %q: %d %v\n%s", script, code, err, &out)
	}
	return strings.TrimSpace(out.String())
}

const (
	firstCommit = "mkdir dir; echo 1 >a; echo 1 >dir/b; touch -d @1500000000 a dir/b; git add .; git commit -qm first\n"
	gitState    = "git log --format=%s; git status --short --branch"
)

func TestRealFilesAndCommitsGoBothWays(t *testing.T) {
	t.Parallel()
	d := newRepository(t, firstCommit)
	d.open("run_1", false)
	same(t, "files whose stat data does not fit", strings.Fields(d.inside("git diff-files --name-only")))
	d.inside("git switch -qc topic; git mv dir moved; git commit -qm moved; echo 2 >a")
	// A Quiet look takes the commit's files with it, however fresh they are.
	d.sync(Quiet)
	d.apply(d.record.Waiting(), false)
	d.wantWaiting()
	same(t, "outside", lines{d.outside(gitState)}, "moved\nfirst\n## topic\n M a")

	d.outside("echo 1 >mine; git add mine; git commit -qm mine")
	d.settle()
	same(t, "inside", lines{d.inside(gitState)}, "mine\nmoved\nfirst\n## topic\n M a")
	if _, err := d.record.PlanUndo(nil); err == nil || !strings.Contains(err.Error(), ".git/refs/heads/topic has moved since") {
		t.Fatalf("undoing under a later commit: %v", err)
	}
	d.outside("git reset -q HEAD~; rm mine")
	d.openRecord("run_1")
	d.undo()
	same(t, "after undo", lines{d.outside(gitState + "; git branch")}, "first\n## main\n* main")
}

func TestRealCommitsAreJudgedAsFiles(t *testing.T) {
	for script, words := range map[string]string{
		"mkdir -p x/.vscode; echo >x/.vscode/tasks.json": "is a control file",
		"mkdir tools; echo >tools/pre-rebase":            "is a control file",
		"ln -s ../.. dir/up":                             "out of the folder",
		"echo >.env":                                     "is hidden",
		"mkdir vendor; echo >vendor/x":                   "is private",
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			d := newRepository(t, firstCommit+"git config core.hooksPath tools")
			d.options.Rules = Rules{Hide: lines{".env"}, Private: lines{"vendor"}}
			d.open("run_1", false)
			// Only the commits have the path.
			d.inside(script + "; git add .; git commit -qm plant; git revert --no-edit HEAD")
			d.settle()
			d.wantWaiting(".git/refs/heads/main: held-path")
			held := d.record.Waiting()[0]
			if !strings.Contains(held.Why.Words, words) || !strings.Contains(d.content(held.After), " plant\n") {
				t.Fatalf("%+v\n%s", held, d.content(held.After))
			}
			same(t, "commits", lines{d.outside("git rev-list --count HEAD; git rev-list --count refs/behest/run_1/heads/main")}, "1\n3")
		})
	}
}

func TestRealAFileThatBothChangedHoldsItsCommit(t *testing.T) {
	t.Parallel()
	d := newRepository(t, firstCommit)
	d.open("run_1", false)
	d.inside("echo agent >a; git commit -qam agent")
	d.outside("echo person >a")
	d.settle()
	d.wantWaiting(".git/refs/heads/main: held-path", "a: conflict")
	shown := d.record.Waiting()
	d.inside("git commit -q --amend -m swapped")
	d.settle()
	if got := d.apply(shown[:1], true); got[0].Why.Code != Stale {
		t.Fatalf("a yes to another commit gave %+v", got)
	}
	d.approve()
	same(t, "outside", lines{d.outside(gitState)}, "swapped\nfirst\n## main")
}

func TestRealFilesWaitWithAHeldSwitch(t *testing.T) {
	t.Parallel()
	d := newRepository(t, firstCommit+"git worktree add -q ../other -b side; cd ../other; echo 2 >a; git commit -qam side")
	d.open("run_1", false)
	if said := d.inside("git worktree prune; ! git checkout side"); !strings.Contains(said, "/other'") {
		t.Fatalf("git inside said %q of a branch that another worktree has", said)
	}
	d.inside("git checkout -q --ignore-other-worktrees side")
	for _, try := range []func(){d.settle, d.approve} {
		try()
		d.wantWaiting(".git/HEAD: in-use", "a: in-use")
		same(t, "outside", lines{d.outside(gitState)}, "first\n## main")
	}
	d.outside("git worktree remove ../other")
	d.approve()
	same(t, "after the yes", lines{d.outside(gitState)}, "side\nfirst\n## side")
}

func TestRealTheRemedyForCommitsOnBothSidesWorks(t *testing.T) {
	t.Parallel()
	d := newRepository(t, firstCommit)
	d.open("run_1", false)
	d.inside("echo 2 >a; echo new >'x y'; git rm -q dir/b; git add .; git commit -qm agent; echo loose >later")
	d.outside("echo 1 >mine; git add mine; git commit -qm mine; echo 2 >mine; echo secret >untracked")
	d.settle()
	d.settle()
	d.wantWaiting(".git/refs/heads/main: conflict")
	plan, err := d.record.PlanUndo(lines{".git"})
	if err != nil || len(plan) > 0 {
		t.Fatalf("undo would remove the ref at which the commits wait: %+v, %v", plan, err)
	}
	d.outside(strings.Split(d.record.Waiting()[0].Why.Words, "`")[1])
	same(t, "after the merge", lines{d.outside("git log -1 --format=%s HEAD^2; git status --short; git stash list")},
		"agent\n M mine\n?? later\n?? untracked")
	d.approve()
	d.wantWaiting()
}

func TestRealATrackedFileCannotBeHidden(t *testing.T) {
	t.Parallel()
	d := newRepository(t, firstCommit)
	d.options.Rules.Hide = lines{"dir"}
	var exposed *repo.Exposed
	if err := d.tryOpen("run_1", false); !errors.As(err, &exposed) || exposed.Paths[0] != "dir/b" {
		t.Fatal(err)
	}
}

// BenchmarkGit prepares git in a kept copy of 20,000 files, and compares the first `git status` in it with one outside.
func BenchmarkGit(b *testing.B) {
	d := newRepository(b, "")
	for i := range 20_000 {
		name := filepath.Join(d.real, fmt.Sprintf("src/%d/%d/%d.txt", i%20, i%400, i))
		must(b, os.MkdirAll(filepath.Dir(name), 0o755))
		must(b, os.WriteFile(name, []byte(strings.Repeat(name, 50)), 0o644))
		must(b, os.Chtimes(name, time.Time{}, time.Unix(1500000000, 0)))
	}
	d.outside("git add .; git commit -qm all")
	d.options.Rules.Hide = lines{".env"}
	d.open("run_1", false)
	const status = "TIMEFORMAT='%U %S'; { time git status; }"
	cpu := func(out string) (seconds float64) {
		for _, field := range strings.Fields(out[strings.LastIndexByte(out, '\n'):]) {
			part, err := strconv.ParseFloat(field, 64)
			must(b, err)
			seconds += part
		}
		return seconds
	}
	var inside, outside float64
	for b.Loop() {
		must(b, d.copy.git.close())
		must(b, d.copy.openGit(b.Context(), []string{""}))
		must(b, d.copy.git.prepare(b.Context(), false))
		b.StopTimer()
		inside += cpu(d.inside(status))
		outside += cpu(d.outside(status))
		b.StartTimer()
	}
	b.ReportMetric(inside/outside, "status-inside/outside")
}
