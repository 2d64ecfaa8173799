//go:build linux && (amd64 || arm64)

package sandbox

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"behest/internal/panics"
)

// The helper is this same program, run inside the sandbox as the command's parent for what cannot
// be done from outside. It is confined like the command and has nothing that the command lacks.
const (
	helperPath    = ownDir + "/helper"
	helperThreads = 8
	// brokerThreads is the same allowance for a broker, whose child the command is.
	brokerThreads = 32
)

// brokerMemory is what a broker in the sandbox may use beside the sandbox's total.
func (s Spec) brokerMemory() int64 {
	if s.Self {
		return 1 << 30
	}
	return 0
}

func (s Spec) helped() bool { return s.Forward || s.Terminal || len(s.Ports) > 0 }

// inside is the command line that bubblewrap runs.
func (s Spec) inside() []string {
	if !s.helped() {
		return s.Command
	}
	portsSocket := 0
	if len(s.Ports) > 0 {
		portsSocket = 2 + len(s.Inherit) // Run has added it as the last.
	}
	own := []string{helperPath, strconv.FormatBool(s.Forward), strconv.FormatBool(s.Terminal), strconv.Itoa(portsSocket)}
	return append(own, s.Command...)
}

// Init must come first in main, and in the TestMain of a package that sets Forward, Terminal or Ports.
// It does not return when this process is the helper inside a sandbox.
func Init() {
	if len(os.Args) < 5 || os.Args[0] != helperPath {
		return
	}
	portsSocket, _ := strconv.Atoi(os.Args[3])
	code, err := help(os.Args[1] == "true", os.Args[2] == "true", portsSocket, os.Args[4:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		code = cannotStart
	}
	os.Exit(code)
}

// help runs the command. A portsSocket of zero is none.
func help(forward, terminal bool, portsSocket int, command []string) (int, error) {
	runtime.GOMAXPROCS(1) // Threads count against the command's limit.
	if forward {
		listener, err := net.Listen("tcp", ForwardAddress)
		if err != nil {
			return 0, err
		}
		panics.Go(func() { serve(listener, relay) })
	}
	if portsSocket != 0 {
		inherited := os.NewFile(uintptr(portsSocket), "ports")
		listener, err := net.FileListener(inherited)
		inherited.Close() // The command must not inherit it.
		if err != nil {
			return 0, err
		}
		panics.Go(func() { serve(listener, answerPort) })
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if terminal {
		cmd.Stderr = os.Stdout
		return runInForeground(cmd)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err := cmd.Run()
	if cmd.ProcessState == nil { // It did not start. Any other error only repeats the exit code.
		return 0, err
	}
	return exitCode(cmd.ProcessState), nil
}

// A stream is a connection whose two directions end apart.
type stream interface {
	net.Conn
	CloseWrite() error
}

func serve(listener net.Listener, handle func(stream)) {
	for {
		client, err := listener.Accept()
		if err != nil {
			time.Sleep(10 * time.Millisecond) // Out of descriptors, until a connection ends.
			continue
		}
		panics.Go(func() { handle(client.(stream)) })
	}
}

// relay passes a connection to the bridge.
func relay(client stream) {
	defer client.Close()
	host, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: SocketPath})
	if err != nil {
		return
	}
	defer host.Close()
	join(client, host)
}

// join passes on each direction's end by itself: a client that has finished sending still gets its answer.
func join(a, b stream) {
	sent := make(chan struct{})
	panics.Go(func() {
		defer close(sent)
		_, _ = io.Copy(b, a)
		_ = b.CloseWrite()
	})
	_, _ = io.Copy(a, b)
	_ = a.CloseWrite()
	<-sent
}
