//go:build real && linux

package repo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"behest/internal/sandbox"
)

// killedAt runs a step's own script, whose shell runs leftovers and is killed just before marker.
// The Record is left as a server that was killed at the same moment would leave it.
func (w *world) killedAt(marker, leftovers string) {
	w.t.Helper()
	ctx := context.Background()
	t, err := w.record.open(ctx, "")
	w.must(err)
	c := t.Waiting["refs/heads/main"]
	s, err := t.plan(ctx, &c, true, nil)
	w.must(err)
	s.Started = time.Now()
	t.Step = s
	w.must(t.save())
	before, _, found := strings.Cut(refScript, marker)
	if !found {
		w.t.Fatalf("the script has no %q", marker)
	}
	// The rest of the script is kept, so that what was cut is still whole.
	script := before + leftovers + "kill -9 $$\n" + refScript[len(before):]
	_, err = t.scriptRunner(s, s.From).script(ctx, string(s.content), script)
	if err == nil || !strings.Contains(err.Error(), "killed") {
		w.t.Fatalf("the script was not killed: %v", err)
	}
}

func TestRealAKillLeavesNoLockAndLosesNothing(t *testing.T) {
	const gitsLocks = `echo $to >$name.lock; : >HEAD.lock;`
	for name, c := range map[string]struct {
		marker, leftovers string
		moved             bool
	}{
		"before the lock": {marker: `ln "$temp"`},
		"with the lock":   {marker: "case $to in"},
		"within git":      {marker: "case $to in", leftovers: gitsLocks},
		"after the ref":   {marker: `if [ -n "$file" ]; then mv`, moved: true},
		"after the index": {marker: `mv -f "$file.lock" "$file"; fi`, leftovers: `mv "$file.lock" "$file";`, moved: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := started(t, twoCommits+"echo staged >a; echo mine >m; git add .")
			before := w.person(everything)
			w.agent("commit a agent")
			w.must(w.copy.Sync(context.Background(), false))
			w.killedAt(c.marker, c.leftovers)
			w.reopen()
			if !c.moved {
				w.outside(everything, before)
				w.apply(false, mainRef)
			}
			w.waits()
			w.outside("find . -name '*.lock' -o -name 'behest.*'; "+subjects+"; "+stagedNow, "agent dir/b a\nA m")
			w.undoes(before)
		})
	}
}

func TestRealAnotherGitsLockIsLeftAlone(t *testing.T) {
	for _, lock := range []string{"index.lock", "refs/heads/main.lock"} {
		t.Run(lock, func(t *testing.T) {
			w := started(t, twoCommits)
			w.person("touch .git/" + lock)
			w.work("commit c")
			w.waits(mainRef, "lock")
			w.must(os.Remove(w.real + "/.git/" + lock))
			w.approve()
			w.outside(subjects+"; "+stagedNow, "c dir/b a")
		})
	}
}

func TestRealAKillLeavesNoLockInTheCopy(t *testing.T) {
	w := started(t, twoCommits)
	w.person("commit c")
	in := w.copy.inners[0]
	spec := in.spec("cd .git; touch index.lock refs/heads/main.lock; yes", true)
	spec.Output = 1
	if err := in.change(context.Background(), spec, refs{"refs/heads/main": ""}); !errors.Is(err, sandbox.ErrOutput) {
		t.Fatal(err)
	}
	// The locks count as made at once, however slow this machine is.
	w.person(fmt.Sprintf("find ../tree -name '*.lock' | xargs touch -d @%d", in.Following.Unix()))
	w.must(w.open(true))
	w.settle(false)
	w.inside("find . -name '*.lock'; "+subjects, "c dir/b a")
}

// The server is this test's own program, killed with its whole group once it has begun a step.
func TestRealAStepOutlivesTheServer(t *testing.T) {
	if base := os.Getenv("SERVER_OF"); base != "" {
		w := &world{t: t, base: base, real: base + "/real", limits: defaultLimits}
		w.reopen()
		w.apply(false, mainRef)
		return
	}
	w := started(t, twoCommits)
	w.agent("commit c")
	w.must(w.copy.Sync(context.Background(), false))
	// Git waits for this lock, which keeps the step at its middle.
	w.person("git config core.filesRefLockTimeout 60000; touch .git/refs/heads/main.lock")
	server := exec.Command(os.Args[0], "-test.run", "^"+t.Name()+"$")
	server.Env = append(os.Environ(), "SERVER_OF="+w.base, "TMPDIR="+w.base)
	server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	w.must(server.Start())
	w.person("timeout 60 sh -c 'until [ -e .git/index.lock ]; do sleep 0.01; done'")
	w.must(syscall.Kill(-server.Process.Pid, syscall.SIGKILL))
	_ = server.Wait()
	// Nothing of Behest's is opened until the repository is whole.
	w.outside(`rm .git/refs/heads/main.lock; timeout 60 sh -c 'while ls .git | grep -q "^behest\|lock$"; do sleep 0.01; done'
		`+subjects+"; "+stagedNow, "c dir/b a")
	w.reopen()
	w.waits()
	w.must(w.undo())
	w.outside(subjects, "dir/b a")
}
