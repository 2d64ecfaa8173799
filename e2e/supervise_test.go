//go:build unix

package e2e

import (
	"strings"
	"testing"
)

func TestAnAgentIsStoppedWhenItsIssuerIsDisabled(t *testing.T) {
	d := newDesk(t)
	d.write("agent.yaml", "purpose: Stay\npermits: []")
	token := d.behest("person", "add", "ana", "--role", "owner").Get("token").Str
	run := d.command(binary, "run", "agent.yaml", "--unconfined", "--", "sh", "-c", "echo yes >began; exec sleep 600")
	var said strings.Builder
	run.Env = append(run.Env, "BEHEST_TOKEN="+token)
	run.Stderr = &said
	d.must(run.Start())
	exited := make(chan error, 1)
	go func() { exited <- run.Wait() }()
	d.until("the agent has begun", func() bool { return d.read("began") != "" })

	d.behest("person", "disable", "ana")
	d.until("the agent has been stopped", func() bool { return len(exited) > 0 })
	if err := <-exited; err == nil || !strings.Contains(said.String(), "the agent was stopped: ") || !strings.Contains(said.String(), "is disabled") {
		t.Errorf("it ended with %v, and said %s", err, said.String())
	}
}
