//go:build unix

package e2e

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"behest/internal/record/entry"
	"behest/internal/server"
	"behest/internal/server/home"
)

// dieAt, in the environment, turns the test binary into a server that dies at so many entries.
const dieAt = "BEHEST_E2E_DIE_AT"

// serveUntil is a server that sends itself SIGKILL once its runs have committed so many entries.
// Every ledger transaction reads the clock first, so nothing more is committed.
func serveUntil(entries string) error {
	h, err := home.Find()
	if err != nil {
		return err
	}
	// The server's own package registers the driver.
	db, err := sql.Open("sqlite", h.Path(home.Database)+"?_pragma=busy_timeout(60000)")
	if err != nil {
		return err
	}
	s, err := server.Start(context.Background(), server.Options{Home: h, Now: func() time.Time {
		var due bool
		if err := db.QueryRow(`SELECT count(*) >= CAST($1 AS INTEGER) FROM entries WHERE tree != $2`, entries, entry.HomeTree).Scan(&due); err != nil {
			panic(err)
		} else if due {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			select {}
		}
		return time.Now()
	}})
	if err != nil {
		return err
	}
	<-s.Stopping()
	return errors.New("the server was stopped before it was killed")
}

// victim is a server that is going to be killed.
type victim struct {
	*exec.Cmd
	dead chan struct{}
}

func (d *desk) victim(entries int) *victim {
	d.Helper()
	program, err := os.Executable()
	d.must(err)
	v := &victim{d.command(program), make(chan struct{})}
	v.Env, v.Stderr = append(v.Env, dieAt+"="+strconv.Itoa(entries)), os.Stderr
	d.must(v.Start())
	go func() { _ = v.Wait(); close(v.dead) }()
	d.until("the server is up", func() bool { return d.home.Address().PID == v.Process.Pid })
	return v
}

// kill returns once the process is gone.
func (v *victim) kill() {
	_ = v.Process.Kill()
	<-v.dead
}

// killed reports whether the process has ended, and by SIGKILL.
func (v *victim) killed() bool {
	select {
	case <-v.dead:
		return v.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
	default:
		return false
	}
}
