package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"

	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
	"behest/internal/server/home"
)

const (
	// startTime is how long a server may take to start or to stop.
	startTime = time.Minute
	// maxLog is the size past which a start sets the old log aside.
	maxLog = 16 << 20
	poll   = 10 * time.Millisecond
)

// ensureServer gives the URL of the home's server, starting one in the background if it has none.
func (a *app) ensureServer() (string, error) {
	var failed <-chan error
	for deadline := time.Now().Add(startTime); time.Now().Before(deadline); {
		taken := a.home.Taken()
		if address := a.home.Address(); taken && address.PID != 0 {
			return address.URL, nil
		} else if !taken && failed == nil {
			var err error
			if failed, err = a.spawn(); err != nil {
				return "", fmt.Errorf("a server could not be started: %w", err)
			}
		}
		select {
		case err := <-failed:
			// Another command may have started one at the same moment.
			if failed = nil; err.Error() != home.ErrTaken.Error() {
				return "", err
			}
		case <-time.After(poll):
		}
	}
	return "", fmt.Errorf("the server did not start within %s; see %s", startTime, a.home.Path(home.Log))
}

// spawn starts a server that outlives this process. Failed says why, if it ends first.
func (a *app) spawn() (failed <-chan error, err error) {
	program, err := os.Executable()
	if err = errors.Join(err, a.home.Create()); err != nil {
		return nil, err
	}
	path := a.home.Path(home.Log)
	if info, err := os.Stat(path); err == nil && info.Size() > maxLog {
		_ = os.Rename(path, path+".old")
	}
	log, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	server := exec.Command(program, "serve", "--json")
	server.Dir, server.Env, server.Stderr, server.SysProcAttr = string(a.home), append(os.Environ(), "BEHEST_HOME="+string(a.home)), log, detached()
	said, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return nil, err
	}
	result := make(chan error, 1)
	go func() {
		text, _ := io.ReadAll(said)
		failure, ended := &wire.Error{}, server.Wait()
		if value.Decode(text, failure) != nil || strings.TrimSpace(failure.Message) == "" {
			failure = &wire.Error{Status: http.StatusInternalServerError, Message: fmt.Sprintf("the server ended as it started (%v); see %s", ended, path)}
		}
		result <- failure
	}()
	return result, nil
}
