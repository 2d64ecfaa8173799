// Package config reads behest.yaml, the operator's file: connectors and the traits of their operations,
// roles, policy, notifications, telemetry and the console. Start at [Load].
package config

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/load/permit"
	"behest/internal/load/source"
	"behest/internal/load/syntax"
)

// The built-in connectors.
const (
	Files  = permit.Files
	Web    = "web"
	Net    = "net"
	Memory = permit.Memory
)

const (
	// defaultHold is how long a call waits for a person before it answers "waiting".
	defaultHold = 45 * time.Second
	// DefaultMaxProcesses is how many processes of MCP servers may run at once, unless max_processes says.
	DefaultMaxProcesses = 32
)

// Config is one version of behest.yaml. It is never changed once loaded.
type Config struct {
	File source.File
	// Version is the digest of the file and of those that it refers to.
	Version string
	Node
	// PublicURL is where people reach Behest, and AgentURL where agents do. Each is empty unless set, and has no final slash.
	PublicURL, AgentURL string

	// MaxProcesses is how many processes of MCP servers may run at once.
	MaxProcesses int
	// Retain is that of a run whose task names none. Zero keeps it.
	Retain time.Duration
	// ControlFiles are patterns for more files whose changes always wait for a person.
	ControlFiles []string

	Hold       time.Duration
	Connectors map[string]*Connector
	Roles      map[string]*grant.Grant
	Policy     []*decision.Rule
	Notify     []*Receiver
	Telemetry  Telemetry
	Console    Console

	// Misread is set only by [LoadStored]. No new call may be decided by a file that has any.
	Misread syntax.Problems

	userHome string
}

// Load reads behest.yaml, in which ~ stands for userHome. It checks all that
// can be checked without reaching a connector; [Config.Check] does the rest.
func Load(file source.File, userHome string) (*Config, error) {
	return read(file, userHome, nil, syntax.RefuseAll)
}

// LoadStored is Load for a version that a home has already taken, which it reads as it was read then.
func LoadStored(file source.File, userHome string) (*Config, error) {
	c, err := read(file, userHome, nil, syntax.RefuseNone)
	if err != nil {
		return nil, err
	}
	c.Misread = syntax.Misread(file.Path, file.Text)
	return c, nil
}

// Check compares the file with the operations that its connectors really offer.
// It passes over a connector for which the catalog gives an error.
func (c *Config) Check(catalog permit.Catalog) error {
	_, err := read(c.File, c.userHome, catalog, syntax.RefuseDecisive)
	return err
}

// HasConnector reports whether there is one of this name.
func (c *Config) HasConnector(name string) bool { return c.Connectors[name] != nil }

// ConnectorNames lists the connectors in order.
func (c *Config) ConnectorNames() []string { return slices.Sorted(maps.Keys(c.Connectors)) }

// Meters lists all that a call may be charged to, in no order and with repeats.
func (c *Config) Meters() []string {
	meters := slices.Clone(operation.BuiltInMeters)
	for _, connector := range c.Connectors {
		if price := connector.Price(); price != nil && price.Unit != "" {
			meters = append(meters, price.Unit)
		}
		for _, traits := range connector.Operations {
			for _, cost := range traits.Cost {
				meters = append(meters, cost.Units...)
			}
		}
	}
	return meters
}

// Domains lists those of the connectors, in no order and with repeats.
func (c *Config) Domains() []string {
	var domains []string
	for _, connector := range c.Connectors {
		if connector.Domain != "" {
			domains = append(domains, connector.Domain)
		}
	}
	return domains
}

// UserHome is the folder for which ~ stands, in this file and in tasks.
func (c *Config) UserHome() string { return c.userHome }

// ForAgents gives where an agent is to reach Behest, which is where the caller did unless the file says.
func (c *Config) ForAgents(reached string) string { return cmp.Or(c.AgentURL, c.PublicURL, reached) }
