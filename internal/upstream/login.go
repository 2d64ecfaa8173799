package upstream

import (
	"fmt"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/store"
)

// LoginError is what a connector gives, unwrapped, while it has no login. Its value is the connector's name.
type LoginError string

func (name LoginError) Error() string {
	return fmt.Sprintf("%s needs a login: an owner must run `behest login %[1]s`", string(name))
}

// LoginNeeded is the [LoginError] of a connector.
func LoginNeeded(name string) error { return LoginError(name) }

// LacksLogin reports whether err is the [LoginError] of op's connector. It compares text, since a catalog keeps no more of an error.
func LacksLogin(op string, err error) bool {
	name, _ := operation.Split(op)
	return err != nil && err.Error() == LoginNeeded(name).Error()
}

// StandIn describes an operation that its upstream once listed, with the operator's traits and any arguments.
// An upstream lists no tools to one who is not logged in.
func (r *Registry) StandIn(q store.Querier, set *Set, op string) (*operation.Spec, error) {
	name, short := operation.Split(op)
	c := set.Config.Connectors[name]
	if c == nil {
		// A call in flight can outlast its connector.
		return nil, noConnector(name)
	}
	var version string
	known, err := store.One(q, `SELECT recorded FROM operations WHERE name = $1`, []any{op}, &version)
	if err != nil {
		return nil, err
	}
	if !known {
		return nil, LoginNeeded(name)
	}
	properties := map[string]any{}
	if key := c.Traits(short).OnDoubt.Arg; key != "" {
		properties[key] = map[string]any{}
	}
	definition := value.Text(map[string]any{"inputSchema": map[string]any{"properties": properties}})
	tool := connector.Tool{Name: short, Definition: []byte(definition)}
	if operation.IsMethod(op) {
		tool.Effect = operation.Read
	}
	spec, err := r.compile(name, c, tool, newListingBudget())
	spec.Version = version
	return spec, err
}
