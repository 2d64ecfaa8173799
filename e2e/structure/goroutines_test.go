package structure_test

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"
)

// unguarded are the folders where a panic rightly ends the process: a command serves one person, and after a panic
// in a driver's own loop nobody knows what the database holds.
var unguarded = []string{"cli", "store/sqlite", "store/postgres", "store/storetest", "panics"}

func TestEveryGoroutineOfTheServerStopsItsPanics(t *testing.T) {
	// guards holds each function that defers the package panics, as its package and name.
	guards := map[string]bool{}
	inspect(t, func(pkg string, _ token.Position, node ast.Node) {
		if function, ok := node.(*ast.FuncDecl); ok && function.Body != nil && defersPanics(function.Body) {
			guards[pkg+" "+function.Name.Name] = true
		}
	})
	seen := 0
	inspect(t, func(pkg string, at token.Position, node ast.Node) {
		started := startedBy(node)
		if started == nil || slices.ContainsFunc(unguarded, func(folder string) bool { return within(pkg, folder) }) {
			return
		}
		seen++
		if !stopsPanics(started, func(name string) bool { return guards[pkg+" "+name] }) {
			t.Errorf("%s starts a goroutine whose panic would end the process; see the package panics", at)
		}
	})
	if seen == 0 {
		t.Error("no goroutine was found, so this test does not see them")
	}
}

// startedBy gives the function that a node runs on another goroutine, or nil.
func startedBy(node ast.Node) ast.Expr {
	if statement, ok := node.(*ast.GoStmt); ok {
		return statement.Call.Fun
	}
	call, ok := node.(*ast.CallExpr)
	if !ok || len(call.Args) == 0 {
		return nil
	}
	callee := types.ExprString(call.Fun)
	last := call.Args[len(call.Args)-1]
	switch {
	case callee == "panics.Go", strings.HasSuffix(callee, "background.Go"): // These guard what they are given.
		return nil
	case strings.HasSuffix(callee, ".Go"):
		return last
	case strings.HasSuffix(callee, ".AfterFunc"):
		// Most of these only cancel or close something.
		if literal, ok := last.(*ast.FuncLit); ok && len(literal.Body.List) > 1 {
			return last
		}
	}
	return nil
}

func stopsPanics(function ast.Expr, isGuard func(name string) bool) bool {
	switch function := function.(type) {
	case *ast.FuncLit:
		return defersPanics(function.Body)
	case *ast.CallExpr:
		return callsPanics(function)
	case *ast.Ident:
		return isGuard(function.Name)
	case *ast.SelectorExpr:
		return isGuard(function.Sel.Name)
	}
	return false
}

func defersPanics(body *ast.BlockStmt) bool {
	return slices.ContainsFunc(body.List, func(statement ast.Stmt) bool {
		deferred, ok := statement.(*ast.DeferStmt)
		return ok && callsPanics(deferred.Call)
	})
}

func callsPanics(call *ast.CallExpr) bool {
	return strings.HasPrefix(types.ExprString(call.Fun), "panics.")
}
