//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"behest/internal/store/storetest"
)

const nobody = 65534

// cluster is a primary, its standby and a PgBouncer, run as docs/fleet.md says.
type cluster struct {
	// dir holds the data, bin PostgreSQL's programs, and evidence the logs.
	dir, bin, evidence string
	synchronous        bool
	primary, standby   *server
	bouncer            *server
}

// server is a program that runs on a host.
type server struct {
	host
	running *exec.Cmd
}

func findBouncer() (string, error) {
	for _, name := range []string{"pgbouncer", "/usr/sbin/pgbouncer"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("PgBouncer is not installed; `make torture-network` installs it")
}

func startCluster(ctx context.Context, disk, evidence string, synchronous bool) (*cluster, error) {
	c := &cluster{
		dir:         filepath.Join(disk, "cluster"),
		evidence:    evidence,
		synchronous: synchronous,
		primary:     &server{host: databaseHosts[0]},
		standby:     &server{host: databaseHosts[1]},
		bouncer:     &server{host: bouncerHost},
	}
	for _, step := range []func(context.Context) error{c.create, c.startPrimary, c.addOwner, c.addStandby, c.startBouncer} {
		if err := step(ctx); err != nil {
			return c, err
		}
	}
	return c, nil
}

func (c *cluster) data(s *server) string { return filepath.Join(c.dir, s.name) }

func (c *cluster) program(s *server, name string, args ...string) *exec.Cmd {
	return s.commandAsNobody(filepath.Join(c.bin, name), args...)
}

func (c *cluster) create(context.Context) (err error) {
	if err := os.Mkdir(c.dir, 0o755); err != nil {
		return err
	}
	if err := os.Chown(c.dir, nobody, nobody); err != nil {
		return err
	}
	c.bin, err = storetest.ProgramsFor(c.dir)
	if err != nil {
		return err
	}
	data := c.data(c.primary)
	err = runToEnd(c.program(c.primary, "initdb", "--pgdata", data, "--no-sync", "--username", "admin", "--auth", "trust",
		"--encoding", "UTF8", "--locale", "C", "--wal-segsize", "1"))
	if err != nil {
		return err
	}
	for _, name := range []string{"postgresql.conf", "pg_hba.conf"} {
		if err := os.WriteFile(filepath.Join(data, name), []byte(file(name)), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) start(s *server, command *exec.Cmd) error {
	log, err := os.OpenFile(filepath.Join(c.evidence, s.name+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	command.Stderr = log
	if err := command.Start(); err != nil {
		return err
	}
	s.running = command
	return nil
}

// stop ends a server with no checkpoint, and no farewell to its standby.
func (s *server) stop() {
	if s.running == nil {
		return
	}
	signal := syscall.SIGQUIT
	if s.host == bouncerHost {
		signal = syscall.SIGKILL
	}
	_ = s.running.Process.Signal(signal)
	_ = s.running.Wait()
	s.running = nil
}

func (c *cluster) startPostgres(ctx context.Context, s *server) error {
	if err := c.start(s, c.program(s, "postgres", "-D", c.data(s))); err != nil {
		return err
	}
	if !poll(ctx, patience, func() bool { return s.exec(ctx, "postgres", `SELECT`) == nil }) {
		return fmt.Errorf("PostgreSQL does not start on %s", s.name)
	}
	return nil
}

func (c *cluster) startPrimary(ctx context.Context) error { return c.startPostgres(ctx, c.primary) }

// addOwner makes the nodes' database, and a user with no more rights than to own it.
func (c *cluster) addOwner(ctx context.Context) error {
	return c.primary.exec(ctx, "postgres", `CREATE ROLE behest LOGIN`, `CREATE DATABASE behest OWNER behest`)
}

// addStandby makes the standby afresh from the primary, and returns once commits wait for it.
func (c *cluster) addStandby(ctx context.Context) error {
	c.standby.stop()
	if err := os.RemoveAll(c.data(c.standby)); err != nil {
		return err
	}
	err := runToEnd(c.program(c.standby, "pg_basebackup", "--pgdata", c.data(c.standby), "--write-recovery-conf", "--checkpoint", "fast",
		"--no-sync", "--dbname", fmt.Sprintf("host=%s user=admin application_name=standby", c.primary.address())))
	if err != nil {
		return err
	}
	if err := c.startPostgres(ctx, c.standby); err != nil {
		return err
	}
	state := "async"
	if c.synchronous {
		state = "sync"
		err := c.primary.exec(ctx, "postgres", `ALTER SYSTEM SET synchronous_standby_names = 'standby'`, `SELECT pg_reload_conf()`)
		if err != nil {
			return err
		}
	}
	const streaming = `SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming' AND sync_state = $1`
	if !c.primary.awaitRows(ctx, patience, streaming, state) {
		return errors.New("the standby does not follow the primary")
	}
	return nil
}

// promote has the two change places. The old primary is left as it is.
func (c *cluster) promote(ctx context.Context) error {
	if err := c.standby.exec(ctx, "postgres", `SELECT pg_promote()`); err != nil {
		return err
	}
	c.primary, c.standby = c.standby, c.primary
	if err := c.configureBouncer(); err != nil {
		return err
	}
	return c.bouncer.running.Process.Signal(syscall.SIGHUP)
}

func (c *cluster) configureBouncer() error {
	users := filepath.Join(c.dir, "users.txt")
	if err := os.WriteFile(users, []byte(`"behest" ""`+"\n"), 0o644); err != nil {
		return err
	}
	text := file("pgbouncer.ini", "PRIMARY", c.primary.address(), "USERS", users)
	return os.WriteFile(filepath.Join(c.dir, "pgbouncer.ini"), []byte(text), 0o644)
}

func (c *cluster) startBouncer(ctx context.Context) error {
	program, err := findBouncer()
	if err != nil {
		return err
	}
	if err := c.configureBouncer(); err != nil {
		return err
	}
	if err := c.start(c.bouncer, c.bouncer.commandAsNobody(program, filepath.Join(c.dir, "pgbouncer.ini"))); err != nil {
		return err
	}
	answers := func() bool {
		conn, err := pgx.Connect(ctx, bouncerURL("behest"))
		return err == nil && conn.Close(ctx) == nil
	}
	if !poll(ctx, patience, answers) {
		return errors.New("PgBouncer does not start")
	}
	return nil
}

func (c *cluster) close() {
	for _, s := range []*server{c.bouncer, c.standby, c.primary} {
		s.stop()
	}
}

func bouncerURL(database string) string {
	return fmt.Sprintf("postgres://behest@%s:6432/%s?sslmode=disable", bouncerHost.address(), database)
}

// databaseURL takes the first node through PgBouncer. The others name both servers in
// opposite orders, so that one of them always meets the standby or the old primary first.
func databaseURL(node int) string {
	name := "&application_name=" + nodeHosts[node].name
	if node == 0 {
		// PgBouncer would refuse this setting as a start-up parameter.
		return bouncerURL("behest") + "&search_path=public" + name
	}
	first := databaseHosts[node-1].address()
	second := databaseHosts[2-node].address()
	return fmt.Sprintf("postgres://behest@%s:5432,%s:5432/behest?sslmode=disable&target_session_attrs=read-write%s", first, second, name)
}

// connect gives the administrator's connection, which no partition touches and whose commits wait for no standby.
func (s *server) connect(ctx context.Context, database string) (*pgx.Conn, error) {
	return pgx.Connect(ctx, fmt.Sprintf("postgres://admin@%s/%s?sslmode=disable&synchronous_commit=local", s.address(), database))
}

func (s *server) exec(ctx context.Context, database string, statements ...string) error {
	conn, err := s.connect(ctx, database)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// count gives the number that a query selects, or zero if it fails.
func (s *server) count(ctx context.Context, query string, args ...any) (n int64) {
	conn, err := s.connect(ctx, "behest")
	if err != nil {
		return 0
	}
	defer conn.Close(ctx)
	_ = conn.QueryRow(ctx, query, args...).Scan(&n)
	return n
}

// awaitRows reports whether a count rose above zero in time.
func (s *server) awaitRows(ctx context.Context, most time.Duration, query string, args ...any) bool {
	return poll(ctx, most, func() bool { return s.count(ctx, query, args...) > 0 })
}
