package connectors

import (
	"behest/internal/load"
	"behest/internal/secret/detect"
)

// concealLiterals keeps a secret that the operator wrote into a connector's settings out of results and of the ledger.
func (b *Builder) concealLiterals(c *load.Connector) {
	var settings []map[string]string
	switch {
	case c.MCP != nil:
		settings = append(settings, c.MCP.Headers, c.MCP.Env)
	case c.HTTP != nil:
		settings = append(settings, c.HTTP.Headers)
	case c.Model != nil:
		settings = append(settings, c.Model.Headers, map[string]string{"api_key": c.Model.Key})
	}
	for _, named := range settings {
		for name, text := range named {
			if secret := detect.Literal(name, text); secret != "" {
				b.Secrets.Conceal(secret)
			}
		}
	}
}
