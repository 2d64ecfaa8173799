package connectors

import (
	"context"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"

	"behest/internal/connector/broker"
	"behest/internal/sandbox"
	"behest/internal/server/home"
)

// confinement decides whether brokers run in sandboxes, and knows what those must hide.
type confinement struct {
	home home.Home
	// realHome is the home's real path as the server started, which no later change of a link can move.
	realHome string
	// probes say, for each reach, why this machine has no such sandbox. Each is made once, so that
	// a sandbox which has worked and then fails makes calls fail, and never leaves them unconfined.
	probes map[sandbox.Reach]func() error
}

func newConfinement(h home.Home) *confinement {
	c := &confinement{home: h, realHome: string(h), probes: map[sandbox.Reach]func() error{}}
	if target, err := filepath.EvalSymlinks(string(h)); err == nil {
		c.realHome = target
	}
	for _, reach := range []sandbox.Reach{sandbox.Network, sandbox.Host} {
		c.probes[reach] = sync.OnceValue(func() error {
			// It hides nothing, so that only the machine decides, and nothing that has been done to the home.
			err := sandbox.ProbeFor(context.Background(), sandbox.Spec{Reach: reach})
			if err != nil {
				slog.Warn("connectors run inside the server, unconfined", "error", err)
			}
			return err
		})
	}
	return c
}

// Unconfined says why some connectors run inside the server, or is nil if each has a broker.
func (b *Builder) Unconfined() error {
	if err := b.confinement.probes[sandbox.Network](); err != nil {
		return err
	}
	return b.confinement.probes[sandbox.Host]()
}

// hidden gives the home, and those of its files that are links to somewhere else.
func (c *confinement) hidden() []string {
	paths := []string{c.realHome}
	for _, file := range []string{home.MasterKey, home.Token, home.Config, home.Database, home.Node, home.Log} {
		inHome := filepath.Join(c.realHome, file)
		target, err := filepath.EvalSymlinks(inHome)
		if err != nil || target == inHome {
			continue
		}
		outside := []string{target}
		if file == home.Database {
			// SQLite keeps these beside the link's target for as long as the database is open.
			outside = append(outside, target+"-wal", target+"-shm")
		}
		for _, path := range outside {
			if isFile(path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// isFile is false for a device, such as the /dev/null to which a log may lead, and which a server needs.
func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// launcher starts a connector's broker in its sandbox, if this machine has one. Shown are folders in the home that it sees.
func (c *confinement) launcher(name string, settings broker.Settings, shown ...string) broker.Launcher {
	return func(ctx context.Context) (net.Conn, func() error, error) {
		spec := settings.Sandbox(c.hidden())
		if unavailable := c.probes[spec.Reach](); unavailable != nil {
			return broker.InCore(ctx)
		}
		spec.Write = shown
		return broker.Confined(name, spec)(ctx)
	}
}
