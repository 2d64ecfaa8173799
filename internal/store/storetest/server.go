package storetest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
)

// Programs names the folder of PostgreSQL's programs, if they are not on the path.
const Programs = "BEHEST_TEST_POSTGRES"

// janitor waits for its input to close, as it does however this process ends, and then stops the server and removes it.
const janitor = `trap '' INT HUP; read _; "$0/pg_ctl" stop --silent --mode immediate --pgdata "$1/data"; rm -rf "$1"`

// Server is a PostgreSQL of this process's own, at its full durability.
type Server struct {
	// URL has a query, to which more can be added.
	URL string
	// Dir holds its data and its log, and Bin its programs.
	Dir, Bin string

	port    int
	janitor *exec.Cmd
	leash   io.Closer
}

// Start makes and starts a server. As root it runs as nobody, since PostgreSQL refuses root.
func Start() (*Server, error) { return StartIn("") }

// StartIn is [Start] with the data under a folder that anyone may enter.
func StartIn(parent string) (s *Server, err error) {
	s = &Server{}
	if s.Bin, err = findPrograms(); err != nil {
		return nil, err
	}
	if s.Dir, err = os.MkdirTemp(parent, "behest-postgres-"); err != nil {
		return nil, err
	}
	if err = s.create(); err == nil {
		err = s.Up()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func findPrograms() (string, error) {
	if dir := os.Getenv(Programs); dir != "" {
		return dir, nil
	}
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres")
	if path, err := exec.LookPath("postgres"); err == nil {
		found = append(found, path)
	}
	if len(found) == 0 {
		return "", errors.New("PostgreSQL is not installed; `make test-postgres` installs it, or set " + Programs)
	}
	path, err := filepath.EvalSymlinks(found[len(found)-1])
	return filepath.Dir(path), err
}

func (s *Server) create() error {
	password, secret := rand.Text(), filepath.Join(s.Dir, "password")
	if err := errors.Join(os.WriteFile(secret, []byte(password), 0o600), giveAway(s.Dir, secret)); err != nil {
		return err
	}
	if s.run("postgres", "--version") != nil {
		// Nobody may not reach the checkout.
		copied := filepath.Join(s.Dir, "installed")
		if said, err := exec.Command("cp", "-R", filepath.Dir(s.Bin), copied).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, said)
		}
		s.Bin = filepath.Join(copied, "bin")
	}
	var err error
	s.janitor = s.command("sh", "-c", janitor, s.Bin, s.Dir)
	if s.leash, err = s.janitor.StdinPipe(); err != nil {
		return err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer free.Close()
	s.port = free.Addr().(*net.TCPAddr).Port
	s.URL = fmt.Sprintf("postgres://behest:%s@127.0.0.1:%d/postgres?sslmode=disable", password, s.port)
	return errors.Join(s.janitor.Start(),
		s.run("initdb", "--pgdata", "data", "--no-sync", "--username", "behest", "--pwfile", secret, "--auth", "password", "--encoding", "UTF8", "--locale", "C"))
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	c := exec.Command(program, args...)
	c.Dir, c.SysProcAttr = s.Dir, unprivileged()
	return c
}

func (s *Server) run(program string, args ...string) error {
	if said, err := s.command(filepath.Join(s.Bin, program), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, said)
	}
	return nil
}

// Up starts the server, on the port that it had, and waits until it answers.
func (s *Server) Up() error {
	err := s.run("pg_ctl", "start", "--no-wait", "--pgdata", "data", "--log", "log", "--options",
		"-h 127.0.0.1 -k '' -c max_connections=400 -c dynamic_shared_memory_type=mmap -p "+strconv.Itoa(s.port))
	for deadline := time.Now().Add(time.Minute); err == nil; time.Sleep(20 * time.Millisecond) {
		if conn, refused := pgx.Connect(context.Background(), s.URL); refused == nil {
			return conn.Close(context.Background())
		} else if time.Now().After(deadline) {
			log, _ := os.ReadFile(filepath.Join(s.Dir, "log"))
			err = fmt.Errorf("%w\n%s", refused, log)
		}
	}
	return err
}

// Crash stops the server with no checkpoint, so that [Server.Up] has to recover.
func (s *Server) Crash() error {
	return s.run("pg_ctl", "stop", "--pgdata", "data", "--mode", "immediate")
}

// Close stops the server and removes its data.
func (s *Server) Close() {
	if s.leash != nil {
		_ = s.leash.Close()
		_ = s.janitor.Wait()
	}
	_ = os.RemoveAll(s.Dir)
}
