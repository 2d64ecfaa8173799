//go:build unix && real

package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"behest/internal/server/home"
)

// part gives the absolute path of a file in the project, and fails if it is missing.
func (d *desk) part(name string) string {
	d.Helper()
	path, err := filepath.Abs(filepath.Join("..", name))
	d.must(err)
	if _, err := os.Stat(path); err != nil {
		d.Fatalf("%v; `make test-all` installs it", err)
	}
	return path
}

func (d *desk) git(args ...string) string {
	d.Helper()
	return strings.TrimSpace(d.output("git", append([]string{"-c", "user.name=clerk", "-c", "user.email=clerk@example.com", "-c", "commit.gpgsign=false"}, args...)...))
}

// openReal makes the desk a repository, puts the real servers behind Behest, and opens a run that may only read.
func (d *desk) openReal() (run, url, token string) {
	d.write("book.txt", "END\n")
	d.git("init")
	d.git("add", "book.txt")
	d.git("commit", "-m", "Open the book")
	// The port is kept, so that an agent finds the server again after a restart.
	d.behest("runs")
	d.must(d.home.Write(home.Config, fmt.Sprintf(`
listen: %s
connectors:
  fs:
    mcp: {command: %q, args: [%[4]q]}
    operations: {read_text_file: {effect: read}}
  git:
    mcp: {command: %[3]q, args: [--repository, %[4]q]}
    operations: {git_log: {effect: read}}
`, strings.TrimPrefix(d.home.Address().URL, "http://"), d.part(".tools/node/node_modules/.bin/mcp-server-filesystem"), d.part(".tools/python/bin/mcp-server-git"), d.dir)))
	d.write("agent.yaml", `
purpose: Review the book
hold: 0s
permits:
  - {op: fs.read_text_file, args: {path: {under: .}}}
  - {op: git.git_log}
`)
	opened := d.behest("open", "agent.yaml")
	return opened.Get("run").Str, opened.Get("url").Str, opened.Get("token").Str
}

// agent is one of the programs in clients.
type agent struct {
	*desk
	in  io.Writer
	out *os.File
	// lines reads out.
	lines *bufio.Reader
}

func (d *desk) agent(program string, args ...string) *agent {
	var errs bytes.Buffer
	c := d.command(program, args...)
	c.Stderr = &errs
	in, err := c.StdinPipe()
	d.must(err)
	out, err := c.StdoutPipe()
	d.must(err)
	d.must(c.Start())
	d.Cleanup(func() {
		if _ = c.Wait(); d.Failed() {
			d.Log(&errs)
		}
	})
	return &agent{d, in, out.(*os.File), bufio.NewReader(out)}
}

func (a *agent) next() gjson.Result {
	a.Helper()
	a.must(a.out.SetReadDeadline(time.Now().Add(patience)))
	line, err := a.lines.ReadString('\n')
	a.must(err)
	return gjson.Parse(line)
}

// call wants a state of the result, and some text in it.
func (a *agent) call(call, state, text string) gjson.Result {
	a.Helper()
	fmt.Fprintln(a.in, call)
	result := a.next()
	if a.want(result, stateOf, state); !strings.Contains(result.Get("content.0.text").Str, text) {
		a.Fatalf("%q is not in %s", text, result.Raw)
	}
	return result
}

func callOf(name, args string, values ...any) string {
	return fmt.Sprintf(`{"name": %q, "arguments": %s}`, name, fmt.Sprintf(args, values...))
}

// entryInBook adds a line each time that it runs.
func (d *desk) entryInBook() string {
	return callOf("fs_edit_file", `{"path": %q, "edits": [{"oldText": "END", "newText": "paid\nEND"}]}`, d.path("book.txt"))
}

func (d *desk) wantOneEntry(run string) {
	d.Helper()
	if book := d.read("book.txt"); book != "paid\nEND\n" {
		d.Fatalf("the book must have one entry, and is %q", book)
	}
	d.sentOnce(run, "fs.edit_file")
}

func TestRealClientsWorkThroughACrash(t *testing.T) {
	for _, c := range []struct{ script, python, revision string }{
		{"client.py", "python", "2026-07-28"},
		{"client_v1.py", "python-v1", "2025-11-25"},
		{"client.js", "", "2026-07-28"},
		{"client_v1.js", "", ""},
	} {
		for _, door := range []string{"http", "stdio"} {
			t.Run(c.script+"/"+door, func(t *testing.T) {
				d := newDesk(t)
				program := "node"
				if c.python != "" {
					program = d.part(".tools/" + c.python + "/bin/python")
				}
				run, url, token := d.openReal()
				address := map[string][]string{"http": {url, token}, "stdio": {binary, "mcp", run}}[door]
				a := d.agent(program, append([]string{d.part("e2e/clients/" + c.script), door}, address...)...)
				d.want(a.next(), "revision", c.revision, `tools.#(=="git_git_commit")`, "git_git_commit")
				a.workThroughACrash(run)
			})
		}
	}
}

func (a *agent) workThroughACrash(run string) {
	a.call(callOf("fs_read_text_file", `{"path": %q}`, a.path("book.txt")), "done", "END")
	a.call(callOf("git_git_log", `{"repo_path": %q}`, a.dir), "done", "Open the book")

	a.git("add", "suppliers.csv")
	commit := callOf("git_git_commit", `{"repo_path": %q, "message": "Add the suppliers"}`, a.dir)
	editRequest := a.call(a.entryInBook(), "waiting", "held for a person").Get(requestOf).Str
	commitRequest := a.call(commit, "waiting", "held for a person").Get(requestOf).Str
	if a.read("book.txt") != "END\n" || a.git("rev-list", "--count", "HEAD") != "1" {
		a.Fatal("a held call ran")
	}

	a.crash()
	a.want(a.behest("approve", commitRequest), "state", "done")
	a.want(a.behest("approve", editRequest), "state", "done")

	// With something staged, a commit that was sent again would succeed and be counted.
	a.git("add", "task.yaml")
	a.want(a.call(commit, "done", a.git("rev-parse", "HEAD")), repeatOf, "true")
	a.call(callOf("behest_wait", `{"id": %q}`, editRequest), "done", "+paid")
	if commits := a.git("rev-list", "--count", "HEAD"); commits != "2" {
		a.Fatalf("there are %s commits, want 2", commits)
	}
	a.sentOnce(run, "git.git_commit")
	a.wantOneEntry(run)
	a.want(a.behest("verify"), "ok", "true")
}

func TestRealTasksClientGetsAHeldCallAsATask(t *testing.T) {
	d := newDesk(t)
	run, url, token := d.openReal()
	a := d.agent("node", d.part("e2e/clients/client_tasks.js"), url, token, d.entryInBook())
	d.want(a.next(), "kind", "task")
	d.behest("approve", d.request())
	d.want(a.next(), stateOf, "done", `content.#(text%"*+paid*").type`, "text")
	d.wantOneEntry(run)
}
