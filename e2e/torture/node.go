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
	home string
	log  *os.File
	life atomic.Pointer[life]
}

// life is one process.
type life struct {
	process *os.Process
	client  *http.Client
	// url is set once it serves.
	url          atomic.Pointer[string]
	over, frozen atomic.Bool
	ended        chan struct{}
	// busy counts the writes that clients have under way with it, and served the calls that it has answered.
	busy, served atomic.Int64
}

func (l *life) serves() bool {
	return l != nil && l.url.Load() != nil && !l.over.Load() && !l.frozen.Load()
}

// lines hands a process's output on, a line at a time.
type lines struct {
	rest []byte
	each func(line []byte)
}

func (l *lines) Write(data []byte) (int, error) {
	for l.rest = append(l.rest, data...); bytes.ContainsRune(l.rest, '\n'); {
		var line []byte
		line, l.rest, _ = bytes.Cut(l.rest, []byte("\n"))
		l.each(line)
	}
	return len(data), nil
}

// start begins a new life, and does not wait for it to serve.
func (t *trial) start(n *node) error {
	l := &life{ended: make(chan struct{})}
	l.client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 32, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		if l.over.Load() {
			return nil, errors.New("its port may be a stranger's by now")
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}}}
	c := exec.Command(t.binary, "serve", "--json", "--listen", "127.0.0.1:0")
	c.Env, c.SysProcAttr = []string{"BEHEST_HOME=" + n.home}, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	var announced []byte
	began := time.Now()
	c.Stdout = &lines{each: func(line []byte) {
		var address struct{ URL string }
		if announced = append(announced, line...); json.Unmarshal(announced, &address) == nil {
			t.startUp.Store(int64(time.Since(began)))
			l.url.Store(&address.URL)
		}
	}}
	var last string
	c.Stderr = &lines{each: func(line []byte) {
		fmt.Fprintf(n.log, "%s %s\n", time.Now().Format(clock), line)
		if last = string(line); bytes.Contains(line, []byte("panic")) || bytes.HasPrefix(line, []byte("fatal error")) {
			t.findings.add(crashed, "%s: %s", n.log.Name(), line)
		}
	}}
	outages := t.outages.Load()
	if err := c.Start(); err != nil {
		return err
	}
	l.process = c.Process
	n.life.Store(l)
	go func() {
		defer close(l.ended)
		err := c.Wait()
		l.client.CloseIdleConnections()
		switch {
		case l.over.Swap(true):
		case l.served.Load() == 0 && (outages%2 == 1 || outages != t.outages.Load()):
			t.counts.add(exits)
		default:
			t.findings.add(crashed, "%s ended by itself (%v): %s", n.log.Name(), err, last)
		}
	}()
	return nil
}

// kill returns once the process is gone, and reports whether it had been running.
func (l *life) kill() bool {
	was := l.over.Swap(true)
	_ = l.process.Kill()
	<-l.ended
	return !was
}

func (l *life) freeze() {
	l.frozen.Store(true)
	_ = l.process.Signal(syscall.SIGSTOP)
}

func (l *life) wake() {
	_ = l.process.Signal(syscall.SIGCONT)
	l.frozen.Store(false)
}

// up waits until the node serves, starting it again whenever it has ended.
func (t *trial) up(ctx context.Context, n *node) (l *life, err error) {
	if !await(ctx, patience, func() bool {
		if l = n.life.Load(); l == nil || l.over.Load() {
			if l != nil {
				<-l.ended
			}
			err = errors.Join(t.start(n), t.findings.of(crashed))
		}
		return err != nil || l.serves()
	}) {
		return nil, errors.Join(ctx.Err(), fmt.Errorf("%s does not come up", n.home))
	}
	return l, err
}
