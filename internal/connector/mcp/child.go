package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"behest/internal/connector"
	"behest/internal/connector/skim"
)

const (
	maxLogLine = 16 << 10
	lastLines  = 5
)

// child carries messages over the standard streams of a process.
type child struct {
	*process
	wire *wire
	log  func(string)
	// turn is held by the one write under way.
	turn chan struct{}
	// last is the end of stderr. It may be read once the readers are done.
	last []string
}

func startChild(w *wire, o Options) (*child, error) {
	cmd := exec.Command(o.Command, o.Args...)
	cmd.Dir, cmd.Env = o.Dir, environment(o.Env)
	p, err := start(cmd)
	if err != nil {
		return nil, err
	}
	return &child{process: p, wire: w, log: o.Log, turn: make(chan struct{}, 1)}, nil
}

// send writes in the background: a child that does not read holds up no caller
// past its context, and a line once begun is finished.
func (c *child) send(ctx context.Context, _ *jsonrpc.Request, data []byte) error {
	if ctx.Err() != nil {
		return &connector.NotDone{Err: ctx.Err()}
	}
	select {
	case c.turn <- struct{}{}:
	case <-ctx.Done():
		return &connector.NotDone{Err: fmt.Errorf("the upstream is not reading its input: %w", ctx.Err())}
	}
	written := make(chan error, 1)
	go func() {
		defer func() { <-c.turn }()
		if connector.Late(deadlineOf(ctx)) {
			written <- &connector.NotDone{Err: connector.ErrLate}
			return
		}
		n, err := c.stdin.Write(append(data, '\n'))
		if err != nil {
			c.wire.spend()
			if err = noReply(err); n == 0 {
				err = &connector.NotDone{Err: errExpired}
			}
		}
		written <- err
	}()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return noReply(ctx.Err())
	}
}

// tend ends the wire only after the output is drained, so that a reply written
// just before the child died still counts.
func (c *child) tend() string {
	var readers sync.WaitGroup
	silent, drained := make(chan struct{}), make(chan struct{})
	readers.Go(func() { c.readMessages(c.stdout); close(silent) })
	readers.Go(func() { c.readLog(c.stderr) })
	go func() { readers.Wait(); close(drained) }()

	select {
	case <-c.wire.life.Done():
	case <-c.exited:
	case <-silent:
	}
	c.wire.spend()
	c.stop(drained)
	c.wire.end(fmt.Errorf("the upstream's process ended (%s)", c.cmd.ProcessState))
	if len(c.last) == 0 {
		return ""
	}
	return "\nIts last lines on stderr:\n  " + strings.Join(c.last, "\n  ")
}

func (c *child) readMessages(stdout io.Reader) {
	for line, err := range lines(stdout, maxMessage) {
		if errors.Is(err, errLongLine) {
			c.deliverOutline(line)
		}
		if err != nil || len(line) == 0 {
			continue
		}
		messages := decode(line)
		for _, message := range messages {
			c.wire.deliver(message)
		}
		if messages == nil && len(line) <= maxLogLine {
			c.log(string(line))
		}
	}
}

// deliverOutline hands a reply that is too large to its call. If it names none, it may be any call's.
func (c *child) deliverOutline(outline []byte) {
	messages := decodeOutline(outline)
	for _, message := range messages {
		c.wire.deliver(message)
	}
	if _, whole := skim.Object(outline); !whole && bytes.HasPrefix(outline, []byte("{")) {
		c.wire.failPending(errTooLarge)
	}
}

func (c *child) readLog(stderr io.Reader) {
	for line, err := range lines(stderr, maxLogLine) {
		if err == nil && len(line) > 0 {
			c.log(string(line))
			c.last = append(c.last[max(0, len(c.last)+1-lastLines):], string(line))
		}
	}
}
