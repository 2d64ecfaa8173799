package structure_test

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"
)

// To take in a changed behest.yaml needs a transaction, which would wait for ever for the caller's, and all others for that one.
func TestNoTransactionTakesInTheOperatorsFile(t *testing.T) {
	seen := 0
	inspect(t, func(_ string, at token.Position, node ast.Node) {
		if !takesTransaction(node) {
			return
		}
		seen++
		for inner := range ast.Preorder(node) {
			call, ok := inner.(*ast.CallExpr)
			if ok && strings.HasSuffix(strings.ToLower(types.ExprString(call.Fun)), "upstreams.current") {
				t.Errorf("the function at %s calls Current inside a transaction; get the set before it", at)
			}
		}
	})
	if seen == 0 {
		t.Error("no transaction was found, so this test does not see them")
	}
}

func takesTransaction(node ast.Node) bool {
	var signature *ast.FuncType
	switch function := node.(type) {
	case *ast.FuncDecl:
		signature = function.Type
	case *ast.FuncLit:
		signature = function.Type
	default:
		return false
	}
	return slices.ContainsFunc(signature.Params.List, func(p *ast.Field) bool { return types.ExprString(p.Type) == "*ledger.Tx" })
}
