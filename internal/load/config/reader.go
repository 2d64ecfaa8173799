package config

import (
	"cmp"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/load/permit"
	"behest/internal/load/source"
	"behest/internal/load/syntax"
)

// reader reads one behest.yaml into config.
type reader struct {
	*syntax.Reader
	config *Config
	grants *permit.Reader
}

var topKeys = []string{
	"database", "listen", "agent_listen", "tls", "drain", "public_url", "agent_url", "hold", "max_processes", "control_files",
	"retain", "connectors", "roles", "policy", "notify", "telemetry", "console",
}

func read(file source.File, userHome string, catalog permit.Catalog, scrutiny syntax.Scrutiny) (*Config, error) {
	everything := &grant.Grant{Permits: []*grant.Permit{{Name: "everything", Op: "*"}}}
	c := &Config{
		File:       file,
		Version:    file.Version(),
		Hold:       defaultHold,
		Connectors: map[string]*Connector{Files: {}, Web: {}, Net: {}, Memory: {}},
		Roles:      map[string]*grant.Grant{decision.Owner: everything},
		userHome:   userHome,
	}
	yaml := syntax.NewReader(syntax.Options{Path: file.Path, Others: file.Others, Scrutiny: scrutiny})
	grants := permit.NewReader(yaml, permit.Options{Holder: permit.Operator, Home: c, Catalog: catalog})
	r := &reader{Reader: yaml, config: c, grants: grants}

	top := r.Parse(file.Text)
	if !r.Object(top, topKeys...) {
		return nil, r.Err()
	}
	c.Node = r.node(top)
	c.PublicURL = r.baseURL(top.Get("public_url"))
	c.AgentURL = r.baseURL(top.Get("agent_url"))
	if hold := r.Duration(top.Get("hold")); hold != nil {
		c.Hold = *hold
	}
	c.MaxProcesses = cmp.Or(r.Count(top.Get("max_processes"), 1, 4096), DefaultMaxProcesses)
	c.Retain = r.Period(top.Get("retain"))
	c.ControlFiles = grants.FilePatterns(top.Get("control_files"))
	r.connectors(top.Get("connectors"))
	r.roles(top.Get("roles"))
	c.Policy = grants.Policy(top.Get("policy"))
	c.Notify = r.receivers(top.Get("notify"))
	c.Telemetry = r.telemetry(top.Get("telemetry"))
	c.Console = r.console(top.Get("console"))
	if err := r.Err(); err != nil {
		return nil, err
	}
	return c, nil
}

func (r *reader) roles(n *syntax.Node) {
	for _, role := range r.Pairs(n) {
		if !r.Object(role, "permits!", "budget") {
			continue
		}
		name := r.Name(role)
		r.config.Roles[name] = &grant.Grant{
			Permits: r.grants.Permits(role.Get("permits")),
			Budget:  r.grants.Budget(role.Get("budget")),
		}
	}
}
