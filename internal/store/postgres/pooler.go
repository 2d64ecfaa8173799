package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// poolerLooks is how often two connections are compared. A pooler that other clients use may part them by chance.
const poolerLooks = 10

var errSharedSessions = errors.New("a pooler shares its sessions between connections, which would lose Behest's settings and locks; " +
	"set pool_mode = session, or connect to PostgreSQL directly")

// refuseSharedSessions fails if a pooler gives one session to two connections, or two sessions to one.
func (l *link) refuseSharedSessions(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	one, err := l.connect(ctx)
	if err != nil {
		return err
	}
	defer one.Close(ctx)
	first, err := sessionOf(ctx, one)
	if err != nil {
		return err
	}
	if first == one.PgConn().PID() {
		return nil // A pooler makes up the id that it gives at the start.
	}
	other, err := l.connect(ctx)
	if err != nil {
		return err
	}
	defer other.Close(ctx)
	for range poolerLooks {
		others, err := sessionOf(ctx, other)
		if err != nil {
			return err
		}
		own, err := sessionOf(ctx, one)
		if err != nil {
			return err
		}
		if own != first || others == first {
			return errSharedSessions
		}
	}
	return nil
}

// sessionOf gives the server's process for a connection. It prepares no statement, which a shared session might already have.
func sessionOf(ctx context.Context, conn *pgx.Conn) (pid uint32, err error) {
	err = conn.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeExec).Scan(&pid)
	return pid, err
}
