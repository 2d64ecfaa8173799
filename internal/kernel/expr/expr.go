// Package expr evaluates CEL over exact values. An [Expr] is one expression;
// a [Template] is a value with ${{ }} holes in it.
//
// Two things differ from stock CEL, both for the sake of money and replay:
// every number is an exact decimal, and objects are walked in key order.
//
// Each evaluation is charged to a [work.Budget] before it spends time or memory. Start at [meter].
package expr

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/interpreter"

	"behest/internal/kernel/cache"
	"behest/internal/kernel/value"
	"behest/internal/kernel/work"
)

// MaxLength bounds an expression's source, in characters.
const MaxLength = 8192

// Expr is a compiled expression. Every name that it does not bind is a variable.
type Expr struct {
	source  string
	program cel.Program
	once    weight
	refs    []Ref
	tested  map[string][]string
	bare    bool
	boolean bool
}

// Vars supplies an expression's variables.
type Vars func(name string) (any, bool)

// compiled spares each run of a task the cost of compiling it again.
var compiled = cache.New[string, *Expr](32 << 20)

// costOfCompiling bounds the steps that compiling an expression takes, and the bytes that it then keeps.
func costOfCompiling(source string) (steps, bytes int) {
	length := min(len(source), utf8.UTFMax*MaxLength)
	return 10_000 + 1000*length, 2<<10 + 200*length
}

// Compile parses and checks source.
func Compile(source string) (*Expr, error) {
	source = strings.TrimSpace(source)
	if e, ok := compiled.Get(source); ok {
		return e, nil
	}
	// The text that source was cut from is not kept with it.
	e, err := compile(strings.Clone(source))
	if err != nil {
		return nil, err
	}
	_, bytes := costOfCompiling(source)
	compiled.Add(e.source, e, bytes)
	return e, nil
}

// paidFor is the key under which a budget keeps an expression.
type paidFor string

// CompileWithin is [Compile], and charges budget for each expression that it has not yet paid for.
func CompileWithin(source string, budget *work.Budget) (*Expr, error) {
	if e, paid := budget.Kept(paidFor(source)).(*Expr); paid {
		return e, nil
	}
	steps, bytes := costOfCompiling(source)
	if !budget.Spend(steps) || !budget.Reserve(bytes) {
		return nil, budget.Err()
	}
	e, err := Compile(source)
	if err != nil {
		return nil, err
	}
	budget.Keep(paidFor(source), e)
	return e, nil
}

func compile(source string, options ...cel.ProgramOption) (*Expr, error) {
	source = strings.TrimSpace(source)
	bound, err := stockBindings()
	if err != nil {
		return nil, err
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
	markKeys(tree.NativeRep())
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
	layout := layoutOf(tree.NativeRep().Expr())
	e.once = layout.once
	metered := cel.CustomDecoratorV2(func(part interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		return layout.decorate(part, bound)
	})
	e.program, err = env.Program(tree, append(options, metered)...)
	if err != nil {
		return nil, err
	}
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

// MaxSteps is for an expression that shares its budget with no decision. It has room to reshape a table of 100,000 rows.
const MaxSteps = 250_000_000

// NewBudget gives the budget of one expression, or of a few that make one step of a workflow.
func NewBudget() *work.Budget { return work.New("the expression", MaxSteps, work.MaxMemory) }

// Eval computes e, within a budget of its own.
func (e *Expr) Eval(vars Vars) (any, error) { return e.EvalWithin(vars, NewBudget()) }

// EvalWithin computes e, and charges budget for it.
func (e *Expr) EvalWithin(vars Vars, budget *work.Budget) (any, error) {
	v, _, err := e.run(vars, budget)
	return v, err
}

// run gives a count only for a [Counted].
func (e *Expr) run(vars Vars, budget *work.Budget) (v any, count int, err error) {
	const startSteps = 40
	if !budget.Spend(startSteps+e.once.steps) || !budget.HasRoom(e.once.bytes) {
		return nil, 0, e.failure(budget.Err())
	}
	m := &meter{budget: budget, vars: vars}
	out, details, err := e.program.Eval(m)
	if err != nil {
		return nil, 0, e.failure(cmp.Or(budget.Err(), err))
	}
	r := result{meter: m}
	v, err = r.finish(out)
	if err != nil {
		return nil, 0, e.failure(cmp.Or(budget.Err(), err))
	}
	if operations := details.ActualCost(); operations != nil {
		count = int(*operations) + r.parts
	}
	return v, count, nil
}

// failure names e in an error. CEL's errors quote values whole, so a long one is cut.
func (e *Expr) failure(err error) error {
	const most = 1000
	if text := err.Error(); len(text) > most {
		err = errors.New(value.Shorten(text, most))
	}
	return fmt.Errorf("%s: %w", e.source, err)
}

// Bare gives the path that e is, if it is nothing more.
func (e *Expr) Bare() (Ref, bool) {
	if !e.bare {
		return Ref{}, false
	}
	return e.refs[0], true
}

// Holds computes a condition, within a budget of its own. Anything but true or false is an error.
func (e *Expr) Holds(vars Vars) (bool, error) { return e.HoldsWithin(vars, NewBudget()) }

// HoldsWithin is Holds, and charges budget for it.
func (e *Expr) HoldsWithin(vars Vars, budget *work.Budget) (bool, error) {
	v, err := e.EvalWithin(vars, budget)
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
		return v.find(asked)
	}
}

func (v Vars) find(name string) (any, bool) {
	if v == nil {
		return nil, false
	}
	return v(name)
}
