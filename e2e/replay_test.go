//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/tidwall/gjson"

	"behest/internal/server/home"
)

// closeHome holds every run of a home to replaying with no difference, and ends its server.
func closeHome(h home.Home, failed bool) error {
	if _, unused := os.Stat(h.Path(home.Database)); failed || unused != nil {
		return signalServer(h, syscall.SIGTERM)
	}
	return errors.Join(replayHome(h), signalServer(h, syscall.SIGTERM))
}

func replayHome(h home.Home) error {
	command := func(args ...string) *exec.Cmd {
		c := exec.Command(binary, args...)
		c.Env = append(os.Environ(), "BEHEST_HOME="+string(h), "BEHEST_URL=", "BEHEST_TOKEN=")
		return c
	}
	if !h.Taken() {
		// A paused server takes up nothing that the test left undone.
		serve, gone := command("serve", "--paused", "--listen", "127.0.0.1:0"), make(chan struct{})
		var said []byte
		go func() { said, _ = serve.CombinedOutput(); close(gone) }()
		comesTrue(func() bool { return h.Address().PID != 0 && h.Taken() || isClosed(gone) })
		if isClosed(gone) {
			return fmt.Errorf("no server starts to replay the runs: %s", said)
		}
	}
	out, _ := command("replay", "--all", "--json").Output()
	if found := gjson.ParseBytes(out); found.Get("differences").Raw != "[]" || strings.Contains(found.Get("unreplayed").Raw, "no_payloads") {
		return fmt.Errorf("the runs do not replay: %.3000s", out)
	}
	return nil
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
