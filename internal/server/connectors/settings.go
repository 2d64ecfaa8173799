package connectors

import (
	"behest/internal/connector/broker"
	"behest/internal/connector/http"
	"behest/internal/connector/mcp"
	"behest/internal/connector/model"
	"behest/internal/load/config"
	"behest/internal/secret/detect"
	"behest/internal/server/home"
)

// settingsOf gives what a connector's broker is told. Memory and net have none: they parse nothing from outside.
func settingsOf(name string, c *config.Connector, h home.Home) (settings broker.Settings, brokered bool) {
	settings.OAuth = c.Auth() != nil
	switch {
	case c.MCP != nil:
		m := c.MCP
		settings.MCP = &mcp.Options{Command: m.Command, Args: m.Args, Env: m.Env, Dir: m.Dir, URL: m.URL, Headers: m.Headers}
		settings.Log = m.Log
		settings.Literals = literals(m.Headers, m.Env)
	case c.HTTP != nil:
		settings.HTTP = httpOptions(c.HTTP)
		settings.Literals = literals(c.HTTP.Headers)
	case c.Model != nil:
		m := c.Model
		settings.Model = &model.Options{API: m.API, URL: m.URL, Name: m.Name, Key: m.Key, Headers: m.Headers, Format: m.Format, Body: m.Body}
		settings.Literals = literals(m.Headers, map[string]string{"api_key": m.Key})
	case name == config.Web:
		settings.Web = true
	case name == config.Files:
		settings.Files = []string{string(h)}
	default:
		return settings, false
	}
	return settings, true
}

func httpOptions(api *config.HTTP) *http.Options {
	options := &http.Options{
		URL:      api.URL,
		Headers:  api.Headers,
		OpenAPI:  api.OpenAPI,
		Routes:   map[string]http.Route{},
		Settings: map[string]http.Settings{},
	}
	for op, r := range api.Routes {
		options.Settings[op] = http.Settings{KeyHeader: r.KeyHeader, FailsWhen: r.FailsWhen, ResponseHeaders: r.ResponseHeaders, AsBytes: r.AsBytes}
		if r.Method == "" {
			continue
		}
		options.Routes[op] = http.Route{
			Method:      r.Method,
			Path:        r.Path,
			Description: r.Description,
			Input:       r.Input,
			Query:       r.Query,
			Headers:     r.Headers,
			Form:        r.Form,
			Multipart:   r.Multipart,
		}
	}
	return options
}

// literals finds the secrets that the operator wrote into settings, to keep them out of results and of the ledger.
func literals(settings ...map[string]string) []string {
	var secrets []string
	for _, named := range settings {
		for name, text := range named {
			if secret := detect.Literal(name, text); secret != "" {
				secrets = append(secrets, secret)
			}
		}
	}
	return secrets
}
