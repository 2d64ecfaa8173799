package expr

import (
	"fmt"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// Ref is a variable and the fixed keys (strings) and indexes (ints) read from
// it. An expression is taken to read everything below each of its refs.
type Ref struct {
	Root string
	Path []any
}

// Key is the key at position i of the path, or "".
func (r Ref) Key(i int) (key string) {
	if i < len(r.Path) {
		key, _ = r.Path[i].(string)
	}
	return key
}

func (r Ref) String() string {
	text := r.Root
	for _, step := range r.Path {
		if key, ok := step.(string); ok {
			text += "." + key
		} else {
			text += fmt.Sprintf("[%v]", step)
		}
	}
	return text
}

var typeNames = []string{"bool", "bytes", "int", "list", "map", "null_type", "string", "type", "uint"}

// findRefs also reports whether root is a bare path and nothing more.
func findRefs(root ast.Expr) (refs []Ref, bare bool) {
	var walk func(e ast.Expr, bound []string)
	walk = func(e ast.Expr, bound []string) {
		if r, ok := asRef(e); ok {
			if !slices.Contains(bound, r.Root) {
				refs = append(refs, r)
			}
			return
		}
		var parts []ast.Expr
		switch e.Kind() {
		case ast.SelectKind:
			parts = []ast.Expr{e.AsSelect().Operand()}
		case ast.CallKind:
			parts = e.AsCall().Args()
			if e.AsCall().IsMemberFunction() {
				walk(e.AsCall().Target(), bound)
			}
		case ast.ListKind:
			parts = e.AsList().Elements()
		case ast.MapKind:
			for _, pair := range e.AsMap().Entries() {
				parts = append(parts, pair.AsMapEntry().Key(), pair.AsMapEntry().Value())
			}
		case ast.ComprehensionKind:
			loop := e.AsComprehension()
			walk(loop.IterRange(), bound)
			walk(loop.AccuInit(), bound)
			bound = append(slices.Clip(bound), loop.AccuVar())
			walk(loop.Result(), bound)
			bound = append(bound, loop.IterVar())
			parts = []ast.Expr{loop.LoopCondition(), loop.LoopStep()}
		}
		for _, part := range parts {
			walk(part, bound)
		}
	}
	walk(root, typeNames)
	_, isPath := asRef(root)
	isHas := root.Kind() == ast.SelectKind && root.AsSelect().IsTestOnly()
	return refs, isPath && len(refs) == 1 && !isHas
}

func asRef(e ast.Expr) (Ref, bool) {
	var parent ast.Expr
	var step any
	switch {
	case e.Kind() == ast.IdentKind:
		return Ref{Root: e.AsIdent()}, true
	case e.Kind() == ast.SelectKind:
		parent = e.AsSelect().Operand()
		step = e.AsSelect().FieldName()
	case e.Kind() == ast.CallKind && e.AsCall().FunctionName() == operators.Index:
		parent = e.AsCall().Args()[0]
		switch literal := e.AsCall().Args()[1].AsLiteral().(type) {
		case types.String:
			step = string(literal)
		case types.Int:
			step = int(literal)
		}
	}
	if step == nil {
		return Ref{}, false
	}
	r, ok := asRef(parent)
	r.Path = append(r.Path, step)
	return r, ok
}

func findTested(root ast.Expr) map[string][]string {
	tested := map[string][]string{}
	ast.PreOrderVisit(root, ast.NewExprVisitor(func(e ast.Expr) {
		if !slices.Contains([]string{operators.Equals, operators.NotEquals, operators.In}, e.AsCall().FunctionName()) {
			return
		}
		for i, side := range e.AsCall().Args() {
			r, isRef := asRef(side)
			other := e.AsCall().Args()[1-i]
			for _, candidate := range append([]ast.Expr{other}, other.AsList().Elements()...) {
				if text, ok := candidate.AsLiteral().(types.String); ok && isRef {
					tested[r.String()] = append(tested[r.String()], string(text))
				}
			}
		}
	}))
	return tested
}
