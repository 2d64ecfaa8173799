package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
	"behest/internal/load/config"
	"behest/internal/load/permit"
	"behest/internal/load/task"
	"behest/internal/problem"
)

// Catalog is what one connector offers, or why it cannot be reached.
type Catalog struct {
	// Ops is sorted by name.
	Ops []*operation.Spec
	// SetAside says, by name, why each of its other tools cannot be used.
	SetAside map[string]string
	Err      error

	listing *connector.Listing
}

// Find gives one operation.
func (c *Catalog) Find(name string) (*operation.Spec, error) {
	i, found := slices.BinarySearchFunc(c.Ops, name, func(op *operation.Spec, name string) int {
		return strings.Compare(op.Name, name)
	})
	if found {
		return c.Ops[i], nil
	}
	if why := c.SetAside[name]; why != "" {
		return nil, problem.Unavailable.Errorf("%s is set aside: %s", name, why)
	}
	return nil, cmp.Or(c.Err, problem.NotFound.Errorf("there is no operation %q", name))
}

// Catalog reaches a connector if need be. It must not be called inside a transaction.
func (r *Registry) Catalog(ctx context.Context, set *Set, name string) *Catalog {
	if set.handles[name] == nil {
		return &Catalog{Err: noConnector(name)}
	}
	listing, err := r.list(ctx, set, name)
	if err != nil {
		return &Catalog{Err: problem.Unavailable.Errorf("%s", r.scrub(err.Error()))}
	}
	if kept, ok := set.catalogs.Load(name); ok && kept.(*Catalog).listing == listing {
		return kept.(*Catalog)
	}
	catalog := r.compileAll(name, set.Config.Connectors[name], listing)
	if err := r.recordVersions(ctx, set, name, catalog.Ops); err != nil {
		return &Catalog{Err: permit.Outage{Err: err}}
	}
	set.catalogs.Store(name, catalog)
	return catalog
}

func noConnector(name string) error { return problem.NotFound.Errorf("there is no connector %q", name) }

// Catalogs shows a set to the loader. It asks each connector at most once.
func (r *Registry) Catalogs(ctx context.Context, set *Set) permit.Catalog {
	seen := map[string]*Catalog{}
	return func(name string) ([]*operation.Spec, map[string]string, error) {
		if seen[name] == nil {
			seen[name] = r.Catalog(ctx, set, name)
		}
		return seen[name].Ops, seen[name].SetAside, seen[name].Err
	}
}

// Setting is the home in which files are read now.
func (r *Registry) Setting(ctx context.Context, set *Set) task.Env {
	return task.Env{Config: set.Config, Catalog: r.Catalogs(ctx, set), Now: r.ledger.Now()}
}

// compileAll turns a listing into operations, and sets aside each tool that cannot be one.
func (r *Registry) compileAll(name string, c *config.Connector, listing *connector.Listing) *Catalog {
	catalog := &Catalog{listing: listing, SetAside: map[string]string{}}
	for short, why := range listing.SetAside {
		catalog.SetAside[name+"."+short] = why
	}
	specs := map[string]*operation.Spec{}
	budget := newListingBudget()
	for _, tool := range listing.Tools {
		spec, err := r.compile(name, c, tool, budget)
		if specs[spec.Name] != nil {
			err = errors.New("its server lists it twice")
		}
		specs[spec.Name] = spec
		if err != nil {
			catalog.SetAside[spec.Name] = err.Error()
		}
	}
	for _, op := range slices.Sorted(maps.Keys(specs)) {
		if catalog.SetAside[op] == "" {
			catalog.Ops = append(catalog.Ops, specs[op])
		}
	}
	return catalog
}

// compile turns a tool into an operation. With an error, the operation still has its name.
func (r *Registry) compile(name string, c *config.Connector, tool connector.Tool, budget *work.Budget) (*operation.Spec, error) {
	spec := &operation.Spec{
		Name:    name + "." + r.scrub(tool.Name),
		Native:  tool.Effect,
		Paths:   tool.Paths,
		Bytes:   tool.Bytes,
		Bridged: tool.Bridged,
		Tool:    []byte(r.scrub(string(tool.Definition))),
	}
	c.Impose(spec)
	parsed, err := value.Parse(spec.Tool)
	if err != nil {
		return spec, fmt.Errorf("its definition cannot be read: %w", err)
	}
	definition, _ := parsed.(map[string]any)
	spec.Description, _ = definition["description"].(string)
	input, isObject := definition["inputSchema"].(map[string]any)
	if !isObject || input["type"] != nil && input["type"] != "object" {
		return spec, errors.New("its input schema is not of an object")
	}
	if arg := spec.OnDoubt.Arg; arg != "" {
		if err := hideKeyArg(input, arg); err != nil {
			return spec, err
		}
		spec.Tool = []byte(value.Text(definition))
	}
	spec.Input, err = compileSchema(input, budget)
	if err != nil {
		return spec, fmt.Errorf("its input schema is invalid: %w", err)
	}
	// A client compiles this one, and may fetch what it refers to or fail on the whole list.
	if output := definition["outputSchema"]; output != nil {
		if _, err := compileSchema(output, budget); err != nil {
			return spec, fmt.Errorf("its output schema is invalid: %w", err)
		}
	}
	return spec, nil
}

// hideKeyArg takes the idempotency key's argument out of a schema. Behest sets it, so no caller is shown it or has to give it.
func hideKeyArg(input map[string]any, arg string) error {
	properties, _ := input["properties"].(map[string]any)
	if properties[arg] == nil {
		return fmt.Errorf("it has no argument %q to carry the key that its on_doubt names", arg)
	}
	delete(properties, arg)
	if required, ok := input["required"].([]any); ok {
		input["required"] = slices.DeleteFunc(required, func(name any) bool { return name == arg })
	}
	return nil
}

// Only is a catalog of one operation, for a caller that has it at hand.
func Only(op *operation.Spec) *Catalog { return &Catalog{Ops: []*operation.Spec{op}} }
