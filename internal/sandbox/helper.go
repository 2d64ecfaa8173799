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

func (s Spec) helped() bool { return s.Forward || s.Terminal }

// inside is the command line that bubblewrap runs.
func (s Spec) inside() []string {
	if !s.helped() {
		return s.Command
	}
	return append([]string{helperPath, strconv.FormatBool(s.Forward), strconv.FormatBool(s.Terminal)}, s.Command...)
}

// Init must come first in main, and in the TestMain of a package that sets Forward or Terminal.
// It does not return when this process is the helper inside a sandbox.
func Init() {
	if len(os.Args) < 4 || os.Args[0] != helperPath {
		return
	}
	code, err := help(os.Args[1] == "true", os.Args[2] == "true", os.Args[3:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		code = cannotStart
	}
	os.Exit(code)
}

func help(forward, terminal bool, command []string) (int, error) {
	runtime.GOMAXPROCS(1) // Threads count against the command's limit.
	if forward {
		listener, err := net.Listen("tcp", ForwardAddress)
		if err != nil {
			return 0, err
		}
		panics.Go(func() { serve(listener.(*net.TCPListener)) })
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if terminal {
		cmd.Stderr = os.Stdout
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: terminal}
	err := cmd.Run()
	if cmd.ProcessState == nil { // It did not start. Any other error only repeats the exit code.
		return 0, err
	}
	return exitCode(cmd.ProcessState), nil
}

func serve(listener *net.TCPListener) {
	for {
		client, err := listener.AcceptTCP()
		if err != nil {
			time.Sleep(10 * time.Millisecond) // Out of descriptors, until a connection ends.
			continue
		}
		panics.Go(func() { relay(client) })
	}
}

// relay passes on each direction's end by itself: a client that has finished sending still gets its answer.
func relay(client *net.TCPConn) {
	defer client.Close()
	host, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: SocketPath})
	if err != nil {
		return
	}
	defer host.Close()
	sent := make(chan struct{})
	panics.Go(func() {
		defer close(sent)
		_, _ = io.Copy(host, client)
		_ = host.CloseWrite()
	})
	_, _ = io.Copy(client, host)
	_ = client.CloseWrite()
	<-sent
}
