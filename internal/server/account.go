package server

import (
	"maps"
	"slices"

	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/record/entry"
)

// reset gives what announces a change of a credential to each connector that uses it.
func (s *Server) reset(by, credential, how string) func(*ledger.Tx) {
	connectors := s.worlds.look().connectors
	return func(tx *ledger.Tx) {
		for _, name := range slices.Sorted(maps.Keys(connectors)) {
			if slices.Contains(connectors[name].credentials, credential) {
				tx.Announce(by, entry.Notice{Connector: name, Kind: ledger.CredentialReset, Source: by + " " + how + " the credential " + credential})
			}
		}
	}
}

// repoint announces each connector that an edit removes, or points at what may be another account.
func repoint(tx *ledger.Tx, before, after *load.Operator) {
	for _, name := range before.ConnectorNames() {
		was, is, source := before.Connectors[name], after.Connectors[name], "the connector was repointed"
		switch {
		case is == nil:
			source = "the connector was removed"
		case was.Account != "" && is.Account != "" && was.Account != is.Account:
			source = "the connector names another account"
		case is.Account != "" || target(was) == target(is):
			continue
		}
		tx.Announce("", entry.Notice{Connector: name, Kind: ledger.OwnershipChange, Source: source})
	}
}

// target is all of a connector's settings that choose which system it reaches, and as whom.
func target(c *load.Connector) string {
	switch {
	case c.MCP != nil:
		m := *c.MCP
		m.Shared = false
		if m.Sandbox, m.Log = nil, false; m.Command == "" {
			m.Dir = "" // It is that of the operator's file, which lies elsewhere on another node.
		}
		return value.Text(m)
	case c.HTTP != nil:
		h := *c.HTTP
		h.OpenAPI, h.Routes = nil, nil
		return value.Text(h)
	case c.Model != nil:
		return value.Text([]any{c.Model.URL, c.Model.Key, c.Model.Headers})
	}
	return ""
}

// shared puts each connector's credentials into words, for receipts.
func shared(config *load.Operator, connectors wired) map[string][]string {
	all := map[string][]string{}
	for name, c := range connectors {
		for _, credential := range slices.Compact(slices.Sorted(slices.Values(c.credentials))) {
			if credential != loginOf(name) {
				all[name] = append(all[name], "the credential "+credential)
			} else if m := config.Connectors[name].MCP; m != nil && m.Auth != nil {
				all[name] = append(all[name], "a login")
			}
		}
	}
	return all
}
