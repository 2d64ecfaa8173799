// Package structure_test checks, from the source, the rules about who may touch the database.
package structure_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const root = "../.."

// owners gives the package that owns each table. The packages beneath it may name the table too.
var owners = map[string]string{
	"trees":           "ledger",
	"entries":         "ledger",
	"log":             "ledger",
	"checkpoint":      "ledger",
	"reach":           "ledger",
	"notices":         "ledger",
	"erasures":        "ledger",
	"copies":          "ledger",
	"chunks":          "ledger",
	"tags":            "ledger",
	"runs":            "ledger/index",
	"asks":            "ledger/index",
	"crashes":         "ledger/index",
	"stuck":           "ledger/index",
	"effects":         "ledger/index",
	"projections":     "ledger/index",
	"nodes":           "store",
	"turns":           "store",
	"people":          "auth/people",
	"sessions":        "auth/session",
	"credentials":     "secret/vault",
	"loans":           "secret/granttoken",
	"project_permits": "auth/project",
	"standing":        "run/trigger",
	"settings":        "server/settings",
	"security_events": "door/signals",
	"operations":      "upstream",
	"outages":         "upstream",
	"listings":        "upstream",
	"charges":         "gate/limit",
	"holds":           "gate/limit",
	"memory":          "connector/memory",
	"memory_spaces":   "connector/memory",
	"memory_calls":    "connector/memory",
	"tallies":         "audit/stats",
	"tallying":        "audit/stats",
	"answers":         "audit/stats",
	"invocations":     "learn/eval",
	"drills":          "learn/drill",
	"drill_sources":   "learn/drill",
	"verdicts":        "learn/proposal",
	"receivers":       "watch/notify",
	"outbox":          "watch/notify",
}

func mayName(pkg, table string) bool {
	// A tree's row is also its lock, which the store takes for each transaction.
	if table == "trees" && within(pkg, "store") {
		return true
	}
	return within(pkg, owners[table])
}

func within(pkg, folder string) bool { return pkg == folder || strings.HasPrefix(pkg, folder+"/") }

// inspect visits every node of the program's source, tests aside. Pkg is the package's path below internal.
func inspect(t *testing.T, visit func(pkg string, at token.Position, node ast.Node)) {
	files := token.NewFileSet()
	walk := func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		pkg := strings.TrimPrefix(filepath.ToSlash(filepath.Dir(path)), root+"/internal/")
		for node := range ast.Preorder(file) {
			visit(pkg, files.Position(node.Pos()), node)
		}
		return nil
	}
	for _, dir := range []string{"internal", "cmd"} {
		if err := filepath.WalkDir(filepath.Join(root, dir), walk); err != nil {
			t.Fatal(err)
		}
	}
}

func TestEveryTableHasAnOwner(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(root, "internal/store/migrations/*.sql"))
	if err != nil {
		t.Fatal(err)
	}
	exists := map[string]bool{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`(CREATE|DROP) TABLE (\w+)`).FindAllStringSubmatch(string(text), -1) {
			exists[match[2]] = match[1] == "CREATE"
		}
	}
	for table, there := range exists {
		if there && owners[table] == "" {
			t.Errorf("the table %s has no owner", table)
		}
	}
	for table := range owners {
		if !exists[table] {
			t.Errorf("no migration leaves a table %s", table)
		}
	}
}

func TestNoTableIsNamedOutsideItsOwner(t *testing.T) {
	tableName := regexp.MustCompile(`\b(?:FROM|JOIN|INTO|UPDATE|TABLE)\s+([a-z_]+)`)
	named := map[string]bool{}
	inspect(t, func(pkg string, at token.Position, node ast.Node) {
		literal, ok := node.(*ast.BasicLit)
		if !ok || literal.Kind != token.STRING {
			return
		}
		text, err := strconv.Unquote(literal.Value)
		if err != nil {
			t.Fatal(at, err)
		}
		for _, match := range tableName.FindAllStringSubmatch(text, -1) {
			table := match[1]
			named[table] = true
			if owners[table] != "" && !mayName(pkg, table) {
				t.Errorf("%s names the table %s, which is owned by %s", at, table, owners[table])
			}
		}
	})
	for table := range owners {
		if !named[table] {
			t.Errorf("no statement on %s was found, so the table is unused or this test cannot see its uses", table)
		}
	}
}

func TestThePackagesThatOnlyReadHoldNothingThatWrites(t *testing.T) {
	writers := []string{"ledger.Ledger", "ledger.Tx", "ledger.Open", "store.Store", "store.Tx", "store.Open", "index.Within"}
	views := 0
	inspect(t, func(pkg string, at token.Position, node ast.Node) {
		selector, ok := node.(*ast.SelectorExpr)
		if !ok || !within(pkg, "audit") && !within(pkg, "learn") && !within(pkg, "watch") {
			return
		}
		from, ok := selector.X.(*ast.Ident)
		if !ok {
			return
		}
		name := from.Name + "." + selector.Sel.Name
		if slices.Contains(writers, name) {
			t.Errorf("%s uses %s; take a ledger.View, and an index.Projection or ledger.Notes", at, name)
		}
		if name == "ledger.View" {
			views++
		}
	})
	if views == 0 {
		t.Error("no use of ledger.View was found, so this test does not see those packages")
	}
}
