package config

import (
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
)

// Snapshot is what decisions and tasks depend on in one version of the operator's file, as it was read:
// paths are absolute, and it needs no other file. It holds no address, header or key of a connector.
type Snapshot struct {
	Version    string                  `json:"version"`
	UserHome   string                  `json:"user_home"`
	Roles      map[string]*grant.Grant `json:"roles"`
	Policy     []*decision.Rule        `json:"policy,omitempty"`
	Connectors map[string]Outline      `json:"connectors"`
}

// Outline is a connector, without the means to reach it.
type Outline struct {
	Domain     string                      `json:"domain,omitempty"`
	Price      *operation.Price            `json:"price,omitempty"`
	Operations map[string]operation.Traits `json:"operations,omitempty"`
}

// Snapshot is what the ledger keeps of the file for replay.
func (c *Config) Snapshot() *Snapshot {
	s := &Snapshot{
		Version:    c.Version,
		UserHome:   c.userHome,
		Roles:      c.Roles,
		Policy:     c.Policy,
		Connectors: map[string]Outline{},
	}
	for name, connector := range c.Connectors {
		s.Connectors[name] = Outline{Domain: connector.Domain, Price: connector.Price(), Operations: connector.Operations}
	}
	return s
}

// Config gives a file by which calls can be decided and tasks read, and whose connectors reach nothing.
func (s *Snapshot) Config() *Config {
	c := &Config{
		Version:    s.Version,
		Roles:      s.Roles,
		Policy:     s.Policy,
		Connectors: map[string]*Connector{},
		userHome:   s.UserHome,
	}
	for name, outline := range s.Connectors {
		connector := &Connector{Domain: outline.Domain, Operations: outline.Operations}
		if outline.Price != nil {
			connector.Model = &Model{Price: *outline.Price}
		}
		c.Connectors[name] = connector
	}
	return c
}
