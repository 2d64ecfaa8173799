package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

var errNotItsOwn = errors.New("a batch is ended only by the lane that began it")

// direct gives a name other than Conn to the embedded connection, since [pgx.Tx] has a method of that name.
type direct = pgx.Conn

// pipeline is a batch as the [pgx.Tx] in which River inserts jobs. River's Query and Exec are queued, and so share a round
// trip with the commit, which fails if they do. River is given no rows back: it only passes them to its caller.
// Any other statement runs at once, in the same transaction.
type pipeline struct {
	*direct
	batch *batch
}

func (p pipeline) Query(_ context.Context, query string, args ...any) (pgx.Rows, error) {
	p.batch.queue(query, args...)
	return noRows{}, nil
}

func (p pipeline) Exec(_ context.Context, query string, args ...any) (pgconn.CommandTag, error) {
	p.batch.queue(query, args...)
	return pgconn.CommandTag{}, nil
}

func (p pipeline) Conn() *pgx.Conn                     { return p.direct }
func (pipeline) LargeObjects() pgx.LargeObjects        { return pgx.LargeObjects{} }
func (pipeline) Begin(context.Context) (pgx.Tx, error) { return nil, errNotItsOwn }
func (pipeline) Commit(context.Context) error          { return errNotItsOwn }
func (pipeline) Rollback(context.Context) error        { return errNotItsOwn }

// noRows is an empty result. The methods that it leaves out are those that need a row.
type noRows struct{ pgx.Rows }

func (noRows) Next() bool { return false }
func (noRows) Err() error { return nil }
func (noRows) Close()     {}
