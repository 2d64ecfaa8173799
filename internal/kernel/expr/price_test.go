package expr

import (
	"slices"
	"testing"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
)

func TestEveryFunctionHasAPrice(t *testing.T) {
	env, err := environment()
	if err != nil {
		t.Fatal(err)
	}
	neverCalled := []string{
		// These are charged as parts of the expression.
		operators.Conditional, operators.LogicalAnd, operators.LogicalOr, operators.Index, operators.NotStrictlyFalse,
		keyFunction, indexFunction,
		// These are replaced by exact ones.
		operators.Negate, overloads.TypeConvertDouble, overloads.TypeConvertUint,
		// These are old names that the checker refuses.
		operators.OldIn, overloads.DeprecatedIn, operators.OldNotStrictlyFalse, //nolint:staticcheck // CEL still declares it.
	}
	for name := range env.Functions() {
		exact := arithmetic[name] != nil || orderings[name] != nil
		if prices[name] == nil && replacements[name] == nil && !exact && !slices.Contains(neverCalled, name) {
			t.Errorf("%s has no price", name)
		}
	}
}
