// Package net is the built-in connector for traffic that Behest lets through
// and does not read. Start at [New].
package net

import (
	"context"
	"fmt"
	"net"
	"net/netip"

	"behest/internal/connector"
	"behest/internal/connector/exchange"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// Neither is a read, so that a permit for all reads opens no network. Nor is
// either irreversible, or one install of packages would spend that budget.
var listing = connector.Listing{Tools: []connector.Tool{{Name: "connect", Effect: operation.Reversible, Bridged: true, Definition: []byte(`{
  "name": "connect",
  "description": "Open a TCP connection through the bridge's proxy. It cannot be called as a tool or a step.",
  "inputSchema": {
    "type": "object",
    "properties": {
      "host": {"type": "string", "maxLength": 253, "pattern": "^[a-z0-9_:-]+(\\.[a-z0-9_-]+)*$", "description": "A name in lower case with no trailing dot, or an IP address."},
      "port": {"type": "integer", "minimum": 1, "maximum": 65535}
    },
    "required": ["host", "port"],
    "additionalProperties": false
  }
}`)}, {Name: "provider_tool", Effect: operation.Reversible, Bridged: true, Definition: []byte(`{
  "name": "provider_tool",
  "description": "Let one request to the bridge's model endpoint offer a tool that the provider runs. It cannot be called as a tool or a step.",
  "inputSchema": {
    "type": "object",
    "properties": {
      "type": {"type": "string", "maxLength": 100, "description": "The tool's type in the provider's API, such as web_search."},
      "server": {"type": "string", "maxLength": 2000, "description": "For a remote MCP server, its URL or the provider's id for it."}
    },
    "required": ["type"],
    "additionalProperties": false
  }
}`)}}}

// Connector makes connections and keeps none.
type Connector struct{ guard exchange.Guard }

// New makes a connector. Own is that of [exchange.Guard].
func New(own func(netip.AddrPort) bool) *Connector {
	return &Connector{exchange.Guard{Own: own, Lookup: net.DefaultResolver.LookupNetIP}}
}

// Tools lists the two operations.
func (c *Connector) Tools(context.Context) (*connector.Listing, error) { return &listing, nil }

// Close has nothing to end.
func (c *Connector) Close() error { return nil }

// Do connects, and hands the connection to the call's client. A provider's tool needs only the decision.
func (c *Connector) Do(ctx context.Context, call connector.Call) (operation.Result, error) {
	if call.Deliver == nil {
		return operation.Result{}, &connector.NotDone{Err: connector.ErrNoClient}
	}
	if call.Op() == "provider_tool" {
		return operation.Result{Structured: map[string]any{"offered": true}}, nil
	}
	host, _ := call.Args()["host"].(string)
	conn, err := c.guard.Dial(ctx, net.JoinHostPort(host, value.Text(call.Args()["port"])), call.Literal)
	if err != nil {
		return notConnected(err)
	}
	if err := call.Deliver(connector.Part{Conn: conn, Last: true}); err != nil {
		conn.Close()
		return notConnected(err)
	}
	return operation.Result{Structured: map[string]any{"address": conn.RemoteAddr().String()}}, nil
}

func notConnected(cause error) (operation.Result, error) {
	return operation.Result{}, &connector.NotDone{Err: fmt.Errorf("no connection was made: %w", exchange.Cause(cause))}
}
