package cli

import (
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
	// pollEvery is how often a command looks whether it has.
	pollEvery = 10 * time.Millisecond
)

// ensureServer gives the URL of the home's server, starting one in the background if it has none.
func ensureServer(h home.Home, say func(string)) (string, error) {
	var ended <-chan error // It is nil while no server of this command's is starting.
	starting := newPoll(say, "start")
	for more := true; more; more = starting.again() {
		taken := h.Taken()
		address := h.Address()
		if taken && address.PID != 0 {
			return address.URL, nil
		}
		if !taken && ended == nil {
			var err error
			ended, err = spawn(h)
			if err != nil {
				return "", fmt.Errorf("a server could not be started: %w", err)
			}
		}
		select {
		case err := <-ended:
			// Another command may have started one at the same moment.
			if err.Error() != home.ErrTaken.Error() {
				return "", err
			}
			ended = nil
		default:
		}
	}
	return "", fmt.Errorf("the server has not started within %.0f seconds, so the request was not sent\n"+
		"It may yet start. Its log is %s, and it is the process that holds %s open", startTime.Seconds(), h.Path(home.Log), h.Path(home.Lock))
}

// spawn starts a server that outlives this process. If the server ends first, the channel says why.
func spawn(h home.Home) (<-chan error, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := h.Create(); err != nil {
		return nil, err
	}
	log, err := os.OpenFile(h.Path(home.Log), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	server := exec.Command(program, "serve", "--json")
	server.Dir = string(h)
	server.Env = append(os.Environ(), "BEHEST_HOME="+string(h))
	server.Stderr = log
	server.SysProcAttr = detached()
	stdout, err := server.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := server.Start(); err != nil {
		return nil, err
	}
	ended := make(chan error, 1)
	go func() { ended <- awaitEnd(server, stdout, h.Path(home.Log)) }()
	return ended, nil
}

// awaitEnd waits for a server to end, and gives the error that it printed, or else one that points to its log.
func awaitEnd(server *exec.Cmd, stdout io.Reader, logPath string) error {
	text, _ := io.ReadAll(stdout)
	how := server.Wait()
	failure := &wire.Error{}
	if value.Decode(text, failure) == nil && strings.TrimSpace(failure.Message) != "" {
		return failure
	}
	message := fmt.Sprintf("the server ended as it started (%v); see %s", how, logPath)
	return &wire.Error{Status: http.StatusInternalServerError, Message: message}
}
