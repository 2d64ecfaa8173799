// Package files is the built-in connector to this machine's files. Start at [New].
//
// A grant checks only how a path is spelled. This package makes the spelling
// true: it follows no symbolic link, even one that appears during a call.
package files

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"behest/internal/connector"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/schema"
	"behest/internal/kernel/value"
)

type object = map[string]any

// op is one operation. An error from run means that nothing changed, unless it
// is an [errUnconfirmed].
type op struct {
	effect operation.Effect
	paths  []string
	run    func(*Connector, connector.Call) (operation.Result, error)
}

// plain makes an operation of one that neither takes nor gives content.
func plain(run func(c *Connector, args object) (object, error)) func(*Connector, connector.Call) (operation.Result, error) {
	return func(c *Connector, call connector.Call) (operation.Result, error) {
		fields, err := run(c, call.Args())
		return operation.Result{Structured: fields}, err
	}
}

var ops = map[string]op{
	"read":   {operation.Read, []string{"path"}, (*Connector).read},
	"list":   {operation.Read, []string{"path"}, (*Connector).list},
	"write":  {operation.Irreversible, []string{"path"}, (*Connector).write},
	"move":   {operation.Reversible, []string{"from", "to"}, plain((*Connector).move)},
	"delete": {operation.Irreversible, []string{"path"}, plain((*Connector).delete)},
}

//go:embed tools.json
var definitions []byte

// Connector reads and changes files. It holds nothing open between calls.
type Connector struct {
	forbidden []string
	listing   connector.Listing
	inputs    map[string]*schema.Schema
}

// New makes a connector that never enters the forbidden folders, by whatever
// name they are reached. They need not exist yet.
func New(forbidden ...string) *Connector {
	tools, inputs := connector.MustDefine(definitions)
	for i, tool := range tools {
		tools[i].Effect = ops[tool.Name].effect
		tools[i].Paths = ops[tool.Name].paths
		if tool.Name == "write" {
			tools[i].Bytes = []string{operation.BytesField}
		}
	}
	return &Connector{
		forbidden: slices.Concat(forbidden, []string{"/proc", "/sys", "/dev"}),
		listing:   connector.Listing{Tools: tools},
		inputs:    inputs,
	}
}

// Tools lists the operations, which never change.
func (c *Connector) Tools(context.Context) (*connector.Listing, error) { return &c.listing, nil }

// Close has nothing to end.
func (c *Connector) Close() error { return nil }

// Do carries out one call. Every error is a [*connector.NotDone], except where
// a change was made and the disk did not confirm it.
func (c *Connector) Do(ctx context.Context, call connector.Call) (operation.Result, error) {
	result, err := c.do(ctx, call)
	if errors.Is(err, errUnconfirmed) {
		return operation.Result{}, err
	}
	if err != nil {
		return operation.Result{}, &connector.NotDone{Err: err}
	}
	return result, nil
}

func (c *Connector) do(ctx context.Context, call connector.Call) (operation.Result, error) {
	if err := c.check(call.Op(), call.Args()); err != nil {
		return operation.Result{}, err
	}
	if err := ctx.Err(); err != nil {
		return operation.Result{}, fmt.Errorf("the call ended before it began (%w); send it again", err)
	}
	return ops[call.Op()].run(c, call)
}

func (c *Connector) check(name string, args object) error {
	op, ok := ops[name]
	if !ok {
		return fmt.Errorf("there is no operation %q; use read, list, write, move or delete", name)
	}
	if err := c.inputs[name].Check(args); err != nil {
		return fmt.Errorf("%w; correct the arguments", err)
	}
	for _, arg := range op.paths {
		path := args[arg].(string)
		if !filepath.IsAbs(path) || filepath.Clean(path) != path || strings.ContainsRune(path, 0) {
			return fmt.Errorf("%s is not a clean, absolute path; write it in full, with no . or .. in it", value.Brief(path))
		}
		// List hides such names, so no caller may make one.
		if strings.Contains(path, string(filepath.Separator)+tempPrefix) {
			return fmt.Errorf("names that start with %s are Behest's own; choose another", tempPrefix)
		}
	}
	return nil
}

// explain words the system's error about path, with a next step.
func explain(path string, err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s: %w; list the folder above it to see what is there", path, fs.ErrNotExist)
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("%s: %w; choose another name", path, fs.ErrExist)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%s: %w; ask a person to give Behest's account access to it", path, err)
	}
	return fmt.Errorf("%s: %w; check the path and the disk, then try again", path, err)
}
