package settings

import (
	"context"
	"maps"
	"slices"

	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load/config"
	"behest/internal/record/entry"
)

// A changed credential or address may be another account, so it suspends the grants that were given for the last one.

// Credentials is the vault as the API may use it: it can store a secret, and never read one.
type Credentials struct{ manager *Manager }

// Credentials gives the home's.
func (m *Manager) Credentials() Credentials { return Credentials{manager: m} }

// Names lists them, with those that other nodes have set.
func (c Credentials) Names() []string {
	c.manager.Refresh()
	return c.manager.parts.Vault.Names()
}

// Set stores one. To replace another secret is an account event, unless it is a rotation.
func (c Credentials) Set(ctx context.Context, by, name, secret string, rotation bool) error {
	var replaced func(*ledger.Tx)
	if !rotation {
		replaced = c.manager.announceReset(by, name, "replaced")
	}
	if err := c.manager.parts.Vault.Set(ctx, by, name, secret, replaced); err != nil {
		return err
	}
	c.manager.reconnect(name)
	return nil
}

// Remove deletes one, which is an account event.
func (c Credentials) Remove(ctx context.Context, by, name string) error {
	if err := c.manager.parts.Vault.Remove(ctx, by, name, c.manager.announceReset(by, name, "removed")); err != nil {
		return err
	}
	c.manager.reconnect(name)
	return nil
}

// announceReset gives what announces a change of a credential to each connector that uses it.
func (m *Manager) announceReset(by, credential, how string) func(*ledger.Tx) {
	connectors := m.Refresh().Connectors
	source := by + " " + how + " the credential " + credential
	return func(tx *ledger.Tx) {
		for _, name := range slices.Sorted(maps.Keys(connectors)) {
			if slices.Contains(connectors[name].Credentials, credential) {
				tx.Announce(by, entry.Notice{Connector: name, Kind: ledger.CredentialReset, Source: source})
			}
		}
	}
}

// announceRepointed announces each connector that an edit removes, or points at what may be another account.
func announceRepointed(tx *ledger.Tx, before, after *config.Config) {
	for _, name := range before.ConnectorNames() {
		if source := accountChange(before.Connectors[name], after.Connectors[name]); source != "" {
			tx.Announce("", entry.Notice{Connector: name, Kind: ledger.OwnershipChange, Source: source})
		}
	}
}

// accountChange says why a connector may reach another account after an edit, or is empty.
func accountChange(was, is *config.Connector) string {
	switch {
	case is == nil:
		return "the connector was removed"
	case was.Account != "" && is.Account != "" && was.Account != is.Account:
		return "the connector names another account"
	case is.Account != "" || target(was) == target(is):
		return ""
	}
	return "the connector was repointed"
}

// target is all of a connector's settings that choose which system it reaches, and as whom.
func target(c *config.Connector) string {
	switch {
	case c.MCP != nil:
		m := *c.MCP
		m.Shared = false
		m.Sandbox = nil
		m.Log = false
		if m.Command == "" {
			m.Dir = "" // It is that of the operator's file, which lies elsewhere on another node.
		}
		return value.Text(m)
	case c.HTTP != nil:
		h := *c.HTTP
		h.OpenAPI = nil
		h.Routes = nil
		return value.Text(h)
	case c.Model != nil:
		return value.Text([]any{c.Model.URL, c.Model.Key, c.Model.Headers})
	}
	return ""
}
