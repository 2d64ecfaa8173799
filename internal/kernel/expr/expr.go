// Package expr evaluates CEL over exact values. An [Expr] is one expression;
// a [Template] is a value with ${{ }} holes in it.
//
// Two things differ from stock CEL, both for the sake of money and replay:
// every number is an exact decimal, and objects are walked in key order.
package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
	lru "github.com/hashicorp/golang-lru/v2"

	"behest/internal/kernel/value"
)

// Limits on one expression.
const (
	MaxLength = 8192      // characters of source
	MaxCost   = 1_000_000 // about one for each operation, or for ten bytes of text handled
)

// Expr is a compiled expression. Every name that it does not bind is a variable.
type Expr struct {
	source  string
	program cel.Program
	refs    []Ref
	tested  map[string][]string
	bare    bool
	boolean bool
}

// Vars supplies an expression's variables.
type Vars func(name string) (any, bool)

// compiled spares each run of a task the cost of compiling it again.
var compiled, _ = lru.New[string, *Expr](4096)

// Compile parses and checks source.
func Compile(source string) (*Expr, error) {
	source = strings.TrimSpace(source)
	if e, ok := compiled.Get(source); ok {
		return e, nil
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	tree, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, errors.New(issues.Errors()[0].Message)
	}
	e := &Expr{source: source}
	e.refs, e.bare = findRefs(tree.NativeRep().Expr())
	e.tested = findTested(tree.NativeRep().Expr())
	makeExact(tree.NativeRep(), source)
	var variables []cel.EnvOption
	for _, r := range e.refs {
		variables = append(variables, cel.Variable(r.Root, cel.DynType))
	}
	env, err = env.Extend(variables...)
	if err != nil {
		return nil, err
	}
	tree, issues = env.Check(tree)
	if issues.Err() != nil {
		return nil, errors.New(strings.TrimSuffix(issues.Errors()[0].Message, " (in container '')"))
	}
	e.boolean = tree.OutputType().IsAssignableType(cel.BoolType)
	e.program, err = env.Program(tree, cel.CostLimit(MaxCost), cel.CostTracking(sizeCost{}))
	if err != nil {
		return nil, err
	}
	compiled.Add(source, e)
	return e, nil
}

func (e *Expr) String() string { return e.source }

// Refs lists what e reads. A nil Expr reads nothing.
func (e *Expr) Refs() []Ref {
	if e == nil {
		return nil
	}
	return e.refs
}

// Tested lists the literal strings that e compares with a path such as "op" or
// "run.domains", so that a misspelt one can be found.
func (e *Expr) Tested(path string) []string { return e.tested[path] }

// MayBeBoolean is false for an expression that can never serve as a condition.
func (e *Expr) MayBeBoolean() bool { return e.boolean }

// Eval computes e.
func (e *Expr) Eval(vars Vars) (any, error) {
	v, _, err := e.Measure(vars)
	return v, err
}

// Measure is Eval, and gives what it cost.
func (e *Expr) Measure(vars Vars) (v any, cost int, err error) {
	out, details, err := e.program.Eval(activation(vars))
	if err != nil {
		return nil, 0, fmt.Errorf("%s: %w", e.source, err)
	}
	room := MaxCost
	v, err = fromCEL(out, 0, &room)
	if err != nil {
		return nil, 0, fmt.Errorf("%s: %w", e.source, err)
	}
	return v, int(*details.ActualCost()) + MaxCost - room, nil
}

// Bare gives the path that e is, if it is nothing more.
func (e *Expr) Bare() (Ref, bool) {
	if !e.bare {
		return Ref{}, false
	}
	return e.refs[0], true
}

// Holds computes a condition. Anything but true or false is an error.
func (e *Expr) Holds(vars Vars) (bool, error) {
	v, err := e.Eval(vars)
	if err != nil {
		return false, err
	}
	holds, ok := v.(bool)
	if !ok {
		return false, fmt.Errorf("%s: gives %s, not true or false", e.source, value.Kind(v))
	}
	return holds, nil
}

// MarshalJSON writes the source.
func (e *Expr) MarshalJSON() ([]byte, error) { return value.Encode(e.source) }

// UnmarshalJSON compiles the source.
func (e *Expr) UnmarshalJSON(data []byte) error {
	var source string
	if err := json.Unmarshal(data, &source); err != nil {
		return err
	}
	out, err := Compile(source)
	if err != nil {
		return err
	}
	*e = *out
	return nil
}

// With is v and one more variable.
func (v Vars) With(name string, val any) Vars {
	return func(asked string) (any, bool) {
		if asked == name {
			return val, true
		}
		return activation(v).ResolveName(asked)
	}
}

type activation Vars

func (a activation) Parent() interpreter.Activation { return nil }

func (a activation) ResolveName(name string) (any, bool) {
	if a == nil {
		return nil, false
	}
	return a(name)
}

// sizeCost charges a call by the size of what it handles. CEL's own model
// charges 1 when types are known only at run time, as they are here.
type sizeCost struct{}

func (sizeCost) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	// A loop appends to its list in place, and size and indexing walk nothing.
	_, appends := result.(traits.MutableLister)
	walks := !appends && function != "size" && function != "_[_]"
	size := func(v ref.Val) uint64 {
		switch v := v.(type) {
		case types.String:
			return uint64(len(v)) / 10
		case traits.Lister:
			if n, ok := v.Size().(types.Int); ok && walks {
				return uint64(n)
			}
		}
		return 0
	}
	cost := 1 + size(result)
	for _, arg := range args {
		cost += size(arg)
	}
	return &cost
}
