package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"behest/bench/figure"
)

// patience is how long a process may take to start, or a request to be answered.
const patience = 5 * time.Minute

// rig holds one row's scratch folder and processes.
type rig struct {
	options
	ctx      context.Context
	row, dir string
	// homes counts the Behest servers started.
	homes int
	undo  []func()
}

func onRig(ctx context.Context, o options, row row) (_ []figure.Comparison, err error) {
	dir, err := os.MkdirTemp("", "behest-bench-")
	if err != nil {
		return nil, err
	}
	r := &rig{options: o, ctx: ctx, row: row.name, dir: dir}
	defer func() {
		r.undoTo(0)
		err = errors.Join(err, os.RemoveAll(r.dir))
	}()
	if err := onDisk(r.dir); err != nil {
		return nil, err
	}
	return row.measure(r)
}

// undoTo ends all that was started since r.undo had that length.
func (r *rig) undoTo(length int) {
	for _, undo := range slices.Backward(r.undo[length:]) {
		undo()
	}
	r.undo = r.undo[:length]
}

// tool is a path among the peers that `make bench` installs.
func (r *rig) tool(path string) string { return filepath.Join(r.root, ".tools", "bench", path) }

func (r *rig) span(d time.Duration) time.Duration { return time.Duration(float64(d) * r.scale) }

func (r *rig) size(n int) int { return max(1, int(float64(n)*r.scale)) }

// partLine is the command line of one of the harness's own servers.
func partLine(args ...string) []string {
	self, _ := os.Executable() // If this fails, so does the start of the server.
	return append([]string{self, "part"}, args...)
}

// command inherits no setting, so that no proxy, exporter or account of the user's reaches a peer.
func (r *rig) command(env []string, line ...string) *exec.Cmd {
	c := exec.CommandContext(r.ctx, line[0], line[1:]...)
	c.Dir = r.dir
	c.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + r.dir, "TMPDIR=" + r.dir, "DO_NOT_TRACK=1"}, env...)
	c.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	return c
}

// process is a server that the rig started, and will stop.
type process struct {
	url string
	pid int
	// stop ends it sooner.
	stop func()
}

// serve starts the command that line gives for a free port, and waits until it listens.
func (r *rig) serve(env []string, line func(port string) []string) (process, error) {
	address, err := freeAddress()
	if err != nil {
		return process{}, err
	}
	_, port, _ := net.SplitHostPort(address)
	said, err := os.CreateTemp(r.dir, "log")
	if err != nil {
		return process{}, err
	}
	defer said.Close()
	c := r.command(env, line(port)...)
	c.Stdout = said
	c.Stderr = said
	if err := c.Start(); err != nil {
		return process{}, err
	}
	ended := make(chan struct{})
	go func() {
		_ = c.Wait()
		close(ended)
	}()
	stopOnce := sync.OnceFunc(func() { stop(c.Process, ended) })
	r.undo = append(r.undo, stopOnce)
	if !awaitListening(address, ended) {
		text, _ := os.ReadFile(said.Name())
		return process{}, fmt.Errorf("%s did not start: %s", filepath.Base(c.Path), text[max(0, len(text)-2000):])
	}
	return process{url: "http://" + address, pid: c.Process.Pid, stop: stopOnce}, nil
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// awaitListening is false if the server ends first, or takes too long.
func awaitListening(address string, ended <-chan struct{}) bool {
	late := time.After(patience)
	for {
		select {
		case <-ended:
			return false
		case <-late:
			return false
		case <-time.After(50 * time.Millisecond):
		}
		if conn, err := net.Dial("tcp", address); err == nil {
			_ = conn.Close()
			return true
		}
	}
}

// stop asks a server to end, and then kills what is left of its process group.
func stop(p *os.Process, ended <-chan struct{}) {
	_ = p.Signal(syscall.SIGTERM)
	select {
	case <-ended:
	case <-time.After(15 * time.Second):
	}
	_ = syscall.Kill(-p.Pid, syscall.SIGKILL)
	<-ended
}

// servePart starts one of the harness's own servers.
func (r *rig) servePart(name string, args ...string) (process, error) {
	return r.serve(nil, func(port string) []string {
		return partLine(append([]string{name, "127.0.0.1:" + port}, args...)...)
	})
}
