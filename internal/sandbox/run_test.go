//go:build real && linux && (amd64 || arm64)

package sandbox

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"behest/internal/sandbox/sandboxtest"
)

// start gives the first line that spec prints, and cancels the run when the test ends.
func start(t *testing.T, spec Spec) string {
	input, keep := io.Pipe()
	output, w := io.Pipe()
	spec.Stdin, spec.Stdout = input, w
	ended := make(chan error, 1)
	go func() {
		_, err := Run(t.Context(), spec)
		w.CloseWithError(err)
		ended <- err
	}()
	t.Cleanup(func() {
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled run gave %v", err)
		}
		keep.Close()
	})
	line, err := bufio.NewReader(output).ReadString('\n')
	check(t, err)
	return strings.TrimSpace(line)
}

func TestRealStreamsAndExitCodes(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		check(t, Probe(t.Context()))
		socket := answering(t, "unix", folder(t)+"/s")
		for _, forward := range []bool{false, true} {
			var out, errs strings.Builder
			spec := sh("cat /dev/stdin >/dev/stdout; ls -A; whoami >/dev/stderr; exit 3")
			spec.Stdin, spec.Stdout, spec.Stderr, spec.Socket, spec.Forward = strings.NewReader("in"), &out, &errs, socket, forward
			if code, err := Run(t.Context(), spec); code != 3 || err != nil || out.String() != "in" || errs.String() != "sandbox\n" {
				t.Errorf("exit %d, %v, %q and %q", code, err, &out, &errs)
			}
			for want, command := range map[int][]string{
				127: {"no-such-program"},
				143: {"sh", "-c", "kill 0"},
				1:   {"sh", "-c", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1"},
			} {
				if code, out := confined(t, Spec{Command: command, Socket: socket, Forward: forward}); code != want {
					t.Errorf("%q: exit %d and %q, want %d", command, code, out, want)
				}
			}
		}
		_, err := Run(t.Context(), Spec{Command: []string{"true"}, Dir: folder(t)})
		if err == nil || !strings.Contains(err.Error(), "not a folder that the sandbox can see") {
			t.Errorf("a Dir that was not granted gave %v", err)
		}
	})
}

func TestRealAMissingOrOldBubblewrapIsNamed(t *testing.T) {
	dir := must(os.MkdirTemp("/tmp", "sandbox"))
	defer os.RemoveAll(dir)
	t.Setenv("PATH", dir)
	expect := func(words string) {
		if u, ok := errors.AsType[*Unavailable](Probe(t.Context())); !ok || !strings.Contains(u.Fix, words) {
			t.Errorf("got %v, want a fix with %q", u, words)
		}
	}
	expect("install bubblewrap")
	old := "#!/bin/sh\necho 'bwrap: Unknown option --disable-userns' >&2; exit 1\n"
	check(t, os.WriteFile(dir+"/bwrap", []byte(old), 0o700), os.Chmod(dir+"/bwrap", 0o755), os.Chmod(dir, 0o755))
	expect("too old")
}

func TestRealADaemonDoesNotOutliveRun(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		mark := rand.Text()
		spec := sh(`(setsid sh -c 'echo up; exec >&-; for i in $(seq 200); do sleep .1; done # ` + mark + `' 2>&- <&- &) | cat`)
		prints(t, spec, "up\n")
		if left := carrying(mark); len(left) > 0 {
			t.Errorf("processes %v are left", left)
		}
		check(t, exec.Command(spec.Command[0], spec.Command[1:]...).Run())
		left := carrying(mark)
		if len(left) == 0 {
			t.Error("the daemon does not stay outside either")
		}
		for _, pid := range left {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	})
}

// The delays spread the kill over the building of the sandbox and the command's run.
func TestRealTheTreeDiesWithBehest(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		for delay := time.Millisecond; delay < 300*time.Millisecond; delay += delay / 4 {
			mark := rand.Text()
			behest := exec.Command(self, "act", "confine", "sleep 40; true # "+mark)
			out := must(behest.StdoutPipe())
			check(t, behest.Start())
			must(bufio.NewReader(out).ReadString('\n'))
			time.Sleep(delay)
			if delay > 200*time.Millisecond {
				eventually(t, "the command runs", func() bool { return len(carrying(mark)) >= 4 })
			}
			check(t, behest.Process.Kill())
			_ = behest.Wait()
			eventually(t, "the tree is gone", func() bool { return len(carrying(mark)) == 0 })
		}
	})
}

func TestRealRunsAtOnceKeepApart(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		mounts := string(must(os.ReadFile("/proc/self/mountinfo")))
		var runs sync.WaitGroup
		for range 12 {
			name := rand.Text()
			spec := sh("sleep .1; ls")
			spec.Dir = folder(t, name)
			spec.Write = []string{spec.Dir}
			runs.Go(func() { prints(t, spec, name+"\n") })
		}
		runs.Wait()
		if string(must(os.ReadFile("/proc/self/mountinfo"))) != mounts {
			t.Error("Behest's own mounts changed")
		}
	})
}

func BenchmarkStart(b *testing.B) {
	b.Run("bare", func(b *testing.B) {
		args := strings.Fields("--unshare-all --unshare-user --disable-userns --die-with-parent --new-session --clearenv --cap-drop ALL " +
			"--ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp /usr/bin/true")
		for b.Loop() {
			check(b, exec.Command("bwrap", args...).Run())
		}
	})
	socket := answering(b, "unix", folder(b)+"/s")
	for _, c := range []struct {
		name string
		spec Spec
	}{{"sandbox", Spec{}}, {"socket", Spec{Socket: socket}}, {"forward", Spec{Socket: socket, Forward: true}}} {
		b.Run(c.name, func(b *testing.B) {
			c.spec.Command = []string{"true"}
			for b.Loop() {
				if code, err := Run(b.Context(), c.spec); code != 0 || err != nil {
					b.Fatal(code, err)
				}
			}
		})
	}
}
