//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"
)

// node is one home, which a succession of processes serves.
type node struct {
	// host has a namespace only on the network.
	host    host
	home    string
	log     *os.File
	current atomic.Pointer[process]
}

// process is one `behest serve`.
type process struct {
	child  *os.Process
	client *http.Client
	// url is set once it serves.
	url          atomic.Pointer[string]
	over, frozen atomic.Bool
	ended        chan struct{}
	// busy counts the writes that clients have under way with it, and served the calls that it has answered.
	busy, served atomic.Int64
	// failed counts the requests that it left unanswered, or refused for lack of the database.
	failed atomic.Int64
	// shunned means that it has failed /readyz, and the load goes elsewhere.
	shunned atomic.Bool
}

func (l *process) serves() bool {
	return l != nil && l.url.Load() != nil && !l.over.Load() && !l.frozen.Load()
}

// lines hands a process's output on, a line at a time.
type lines struct {
	rest []byte
	each func(line []byte)
}

func (l *lines) Write(data []byte) (int, error) {
	l.rest = append(l.rest, data...)
	for {
		line, rest, whole := bytes.Cut(l.rest, []byte("\n"))
		if !whole {
			return len(data), nil
		}
		l.rest = rest
		l.each(line)
	}
}

func (l *process) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if l.over.Load() {
		return nil, errors.New("its port may be a stranger's by now")
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

// start begins a new process for a node, and does not wait for it to serve.
func (t *torture) start(n *node) error {
	l := &process{ended: make(chan struct{})}
	l.client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32, DialContext: l.dial}}
	c := exec.Command(t.binary, "serve", "--json", "--listen", "127.0.0.1:0")
	if t.database == network {
		c = n.host.command(t.binary, "serve", "--json", "--listen", n.host.address()+":0")
	}
	c.Env = []string{"BEHEST_HOME=" + n.home, "PATH=" + os.Getenv("PATH")}
	c.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	var announced []byte
	began := time.Now()
	c.Stdout = &lines{each: func(line []byte) {
		var address struct{ URL string }
		announced = append(announced, line...)
		if json.Unmarshal(announced, &address) == nil {
			t.startUp.Store(int64(time.Since(began)))
			l.url.Store(&address.URL)
		}
	}}
	var last string
	c.Stderr = &lines{each: func(line []byte) {
		fmt.Fprintf(n.log, "%s %s\n", time.Now().Format(clock), line)
		last = string(line)
		if bytes.Contains(line, []byte("panic")) || bytes.HasPrefix(line, []byte("fatal error")) {
			t.findings.add(crashed, "%s: %s", n.log.Name(), line)
		}
	}}
	outages := t.outages.Load()
	if err := c.Start(); err != nil {
		return err
	}
	l.child = c.Process
	n.current.Store(l)
	go func() {
		defer close(l.ended)
		err := c.Wait()
		l.client.CloseIdleConnections()
		killed := l.over.Swap(true)
		switch {
		case killed:
		case l.served.Load() == 0 && (outages%2 == 1 || outages != t.outages.Load()):
			t.counts.add(exits)
		default:
			t.findings.add(crashed, "%s ended by itself (%v): %s", n.log.Name(), err, last)
		}
	}()
	return nil
}

// kill returns once the process is gone, and reports whether it had been running.
func (l *process) kill() bool {
	was := l.over.Swap(true)
	_ = l.child.Kill()
	<-l.ended
	return !was
}

// freeze stops the process and some of its brokers. A broker that is left running sends the calls that it has.
func (l *process) freeze(brokers []*os.Process) {
	l.frozen.Store(true)
	for _, p := range append(brokers, l.child) {
		_ = p.Signal(syscall.SIGSTOP)
	}
}

func (l *process) wake(brokers []*os.Process) {
	for _, p := range append(brokers, l.child) {
		_ = p.Signal(syscall.SIGCONT)
	}
	l.frozen.Store(false)
}

// up waits until the node serves, starting it again whenever it has ended.
func (t *torture) up(ctx context.Context, n *node) (*process, error) {
	began := time.Now()
	for {
		l := n.current.Load()
		if l.serves() {
			return l, nil
		}
		if err := t.startIfEnded(n); err != nil {
			return nil, err
		}
		if time.Since(began) > patience || !pause(ctx, 3*time.Millisecond) {
			return nil, errors.Join(ctx.Err(), fmt.Errorf("%s does not come up", n.home))
		}
	}
}

func (t *torture) allUp(ctx context.Context) error {
	for _, n := range t.nodes {
		if _, err := t.up(ctx, n); err != nil {
			return err
		}
	}
	return nil
}

// startIfEnded fails if it has to start a node once any has crashed, since that might go on without end.
func (t *torture) startIfEnded(n *node) error {
	l := n.current.Load()
	if l != nil && !l.over.Load() {
		return nil
	}
	if l != nil {
		<-l.ended
	}
	if err := t.start(n); err != nil {
		return err
	}
	return t.findings.of(crashed)
}
