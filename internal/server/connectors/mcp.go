package connectors

import (
	"os"

	"behest/internal/connector"
	"behest/internal/connector/mcp"
	"behest/internal/kernel/value"
	"behest/internal/load"
)

// An upstream with a sandbox is started through a command of Behest's own. Its variables
// go by that command's environment, under a prefix, so that none acts outside the sandbox.
const (
	UpstreamCommand = "sandboxed-upstream"
	UpstreamPrefix  = "BEHEST_UPSTREAM_"
)

// confine turns the options of a command into those that start it in its sandbox.
func (b *Builder) confine(m *load.MCP, o *mcp.Options) (err error) {
	o.Args = append([]string{UpstreamCommand, value.Text(m.Sandbox), m.Dir, m.Command}, m.Args...)
	o.Dir, o.Env = "", map[string]string{"BEHEST_HOME": string(b.Home)}
	for name, setting := range m.Env {
		o.Env[UpstreamPrefix+name] = setting
	}
	o.Command, err = os.Executable()
	return err
}

func (b *Builder) upstream(name string, m *load.MCP, o mcp.Options) (connector.Connector, error) {
	if m.Auth != nil {
		return b.protect(name, m.URL, m.Auth, o.Resolve, func(token bearer) (connector.Connector, error) {
			o.Bearer = token
			return mcp.New(o), nil
		})
	}
	if m.Sandbox != nil {
		if err := b.confine(m, &o); err != nil {
			return nil, err
		}
	}
	return mcp.New(o), nil
}
