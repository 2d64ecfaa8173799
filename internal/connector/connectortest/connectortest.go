// Package connectortest makes allowed calls for tests of connectors.
package connectortest

import (
	"testing"

	"behest/internal/connector"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
)

// Read is [Call] for an operation whose effect is read.
func Read(t testing.TB, op, args string) connector.Call {
	t.Helper()
	call := Call(t, op, args)
	call.Effect = operation.Read
	return call
}

// Call is a call of op, with arguments in JSON, that a real decision has allowed.
func Call(t testing.TB, op, args string) connector.Call {
	t.Helper()
	parsed, err := value.Parse([]byte(args))
	object, ok := parsed.(map[string]any)
	if err != nil || !ok {
		t.Fatalf("%s is not an object: %v", args, err)
	}
	spec := &operation.Spec{Name: "test." + op}
	everything := &grant.Grant{Permits: []*grant.Permit{{Ops: []string{spec.Name}}}}
	d := decision.Decide(&decision.Question{
		Call:  decision.Call{Op: spec, Args: object},
		Chain: []*grant.Link{{Grant: everything, Usage: &grant.Usage{}}},
	})
	return connector.Call{Warrant: d.Warrant(), Key: "test-key"}
}
