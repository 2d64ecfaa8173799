// Package memory is the built-in connector that keeps values between runs, in
// named spaces. Start at [New].
//
// A value is stored with the provenance of the call that put it, and recalled
// with it, so that memory cannot launder what a run has read.
package memory

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
	"behest/internal/secret/keys"
	"behest/internal/store"
)

// Limits, with sizes in bytes of JSON.
const (
	maxValue = 256 << 10
	maxKeys  = 10_000
	maxPage  = operation.MaxResult / 2
)

type object = map[string]any

var ops = map[string]struct {
	effect operation.Effect
	run    func(*Connector, context.Context, request) (operation.Result, error)
}{
	"put":    {operation.Reversible, (*Connector).put},
	"get":    {operation.Read, (*Connector).get},
	"search": {operation.Read, (*Connector).search},
	"forget": {operation.Irreversible, (*Connector).forget},
}

//go:embed tools.json
var definitions []byte

// Connector is the memory of one home.
type Connector struct {
	store   *store.Store
	names   keys.Key
	box     keys.Box
	now     func() time.Time
	listing connector.Listing
	inputs  map[string]*schema.Schema
}

// New makes a connector that keeps its values in s, under keys derived from key.
func New(s *store.Store, key keys.Key, now func() time.Time) *Connector {
	tools, inputs := connector.MustDefine(definitions)
	for i, tool := range tools {
		tools[i].Effect = ops[tool.Name].effect
	}
	return &Connector{
		store:   s,
		names:   key.For("memory/names"),
		box:     key.For("memory/values").Box(),
		now:     now,
		listing: connector.Listing{Tools: tools},
		inputs:  inputs,
	}
}

// Tools lists the operations, which never change.
func (c *Connector) Tools(context.Context) (*connector.Listing, error) { return &c.listing, nil }

// Close leaves the store open, for its owner to close.
func (c *Connector) Close() error { return nil }

// Do carries out one call. Every error is a [*connector.NotDone], except where
// a change was made and the database did not confirm it.
func (c *Connector) Do(ctx context.Context, call connector.Call) (operation.Result, error) {
	op, ok := ops[call.Op()]
	if !ok {
		return notDone(fmt.Errorf("there is no operation %q; use put, get, search or forget", call.Op()))
	}
	if err := c.inputs[call.Op()].Check(call.Args()); err != nil {
		return notDone(fmt.Errorf("%w; correct the arguments", err))
	}
	r := request{Call: call}
	r.place = place{
		space: c.digest(r.text("space")),
		slot:  c.digest(r.text("space"), r.text("key")),
	}
	return op.run(c, ctx, r)
}

func notDone(err error) (operation.Result, error) {
	return operation.Result{}, &connector.NotDone{Err: err}
}

// request is a call whose arguments fit their schema.
type request struct {
	connector.Call
	place
}

func (r request) text(name string) string {
	text, _ := r.Args()[name].(string)
	return text
}

func (r request) integer(name string) (n int64, given bool) {
	d, given := value.AsDecimal(r.Args()[name])
	n, _ = d.Int64()
	return n, given
}
