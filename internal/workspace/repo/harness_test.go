//go:build real && linux

package repo

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"behest/internal/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	home, err := os.MkdirTemp("", "person")
	if err != nil {
		panic(err)
	}
	const settings = "[user]\nname = Pat Person\nemail = pat@example.com\n[init]\ndefaultBranch = main\n[core]\nexcludesFile = ~/ignored\n"
	for name, content := range map[string]string{".gitconfig": settings, "ignored": "*.scratch\n"} {
		if err := os.WriteFile(filepath.Join(home, name), []byte(content), 0o600); err != nil {
			panic(err)
		}
	}
	os.Setenv("HOME", home)
	os.Setenv("PATH", sandbox.DefaultPath)
	for _, name := range []string{"XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"} {
		os.Unsetenv(name)
	}
	code := m.Run()
	os.RemoveAll(home)
	os.Exit(code)
}

// world is a person's folder, an agent's copy of it, and one run's record. Working files are copied only at the start.
type world struct {
	t                testing.TB
	base, real, tree string
	options          Options
	limits           limits
	record           *Record
	copy             *Copy
	heldFile         string
}

// functions are what each script can call.
const functions = `set -e
commit() { mkdir -p "$(dirname "$1")"; echo "${2:-$1}" >"$1"; git add -f -- "$1"; git commit -qm "${2:-$1}" -- "$1"; }
`

const twoCommits = "git init -q; commit a; commit dir/b\n"

// newWorld runs the person's script in an empty folder. The copy is made by start.
func newWorld(t testing.TB, script string) *world {
	base, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	w := &world{t: t, base: base, real: filepath.Join(base, "real"), tree: filepath.Join(base, "tree"), limits: defaultLimits}
	if err := os.Mkdir(w.real, 0o755); err != nil {
		t.Fatal(err)
	}
	w.options = Options{
		Repos: []string{""}, Tree: w.tree, Target: w.real, Dir: filepath.Join(base, "kept"), Notify: func() {}, Holds: holds,
	}
	w.person(script)
	return w
}

func holds(path string, _, after File) string {
	switch {
	case filepath.Base(path) == ".envrc":
		return "is a control file"
	case after.Mode == fs.ModeSymlink && strings.HasPrefix(after.Target, "/"):
		return "is a link that leads out"
	}
	return ""
}

func started(t *testing.T, script string) *world {
	t.Parallel()
	return newWorld(t, script).start()
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) reopen() {
	w.t.Helper()
	record, err := OpenRecord(filepath.Join(w.base, "record"), w.real, "run")
	w.must(err)
	record.limits = w.limits
	w.record = record
}

func (w *world) open(resumed bool) error {
	w.reopen()
	c, err := OpenCopy(context.Background(), w.record, w.options)
	if err != nil {
		return err
	}
	w.copy = c
	w.t.Cleanup(func() { c.Close() })
	return c.Prepare(context.Background(), resumed)
}

func (w *world) start() *world {
	w.t.Helper()
	w.person(`rm -rf ../tree; mkdir ../tree; tar -c --format=posix --exclude=.git . | tar -xp -C ../tree`)
	w.must(w.open(false))
	return w
}

func (w *world) person(script string) string {
	w.t.Helper()
	cmd := exec.Command(shell, "-c", functions+script)
	cmd.Dir = w.real
	var said strings.Builder
	cmd.Stderr = &said
	out, err := cmd.Output()
	if err != nil {
		w.t.Fatalf("the person's %q: %v\n%s%s", script, err, out, &said)
	}
	return strings.TrimRight(string(out), "\n")
}

func (w *world) agent(script string) string {
	w.t.Helper()
	var out, said strings.Builder
	code, err := sandbox.Run(context.Background(), sandbox.Spec{
		Command: []string{shell, "-c", functions + script}, Dir: w.real, Stdout: &out, Stderr: &said,
		Mounts: append(w.copy.Mounts(), sandbox.Mount{Source: w.tree, Target: w.real, Writable: true}),
	})
	if err != nil || code != 0 {
		w.t.Fatalf("the agent's %q: %d %v\n%s%s", script, code, err, &out, &said)
	}
	return strings.TrimRight(out.String(), "\n")
}

func (w *world) apply(byPerson bool, paths ...string) []Change {
	w.t.Helper()
	changes, err := w.record.Apply(context.Background(), paths, byPerson, func(path string) bool { return path == w.heldFile })
	w.must(err)
	return changes
}

// settle syncs, and applies what is ready, as a server does.
func (w *world) settle(last bool) {
	w.t.Helper()
	w.must(w.copy.Sync(context.Background(), last))
	w.apply(false, pathsOf(w.record.Waiting())...)
}

// work has the agent do something, which then comes back as far as it may.
func (w *world) work(script string) {
	w.t.Helper()
	w.agent(script)
	w.settle(false)
}

func (w *world) approve() { w.t.Helper(); w.apply(true, pathsOf(w.record.Waiting())...) }

func (w *world) undo() error {
	_, err := w.record.Undo(context.Background(), pathsOf(w.record.Changes()))
	return err
}

func pathsOf(changes []Change) []string {
	var paths []string
	for _, c := range changes {
		paths = append(paths, c.Path())
	}
	return paths
}

// waits checks all that waits, given as pairs of a path and some of its reason's words.
func (w *world) waits(pairs ...string) {
	w.t.Helper()
	waiting := w.record.Waiting()
	matches := len(waiting) == len(pairs)/2
	for i := 0; matches && i < len(waiting); i++ {
		matches = waiting[i].Path() == pairs[2*i] && waiting[i].State == Held && strings.Contains(waiting[i].Why.Words, pairs[2*i+1])
	}
	if !matches {
		w.t.Fatalf("these wait: %+v\nwant %q", waiting, pairs)
	}
}

func (w *world) outside(script, want string) {
	w.t.Helper()
	if got := w.person(script); got != want {
		w.t.Fatalf("outside, %s gives\n%s\nwant\n%s", script, got, want)
	}
}

func (w *world) inside(script, want string) {
	w.t.Helper()
	if got := w.agent(script); got != want {
		w.t.Fatalf("inside, %s gives\n%s\nwant\n%s", script, got, want)
	}
}

// Scripts that print a repository's state.
const (
	subjects   = "git log --format=%s | xargs"
	stagedNow  = "git diff --cached --name-status | xargs"
	everything = `git for-each-ref; git symbolic-ref -q HEAD || git rev-parse HEAD; git ls-files -st; git config -l --local | sort
ls "$(git rev-parse --git-path hooks)"; find . -name '*.lock' -o -name 'behest.*'`
)

// undoes checks that Undo gives back the state that everything printed.
func (w *world) undoes(before string) {
	w.t.Helper()
	w.reopen()
	w.must(w.undo())
	w.outside(everything, before)
}
