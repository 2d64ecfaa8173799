package connectors

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"behest/internal/connector"
	"behest/internal/connector/broker"
	"behest/internal/connector/pool"
	"behest/internal/load/config"
	"behest/internal/sandbox/process"
	"behest/internal/server/home"
)

// stdio gives each tree a broker of its own, whose child the server is. When that ends, so does all that the server started.
func (b *Builder) stdio(name string, m *config.MCP, options broker.Options) connector.Connector {
	switch {
	case m.Sandbox != nil:
		options.Settings.MCP.Dir = ""
		options.Launch = b.confinement.inOwnSandbox(name, m)
	case !m.DirGiven:
		folder := filepath.Join(b.confinement.realHome, home.Connectors, name)
		options.Settings.MCP.Dir = folder
		options.Launch = makingFolder(folder, b.confinement.launcher(name, options.Settings, folder))
	}
	options.Settings.MCP.Hint = b.confinement.hintFor(name, m)
	open := func(changed func(connector.Change)) pool.Upstream { return broker.New(options).Open(changed) }
	return b.pools.Pool(pool.Options{Name: name, Open: open, Process: true, Shared: m.Shared})
}

func makingFolder(folder string, launch broker.Launcher) broker.Launcher {
	return func(ctx context.Context) (net.Conn, func() error, error) {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return nil, nil, err
		}
		return launch(ctx)
	}
}

// inOwnSandbox starts a broker in the sandbox that the operator wrote for its server, or not at all.
func (c *confinement) inOwnSandbox(name string, m *config.MCP) broker.Launcher {
	return func(ctx context.Context) (net.Conn, func() error, error) {
		spec, err := process.Spec(*m.Sandbox, string(c.home))
		if err != nil {
			return nil, nil, err
		}
		spec.Hide = append(spec.Hide, c.hidden()...)
		if m.Dir != "" {
			spec.Dir = m.Dir
		}
		// The broker looks the command up.
		if path, given := m.Env["PATH"]; given {
			spec.Env = map[string]string{"PATH": path}
		}
		return broker.Confined(name, spec)(ctx)
	}
}

// hintFor explains, for a server that fails to start, a setting that names something in the home.
func (c *confinement) hintFor(name string, m *config.MCP) string {
	own := filepath.Join(home.Connectors, name)
	paths := slices.Concat([]string{m.Command}, m.Args)
	if m.DirGiven {
		paths = append(paths, m.Dir)
	}
	for _, path := range paths {
		if !filepath.IsAbs(path) && !m.DirGiven && path != "" {
			path = filepath.Join(string(c.home), path)
		}
		inHome, err := filepath.Rel(string(c.home), path)
		if err != nil || !filepath.IsLocal(inHome) || strings.HasPrefix(inHome+string(filepath.Separator), own+string(filepath.Separator)) {
			continue
		}
		if _, err := os.Stat(path); err == nil {
			return fmt.Sprintf("%s is in Behest's home, which no MCP server can see. Move it to %s, where the server starts, or out of the home",
				path, c.home.Path(own))
		}
	}
	return ""
}
