// Package migrations holds the schema, as numbered steps that are written once for both databases.
// A step that has been released is never edited. Start at [Apply].
package migrations

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"regexp"
	"testing/fstest"

	"github.com/pressly/goose/v3"
)

//go:embed *.sql
var steps embed.FS

// postgresTypes gives SQLite's types their meaning on PostgreSQL: integers of 64 bits, and text that sorts by its bytes.
var postgresTypes = map[string]string{"INTEGER": "BIGINT", "BLOB": "BYTEA", "REAL": "DOUBLE PRECISION", "TEXT": `TEXT COLLATE "C"`}

var typeName = regexp.MustCompile(`\b(INTEGER|BLOB|REAL|TEXT)\b`)

// Apply brings a database's tables up to date. It refuses one that a newer Behest has migrated.
func Apply(ctx context.Context, dialect goose.Dialect, db *sql.DB) error {
	files, err := inDialect(dialect)
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, files)
	if err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if current > known {
		return fmt.Errorf("its schema is version %d, and this Behest knows only up to %d; use a newer Behest", current, known)
	}
	_, err = provider.Up(ctx)
	return err
}

func inDialect(dialect goose.Dialect) (fs.FS, error) {
	if dialect != goose.DialectPostgres {
		return steps, nil
	}
	entries, err := steps.ReadDir(".")
	if err != nil {
		return nil, err
	}
	files := fstest.MapFS{}
	for _, entry := range entries {
		text, err := steps.ReadFile(entry.Name())
		if err != nil {
			return nil, err
		}
		text = typeName.ReplaceAllFunc(text, func(name []byte) []byte { return []byte(postgresTypes[string(name)]) })
		files[entry.Name()] = &fstest.MapFile{Data: text}
	}
	return files, nil
}
