package connectors

import (
	"context"
	"net"
	"path/filepath"

	"behest/internal/connector/broker"
	"behest/internal/sandbox"
	"behest/internal/server/home"
)

// confinement decides whether brokers run in sandboxes, and knows what those must hide.
type confinement struct {
	home home.Home
	// realHome is the home's real path as the server started, which no later change of a link can move.
	realHome string
	probes   map[sandbox.Reach]*probe
}

func newConfinement(h home.Home) *confinement {
	c := &confinement{home: h, realHome: string(h), probes: map[sandbox.Reach]*probe{}}
	if target, err := filepath.EvalSymlinks(string(h)); err == nil {
		c.realHome = target
	}
	for _, reach := range []sandbox.Reach{sandbox.Network, sandbox.Host} {
		c.probes[reach] = &probe{reach: reach}
	}
	return c
}

// Unconfined says why some connectors get no broker, or is nil if each does.
// They run inside the server, or not at all if the error [IsTemporary].
func (b *Builder) Unconfined() error {
	if err := b.confinement.probes[sandbox.Network].result(); err != nil {
		return err
	}
	return b.confinement.probes[sandbox.Host].result()
}

// hidden gives the home, and those of its files that are links to somewhere else.
func (c *confinement) hidden() []string { return home.Home(c.realHome).Hidden() }

// launcher starts a connector's broker in its sandbox, if this machine has one. Shown are folders in the home that it sees.
func (c *confinement) launcher(name string, settings broker.Settings, shown ...string) broker.Launcher {
	return func(ctx context.Context) (net.Conn, func() error, error) {
		spec := settings.Sandbox(c.hidden())
		unavailable := c.probes[spec.Reach].result()
		if IsTemporary(unavailable) {
			return nil, nil, unavailable
		}
		if unavailable != nil {
			return broker.InCore(ctx)
		}
		spec.Write = shown
		return broker.Confined(name, spec)(ctx)
	}
}
