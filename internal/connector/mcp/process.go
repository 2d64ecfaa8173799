package mcp

import (
	"errors"
	"os"
	"os/exec"
	"time"

	"behest/internal/panics"
)

// grace is how long a child has to end when its stdin closes, and again when it is told to.
const grace = time.Second

// process is a running command and whatever it starts.
type process struct {
	cmd                   *exec.Cmd
	group                 *group
	stdin, stdout, stderr *os.File
	exited                chan struct{}
}

// start makes the pipes itself. Those of package exec would either close at the
// child's exit with output unread, or hide that exit while a grandchild holds them.
func start(cmd *exec.Cmd) (*process, error) {
	childIn, stdin, errIn := os.Pipe()
	stdout, childOut, errOut := os.Pipe()
	stderr, childErr, errErr := os.Pipe()
	defer closeAll(childIn, childOut, childErr)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = childIn, childOut, childErr

	if err := errors.Join(errIn, errOut, errErr); err != nil {
		closeAll(stdin, stdout, stderr)
		return nil, err
	}
	g, err := startGroup(cmd)
	if err != nil {
		closeAll(stdin, stdout, stderr)
		return nil, err
	}
	p := &process{cmd: cmd, group: g, stdin: stdin, stdout: stdout, stderr: stderr, exited: make(chan struct{})}
	panics.Go(func() {
		_ = cmd.Wait()
		close(p.exited)
	})
	return p, nil
}

// stop ends the group by degrees. drained is closed when the output has been
// read to its end, which shows that all who shared it have gone.
func (p *process) stop(drained <-chan struct{}) {
	closeAll(p.stdin)
	waitBriefly(p.exited)
	p.group.terminate()
	waitBriefly(drained)
	p.group.kill()
	// The child may have left the group, and what it started may still hold the output.
	_ = p.cmd.Process.Kill()
	<-p.exited
	waitBriefly(drained)
	closeAll(p.stdout, p.stderr)
	<-drained
}

// waitBriefly waits for done, but no longer than the grace.
func waitBriefly(done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(grace):
	}
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
