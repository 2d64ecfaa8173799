package config

import (
	"cmp"
	"time"

	"behest/internal/kernel/operation"
)

// An operation's default timeouts.
const (
	defaultCallTimeout  = time.Minute
	defaultModelTimeout = 5 * time.Minute
)

// Impose gives one of the connector's operations the traits that the operator has for it, with every default filled in.
func (c *Connector) Impose(spec *operation.Spec) {
	_, name := operation.Split(spec.Name)
	spec.Traits = c.Traits(name)
	spec.Domain = c.Domain
	spec.Price = c.Price()
	spec.Effect = cmp.Or(spec.Effect, spec.Native, operation.Irreversible)
	spec.OnDoubt = spec.DoubtFor(spec.Effect)
	spec.Timeout = cmp.Or(spec.Timeout, defaultCallTimeout)
	spec.Atomic = spec.Atomic || spec.Effect == operation.Read
	if spec.Price != nil {
		spec.Effect = operation.Read
		spec.Timeout = cmp.Or(c.Traits(name).Timeout, defaultModelTimeout)
	}
}
