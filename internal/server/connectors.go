package server

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"behest/internal/door/signals"
	"behest/internal/kernel/credential"
	"behest/internal/kernel/value"
	"behest/internal/load"
	"behest/internal/upstream"
)

// wired holds connectors by name.
type wired map[string]*wiring

type wiring struct {
	*upstream.Handle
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
func (s *Server) wire(config *load.Operator, earlier wired) (*upstream.Set, wired, error) {
	all, handles := wired{}, map[string]*upstream.Handle{}
	for name, c := range config.Connectors {
		reach := value.Text([]any{c.MCP, c.HTTP, c.Model})
		settings := reach + value.Text([]any{c.Lending(), c.Signals, c.MCP != nil && c.MCP.DirGiven})
		if all[name] = earlier[name]; all[name] == nil || all[name].settings != settings || s.outdated(all[name]) {
			names := credential.Named(reach)
			built, err := s.builder.Build(name, c)
			stream, unusable := s.stream(c.Signals)
			if err = cmp.Or(err, unusable); err != nil {
				// None has been used, so none has anything to end.
				return nil, nil, load.Problems{{File: config.File.Path, Line: c.Line, Message: "connector " + name + ": " + err.Error(), Hint: "see " + pageOf(c)}}
			}
			names = append(slices.Clip(names), loginOf(name))
			all[name] = &wiring{&upstream.Handle{Connector: built}, settings, names, stream, s.vault.Marks(names)}
		}
		handles[name] = all[name].Handle
	}
	return upstream.NewSet(config, handles, shared(config, all), s.worlds.inForce), all, nil
}

// retire ends the connectors in old that are not kept.
func (s *Server) retire(old, kept wired) {
	for name, c := range old {
		if kept[name] != c {
			s.gate.Retire(c.Handle)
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
