package expr

import (
	"fmt"
	"reflect"
	"regexp"
	"strconv"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"behest/internal/kernel/value"
)

// decimal is a number that is no CEL int. A number that can be an int always is
// one, which lets CEL's own equality and `in` stay exact.
type decimal struct{ value.Decimal }

var decimalType = types.NewOpaqueType("decimal")

func number(d value.Decimal, err error) ref.Val {
	if err != nil {
		return types.WrapErr(err)
	}
	if n, ok := d.Int64(); ok {
		return types.Int(n)
	}
	return decimal{d}
}

func asNumber(v ref.Val) (value.Decimal, bool) {
	switch v := v.(type) {
	case types.Int:
		return value.Int(int64(v)), true
	case decimal:
		return v.Decimal, true
	}
	return value.Decimal{}, false
}

func (d decimal) Type() ref.Type { return decimalType }
func (d decimal) Value() any     { return d.Decimal }

func (d decimal) Equal(other ref.Val) ref.Val {
	o, ok := other.(decimal)
	return types.Bool(ok && d.Cmp(o.Decimal) == 0)
}

func (d decimal) ConvertToNative(to reflect.Type) (any, error) {
	return nil, fmt.Errorf("a decimal is no %v", to)
}

func (d decimal) ConvertToType(to ref.Type) ref.Val {
	if to == types.TypeType {
		return decimalType
	}
	return types.NewErr("a decimal is no %s", to.TypeName())
}

var doubleLiteral = regexp.MustCompile(`^-?\d*\.?\d+([eE][-+]?\d+)?`)

// makeExact points arithmetic, ordering and loops at this package's functions,
// and turns each floating-point literal into the decimal that was written.
func makeExact(tree *ast.AST, source string) {
	// CEL counts places in characters.
	var starts []int
	for i := range source {
		starts = append(starts, i)
	}
	build := ast.NewExprFactory()
	id := ast.MaxID(tree)
	nextID := func() int64 {
		id++
		return id
	}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.LiteralKind:
			if n, ok := e.AsLiteral().(types.Double); ok {
				at, _ := tree.SourceInfo().GetOffsetRange(e.ID())
				text := doubleLiteral.FindString(source[starts[at.Start]:])
				if written, err := strconv.ParseFloat(text, 64); err != nil || written != float64(n) {
					text = strconv.FormatFloat(float64(n), 'g', -1, 64)
				}
				e.SetKindCase(build.NewCall(0, "@number", build.NewLiteral(nextID(), types.String(text))))
			}
		case ast.CallKind:
			call := e.AsCall()
			switch call.FunctionName() {
			case operators.Negate:
				e.SetKindCase(build.NewCall(0, "@"+operators.Subtract, build.NewLiteral(nextID(), types.IntZero), call.Args()[0]))
			case "double", "uint":
				e.SetKindCase(build.NewCall(0, "decimal", call.Args()...))
			default:
				// CEL appends to a loop's result in place only if it sees its own + there.
				if args := call.Args(); len(args) > 0 && args[0].AsIdent() == "@result" {
					return
				}
				if arithmetic[call.FunctionName()] != nil || orderings[call.FunctionName()] != nil {
					e.SetKindCase(build.NewCall(0, "@"+call.FunctionName(), call.Args()...))
				}
			}
		case ast.ComprehensionKind:
			l := e.AsComprehension()
			e.SetKindCase(build.NewComprehension(0, build.NewCall(nextID(), "@ordered", l.IterRange()),
				l.IterVar(), l.AccuVar(), l.AccuInit(), l.LoopCondition(), l.LoopStep(), l.Result()))
		}
	}))
}
