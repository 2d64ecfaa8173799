//go:build linux && real

package e2e

import (
	"strings"
	"testing"

	"github.com/creack/pty"
)

// holdANote writes a task whose one call is held, and an agent that makes the call and leaves. The agent adds each answer to a file.
func (a *account) holdANote(more string) {
	a.put("agent.sh", `curl --silent --header "Accept: application/json, text/event-stream" $BEHEST_MCP_URL >>inbox/answers --json '{"jsonrpc": "2.0", "id": 1, "method": "tools/call",
"params": {"name": "files_write", "arguments": {"path": "note.txt", "text": "paid"}}}'`)
	a.put("note.yaml", `purpose: Keep a note
hold: 0s
sandbox: {write: [.]}
permits: [{op: files.write, ask: true, args: {path: ./note.txt, text: {}}}]
%s`, more)
}

// leaveWaiting runs that agent, and gives its run.
func (a *account) leaveWaiting() string {
	left := a.exits(3, "run", "note.yaml", "--", "sh", "agent.sh")
	if a.want(left, "state", "waiting", "requests.#", "1"); a.read("note.txt") != "" || !strings.Contains(a.read("inbox/answers"), `"waiting"`) {
		a.Fatalf("the call must be held, and was answered %s", a.read("inbox/answers"))
	}
	return left.Get("run").Str
}

// wantNoteFetched checks that a second agent, in a sandbox, was given the result of the first one's call.
func (a *account) wantNoteFetched(run string) {
	if a.read("note.txt") != "paid" || !strings.Contains(a.read("inbox/answers"), `"repeat":true`) {
		a.Fatalf("the note is %q, and the agents were answered %s", a.read("note.txt"), a.read("inbox/answers"))
	}
	a.sentOnce(run, "files.write")
	a.want(a.behest("log", run), `#(kind=="process.started")#|#`, "2")
	a.want(a.behest("show", run), "state", "done", "unconfined", "false")
}

func TestRealRunOutlivesItsAgentAndTakesAnother(t *testing.T) {
	eachAccount(t, func(a *account) {
		a.holdANote("")
		run := a.leaveWaiting()
		a.behest("approve", a.request())
		a.exits(0, "resume", run, "--", "sh", "agent.sh")
		a.wantNoteFetched(run)
	})
}

func TestRealResumeCommandStartsOnTheAnswerAfterARestart(t *testing.T) {
	eachAccount(t, func(a *account) {
		a.holdANote("resume: [sh, agent.sh]")
		run := a.leaveWaiting()
		a.crash()
		a.exits(0, "runs")
		a.want(a.behest("log", run), `#(kind=="process.started")#|#`, "1")
		a.behest("approve", a.request())
		a.settled(run)
		a.wantNoteFetched(run)
	})
}

func TestRealAgentHasATerminalOfItsOwn(t *testing.T) {
	eachAccount(t, func(a *account) {
		a.put("chat.yaml", "purpose: Talk\npermits: []")
		agent := a.own("run", "chat.yaml", "--", "sh", "-c", `
echo "looks: $TERM $COLORTERM $LC_TIME ${INHERITED_SECRET:-alone}"
trap 'echo interrupted; exit 0' INT
printf 'Name on %s? ' "$(uname -n)" >/dev/tty; read name; echo "hello, $name"
until [ "$(stty size)" = "39 100" ]; do sleep 0.05; done; echo resized
read more`)
		agent.Env = append(agent.Env, "TERM=vt220", "COLORTERM=truecolor", "LC_TIME=C")
		screen := a.terminalOf(agent)
		screen.expect("looks: vt220 truecolor C alone")
		screen.expect("Name on sandbox? ")
		screen.press("clerk\r")
		screen.expect("hello, clerk")
		a.must(pty.Setsize(screen.keys, &pty.Winsize{Rows: 40, Cols: 100}))
		screen.expect("resized")
		screen.press("\x03")
		screen.expect("interrupted")
		screen.exits(0)
		a.want(a.behest("runs"), "0.state", "done")
	})
}

func TestRealAgentEndsWithItsRun(t *testing.T) {
	eachAccount(t, func(a *account) {
		a.put("idle.yaml", "purpose: Stay\nsandbox: {write: [.]}")
		agent := a.own("run", "idle.yaml", "--", "sh", "-c", "echo up >started; sleep 600")
		a.must(agent.Start())
		a.until("the agent has started", func() bool { return a.read("started") != "" })
		a.behest("cancel", a.behest("runs").Get("0.run").Str)
		if _ = agent.Wait(); agent.ProcessState.ExitCode() != 1 {
			a.Errorf("the command ended with %v", agent.ProcessState)
		}
	})
}
