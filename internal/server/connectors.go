package server

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"

	"behest/internal/connector"
	"behest/internal/connector/files"
	"behest/internal/connector/mcp"
	tunnel "behest/internal/connector/net"
	"behest/internal/connector/web"
	"behest/internal/door/signals"
	"behest/internal/gate"
	"behest/internal/kernel/value"
	"behest/internal/load"
	"behest/internal/secret/vault"
)

// wired holds connectors by name.
type wired map[string]*wiring

type wiring struct {
	*gate.Berth
	// settings is what it was built from.
	settings    string
	credentials []string
	stream      *signals.Stream
	// marks says what its credentials were when it was built.
	marks string
}

func (w wired) without(credential string) wired {
	rest := maps.Clone(w)
	maps.DeleteFunc(rest, func(_ string, c *wiring) bool { return slices.Contains(c.credentials, credential) })
	return rest
}

// wire builds a world, keeping each earlier connector whose settings are unchanged.
func (s *Server) wire(config *load.Operator, earlier wired) (*gate.World, wired, error) {
	all, berths := wired{}, map[string]*gate.Berth{}
	for name, c := range config.Connectors {
		s.concealLiterals(c)
		reach := value.Text([]any{c.MCP, c.HTTP, c.Model})
		settings := reach + value.Text([]any{c.Lending(), c.Signals})
		if all[name] = earlier[name]; all[name] == nil || all[name].settings != settings || s.outdated(all[name]) {
			names := vault.Named(reach)
			built, err := s.build(name, c, s.vault.Resolver(names))
			stream, unusable := s.stream(c.Signals)
			if err = cmp.Or(err, unusable); err != nil {
				// None has been used, so none has anything to end.
				return nil, nil, load.Problems{{File: config.File.Path, Line: c.Line, Message: "connector " + name + ": " + err.Error(), Hint: "see " + pageOf(c)}}
			}
			names = append(slices.Clip(names), loginOf(name))
			all[name] = &wiring{&gate.Berth{Connector: built}, settings, names, stream, s.vault.Marks(names)}
		}
		berths[name] = all[name].Berth
	}
	world := gate.NewWorld(config, berths)
	world.Shared = shared(config, all)
	world.InForce = func(edition string) error { return s.worlds.inForce(world, edition) }
	return world, all, nil
}

func (s *Server) build(name string, c *load.Connector, resolve connector.Resolver) (connector.Connector, error) {
	switch {
	case c.MCP != nil:
		m := c.MCP
		return s.upstream(name, m, mcp.Options{Command: m.Command, Args: m.Args, Env: m.Env, Dir: m.Dir, URL: m.URL, Headers: m.Headers, Resolve: resolve,
			Log: func(line string) {
				if m.Log {
					slog.Info("upstream", "connector", name, "said", s.vault.Scrub(line))
				}
			}})
	case c.HTTP != nil:
		return s.buildHTTP(name, c, resolve)
	case c.Model != nil:
		return s.buildModel(c.Model, resolve), nil
	case name == load.Net:
		return tunnel.New(s.listensAt), nil
	case name == load.Web:
		return web.New(web.Options{Own: s.listensAt}), nil
	case name == load.Memory:
		return s.memory, nil
	}
	return files.New(string(s.options.Home)), nil
}

// retire ends the connectors in old that are not kept.
func (s *Server) retire(old, kept wired) {
	for name, c := range old {
		if kept[name] != c {
			s.gate.Retire(c.Berth)
		}
	}
}

// credentials is the vault as the API may use it: it can store a secret, and never read one.
type credentials struct{ server *Server }

func (c credentials) Names() []string {
	c.server.worlds.look()
	return c.server.vault.Names()
}

func (c credentials) Set(ctx context.Context, by, name, secret string, rotation bool) error {
	if rotation {
		return c.changed(name, c.server.vault.Set(ctx, by, name, secret, nil))
	}
	return c.changed(name, c.server.vault.Set(ctx, by, name, secret, c.server.reset(by, name, "replaced")))
}

func (c credentials) Remove(ctx context.Context, by, name string) error {
	return c.changed(name, c.server.vault.Remove(ctx, by, name, c.server.reset(by, name, "removed")))
}

func (c credentials) changed(name string, err error) error {
	if err == nil {
		c.server.worlds.reconnect(name)
	}
	return err
}

// pageOf names the page of the manual that has a connector's settings.
func pageOf(c *load.Connector) string {
	if c.HTTP != nil {
		return "docs/http.md"
	}
	return "docs/connectors.md"
}
