// Package connectors builds each connector of the operator's file. One that reaches outside gets a
// broker, with its own credentials and no others. Start at [Builder.Build].
package connectors

import (
	"context"
	"log/slog"
	"net/netip"

	"behest/internal/connector"
	"behest/internal/connector/broker"
	tunnel "behest/internal/connector/net"
	"behest/internal/connector/pool"
	"behest/internal/kernel/credential"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load/config"
	"behest/internal/run/folders"
	"behest/internal/secret/granttoken"
	"behest/internal/secret/oauth"
	"behest/internal/server/home"
)

// Secrets is what connectors need of the vault.
type Secrets interface {
	Secrets(names []string) map[string]string
	Resolver(names []string) func(context.Context, string) (string, error)
	Scrub(text string) string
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
	// Copies gives the keeper of runs' folders, which is made after the builder.
	Copies func() *folders.Keeper
	// Own reports Behest's own listeners, which no connector may reach.
	Own func(netip.AddrPort) bool
	// MaxProcesses gives the setting that was last in force. It is called while settings change, and must not wait for that.
	MaxProcesses func() int
}

// Builder makes the connectors of one server.
type Builder struct {
	parts       Parts
	confinement *confinement
	pools       *pool.Manager
}

// New makes a builder.
func New(parts Parts) *Builder {
	return &Builder{
		parts:       parts,
		confinement: newConfinement(parts.Home),
		pools:       pool.NewManager(trees{parts.Ledger}, parts.Ledger.Now, parts.MaxProcesses),
	}
}

// Build makes a connector, which starts and reaches nothing until it is used.
func (b *Builder) Build(name string, c *config.Connector) (connector.Connector, error) {
	settings, brokered := settingsOf(name, c, b.parts.Home)
	switch {
	case !brokered && name == config.Net:
		return tunnel.New(b.parts.Own), nil
	case !brokered:
		return b.parts.Memory, nil
	}
	for _, literal := range settings.Literals {
		b.parts.Secrets.Conceal(literal)
	}

	// The settings hold nothing of `auth`, so a client's secret stays in the core with the refresh token.
	names := credential.Named(value.Text(settings))
	options := broker.Options{
		Settings: settings,
		Launch:   b.confinement.launcher(name, settings),
		Secrets:  func() map[string]string { return b.parts.Secrets.Secrets(names) },
		Own:      b.parts.Own,
		Log:      func(line string) { slog.Info("upstream", "connector", name, "said", line) },
		Scrub:    b.parts.Secrets.Scrub,
		Now:      b.parts.Ledger.Now,
	}
	if c.Auth() == nil {
		return b.brokered(name, c, options)
	}
	p, err := b.protect(name, c)
	if err != nil {
		return nil, err
	}
	options.Token = p.token
	p.Connector, err = b.brokered(name, c, options)
	return p, err
}

func (b *Builder) brokered(name string, c *config.Connector, options broker.Options) (connector.Connector, error) {
	switch {
	case c.MCP != nil && c.MCP.Command != "":
		return b.stdio(name, c.MCP, options), nil
	case c.MCP != nil:
		// One broker holds the sessions of all trees.
		all := broker.New(options)
		open := func(changed func(connector.Change)) pool.Upstream { return all.Open(changed) }
		return b.pools.Pool(pool.Options{Name: name, Open: open, Shared: c.MCP.Shared}), nil
	}
	listing, err := broker.Describe(options.Settings)
	if err != nil {
		return nil, err
	}
	session := broker.New(options).Open(nil)
	fixed := &described{Connector: session, listing: listing}
	if c.HTTP == nil && c.Model == nil {
		return fixed, nil
	}
	return &remote{described: fixed, Prober: session}, nil
}

// described is a connector whose operations are known without its broker.
type described struct {
	connector.Connector
	listing *connector.Listing
}

func (d *described) Tools(context.Context) (*connector.Listing, error) { return d.listing, nil }

// remote is one of those whose upstream can be down.
type remote struct {
	*described
	connector.Prober
}
