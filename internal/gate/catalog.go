package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/store"
)

// World is one version of the operator's file, with the connectors built from it.
type World struct {
	Config *load.Operator
	// Shared names, by connector, the credentials that all its calls use.
	Shared map[string][]string
	// InForce is asked inside a transaction, with its edition. It gives [ErrOutdated] or [ErrPaused] if nothing may begin by this world.
	InForce func(edition string) error
	berths  map[string]*Berth
	offers  *sync.Map // of *Offer, by connector
	// wanted holds, by name, the holds for which a call on this node waits.
	wanted *sync.Map
	// unconfirmed says why this may no longer be the version in force, so that nothing is decided by it.
	unconfirmed error
}

// NewWorld takes a connector for each one that the file names.
func NewWorld(config *load.Operator, berths map[string]*Berth) *World {
	return &World{Config: config, berths: berths, offers: &sync.Map{}, wanted: &sync.Map{}}
}

// Offer is what one connector offers, or why it cannot be reached.
type Offer struct {
	Ops []*operation.Spec
	// SetAside says, by name, why each of its other tools cannot be used.
	SetAside map[string]string
	Err      error

	listing *connector.Listing
}

// Find gives one operation.
func (o *Offer) Find(name string) (*operation.Spec, error) {
	if i, found := slices.BinarySearchFunc(o.Ops, name, func(op *operation.Spec, name string) int { return strings.Compare(op.Name, name) }); found {
		return o.Ops[i], nil
	}
	if why := o.SetAside[name]; why != "" {
		return nil, problem.Unavailable.Errorf("%s is set aside: %s", name, why)
	}
	return nil, cmp.Or(o.Err, problem.NotFound.Errorf("there is no operation %q", name))
}

// Offer reaches a connector if need be. It must not be called inside a transaction.
func (g *Gate) Offer(ctx context.Context, w *World, name string) *Offer {
	if w.berths[name] == nil {
		return &Offer{Err: noConnector(name)}
	}
	listing, err := g.tools(ctx, w, name)
	if err != nil {
		return &Offer{Err: problem.Unavailable.Errorf("%s", g.scrub(err.Error()))}
	}
	if kept, ok := w.offers.Load(name); ok && kept.(*Offer).listing == listing {
		return kept.(*Offer)
	}
	offer := &Offer{listing: listing, SetAside: map[string]string{}}
	for short, why := range listing.SetAside {
		offer.SetAside[name+"."+short] = why
	}
	specs := map[string]*operation.Spec{}
	for _, tool := range listing.Tools {
		spec, err := g.compile(name, w.Config.Connectors[name], tool)
		if specs[spec.Name] != nil {
			err = errors.New("its server lists it twice")
		}
		if specs[spec.Name] = spec; err != nil {
			offer.SetAside[spec.Name] = err.Error()
		}
	}
	for _, op := range slices.Sorted(maps.Keys(specs)) {
		if offer.SetAside[op] == "" {
			offer.Ops = append(offer.Ops, specs[op])
		}
	}
	if err := g.record(ctx, w, name, offer.Ops); err != nil {
		return &Offer{Err: load.Outage{Err: err}}
	}
	w.offers.Store(name, offer)
	return offer
}

func noConnector(name string) error { return problem.NotFound.Errorf("there is no connector %q", name) }

// Catalog shows a world to the loader.
func (g *Gate) Catalog(ctx context.Context, w *World) load.Catalog {
	seen := map[string]*Offer{}
	return func(name string) ([]*operation.Spec, map[string]string, error) {
		if seen[name] == nil {
			seen[name] = g.Offer(ctx, w, name)
		}
		return seen[name].Ops, seen[name].SetAside, seen[name].Err
	}
}

// Setting is the home in which files are read now.
func (g *Gate) Setting(ctx context.Context, w *World) load.Setting {
	return load.Setting{Config: w.Config, Catalog: g.Catalog(ctx, w), Now: g.ledger.Now()}
}

func (g *Gate) compile(name string, c *load.Connector, tool connector.Tool) (*operation.Spec, error) {
	spec := &operation.Spec{Name: name + "." + g.scrub(tool.Name), Native: tool.Effect, Paths: tool.Paths, Bridged: tool.Bridged,
		Tool: []byte(g.scrub(string(tool.Definition)))}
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
		// Behest sets the key, so no caller is shown the argument or has to give it.
		properties, _ := input["properties"].(map[string]any)
		if required, ok := input["required"].([]any); ok {
			input["required"] = slices.DeleteFunc(required, func(name any) bool { return name == arg })
		}
		if properties[arg] == nil {
			return spec, fmt.Errorf("it has no argument %q to carry the key that its on_doubt names", arg)
		}
		delete(properties, arg)
		spec.Tool = []byte(value.Text(definition))
	}
	if spec.Input, err = schema.Foreign(input); err != nil {
		return spec, fmt.Errorf("its input schema is invalid: %w", err)
	}
	// A client compiles this one, and may fetch what it refers to or fail on the whole list.
	if output := definition["outputSchema"]; output != nil {
		if _, err = schema.Foreign(output); err != nil {
			return spec, fmt.Errorf("its output schema is invalid: %w", err)
		}
	}
	return spec, nil
}

// promise is the digest of what an upstream says of a tool, however it is laid out.
func promise(op *operation.Spec) string {
	definition, _ := value.Parse(op.Tool)
	fields := definition.(map[string]any)
	return value.Digest(value.Key([]any{fields["description"], fields["inputSchema"], fields["outputSchema"]}))
}

// record flags the upstream's operations that have changed since they were first
// seen or last accepted, and puts each new version, and each new list of them, into the ledger for replay.
func (g *Gate) record(ctx context.Context, w *World, name string, ops []*operation.Spec) error {
	upstream := w.Config.Connectors[name].MCP != nil
	return g.ledger.Update(ctx, entry.HomeTree, func(tx *ledger.Tx) error {
		fresh, versions := map[string]*operation.Spec{}, []string{}
		for _, op := range ops {
			accepted, recorded := promise(op), ""
			if _, err := store.One(tx, `SELECT accepted, recorded FROM operations WHERE name = $1`, []any{op.Name}, &accepted, &recorded); err != nil {
				return err
			}
			op.Changed = upstream && !operation.IsMethod(op.Name) && accepted != promise(op)
			if op.Version = value.Digest(value.Text(op)); op.Version != recorded {
				fresh[op.Version] = op
				tx.Exec(`INSERT INTO operations VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET recorded = $3`, op.Name, accepted, op.Version)
			}
			versions = append(versions, op.Version)
		}
		// The row of the connector's own name holds the digest of its list.
		offer, recorded := map[string]any{"connector": name, "config": w.Config.Version, "versions": versions}, ""
		if _, err := store.One(tx, `SELECT recorded FROM operations WHERE name = $1`, []any{name}, &recorded); err != nil {
			return err
		}
		if digest := value.Digest(value.Text(offer)); digest != recorded || len(fresh) > 0 {
			tx.Exec(`INSERT INTO operations VALUES ($1, '', $2) ON CONFLICT (name) DO UPDATE SET recorded = $2`, name, digest)
			tx.Append(entry.Subject{Kind: entry.HomeOperations}, map[string]any{"versions": fresh, "offer": offer})
		}
		return nil
	})
}

// Accept takes the present definition of a changed operation, or of all a connector's, as the right one.
func (g *Gate) Accept(ctx context.Context, by, name string) (accepted []string, err error) {
	w := g.World()
	from, short := operation.Split(name)
	offer := g.Offer(ctx, w, from)
	promises := map[string]string{}
	for _, op := range offer.Ops {
		if op.Changed && (short == "" || op.Name == name) {
			promises[op.Name] = promise(op)
		}
	}
	if len(promises) == 0 {
		return nil, cmp.Or(offer.Err, problem.NotFound.Errorf("%s has no changed operation; `behest ops` marks them", name))
	}
	defer w.offers.Delete(from)
	return slices.Sorted(maps.Keys(promises)), g.ledger.Note(ctx, entry.HomeOperations, by, map[string]any{"accepted": promises}, func(tx *ledger.Tx) error {
		for op, digest := range promises {
			tx.Exec(`UPDATE operations SET accepted = $1 WHERE name = $2`, digest, op)
		}
		return nil
	})
}
