//go:build real && linux && (amd64 || arm64)

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

var self, _ = os.Executable()

func TestMain(m *testing.M) {
	Init()
	if len(os.Args) == 4 && os.Args[1] == "act" {
		if err := act(os.Args[2], os.Args[3]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

// act does, in a process of its own, what a shell cannot.
func act(verb, argument string) error {
	switch verb {
	case "tcp", "unix":
		conn, err := net.Dial(verb, argument)
		if err != nil {
			return err
		}
		fmt.Fprint(conn, "ping")
		_ = conn.(interface{ CloseWrite() error }).CloseWrite()
		_, err = io.Copy(os.Stdout, conn)
		return err
	case "map":
		megabytes, _ := strconv.Atoi(argument)
		_, err := unix.Mmap(-1, 0, megabytes<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		return err
	case "hide":
		// Each megabyte stays in memory for as long as one page of its mapping does.
		megabytes, _ := strconv.Atoi(argument)
		for range megabytes {
			shared, err := unix.Mmap(-1, 0, 1<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANON)
			if err != nil {
				return err
			}
			clear(shared)
			page := os.Getpagesize()
			if err := unix.MunmapPtr(unsafe.Pointer(&shared[page]), uintptr(len(shared)-page)); err != nil {
				return err
			}
		}
		return nil
	case "serve":
		return serveEcho(argument)
	case "nest":
		nested := exec.Command("true")
		nested.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}
		return nested.Run()
	case "peek":
		_, err := unix.ProcessVMReadv(os.Getpid(), nil, nil, 0)
		return err
	case "confine":
		fmt.Println("starting")
		_, err := Run(context.Background(), sh(argument))
		return err
	}
	return errors.New("unknown verb")
}

func sh(script string) Spec { return Spec{Command: []string{"sh", "-c", script}} }

func actor(verb, argument string) Spec {
	return Spec{Command: []string{self, "act", verb, argument}, Read: []string{self}}
}

// confined gives the code and all the output of a run that must end by itself.
func confined(t *testing.T, spec Spec) (int, string) {
	t.Helper()
	var out strings.Builder
	spec.Stdout, spec.Stderr, spec.Time = &out, &out, time.Minute
	code, err := Run(t.Context(), spec)
	check(t, err)
	return code, out.String()
}

func prints(t *testing.T, spec Spec, want string) {
	t.Helper()
	if code, out := confined(t, spec); code != 0 || out != want {
		t.Errorf("%q: exit %d and %q, want 0 and %q", spec.Command, code, out, want)
	}
}

// onlyOutside checks that a command fails inside with these words, and then succeeds outside.
func onlyOutside(t *testing.T, spec Spec, words string) {
	t.Helper()
	if code, out := confined(t, spec); code == 0 || !strings.Contains(strings.ToLower(out), words) {
		t.Errorf("%q: exit %d and %q inside, want a failure with %q", spec.Command, code, out, words)
	}
	if out, err := exec.Command(spec.Command[0], spec.Command[1:]...).CombinedOutput(); err != nil {
		t.Errorf("%q fails outside too: %v: %s", spec.Command, err, out)
	}
}

// answering listens, and answers each connection once its client has finished sending.
func answering(t testing.TB, network, address string) string {
	listener := must(net.Listen(network, address))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			heard, _ := io.ReadAll(conn)
			fmt.Fprintf(conn, "heard %s", heard)
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

// carrying gives the host's processes whose command line holds mark.
func carrying(mark string) (pids []int) {
	for _, name := range must(filepath.Glob("/proc/[0-9]*/cmdline")) {
		if line, _ := os.ReadFile(name); strings.Contains(string(line), mark) {
			pids = append(pids, must(strconv.Atoi(filepath.Base(filepath.Dir(name)))))
		}
	}
	return pids
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
