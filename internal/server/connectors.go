package server

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"behest/internal/connector"
	"behest/internal/connector/files"
	"behest/internal/connector/mcp"
	"behest/internal/gate"
	"behest/internal/kernel/value"
	"behest/internal/load"
	"behest/internal/vault"
)

// wired holds connectors by name.
type wired map[string]*wiring

type wiring struct {
	connector.Connector
	// settings is what it was built from.
	settings    string
	credentials []string
}

func (w wired) without(credential string) wired {
	rest := maps.Clone(w)
	maps.DeleteFunc(rest, func(_ string, c *wiring) bool { return slices.Contains(c.credentials, credential) })
	return rest
}

// wire builds a world, keeping each earlier connector whose settings are unchanged.
func (s *Server) wire(config *load.Operator, earlier wired) (*gate.World, wired) {
	all, connectors := wired{}, map[string]connector.Connector{}
	for name, c := range config.Connectors {
		settings := value.Text(c.MCP)
		if all[name] = earlier[name]; all[name] == nil || all[name].settings != settings {
			names := vault.Named(settings)
			all[name] = &wiring{s.build(name, c, s.vault.Resolver(names)), settings, names}
		}
		connectors[name] = all[name].Connector
	}
	return gate.NewWorld(config, connectors), all
}

func (s *Server) build(name string, c *load.Connector, resolve connector.Resolver) connector.Connector {
	if m := c.MCP; m != nil {
		return mcp.New(mcp.Options{Command: m.Command, Args: m.Args, Env: m.Env, Dir: m.Dir, URL: m.URL, Headers: m.Headers, Resolve: resolve,
			Log: func(line string) { slog.Info("upstream", "connector", name, "said", s.vault.Scrub(line)) }})
	}
	return files.New(string(s.options.Home))
}

// retire ends the connectors in old that are not kept.
func (s *Server) retire(old, kept wired) {
	for name, c := range old {
		if kept[name] != c {
			s.gate.Retire(c.Connector)
		}
	}
}

// credentials is the vault as the API may use it: it can store a secret, and never read one.
type credentials struct{ server *Server }

func (c credentials) Names() []string { return c.server.vault.Names() }

func (c credentials) Set(ctx context.Context, by, name, secret string) error {
	return c.changed(name, c.server.vault.Set(ctx, by, name, secret))
}

func (c credentials) Remove(ctx context.Context, by, name string) error {
	return c.changed(name, c.server.vault.Remove(ctx, by, name))
}

func (c credentials) changed(name string, err error) error {
	if err == nil {
		c.server.worlds.reconnect(name)
	}
	return err
}
