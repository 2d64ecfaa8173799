package connectors

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"behest/internal/connector"
	"behest/internal/connector/broker"
	"behest/internal/connector/pool"
	"behest/internal/load/config"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/sandbox/process"
	"behest/internal/server/home"
)

// stdio gives each tree a broker of its own, whose child the server is. When that ends, so does all that the server started.
func (b *Builder) stdio(name string, m *config.MCP, options broker.Options) connector.Connector {
	switch {
	case m.Sandbox != nil:
		options.Settings.MCP.Dir = ""
		options.Settings.Enclosed = true
		options.Launch = b.confinement.inOwnSandbox(name, m)
	case !m.DirGiven:
		options.Settings.MCP.Dir = b.confinement.folderOf(name)
		options.Launch = b.confinement.inOwnFolder(name, m, options.Settings)
	}
	options.Settings.MCP.Hint = b.confinement.hintFor(name, m)
	open := func(changed func(connector.Change)) pool.Upstream { return broker.New(options).Open(changed) }
	pooled := pool.Options{Name: name, Open: open, Process: true, Shared: m.Shared}
	if m.InRun {
		pooled.OpenFor = func(tree string, changed func(connector.Change)) pool.Upstream {
			return &runServer{builder: b, name: name, settings: m, options: options, run: entry.RunID(tree), changed: changed}
		}
	}
	return b.pools.Pool(pooled)
}

// folderOf gives a connector's own folder.
func (c *confinement) folderOf(name string) string {
	return filepath.Join(c.realHome, home.Connectors, name)
}

// inOwnFolder starts a server in its connector's folder. It refuses one whose settings name a file that lies
// in the home and not there: a server that keeps a database would start an empty one, and nobody would be told.
func (c *confinement) inOwnFolder(name string, m *config.MCP, settings broker.Settings) broker.Launcher {
	folder := c.folderOf(name)
	launch := c.launcher(name, settings, folder)
	return func(ctx context.Context) (net.Conn, func() error, error) {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return nil, nil, err
		}
		if m.InRun {
			if err := makeEmptyRepository(folder); err != nil {
				return nil, nil, err
			}
		}
		for _, path := range possiblePaths(m) {
			inHome := filepath.Join(c.realHome, path)
			if filepath.IsLocal(path) && !home.IsOwn(path) && exists(inHome) && !exists(filepath.Join(folder, path)) {
				return nil, nil, errors.New(c.outOfSight(name, inHome))
			}
		}
		return launch(ctx)
	}
}

// inOwnSandbox starts a broker in the sandbox that the operator wrote for its server, or not at all.
func (c *confinement) inOwnSandbox(name string, m *config.MCP) broker.Launcher {
	return func(ctx context.Context) (net.Conn, func() error, error) {
		spec, err := process.Spec(direct(*m.Sandbox), string(c.home), nil)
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

// direct gives a connector's sandbox its real folders: the operator wrote it, and it belongs to no run.
func direct(s act.Sandbox) act.Sandbox {
	s.Direct = slices.Concat(s.Write, s.Direct)
	s.Write = nil
	return s
}

// hintFor explains, for a server that fails to start, a setting that gives the full path of something in the home.
func (c *confinement) hintFor(name string, m *config.MCP) string {
	paths := append(possiblePaths(m), m.Command)
	if m.DirGiven {
		paths = append(paths, m.Dir)
	}
	own := filepath.Join(c.home.Path(home.Connectors), name)
	for _, path := range paths {
		if isWithin(path, string(c.home)) && (m.DirGiven || !isWithin(path, own)) {
			return c.outOfSight(name, path)
		}
	}
	return ""
}

func (c *confinement) outOfSight(name, path string) string {
	advice := fmt.Sprintf("%s is in Behest's home, which no MCP server can see. Move it to %s, where a server with no cwd starts, "+
		"with any data that the server keeps beside it", path, c.folderOf(name))
	if others := c.home.Strangers(); len(others) > 0 {
		advice += " (the home also holds " + strings.Join(others, ", ") + ")"
	}
	return advice + ". If a setting gives its full path, change that, and add `account: " + name + "` to the connector so that live runs are not suspended"
}

// possiblePaths gives each setting that may name a file: the arguments, what follows = in one, and the variables' values.
func possiblePaths(m *config.MCP) []string {
	paths := slices.Concat(m.Args, slices.Sorted(maps.Values(m.Env)))
	for _, arg := range m.Args {
		if _, rest, found := strings.Cut(arg, "="); found {
			paths = append(paths, rest)
		}
	}
	return paths
}

func isWithin(path, folder string) bool {
	rest, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(rest)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
