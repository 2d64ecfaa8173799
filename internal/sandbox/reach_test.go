//go:build real && linux && (amd64 || arm64)

package sandbox

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"behest/internal/sandbox/sandboxtest"

	"golang.org/x/sys/unix"
)

func TestRealNothingIsInherited(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		t.Setenv("SECRET", "made up")
		onlyOutside(t, sh("grep -qs SECRET= /proc/1/environ /proc/self/environ || { echo absent; false; }"), "absent")

		stray := must(unix.Open(folder(t, "secret")+"/secret", unix.O_RDONLY, 0))
		defer unix.Close(stray)
		high := must(unix.FcntlInt(uintptr(stray), unix.F_DUPFD, 100))
		defer unix.Close(high)
		check(t, exec.Command("cat", fmt.Sprint("/proc/self/fd/", high)).Run())
		prints(t, sh("ls /proc/$$/fd; true"), "0\n1\n2\n")
	})
}

func TestRealAVariableIsOnNoCommandLine(t *testing.T) {
	secret, mark := rand.Text(), rand.Text()
	spec := sh("echo $KEY; read _ # " + mark)
	spec.Env = map[string]string{"KEY": secret}
	if line := start(t, spec); line != secret {
		t.Errorf("the child got %q", line)
	}
	if seen, control := carrying(secret), carrying(mark); len(seen) > 0 || len(control) == 0 {
		t.Errorf("the variable shows in %v, the command in %v", seen, control)
	}
}

func TestRealNoListenerIsReachedButTheSocket(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		dir := folder(t)
		socket := answering(t, "unix", dir+"/s")
		check(t, os.Chmod(socket, 0o600))
		onlyOutside(t, actor("tcp", answering(t, "tcp", "127.0.0.1:0")), "refused")
		onlyOutside(t, actor("unix", answering(t, "unix", "@"+rand.Text())), "refused")
		onlyOutside(t, actor("unix", socket), "no such file")

		spec := actor("unix", SocketPath)
		spec.Socket = socket
		prints(t, spec, "heard ping")
		spec = actor("tcp", ForwardAddress)
		spec.Socket, spec.Forward = socket, true
		prints(t, spec, "heard ping")

		// A socket in a granted folder is within reach, as Spec says, until it is hidden.
		spec = actor("unix", socket)
		spec.Read = append(spec.Read, dir)
		prints(t, spec, "heard ping")
		spec.Hide = []string{socket}
		onlyOutside(t, spec, "refused")
	})
}

func TestRealTheFilterIsInForce(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		onlyOutside(t, actor("peek", ""), "not permitted")
		prints(t, sh("grep ^Seccomp: /proc/1/status"), "Seccomp:\t2\n")
	})
}

// Each of these takes a flag on a new bubblewrap, and something else on an old one.
func TestRealEveryBubblewrapConfinesAlike(t *testing.T) {
	sandboxtest.AsEachUser(t, func(t *testing.T) {
		for _, reach := range []Reach{Enclosed, Network} {
			spec := actor("nest", "")
			spec.Reach = reach
			onlyOutside(t, spec, "not permitted")

			spec = sh(`for d in /tmp /dev/shm ~; do echo $(($(stat -f -c '%b * %S' $d))); grep " $d .*nosuid,nodev" /proc/mounts | wc -l; done`)
			spec.Reach = reach
			spec.Disk = 8 << 20
			prints(t, spec, strings.Repeat(fmt.Sprintln(8<<20+pastTotal)+"1\n", 3))
		}
	})
}
