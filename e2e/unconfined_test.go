//go:build linux

package e2e

import (
	"strings"
	"testing"
)

func TestWithoutBubblewrapOnlyAnUnconfinedAgentRuns(t *testing.T) {
	d := newDesk(t)
	const script = "echo ran >ran"
	d.write("agent.yaml", "purpose: Leave a mark\nsandbox: {write: [.]}\npermits: []")
	d.write("program.yaml", "purpose: Leave a mark\nsandbox: {write: [.]}\npermits: []\nsteps: {mark: {program: {command: [/bin/sh, -c, "+script+"]}}}")
	// The server has this PATH too, since the first command starts it.
	bare := func(args ...string) (string, error) {
		c := d.command(binary, args...)
		c.Env = append(c.Env, "PATH="+d.dir)
		said, err := c.CombinedOutput()
		return string(said), err
	}
	for _, args := range [][]string{{"run", "program.yaml"}, {"run", "agent.yaml", "--", "/bin/sh", "-c", script}} {
		said, err := bare(args...)
		if err == nil || d.read("ran") != "" || !strings.Contains(said, "install bubblewrap") || strings.Contains(said, "--unconfined") != (args[1] == "agent.yaml") {
			t.Fatalf("%v must not run, and must name the fix: %s", args, said)
		}
	}
	d.want(d.behest("runs"), "#", "0")

	if said, err := bare("run", "agent.yaml", "--unconfined", "--", "/bin/sh", "-c", script); err != nil || d.read("ran") != "ran\n" {
		t.Fatalf("%v: %s", err, said)
	}
	run := d.behest("runs").Get("0.run").Str
	d.want(d.behest("show", run), "state", "done", "unconfined", "true")
	d.want(d.behest("log", run), `#(kind=="process.started").payload.unconfined`, "true")
}

func TestAnAgentThatFailsEndsItsRun(t *testing.T) {
	d := newDesk(t)
	d.write("agent.yaml", "purpose: Give up\npermits: []")
	run := d.command(binary, "run", "agent.yaml", "--unconfined", "--", "sh", "-c", "exit 7")
	if said, _ := run.CombinedOutput(); run.ProcessState.ExitCode() != 1 || !strings.Contains(string(said), "failed: the agent exited with 7") {
		t.Fatalf("%s: %s", run.ProcessState, said)
	}
	said, _ := d.command(binary, "run", "agent.yaml", "--unconfined", "--", "./absent").CombinedOutput()
	if !strings.Contains(string(said), "failed: the agent could not be started: fork/exec ./absent: no such file") {
		t.Errorf("an agent that is not there gave %s", said)
	}
}
