package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// quietLimit is how long a listening connection may be silent before it is pinged, to learn whether it is still there.
const quietLimit = 10 * time.Second

func (db *DB) channel() string { return fmt.Sprintf("behest_%08x", uint32(db.space)) }

// Broadcast implements [driver.Shared]. NOTIFY takes a lock that all notifying commits share, and keeps it until
// the commit is on disk. In a transaction of its own it has written nothing, and does not wait for the disk.
func (db *DB) Broadcast(ctx context.Context, text string) error {
	ctx, cancel := context.WithTimeout(ctx, pingWait)
	defer cancel()
	_, err := db.Exec(ctx, `SELECT pg_notify($1, $2)`, db.channel(), text)
	return err
}

// Listen implements [driver.Shared].
func (db *DB) Listen(ctx context.Context, connected func(), heard func(text string)) error {
	conn, err := db.link.connect(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = briefly(context.WithoutCancel(ctx), conn.Close) }()
	err = briefly(ctx, func(ctx context.Context) error {
		// The server keeps every notification that some listener has not read, so it must drop one that has stopped reading.
		return conn.PgConn().Exec(ctx, `SET tcp_user_timeout = '10s'; LISTEN `+db.channel()).Close()
	})
	if err != nil {
		return err
	}
	connected()
	for {
		waiting, cancel := context.WithTimeout(ctx, quietLimit)
		notification, err := conn.WaitForNotification(waiting)
		cancel()
		if err == nil {
			heard(notification.Payload)
			continue
		}
		if !errors.Is(waiting.Err(), context.DeadlineExceeded) {
			return err
		}
		if err := briefly(ctx, conn.Ping); err != nil {
			return err
		}
	}
}

// briefly gives a statement that does no work only [pingWait] to answer.
func briefly(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, pingWait)
	defer cancel()
	return do(ctx)
}
