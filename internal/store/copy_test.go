package store

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"behest/internal/store/storetest"
)

// samples holds, by PostgreSQL's type, a value as Go would write it. The number 1 suits a table that may have only one row.
var samples = map[string]any{"bigint": 1, "text": "é", "bytea": []byte{0, 255}, "boolean": true, "double precision": 0.1}

// The tables are those of PostgreSQL's own catalogue, so that one which a later migration adds is tested unasked.
func TestCopyLeavesNoTableAndNoColumnBehind(t *testing.T) {
	storetest.OnlyPostgres(t)
	from, to := openAt(t, filepath.Join(t.TempDir(), "behest.db")), openAt(t, storetest.Postgres(t))
	var table, column, kind string
	columns, row := map[string][]string{}, map[string][]any{}
	must(t, Each(to, `SELECT table_name, quote_ident(column_name), data_type FROM information_schema.columns
		WHERE table_schema = current_schema() AND table_name !~ '^(river|goose)_'`, nil, []any{&table, &column, &kind}, func() error {
		sample := samples[kind]
		if sample == nil {
			return fmt.Errorf("%s.%s has the type %s, which Copy has not been tried with", table, column, kind)
		} else if kind == "text" {
			sample = fmt.Sprint(sample, column)
		}
		columns[table], row[table] = append(columns[table], column), append(row[table], sample)
		return nil
	}))
	if !slices.Contains(columns["entries"], "payload") {
		t.Fatalf("the catalogue gave %v", columns)
	}
	matching := func(table string) (places, tests []string) {
		for i, column := range columns[table] {
			places, tests = append(places, fmt.Sprint("$", i+1)), append(tests, fmt.Sprint(column, " = $", i+1))
		}
		return places, tests
	}
	must(t, from.Write(t.Context(), func(tx *Tx) error {
		for table := range columns {
			places, _ := matching(table)
			tx.Exec(`DELETE FROM ` + table)
			tx.Exec(fmt.Sprintf(`INSERT INTO %s (%s) VALUES (%s)`, table, strings.Join(columns[table], ", "), strings.Join(places, ", ")), row[table]...)
		}
		tx.Alarm("asleep", time.Now().Add(time.Hour))
		return nil
	}))
	counts, err := Copy(t.Context(), from, to)
	must(t, err)
	wantAlarms(t, to, "asleep")
	for table := range columns {
		_, tests := matching(table)
		same, err := Strings(to, fmt.Sprintf(`SELECT CAST(%s AS TEXT) FROM %s`, strings.Join(tests, " AND "), table), row[table]...)
		if !slices.Equal(same, []string{"true"}) || counts[table] != 1 {
			t.Errorf("%s: %d rows were copied; whether each row is the sample: %q, %v", table, counts[table], same, err)
		}
	}
	if _, err := Copy(t.Context(), from, to); err == nil || !strings.Contains(err.Error(), "already holds a home") {
		t.Errorf("a second copy gave %v", err)
	}
}
