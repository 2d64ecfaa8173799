package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"behest/internal/store/driver"
)

// PostgreSQL's codes for a database and a table that do not exist, and for a lock that was not had in time.
const (
	invalidCatalogName = "3D000"
	undefinedTable     = "42P01"
	lockNotAvailable   = "55P03"
)

func hasCode(err error, code string) bool {
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	return refused && refusal.Code == code
}

// Inspect looks at the database that [Open] would open, and creates, migrates and writes nothing.
func Inspect(ctx context.Context, url string) (driver.Found, error) {
	config, name, err := parseURL(url)
	if err != nil {
		return driver.Found{}, err
	}
	key, err := readHomeKey(ctx, newLink(config, 0))
	switch {
	case hasCode(err, invalidCatalogName):
		return driver.Found{Name: name, Lack: "does not exist"}, nil
	case hasCode(err, undefinedTable), errors.Is(err, pgx.ErrNoRows):
		return driver.Found{Name: name, Lack: driver.NoLedger}, nil
	case err != nil:
		return driver.Found{Name: name}, cannotOpen(name, err)
	}
	return driver.Found{Name: name, HomeKey: key}, nil
}

func readHomeKey(ctx context.Context, l *link) ([]byte, error) {
	conn, err := l.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	var key []byte
	// It prepares no statement, so that a pooler of the wrong kind gets as far as being refused by name.
	err = conn.QueryRow(ctx, driver.SelectHomeKey, pgx.QueryExecModeExec).Scan(&key)
	return key, err
}
