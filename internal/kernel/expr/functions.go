package expr

import (
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"

	"behest/internal/kernel/value"
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	options := []cel.EnvOption{
		cel.ParserExpressionSizeLimit(MaxLength),
		cel.ParserRecursionLimit(value.MaxDepth),
		ext.Strings(),
		unary("@number", func(v ref.Val) ref.Val { return number(value.ParseDecimal(v.Value().(string))) }),
		unary("@ordered", ordered),
		marker(keyFunction),
		marker(indexFunction),
		unary("decimal", toDecimal),
		// A list is added up by [total].
		unary("sum", func(ref.Val) ref.Val { return types.NewErr("sum takes a list of numbers") }),
		binary("round", cel.DynType, func(v, places ref.Val) ref.Val { return round(v, places, number) }),
		binary("fixed", cel.StringType, func(v, places ref.Val) ref.Val { return round(v, places, text) }),
		cel.Function("string", cel.Overload("decimal_to_string", []*cel.Type{decimalType}, cel.StringType,
			cel.UnaryBinding(func(v ref.Val) ref.Val { return text(v.(decimal).Decimal, nil) }))),
		cel.Function("int", cel.Overload("decimal_to_int", []*cel.Type{decimalType}, cel.IntType,
			cel.UnaryBinding(truncate))),
	}
	for name, exact := range arithmetic {
		options = append(options, binary("@"+name, cel.DynType, func(a, b ref.Val) ref.Val { return calculate(name, exact, a, b) }))
	}
	for name, holds := range orderings {
		options = append(options, binary("@"+name, cel.BoolType, func(a, b ref.Val) ref.Val { return compare(holds, a, b) }))
	}
	return cel.NewEnv(options...)
})

var stockBindings = sync.OnceValues(func() (bindings, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	all := bindings{}
	for _, declared := range env.Functions() {
		overloads, err := declared.Bindings()
		if err != nil {
			return nil, err
		}
		for _, overload := range overloads {
			all[overload.Operator] = overload
		}
	}
	return all, nil
})

// marker declares a function that gives its argument as it is.
func marker(name string) cel.EnvOption {
	same := cel.TypeParamType("T")
	return cel.Function(name, cel.Overload(name+"_any", []*cel.Type{same}, same))
}

func unary(name string, f functions.UnaryOp) cel.EnvOption {
	return cel.Function(name, cel.Overload(name+"_dyn", []*cel.Type{cel.DynType}, cel.DynType, cel.UnaryBinding(f)))
}

func binary(name string, result *cel.Type, f functions.BinaryOp) cel.EnvOption {
	return cel.Function(name, cel.Overload(name+"_dyn", []*cel.Type{cel.DynType, cel.DynType}, result, cel.BinaryBinding(f)))
}

type operator func(a, b value.Decimal) (value.Decimal, error)

var arithmetic = map[string]operator{
	operators.Add:      func(a, b value.Decimal) (value.Decimal, error) { return a.Add(b), nil },
	operators.Subtract: func(a, b value.Decimal) (value.Decimal, error) { return a.Sub(b), nil },
	operators.Multiply: value.Decimal.Mul,
	operators.Divide:   value.Decimal.Div,
}

var orderings = map[string]func(order int) bool{
	operators.Less:          func(order int) bool { return order < 0 },
	operators.LessEquals:    func(order int) bool { return order <= 0 },
	operators.Greater:       func(order int) bool { return order > 0 },
	operators.GreaterEquals: func(order int) bool { return order >= 0 },
}

func calculate(name string, exact operator, a, b ref.Val) ref.Val {
	x, aIsNumber := asNumber(a)
	y, bIsNumber := asNumber(b)
	switch {
	case aIsNumber && bIsNumber:
		return number(exact(x, y))
	case aIsNumber || bIsNumber:
		// A number combines with nothing else.
	case name == operators.Add && a.Type().HasTrait(traits.AdderType):
		return a.(traits.Adder).Add(b)
	case name == operators.Subtract && a.Type().HasTrait(traits.SubtractorType):
		return a.(traits.Subtractor).Subtract(b)
	}
	return types.NewErr("cannot compute %s %s %s; decimal(x) reads a number from text, and string(x) writes one",
		a.Type().TypeName(), strings.Trim(name, "_"), b.Type().TypeName())
}

func compare(holds func(int) bool, a, b ref.Val) ref.Val {
	x, aIsNumber := asNumber(a)
	y, bIsNumber := asNumber(b)
	if aIsNumber && bIsNumber {
		return types.Bool(holds(x.Cmp(y)))
	}
	if comparer, ok := a.(traits.Comparer); ok {
		if order, ok := comparer.Compare(b).(types.Int); ok {
			return types.Bool(holds(int(order)))
		}
	}
	return types.NewErr("cannot compare %s with %s; decimal(x) reads a number from text", a.Type().TypeName(), b.Type().TypeName())
}

// ordered gives a loop an object's keys in order, and anything else as it is.
func ordered(v ref.Val) ref.Val {
	object, ok := v.(traits.Mapper)
	if !ok {
		return v
	}
	var keys []string
	for it := object.Iterator(); it.HasNext() == types.True; {
		key, ok := it.Next().(types.String)
		if !ok {
			return types.NewErr("an object's keys must be strings")
		}
		keys = append(keys, string(key))
	}
	slices.Sort(keys)
	return types.NewStringList(types.DefaultTypeAdapter, keys)
}

func toDecimal(v ref.Val) ref.Val {
	if _, ok := asNumber(v); ok {
		return v
	}
	if d, ok := value.AsDecimal(v.Value()); ok {
		return number(d, nil)
	}
	return types.NewErr("%s is not a number; write it like 1234.56", value.Brief(v.Value()))
}

func truncate(v ref.Val) ref.Val {
	whole, _ := v.(decimal).Split()
	return number(whole, nil)
}

func round(v, places ref.Val, as func(value.Decimal, error) ref.Val) ref.Val {
	d, isNumber := asNumber(v)
	n, isInt := places.(types.Int)
	if !isNumber || !isInt {
		return types.NewErr("rounding takes a number and a count of decimal places")
	}
	return as(d.Round(int64(n)))
}

func text(d value.Decimal, err error) ref.Val {
	if err != nil {
		return types.WrapErr(err)
	}
	return types.String(d.String())
}
