package golden_test

import (
	"database/sql"
	"fmt"
	"go/ast"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"behest/internal/golden"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/load/config"
	"behest/internal/load/source"
	"behest/internal/record/entry"
	"behest/internal/run/trigger"
	"behest/internal/server/home"
	"behest/internal/store"
)

func TestStoredForms(t *testing.T) {
	golden.Stored(t, "entry", entry.Entry{})
	golden.Stored(t, "account-event", entry.Notice{})
	golden.Stored(t, "operation", operation.Spec{})
	golden.Stored(t, "request-brief", index.Ask{})
	golden.Stored(t, "run-key-terms", ledger.Terms{})
	golden.Stored(t, "standing-order", trigger.Trigger{})
	golden.Stored(t, "file", source.File{})
	golden.Stored(t, "config-snapshot", config.Snapshot{})
	golden.Stored(t, "mcp-settings", config.MCP{})
	golden.Stored(t, "http-settings", config.HTTP{})
	golden.Stored(t, "server-address", home.Address{})
}

// entryKinds reads every constant of the type entry.Kind from the source, so that a new kind cannot be missed.
func entryKinds(t *testing.T) []entry.Kind {
	var kinds []entry.Kind
	inspectSource(t, "internal/record/entry", func(node ast.Node) {
		spec, ok := node.(*ast.ValueSpec)
		if !ok || fmt.Sprint(spec.Type) != "Kind" || len(spec.Values) == 0 {
			return
		}
		if kind, ok := stringLiteral(spec.Values[0]); ok {
			kinds = append(kinds, entry.Kind(kind))
		}
	})
	slices.Sort(kinds)
	return kinds
}

func TestPayloadOfEveryKindOfEntry(t *testing.T) {
	var all strings.Builder
	firstWith := map[string]entry.Kind{}
	for _, kind := range entryKinds(t) {
		payload, err := kind.Payload()
		must(t, err)
		if payload == nil {
			fmt.Fprintf(&all, "%s has none\n", kind)
			continue
		}
		shape := golden.Shape(payload)
		if first, ok := firstWith[shape]; ok {
			fmt.Fprintf(&all, "%s is as %s\n", kind, first)
			continue
		}
		firstWith[shape] = kind
		for line := range strings.Lines(shape) {
			fmt.Fprintf(&all, "%s %s", kind, line)
		}
	}
	golden.Check(t, "payloads.txt", all.String())
}

// A test that is lost when its package is split would leave its file behind, guarding nothing.
func TestEveryStoredFormHasItsTest(t *testing.T) {
	files, err := os.ReadDir(filepath.Join("testdata", "stored"))
	must(t, err)
	unchecked := map[string]bool{}
	for _, file := range files {
		unchecked[strings.TrimSuffix(file.Name(), ".txt")] = true
	}
	for _, dir := range []string{"internal", "e2e/golden"} {
		for _, path := range goFiles(t, dir) {
			text, err := os.ReadFile(path)
			must(t, err)
			maps.DeleteFunc(unchecked, func(name string, _ bool) bool {
				return strings.Contains(string(text), `golden.Stored(t, "`+name+`"`)
			})
		}
	}
	for name := range unchecked {
		t.Errorf("no test checks the stored form %q", name)
	}
}

// The tables of the job queue are River's own, and change with its version.
const selectColumns = `SELECT t.name, c.name, c.type, c."notnull", c.pk, COALESCE(c.dflt_value, '')
	FROM sqlite_schema t, pragma_table_info(t.name) c
	WHERE t.type = 'table' AND t.name NOT LIKE 'river%' AND t.name NOT LIKE 'sqlite%'
	ORDER BY t.name, c.cid`

func TestTablesAfterAllMigrations(t *testing.T) {
	path := filepath.Join(t.TempDir(), "behest.db")
	s, err := store.Open(t.Context(), path, time.Minute)
	must(t, err)
	must(t, s.Close())
	db, err := sql.Open("sqlite", path)
	must(t, err)
	defer db.Close()
	rows, err := db.Query(selectColumns)
	must(t, err)
	defer rows.Close()

	var all strings.Builder
	for rows.Next() {
		var table, column, kind, fallback string
		var required bool
		var placeInKey int
		must(t, rows.Scan(&table, &column, &kind, &required, &placeInKey, &fallback))
		fmt.Fprintf(&all, "%s.%s %s", table, column, kind)
		if required {
			all.WriteString(" not null")
		}
		if placeInKey > 0 {
			fmt.Fprintf(&all, " key %d", placeInKey)
		}
		if fallback != "" {
			all.WriteString(" default " + fallback)
		}
		all.WriteString("\n")
	}
	must(t, rows.Err())
	golden.Check(t, "tables.txt", all.String())
}
