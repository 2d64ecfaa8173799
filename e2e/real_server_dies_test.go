//go:build real && linux

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"behest/internal/server/home"
)

// startCaller starts an agent, and gives a function that has it make one call through its bridge and say the status.
// Leave has it exit, and gives the error of its command.
func startCaller(d *desk, env ...string) (call func() string, leave func() error) {
	const script = `while read _; do curl -s -o /dev/null -w '%{http_code}\n' ` +
		`-d '{"jsonrpc":"2.0","id":1,"method":"tools/list"}' $BEHEST_MCP_URL; done`
	d.write("agent.yaml", "purpose: Keep calling\npermits: []")
	run := d.command(binary, "run", "agent.yaml", "--", "sh", "-c", script)
	run.Env = append(run.Env, env...)
	in, err := run.StdinPipe()
	d.must(err)
	out, err := run.StdoutPipe()
	d.must(err)
	d.must(run.Start())
	d.Cleanup(func() {
		_ = run.Process.Kill()
		_ = run.Wait()
	})
	lines := bufio.NewReader(out)
	call = func() string {
		_, _ = io.WriteString(in, "\n")
		status, _ := lines.ReadString('\n')
		return strings.TrimSpace(status)
	}
	return call, func() error {
		in.Close()
		return run.Wait()
	}
}

func wantStatus(t *testing.T, when, got string, want int) {
	t.Helper()
	if got != fmt.Sprint(want) {
		t.Fatalf("%s, the agent's call got %q, want %d", when, got, want)
	}
}

func TestRealRunStartsANewServerIfItsOwnDies(t *testing.T) {
	d := newDesk(t)
	call, leave := startCaller(d)
	wantStatus(t, "at first", call(), http.StatusOK)
	d.crash()
	d.until("a call is answered", func() bool { return call() == "200" })

	// The next server has another port, and the old one is a stranger's.
	var heard atomic.Int32
	old := d.stopForStranger(&heard)
	wantStatus(t, "after a stop", call(), http.StatusBadGateway)
	if d.home.Taken() {
		t.Fatal("a server was started after `behest stop`")
	}
	d.behest("runs")
	wantStatus(t, "at another port", call(), http.StatusOK)
	if d.home.Address().URL == old || heard.Load() != 0 {
		t.Errorf("the server is at %s, and %s heard %d requests", d.home.Address().URL, old, heard.Load())
	}

	// The agent's exit is recorded with the person's own token.
	d.stopForStranger(&heard)
	if err := leave(); err != nil || heard.Load() != 0 {
		t.Errorf("the command ended with %v, and strangers heard %d requests", err, heard.Load())
	}
	d.want(d.behest("runs"), "0.state", "done")
}

func TestRealRunStartsNoServerForOneThatItWasTold(t *testing.T) {
	d := newDesk(t)
	d.behest("runs")
	token, err := os.ReadFile(d.home.Path(home.Token))
	d.must(err)
	call, _ := startCaller(d, "BEHEST_URL="+d.home.Address().URL, "BEHEST_TOKEN="+string(token))
	wantStatus(t, "at first", call(), http.StatusOK)
	d.crash()
	wantStatus(t, "after the kill", call(), http.StatusBadGateway)
	if d.home.Taken() {
		t.Fatal("a server was started")
	}
}
