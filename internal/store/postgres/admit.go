package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// everyConnection waits for the disk and for a synchronous standby, whatever the server's default. The server ends it if its
// process stops in a transaction, or if its machine is out of reach for ten seconds.
const everyConnection = `
	SELECT set_config('synchronous_commit',
		CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false);
	SET client_min_messages = warning; SET default_transaction_isolation = 'read committed'; SET jit = off;
	SET idle_in_transaction_session_timeout = '10s';
	SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 1; SET tcp_keepalives_count = 5;`

// emptyCommit writes to the log and to no table. A transaction that has logged nothing would not wait for the standby.
const emptyCommit = `SELECT pg_logical_emit_message(true, 'behest', '')`

var (
	errStandby    = errors.New("it is a standby, or read-only; name the primary in the URL")
	errUnanswered = errors.New("it takes no commit, as when its synchronous standby is away or has been promoted")
	errCancelled  = errors.New("the commit's wait for the synchronous standby was cancelled")
)

// admit sets a new connection up, and names its server. It refuses one that does not take a commit.
//
// The log is copied in order, so that commit also shows that the standby has all that can be read here.
// A primary that has restarted shows commits which never reached its standby.
func (l *link) admit(ctx context.Context, pg *pgconn.PgConn, statements string) (server string, err error) {
	for name, value := range l.settings {
		set := pg.ExecParams(ctx, `SELECT set_config($1, $2, false)`, [][]byte{[]byte(name), []byte(value)}, nil, nil, nil)
		if _, err := set.Close(); err != nil {
			return "", err
		}
	}
	describe := fmt.Sprintf(`SELECT current_setting('transaction_read_only'), extract(epoch FROM pg_postmaster_start_time()),
		pg_advisory_lock_shared(%d)`, l.node)
	results, err := pg.Exec(ctx, everyConnection+statements+describe).ReadAll()
	if err != nil {
		return "", err
	}
	row := results[len(results)-1].Rows[0]
	if string(row[0]) == "on" {
		return "", errStandby
	}
	return string(row[1]), proveCommits(ctx, pg)
}

// proveCommits cancels its commit shortly before ctx ends. Otherwise each attempt would leave a session waiting on the server.
func proveCommits(ctx context.Context, pg *pgconn.PgConn) error {
	deadline, _ := ctx.Deadline() // Each host has the connect_timeout.
	cancelled := make(chan struct{})
	timer := time.AfterFunc(time.Until(deadline)*4/5, func() {
		defer close(cancelled)
		_ = pg.CancelRequest(ctx)
	})
	err := pg.Exec(ctx, emptyCommit).Close()
	inTime := timer.Stop()
	if !inTime {
		<-cancelled
		return errUnanswered
	}
	if waitWasCancelled(pg) {
		return errCancelled
	}
	return err
}

// cancelledWait is the key under which a connection keeps the warning.
const cancelledWait = "cancelled wait"

// noteCancelledWait keeps the only sign that a commit is not on the standby: a warning, which is followed by the usual success.
func noteCancelledWait(pg *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.Routine == "SyncRepWaitForLSN" {
		pg.CustomData()[cancelledWait] = true
	}
}

// waitWasCancelled reports whether that warning has come since it was last asked.
func waitWasCancelled(pg *pgconn.PgConn) bool {
	_, warned := pg.CustomData()[cancelledWait]
	delete(pg.CustomData(), cancelledWait)
	return warned
}
