package api

import (
	"maps"
	"path"
	"slices"
	"strings"

	"behest/internal/audit/report"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/operation"
	"behest/internal/problem"
	"behest/internal/upstream"
)

func (p *Parts) connectorRoutes() {
	route(p, "GET /connectors", "list-connectors", "Say which connectors are up, throttled or down", p.listConnectors)
	route(p, "GET /operations", "list-operations", "List operations", p.listOperations)
	route(p, "POST /operations/accept", "accept-operations", "Accept a changed operation, or all of a connector's", p.acceptOperations)
}

func (p *Parts) listConnectors(caller, *none) ([]wire.Health, error) {
	all, err := p.Upstreams.Health()
	if err != nil {
		return nil, err
	}
	list := []wire.Health{}
	for _, h := range all {
		list = append(list, wire.Health(h))
	}
	return list, nil
}

type operationsQuery struct {
	Match string `query:"match" doc:"A connector, an operation, or a glob of operations."`
}

func (p *Parts) listOperations(c caller, in *operationsQuery) ([]report.Operation, error) {
	if _, err := p.Config(); err != nil {
		return nil, err
	}
	set := p.Upstreams.Current()
	connectorGlob, toolGlob := operation.Split(in.Match)
	var rows []report.Operation
	for _, name := range set.Config.ConnectorNames() {
		if matches(connectorGlob, name) {
			rows = append(rows, p.operationsOf(c, set, name, toolGlob)...)
		}
	}
	if len(rows) == 0 {
		return nil, problem.NotFound.Errorf("no operation matches %q; `behest ops` lists them", in.Match)
	}
	return rows, nil
}

// operationsOf lists a connector's operations that match a glob, after a row for what is wrong with it, if anything is.
func (p *Parts) operationsOf(c caller, set *upstream.Set, connector, glob string) []report.Operation {
	var rows []report.Operation
	catalog := p.Upstreams.Catalog(c, set, connector)
	fault := catalog.Err
	if fault == nil {
		fault = p.Upstreams.Outage(connector)
	}
	if fault != nil {
		rows = append(rows, report.Operation{Op: connector + ".*", Problem: fault.Error()})
	}
	wanted := func(op string) bool { return matches(glob, strings.TrimPrefix(op, connector+".")) }
	for _, op := range catalog.Ops {
		if wanted(op.Name) {
			rows = append(rows, report.OfOperation(op))
		}
	}
	for _, op := range slices.Sorted(maps.Keys(catalog.SetAside)) {
		if wanted(op) {
			rows = append(rows, report.Operation{Op: op, Problem: "set aside: " + catalog.SetAside[op]})
		}
	}
	return rows
}

// matches takes an empty glob to match all, and a malformed one to match nothing.
func matches(glob, name string) bool {
	ok, _ := path.Match(glob, name)
	return ok || glob == ""
}

func (p *Parts) acceptOperations(c caller, in *body[wire.Named]) ([]string, error) {
	return p.Upstreams.Accept(c, c.Name, in.Body.Name)
}
