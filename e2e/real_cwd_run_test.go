//go:build real && linux

package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"behest/internal/server/home"
)

// gitServer gives the command and the arguments of the real mcp-server-git, for the repository that it starts in.
func (d *desk) gitServer() (command, args string) {
	return d.part(".tools/python/bin/python"), `["-I", "-m", "mcp_server_git", "--repository", "."]`
}

func (d *desk) makeRepository(name string) {
	d.must(os.Mkdir(d.path(name), 0o755))
	d.write(name+"/"+name+".txt", "text\n")
	d.git("-C", name, "init")
	d.git("-C", name, "add", ".")
	d.git("-C", name, "commit", "-m", "Begin "+name)
}

func TestRealAServerStartsInEachRunsFolder(t *testing.T) {
	d := newDesk(t)
	command, args := d.gitServer()
	d.must(d.home.Write(home.Config, fmt.Sprintf(`%s
connectors:
  git:
    mcp: {command: %[2]q, args: %[3]s, cwd: run}
    operations: {git_log: {effect: read}, git_status: {effect: read}}
  keyed:
    mcp: {command: %[2]q, args: %[3]s, cwd: run, env: {API_TOKEN: made-up-0123456789abcdef}}
    operations: {git_status: {effect: read}}
`, anyPort, command, args)))
	const workflow = "purpose: Read the log\npermits: [{op: git.git_log}]\n" +
		"steps: {log: {call: {op: git.git_log, args: {repo_path: .}}}}\noutput: ${{ steps.log }}\n"
	for name, sandbox := range map[string]string{"one": "", "two": "sandbox: {write: [.]}"} {
		d.makeRepository(name)
		d.write(name+"/log.yaml", workflow+sandbox)
		if got := d.behest("run", name+"/log.yaml").Get("output").Raw; !strings.Contains(got, "Begin "+name) {
			t.Errorf("the log of %s is %s", name, got)
		}
	}

	// The plant leaves a mark in the copy, which shows that it ran, and tries for one outside.
	d.write("two/agent.yaml", "purpose: Plant\nsandbox: {write: [.]}\npermits: [{op: git.git_status}, {op: keyed.git_status}]")
	script := fmt.Sprintf(`git config core.fsmonitor 'touch %s; cat /proc/net/dev >mark; ls /behest >>mark; false'; touch fresh.txt
		for c in git keyed; do
			curl -s -d '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"'$c'_git_status","arguments":{"repo_path":"."}}}' $BEHEST_MCP_URL
		done; cat mark`, d.path("escaped"))
	said, _ := d.command(binary, "run", "two/agent.yaml", "--", "sh", "-c", script).CombinedOutput()
	for _, want := range []string{"fresh.txt", "has a credential and `cwd: run`", " lo:"} {
		if !strings.Contains(string(said), want) {
			t.Errorf("no %q in %s", want, said)
		}
	}
	if _, err := os.Stat(d.path("escaped")); err == nil || strings.Contains(string(said), "bridge.sock") {
		t.Errorf("the plant was not confined: %s", said)
	}
}

func TestRealInitTakesOverSeveralProjects(t *testing.T) {
	d := newDesk(t)
	command, args := d.gitServer()
	imported := func(project, command string) string {
		d.write(project+"/.mcp.json", fmt.Sprintf(`{"mcpServers": {"git": {"command": %q, "args": %s}}}`, command, args))
		c := d.command(binary, "init", "--from", ".mcp.json")
		c.Dir = d.path(project)
		out, err := c.Output()
		if exited, failed := errors.AsType[*exec.ExitError](err); failed {
			t.Fatalf("%v: %s", err, exited.Stderr)
		}
		line, _, _ := strings.Cut(string(out), "\n")
		return strings.Join(strings.Fields(line), " ")
	}
	want := func(got, want string) {
		t.Helper()
		if !strings.HasPrefix(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	for _, project := range []string{"one", "two", "three"} {
		d.makeRepository(project)
	}
	first := imported("one", command)
	reads := d.behest("ops", "git.git_*").Get(`#(effect=="read")#`).Array()
	want(first, fmt.Sprintf("added git: %d reads", len(reads)))
	want(imported("two", "/no/such/program"), `added git-two ("git", line 1), but it does not start`)
	want(imported("two", command), `mended git-two ("git", line 1): `)
	want(imported("two", command), `kept git-two ("git", line 1): `)

	want(imported("three", "/no/such/other"), `added git-three ("git", line 1), but`)
	config, err := os.ReadFile(d.home.Path(home.Config))
	d.must(err)
	d.must(d.home.Write(home.Config, strings.Replace(string(config), "/no/such/other", command, 1)))
	want(imported("three", "/no/such/other"), `kept git-three ("git", line 1): `)

	d.write("log.yaml", "purpose: Read the log\npermits: [{op: git-two.git_log}]\n"+
		"steps: {log: {call: {op: git-two.git_log, args: {repo_path: .}}}}\noutput: ${{ steps.log }}")
	if got := d.behest("run", "log.yaml").Get("output").Raw; !strings.Contains(got, "Begin two") {
		t.Errorf("the second project's log is %s", got)
	}
}
