package settings

import (
	"fmt"
	"maps"
	"slices"

	"behest/internal/door/signals"
	"behest/internal/kernel/credential"
	"behest/internal/kernel/value"
	"behest/internal/load/config"
	"behest/internal/load/syntax"
	"behest/internal/upstream"
)

// Connector is one connector as it was built.
type Connector struct {
	*upstream.Handle
	// Settings is the text that it was built from.
	Settings string
	// Credentials names those that it uses, its login included.
	Credentials []string
	// Stream is nil if it takes no shared signals.
	Stream *signals.Stream
	// marks says what its credentials were when it was built.
	marks string
}

// loginCredential stands among a connector's credentials for its login. No real one can have that name.
func loginCredential(connector string) string { return "login:" + connector }

// build makes a set, keeping each earlier connector whose settings and credentials are unchanged.
func (m *Manager) build(cfg *config.Config, earlier map[string]*Connector) (*upstream.Set, map[string]*Connector, error) {
	all := map[string]*Connector{}
	handles := map[string]*upstream.Handle{}
	for name, c := range cfg.Connectors {
		built, err := m.buildOne(name, c, earlier[name])
		if err != nil {
			// None has been used, so none has anything to end.
			return nil, nil, syntax.Problems{{
				File:    cfg.File.Path,
				Line:    c.Line,
				Message: "connector " + name + ": " + err.Error(),
				Hint:    "see " + pageOf(c),
			}}
		}
		all[name] = built
		handles[name] = built.Handle
	}
	return upstream.NewSet(cfg, handles, sharedCredentials(cfg, all), m.inForce), all, nil
}

func (m *Manager) buildOne(name string, c *config.Connector, earlier *Connector) (*Connector, error) {
	reach := value.Text([]any{c.MCP, c.HTTP, c.Model})
	settings := reach + value.Text([]any{c.GrantTokens(), c.Signals, c.MCP != nil && c.MCP.DirGiven})
	if earlier != nil && earlier.Settings == settings && !m.outdated(earlier) {
		return earlier, nil
	}
	built, err := m.parts.Build(name, c)
	if err != nil {
		return nil, err
	}
	stream, err := m.stream(c.Signals)
	if err != nil {
		return nil, err
	}
	credentials := append(credential.Named(reach), loginCredential(name))
	return &Connector{
		Handle:      &upstream.Handle{Connector: built},
		Settings:    settings,
		Credentials: credentials,
		Stream:      stream,
		marks:       m.parts.Vault.Marks(credentials),
	}, nil
}

// stream is nil for a connector that takes no shared signals.
func (m *Manager) stream(c *config.Signals) (*signals.Stream, error) {
	if c == nil {
		return nil, nil
	}
	var keys *signals.Keys
	var err error
	if c.KeysURL != "" {
		keys, err = signals.KeysAt(c.KeysURL, m.parts.Now)
	} else {
		keys, err = signals.KeysIn(c.Keys)
	}
	if err != nil {
		return nil, fmt.Errorf("the key set of shared_signals cannot be used: %w", err)
	}
	return &signals.Stream{Issuer: c.Issuer, Audience: c.Audience, Subjects: c.Subjects, Keys: keys}, nil
}

// pageOf names the page of the manual that has a connector's settings.
func pageOf(c *config.Connector) string {
	if c.HTTP != nil {
		return "docs/http.md"
	}
	return "docs/connectors.md"
}

// outdated reports whether a connector's credentials have changed since it was built.
func (m *Manager) outdated(c *Connector) bool { return m.parts.Vault.Marks(c.Credentials) != c.marks }

func (m *Manager) anyOutdated(all map[string]*Connector) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(all)), m.outdated)
}

// retire ends the connectors in old that are not kept.
func (m *Manager) retire(old, kept map[string]*Connector) {
	for name, c := range old {
		if kept[name] != c {
			m.parts.Gate.Retire(c.Handle)
		}
	}
}

// LoginChanged replaces a connector, since an MCP session belongs to the login that opened it.
func (m *Manager) LoginChanged(connector string) { m.reconnect(loginCredential(connector)) }

// reconnect replaces the connectors that use a credential.
func (m *Manager) reconnect(credential string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	last := m.now.Load()
	kept := maps.Clone(last.Connectors)
	maps.DeleteFunc(kept, func(_ string, c *Connector) bool { return slices.Contains(c.Credentials, credential) })
	next := *last
	// These settings have been built before, so they cannot fail.
	next.Set, next.Connectors, _ = m.build(last.Set.Config, kept)
	m.now.Store(&next)
	m.retire(last.Connectors, next.Connectors)
}

// sharedCredentials puts each connector's credentials into words, for receipts.
func sharedCredentials(cfg *config.Config, connectors map[string]*Connector) map[string][]string {
	all := map[string][]string{}
	for name, c := range connectors {
		mcp := cfg.Connectors[name].MCP
		for _, credential := range slices.Compact(slices.Sorted(slices.Values(c.Credentials))) {
			switch {
			case credential != loginCredential(name):
				all[name] = append(all[name], "the credential "+credential)
			case mcp != nil && mcp.Auth != nil:
				all[name] = append(all[name], "a login")
			}
		}
	}
	return all
}
