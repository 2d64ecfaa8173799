package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"hash/maphash"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
)

const (
	// treeLanes is how many groups of trees' transactions a node has under way at once.
	treeLanes = 2
	// maxWriters leaves room beside the lanes for those who work apart or alone.
	maxWriters = treeLanes + 12
	maxReaders = 12

	// lockWait is longer than a frozen node can keep a lock, and answerWait longer again.
	lockWait   = 15 * time.Second
	answerWait = 45 * time.Second
)

// Each connection is durable whatever the server's default, and is ended if its process stops in a transaction.
const (
	everyConnection = `SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
		SET default_transaction_isolation = 'read committed'; SET jit = off; SET idle_in_transaction_session_timeout = '10s';`
	// A statement is planned once, perhaps while its table is still small.
	everyWriter = `SET enable_seqscan = off; SET lock_timeout = '15s'; SET statement_timeout = '40s'; SET tcp_user_timeout = '10s';`
)

// postgres has lanes that write, and a pool of readers.
type postgres struct {
	name             string
	writers, readers *pgxpool.Pool
	patience         time.Duration
	// space keeps the locks of this schema apart from those of another in the same database.
	space  int32
	alarms *alarms

	trees      [treeLanes]*lane
	home, rest *lane
	seed       maphash.Seed
	// named holds, by name, the turn of those in this process who work apart or alone.
	named   sync.Map
	closing chan struct{}
	stop    sync.Once
	working sync.WaitGroup
}

// postgresConfig reads a URL, and names its database with no password.
func postgresConfig(url string) (config *pgxpool.Config, name string, err error) {
	config, err = pgxpool.ParseConfig(url)
	if err != nil {
		// The error may quote any part of the URL.
		return nil, "", errors.New("the database's URL is malformed, or has an option or a file that cannot be used; in a password, escape each @ / # ? %")
	}
	c := config.ConnConfig
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, 5*time.Second)
	c.RuntimeParams["application_name"] = cmp.Or(c.RuntimeParams["application_name"], "behest")
	if c.ValidateConnect == nil {
		c.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	config.PingTimeout = 5 * time.Second
	config.MaxConnIdleTime = time.Minute
	return config, fmt.Sprintf("PostgreSQL %s at %s:%d", cmp.Or(c.Database, c.User), c.Host, c.Port), nil
}

func cannotOpen(name string, cause error) error {
	return fmt.Errorf("opening %s: %s", name, strings.ReplaceAll(cause.Error(), "\t", "  "))
}

func openPostgres(ctx context.Context, url string, patience time.Duration) (*postgres, error) {
	config, name, err := postgresConfig(url)
	if err != nil {
		return nil, err
	}
	p := &postgres{name: name, patience: patience, seed: maphash.MakeSeed(), closing: make(chan struct{})}
	if p.writers, err = pool(config, maxWriters, everyConnection+everyWriter); err != nil {
		return nil, err
	}
	if p.readers, err = pool(config, maxReaders, everyConnection); err != nil {
		return nil, err
	}
	if err := p.prepare(ctx); err != nil {
		return nil, errors.Join(cannotOpen(p.name, err), p.close())
	}
	p.home, p.rest = p.newLane(), p.newLane()
	for i := range p.trees {
		p.trees[i] = p.newLane()
	}
	return p, nil
}

func pool(config *pgxpool.Config, most int32, settings string) (*pgxpool.Pool, error) {
	config = config.Copy()
	config.MaxConns = most
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		return conn.PgConn().Exec(ctx, settings).Close()
	}
	return pgxpool.NewWithConfig(context.Background(), config)
}

func (p *postgres) prepare(ctx context.Context) error {
	var fsync, encoding string
	var schema *string
	if err := p.readers.QueryRow(ctx, `SELECT current_setting('fsync'), current_setting('server_encoding'), current_schema()`).Scan(&fsync, &encoding, &schema); err != nil {
		return err
	}
	switch {
	case fsync != "on":
		return errors.New("it has fsync off, so a crash could lose the record of an effect; turn fsync on")
	case encoding != "UTF8" && encoding != "SQL_ASCII":
		return fmt.Errorf("its encoding is %s; create the database with ENCODING 'UTF8'", encoding)
	case schema == nil:
		return errors.New("its search_path names no schema that exists; create one")
	}
	p.space = lockKey(*schema)
	return p.holding(ctx, "migrations", func() error {
		db := stdlib.OpenDBFromPool(p.readers)
		defer db.Close()
		err := migrate(ctx, goose.DialectPostgres, db)
		if err == nil {
			p.alarms, err = newAlarms(ctx, riverpgxv5.New(p.readers))
		}
		return err
	})
}

func lockKey(name string) int32 { return int32(crc32.ChecksumIEEE([]byte(name))) }

func (p *postgres) write(ctx context.Context, j *job) error {
	l := p.rest
	switch {
	case j.apart != "":
		return p.inTurn(ctx, j.apart, func() error { return p.runApart(j) })
	case j.tree == HomeTree:
		l = p.home
	case j.tree != "":
		j.tree = asText(j.tree)
		l = p.trees[maphash.String(p.seed, j.tree)%treeLanes]
	}
	return j.submit(ctx, l.queue, p.closing)
}

// inTurn keeps all but one of a process's own users of a name from taking a connection.
func (p *postgres) inTurn(ctx context.Context, name string, fn func() error) error {
	turn, _ := p.named.LoadOrStore(name, make(chan struct{}, 1))
	select {
	case turn.(chan struct{}) <- struct{}{}:
		defer func() { <-turn.(chan struct{}) }()
		return fn()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *postgres) alone(ctx context.Context, name string, fn func() error) error {
	return p.inTurn(ctx, name, func() error { return p.holding(ctx, name, fn) })
}

// holding runs fn while an empty transaction holds a lock. The server ends that if this process stops showing that it runs.
func (p *postgres) holding(ctx context.Context, name string, fn func() error) error {
	conn, err := p.writers.Acquire(ctx)
	if err != nil {
		return unavailable(err)
	}
	defer rollBack(conn)
	pg := conn.Conn().PgConn()
	err = pg.Exec(ctx, fmt.Sprintf(`BEGIN; SET LOCAL lock_timeout = 0; SET LOCAL statement_timeout = 0;
		SELECT pg_advisory_xact_lock(%d, %d)`, p.space, lockKey(name))).Close()
	if err != nil {
		return unavailable(err)
	}
	var pinging sync.WaitGroup
	defer pinging.Wait()
	working, done := context.WithCancel(context.Background())
	defer done()
	pinging.Go(func() {
		for tick := time.Tick(HeartbeatEvery); ; {
			select {
			case <-working.Done():
				return
			case <-tick:
				_ = pg.Exec(working, `SELECT`).Close()
			}
		}
	})
	return fn()
}

// rollBack ends any transaction, and gives the connection back. The pool drops one on which that fails.
func rollBack(conn *pgxpool.Conn) {
	if pg := conn.Conn().PgConn(); pg.TxStatus() != 'I' {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_ = pg.Exec(ctx, `ROLLBACK`).Close()
	}
	conn.Release()
}

func (p *postgres) close() error {
	p.stop.Do(func() { close(p.closing) })
	p.working.Wait()
	p.readers.Close()
	p.writers.Close()
	return nil
}
