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

// cleanUpScript waits for its input to close, as it does however this process ends, and then stops the server and removes it.
const cleanUpScript = `trap '' INT HUP; read _; "$0/pg_ctl" stop --silent --mode immediate --pgdata "$1/data"; rm -rf "$1"`

// Server is a PostgreSQL of this process's own, at its full durability.
type Server struct {
	// URL has a query, to which more can be added.
	URL string
	// Dir holds its data and its log, and Bin its programs.
	Dir, Bin string

	port int
	// cleaner runs [cleanUpScript], which acts when cleanerInput is closed.
	cleaner      *exec.Cmd
	cleanerInput io.Closer
}

// Start makes and starts a server. As root it runs as nobody, since PostgreSQL refuses root.
func Start() (*Server, error) { return StartIn("") }

// StartIn is [Start] with the data under a folder that anyone may enter.
func StartIn(parent string) (*Server, error) {
	bin, err := findPrograms()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, "behest-postgres-")
	if err != nil {
		return nil, err
	}
	s := &Server{Dir: dir, Bin: bin}
	for _, step := range []func() error{s.create, s.Up} {
		if err := step(); err != nil {
			s.Close()
			return nil, err
		}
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
	password := rand.Text()
	passwordFile := filepath.Join(s.Dir, "password")
	if err := os.WriteFile(passwordFile, []byte(password), 0o600); err != nil {
		return err
	}
	if err := giveAway(s.Dir, passwordFile); err != nil {
		return err
	}
	if err := s.reachPrograms(); err != nil {
		return err
	}
	if err := s.startCleaner(); err != nil {
		return err
	}
	// The port stays taken until the server is about to start.
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer free.Close()
	s.port = free.Addr().(*net.TCPAddr).Port
	s.URL = fmt.Sprintf("postgres://behest:%s@127.0.0.1:%d/postgres?sslmode=disable", password, s.port)
	return s.run("initdb", "--pgdata", "data", "--no-sync", "--username", "behest", "--pwfile", passwordFile,
		"--auth", "password", "--encoding", "UTF8", "--locale", "C")
}

// ProgramsFor gives a folder of PostgreSQL's programs that the user nobody can run. It may copy them into dir.
func ProgramsFor(dir string) (string, error) {
	bin, err := findPrograms()
	if err != nil {
		return "", err
	}
	s := &Server{Dir: dir, Bin: bin}
	err = s.reachPrograms()
	return s.Bin, err
}

// reachPrograms copies the installation if the user nobody cannot run it where it is, as in a private checkout.
func (s *Server) reachPrograms() error {
	if s.run("postgres", "--version") == nil {
		return nil
	}
	copied := filepath.Join(s.Dir, "installed")
	if said, err := exec.Command("cp", "-R", filepath.Dir(s.Bin), copied).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, said)
	}
	s.Bin = filepath.Join(copied, "bin")
	return nil
}

func (s *Server) startCleaner() error {
	s.cleaner = s.command("sh", "-c", cleanUpScript, s.Bin, s.Dir)
	input, err := s.cleaner.StdinPipe()
	if err != nil {
		return err
	}
	s.cleanerInput = input
	return s.cleaner.Start()
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	c := exec.Command(program, args...)
	c.Dir = s.Dir
	c.SysProcAttr = unprivileged()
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
	if err != nil {
		return err
	}
	deadline := time.Now().Add(time.Minute)
	for {
		conn, err := pgx.Connect(context.Background(), s.URL)
		if err == nil {
			return conn.Close(context.Background())
		}
		if time.Now().After(deadline) {
			log, _ := os.ReadFile(filepath.Join(s.Dir, "log"))
			return fmt.Errorf("%w\n%s", err, log)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// Crash stops the server with no checkpoint, so that [Server.Up] has to recover.
func (s *Server) Crash() error {
	return s.run("pg_ctl", "stop", "--pgdata", "data", "--mode", "immediate")
}

// Close stops the server and removes its data.
func (s *Server) Close() {
	if s.cleanerInput != nil {
		_ = s.cleanerInput.Close()
		_ = s.cleaner.Wait()
	}
	_ = os.RemoveAll(s.Dir)
}
