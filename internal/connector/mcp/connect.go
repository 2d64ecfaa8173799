package mcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/connector"
	"behest/internal/panics"
)

// The last revision with a handshake, and the first without.
const (
	handshakeRevision = "2025-11-25"
	statelessRevision = "2026-07-28"
)

// errSessionless is a handshake that gave no session. Such an upstream can ask questions and
// announce changes only in the later revision. If it lacks that, the SDK shakes hands again.
var errSessionless = errors.New("the upstream keeps no sessions")

// session is the SDK's client on one connection.
type session struct {
	*connection
	client *sdk.ClientSession
	// answered means that a tool has given a result on it.
	answered atomic.Bool
}

// stateless reports whether the upstream gave the session nothing by which to know it again.
func (s *session) stateless() bool {
	r, isRemote := s.transport.(*remote)
	return isRemote && !r.legacy.Load() && !r.hasSession()
}

// refresh brings a's listing up to date, on a new session if a's own will not serve.
func (c *Connector) refresh(a *attempt) error {
	if old := a.session; old != nil {
		ctx, cancel := context.WithTimeout(c.life, connectTimeout)
		defer cancel()
		if old.usable() && c.list(ctx, a) == nil {
			return nil
		}
		// The client lets its calls in flight finish before it closes the connection.
		c.running.Go(panics.Guard(func() { _ = old.client.Close() }))
	}

	ctx, cancel := context.WithTimeout(c.life, connectTimeout)
	defer cancel()
	err := c.open(ctx, a, handshakeRevision)
	if refused(err) || errors.Is(err, errSessionless) {
		err = c.open(ctx, a, statelessRevision)
	}
	switch {
	case err == nil:
		return nil
	case c.options.URL != "":
		return fmt.Errorf("cannot connect to the MCP server: %w\nCheck that it is up, and the connector's url and headers", err)
	case c.options.Hint != "":
		return fmt.Errorf("cannot start the MCP server: %w\n%s", err, c.options.Hint)
	}
	return fmt.Errorf("cannot start the MCP server: %w\nRun %q by hand, and check the connector's args and env", err, c.options.Command)
}

// refused reports whether the upstream is there, but would not shake hands.
func refused(err error) bool {
	if status, ok := errors.AsType[*statusError](err); ok {
		return slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed}, status.code)
	}
	_, ok := errors.AsType[*jsonrpc.Error](err)
	return ok
}

// open gives a a new session and its listing, or else leaves nothing running.
func (c *Connector) open(ctx context.Context, a *attempt, revision string) error {
	a.session = nil
	s := &session{connection: newConnection(c.life, func() { c.options.Changed(connector.SessionEnded) })}
	if err := c.dial(ctx, s.connection); err != nil {
		s.end(err)
		return err
	}
	diagnostics := make(chan string, 1)
	c.running.Go(func() {
		defer close(diagnostics)
		defer panics.Recover(s.end)
		diagnostics <- s.transport.run()
	})

	if err := c.begin(ctx, a, s, revision); err != nil {
		a.session = nil
		s.end(err)
		return fmt.Errorf("%w%s", err, <-diagnostics)
	}
	return nil
}

// begin shakes hands on s, makes it a's session, and lists its tools.
func (c *Connector) begin(ctx context.Context, a *attempt, s *session, revision string) error {
	client, err := c.newClient(s).Connect(ctx, s.connection, &sdk.ClientSessionOptions{ProtocolVersion: revision})
	if err != nil {
		return err
	}
	s.client = client
	r, isRemote := s.transport.(*remote)
	if isRemote && revision == handshakeRevision && r.sessionless() {
		return errSessionless
	}
	a.session = s
	return c.list(ctx, a)
}

// newClient gives an SDK client that passes on the changes which the upstream announces on s.
func (c *Connector) newClient(s *session) *sdk.Client {
	client := sdk.NewClient(&sdk.Implementation{Name: "behest", Version: "1"}, &sdk.ClientOptions{
		// The default declares roots, which would replace a file server's allowed folders.
		Capabilities: &sdk.ClientCapabilities{
			Elicitation: &sdk.ElicitationCapabilities{Form: &sdk.FormElicitationCapabilities{}},
			Extensions:  map[string]any{tasksExtension: map[string]any{}},
		},
		MultiRoundTrip: &sdk.MultiRoundTripOptions{Disabled: true},
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) {
			s.changed.Store(true)
			c.options.Changed(connector.ToolsChanged)
		},
		PromptListChangedHandler: func(context.Context, *sdk.PromptListChangedRequest) {
			c.options.Changed(connector.PromptsChanged)
		},
		ResourceListChangedHandler: func(context.Context, *sdk.ResourceListChangedRequest) {
			c.options.Changed(connector.ResourcesChanged)
		},
	})
	// It fails only for the name of a standard method.
	_ = sdk.AddSendingCustomMethod[*looseParams, *sdk.ResultBase](client, placeholderMethod)
	return client
}

// dial gives conn its transport.
func (c *Connector) dial(ctx context.Context, conn *connection) error {
	o, err := c.options.resolved(ctx)
	switch {
	case err != nil:
		return settingsError{err}
	case (o.Command == "") == (o.URL == ""):
		return errors.New("it needs either a command or a url")
	case o.URL != "":
		conn.transport, err = newRemote(conn, o)
	default:
		conn.transport, err = startChild(conn, o)
	}
	return err
}

// resolved is a copy of o with its credentials filled in.
func (o Options) resolved(ctx context.Context) (Options, error) {
	var err error
	o.URL, err = o.resolve(ctx, o.URL)
	if err != nil {
		return Options{}, err
	}
	o.Args = slices.Clone(o.Args)
	for i, arg := range o.Args {
		o.Args[i], err = o.resolve(ctx, arg)
		if err != nil {
			return Options{}, err
		}
	}
	o.Env = maps.Clone(o.Env)
	o.Headers = maps.Clone(o.Headers)
	for _, settings := range []map[string]string{o.Env, o.Headers} {
		for name, setting := range settings {
			settings[name], err = o.resolve(ctx, setting)
			if err != nil {
				return Options{}, err
			}
		}
	}
	return o, nil
}

func (o Options) resolve(ctx context.Context, setting string) (string, error) {
	if setting == "" {
		return "", nil
	}
	return o.Resolve(ctx, setting)
}
