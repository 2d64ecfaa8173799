// Package mcp connects to an upstream MCP server: a child process, or a URL.
// Start at [New].
//
// The SDK's client does the handshake and the bookkeeping of JSON-RPC. The bytes
// travel on this package's own [connection], which keeps them exact, sends nothing
// twice, and knows whether a request that failed can have arrived. Under it is a
// [transport]: a [child] process, or a [remote] server.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"behest/internal/connector"
	"behest/internal/panics"
)

const (
	connectTimeout = time.Minute
	retryAfter     = time.Second
)

var errClosed = errors.New("the connector is closed")

// Options say how to reach an upstream: by Command or by URL.
type Options struct {
	Command string
	Args    []string
	// Env is added to the child's [Inherited] variables.
	Env map[string]string
	// Dir is the child's working folder. The default is Behest's own.
	Dir string
	// Hint, if set, ends the error of a child that does not start.
	Hint string

	URL     string
	Headers map[string]string
	// Bearer, if set, gives the token for each HTTP request, with rejected empty. After a 401 it is
	// called once with the token that was rejected. An error of its own is wrapped in the one returned.
	Bearer func(ctx context.Context, rejected string) (string, error) `json:"-"`

	// Resolve fills Args, URL and the values of Env and Headers, at each connect.
	// By default they are used as written.
	Resolve connector.Resolver `json:"-"`
	// Log receives the child's stderr, whatever on its stdout is not MCP, and word
	// of tools left out. A line arrives whole or not at all, so that secrets can
	// be found in it. Log may be called concurrently. The default discards.
	Log func(line string) `json:"-"`
	// Changed is told what the upstream announces or a new listing shows, and when a session ends. It must not block.
	Changed func(connector.Change) `json:"-"`
}

var _ connector.Connector = (*Connector)(nil)

// Connector is one upstream.
type Connector struct {
	options Options
	// life ends when the connector is closed.
	life     context.Context
	end      context.CancelCauseFunc
	running  sync.WaitGroup
	expiries connector.Expiries

	mu     sync.Mutex
	latest *attempt
}

// attempt is one try at a live session and a fresh listing, shared by all who
// wait for it. Its other fields are set before done is closed.
type attempt struct {
	done    chan struct{}
	at      time.Time
	session *session
	// listing outlives a failure, so that an unchanged list keeps its pointer.
	listing *connector.Listing
	// needsTask holds the tools that 2025-11-25 lets be called only as a task.
	needsTask map[string]bool
	err       error
	// forgotten means that a failure is not to be kept.
	forgotten atomic.Bool
}

// New starts nothing until the connector is first used.
func New(options Options) *Connector {
	if options.Resolve == nil {
		options.Resolve = func(_ context.Context, setting string) (string, error) { return setting, nil }
	}
	if options.Log == nil {
		options.Log = func(string) {}
	}
	if options.Changed == nil {
		options.Changed = func(connector.Change) {}
	}
	c := &Connector{options: options}
	c.life, c.end = context.WithCancelCause(context.Background())
	return c
}

// Tools lists the upstream's tools. It asks again after a reconnect, after the
// upstream announces a change, and once the listing is a minute old.
func (c *Connector) Tools(ctx context.Context) (*connector.Listing, error) {
	a, err := c.ready(ctx)
	if err != nil {
		return nil, err
	}
	return a.listing, nil
}

// Close ends every session and process. Calls in flight are left in doubt.
func (c *Connector) Close() error {
	c.mu.Lock()
	c.end(errClosed)
	c.mu.Unlock()
	c.running.Wait()
	return nil
}

// ready waits for the current attempt. The attempt runs under the connector's own
// context, so a caller who gives up ends it for nobody else.
func (c *Connector) ready(ctx context.Context) (*attempt, error) {
	a := c.current()
	if a == nil {
		return nil, errClosed
	}
	if a.finished() {
		return a, a.err
	}
	select {
	case <-a.done:
		return a, a.err
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for the upstream: %w", ctx.Err())
	}
}

// current is the latest attempt, begun now if need be, or nil after Close.
func (c *Connector) current() *attempt {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return nil
	}
	last := c.latest
	if last != nil && !last.outdated() {
		return last
	}
	next := &attempt{done: make(chan struct{})}
	if last != nil {
		next.session = last.session
		next.listing = last.listing
	}
	c.latest = next
	c.running.Go(func() {
		defer close(next.done)
		defer func() { next.at = time.Now() }()
		defer panics.Into(&next.err)
		next.err = markAway(c.refresh(next))
	})
	return next
}

func (a *attempt) finished() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

func (a *attempt) outdated() bool {
	if !a.finished() {
		return false
	}
	if a.err != nil {
		return time.Since(a.at) > retryAfter || a.forgotten.Load()
	}
	return !a.session.usable() || a.session.changed.Load() || time.Since(a.at) > connector.ListingLife
}
