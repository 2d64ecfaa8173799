package load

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
func (o *Operator) Snapshot() *Snapshot {
	s := &Snapshot{Version: o.Version, UserHome: o.userHome, Roles: o.Roles, Policy: o.Policy, Connectors: map[string]Outline{}}
	for name, c := range o.Connectors {
		s.Connectors[name] = Outline{c.Domain, c.Price(), c.Operations}
	}
	return s
}

// Operator gives a file by which calls can be decided and tasks read, and whose connectors reach nothing.
func (s *Snapshot) Operator() *Operator {
	o := &Operator{Version: s.Version, userHome: s.UserHome, Roles: s.Roles, Policy: s.Policy, Connectors: map[string]*Connector{}}
	for name, c := range s.Connectors {
		if o.Connectors[name] = (&Connector{Domain: c.Domain, Operations: c.Operations}); c.Price != nil {
			o.Connectors[name].Model = &Model{Price: *c.Price}
		}
	}
	return o
}
