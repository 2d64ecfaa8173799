// Package connectors builds each connector of the operator's file, and hands it its own credentials and no others.
// Start at [Builder.Build].
package connectors

import (
	"context"
	"log/slog"
	"net/netip"

	"behest/internal/connector"
	"behest/internal/connector/files"
	"behest/internal/connector/mcp"
	tunnel "behest/internal/connector/net"
	"behest/internal/connector/web"
	"behest/internal/kernel/credential"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/secret/granttoken"
	"behest/internal/secret/oauth"
	"behest/internal/server/home"
)

// Secrets is what connectors need of the vault.
type Secrets interface {
	Secrets(names []string) map[string]string
	Resolver(names []string) func(context.Context, string) (string, error)
	Scrub(text string) string
	Unfinished(text string) bool
	Conceal(secret string)
}

// Parts is what a builder needs.
type Parts struct {
	Home        home.Home
	Ledger      *ledger.Ledger
	Secrets     Secrets
	Keeper      *oauth.Keeper
	GrantTokens *granttoken.Store
	Memory      connector.Connector
	// Own reports Behest's own listeners, which no connector may reach.
	Own func(netip.AddrPort) bool
	// MaxProcesses gives the setting in force.
	MaxProcesses func() int
}

// Builder makes the connectors of one server.
type Builder struct{ Parts }

// New makes a builder.
func New(parts Parts) *Builder { return &Builder{parts} }

// Build makes a connector, which starts and reaches nothing until it is used.
func (b *Builder) Build(name string, c *load.Connector) (connector.Connector, error) {
	b.concealLiterals(c)
	resolve := b.Secrets.Resolver(credential.Named(value.Text([]any{c.MCP, c.HTTP, c.Model})))
	switch {
	case c.MCP != nil:
		m := c.MCP
		return b.upstream(name, m, mcp.Options{Command: m.Command, Args: m.Args, Env: m.Env, Dir: m.Dir, URL: m.URL, Headers: m.Headers, Resolve: resolve,
			Log: func(line string) {
				if m.Log {
					slog.Info("upstream", "connector", name, "said", b.Secrets.Scrub(line))
				}
			}})
	case c.HTTP != nil:
		return b.buildHTTP(name, c, resolve)
	case c.Model != nil:
		return b.buildModel(c.Model, resolve), nil
	case name == load.Net:
		return tunnel.New(b.Own), nil
	case name == load.Web:
		return web.New(web.Options{Own: b.Own}), nil
	case name == load.Memory:
		return b.Memory, nil
	}
	return files.New(string(b.Home)), nil
}
