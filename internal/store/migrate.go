package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"regexp"
	"testing/fstest"

	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrations embed.FS

// postgresTypes gives SQLite's types their meaning on PostgreSQL: integers of 64 bits, and text that sorts by its bytes.
var postgresTypes = map[string]string{"INTEGER": "BIGINT", "BLOB": "BYTEA", "REAL": "DOUBLE PRECISION", "TEXT": `TEXT COLLATE "C"`}

var typeName = regexp.MustCompile(`\b(INTEGER|BLOB|REAL|TEXT)\b`)

func migrate(ctx context.Context, dialect goose.Dialect, db *sql.DB) error {
	files := fstest.MapFS{}
	names, _ := migrations.ReadDir("migrations")
	for _, name := range names {
		text, _ := migrations.ReadFile("migrations/" + name.Name())
		if dialect == goose.DialectPostgres {
			text = typeName.ReplaceAllFunc(text, func(name []byte) []byte { return []byte(postgresTypes[string(name)]) })
		}
		files[name.Name()] = &fstest.MapFile{Data: text}
	}
	provider, err := goose.NewProvider(dialect, db, files)
	if err != nil {
		return err
	}
	if current, known, err := provider.GetVersions(ctx); err != nil {
		return err
	} else if current > known {
		return fmt.Errorf("its schema is version %d, and this Behest knows only up to %d; use a newer Behest", current, known)
	}
	_, err = provider.Up(ctx)
	return err
}
