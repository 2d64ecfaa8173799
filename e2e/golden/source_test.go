package golden_test

import (
	"crypto/sha256"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"behest/internal/golden"
)

// filesIn lists the files under one of the module's folders whose names end in suffix.
func filesIn(t *testing.T, dir, suffix string) []string {
	var paths []string
	must(t, filepath.WalkDir(filepath.Join(golden.Root(t), dir), func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, suffix) {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func goFiles(t *testing.T, dir string) []string { return filesIn(t, dir, ".go") }

// inspectSource visits every node of the program's source under a folder, tests aside.
func inspectSource(t *testing.T, dir string, visit func(ast.Node)) {
	for _, path := range goFiles(t, dir) {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		must(t, err)
		for node := range ast.Preorder(file) {
			visit(node)
		}
	}
}

func stringLiteral(node ast.Node) (string, bool) {
	literal, ok := node.(*ast.BasicLit)
	if !ok || literal.Kind != token.STRING {
		return "", false
	}
	text, err := strconv.Unquote(literal.Value)
	return text, err == nil
}

// A key is derived by its purpose, as in master.For("vault"). Under another purpose it opens nothing that was stored.
func TestPurposesOfDerivedKeys(t *testing.T) {
	purposes := map[string]bool{}
	inspectSource(t, "internal", func(node ast.Node) {
		call, ok := node.(*ast.CallExpr)
		if !ok || len(call.Args) != 1 {
			return
		}
		method, ok := call.Fun.(*ast.SelectorExpr)
		if !ok || method.Sel.Name != "For" {
			return
		}
		if purpose, ok := stringLiteral(call.Args[0]); ok {
			purposes[purpose+"\n"] = true
		}
	})
	golden.Check(t, "key-purposes.txt", strings.Join(slices.Sorted(maps.Keys(purposes)), ""))
}

// This shows only that each string is still in the source. That it is still used as it was is shown by the tests that
// open the homes in e2e/testdata. The list is kept by hand, and -update leaves it alone.
func TestStringsThatKeyData(t *testing.T) {
	inSource := map[string]bool{}
	inspectSource(t, "internal", func(node ast.Node) {
		if text, ok := stringLiteral(node); ok {
			inSource[text] = true
		}
	})
	list, err := os.ReadFile(filepath.Join("testdata", "names.txt"))
	must(t, err)
	for line := range strings.Lines(string(list)) {
		if !strings.HasPrefix(line, `"`) {
			continue
		}
		name, err := strconv.Unquote(strings.TrimSpace(line))
		must(t, err)
		if !inSource[name] {
			t.Errorf("the source lacks the string %q, under which data is stored", name)
		}
	}
}

// A home that has run a migration never runs it again, so an edit to one would reach only new homes.
func TestMigrationsAreNeverEdited(t *testing.T) {
	var lines []string
	for _, path := range filesIn(t, "internal/store", ".sql") {
		text, err := os.ReadFile(path)
		must(t, err)
		lines = append(lines, fmt.Sprintf("%s %x\n", filepath.Base(path), sha256.Sum256(text)))
	}
	slices.Sort(lines)
	golden.Check(t, "migrations.txt", strings.Join(lines, ""))
}
