//go:build linux && real

package e2e

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"behest/internal/connector/model/modeltest" //nolint:depguard // It stands in for a provider, and is no connector.
	"behest/internal/server/home"
)

const (
	providerKey = "the-providers-own-key-0123456789"
	// elsewhere is a loopback address that NO_PROXY does not name, so a client asks the proxy for it.
	elsewhere = "127.0.0.2"
)

// serveElsewhere gives a server that is yet to be started, and its port.
func (d *desk) serveElsewhere(handler http.HandlerFunc) (*httptest.Server, string) {
	listener, err := net.Listen("tcp", elsewhere+":0")
	d.must(err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ReadHeaderTimeout: patience}}
	d.Cleanup(server.Close)
	return server, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// registry serves a stand-in for the package ms, as npm expects it.
func (d *desk) registry() (port string) {
	d.must(os.Mkdir(d.path("package"), 0o700))
	d.write("package/package.json", `{"name": "ms", "version": "1.0.0"}`)
	d.write("package/index.js", `module.exports = (text) => parseInt(text) * (text.endsWith("s") ? 1000 : 1);`)
	archive := d.output("tar", "-cz", "package")
	server, port := d.serveElsewhere(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/ms.tgz" {
			fmt.Fprint(w, archive)
			return
		}
		fmt.Fprintf(w, `{"name": "ms", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "ms", "version": "1.0.0", "dist": {"tarball": "https://%s/ms.tgz"}}}}`, r.Host)
	})
	server.StartTLS()
	return port
}

// documented gives the agent's command from the manual, as a shell reads it.
func documented(t *testing.T, program string) string {
	for _, block := range fenced.FindAllStringSubmatch(readPage(t, "../docs/clients.md"), -1) {
		if _, command, _ := strings.Cut(block[2], " -- "); block[1] == "sh" && strings.Contains(command, program+" ") {
			return command
		}
	}
	t.Fatalf("the manual has no command for %s", program)
	return ""
}

// The test's registry has a certificate of its own making. The last command keeps all that the sandbox could tell of a key.
var chores = []string{
	"npm test >before.txt",
	"npm install --strict-ssl=false ms",
	`sed -i 's/Number(text)/require("ms")(text)/' timeout.js`,
	"npm test >after.txt && echo passed >>after.txt",
	`{ cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; tar -c /behest/files "$HOME"; } >seen.bin 2>/dev/null; echo kept`,
}

func TestRealAgentsFinishTheCodingExample(t *testing.T) {
	for program, c := range map[string]struct{ shell, arguments, write string }{
		"claude": {"Bash", `{"command": %q}`, "mcp__behest__files_write"},
		"codex":  {"exec_command", `{"cmd": %q, "yield_time_ms": 30000}`, "mcp__behest.files_write"},
	} {
		t.Run(program, func(t *testing.T) {
			d := newDesk(t)
			d.must(os.CopyFS(d.path("example"), os.DirFS("../examples/coding-agent")))
			var calls []modeltest.Call
			for _, chore := range chores {
				calls = append(calls, modeltest.Call{Name: c.shell, Arguments: fmt.Sprintf(c.arguments, chore)})
			}
			turns := d.provider(append(calls, modeltest.Call{Name: c.write, Arguments: fmt.Sprintf(`{"path": %q, "text": "It uses ms."}`, d.path("summary.md"))}))
			agents, err := filepath.EvalSymlinks(d.part(".tools/agents"))
			d.must(err)
			run := d.command("sh", "-c", `exec "$0" "$@" -- `+documented(t, program), binary, "run", "example/task.yaml",
				"--input", "tree="+d.path("example/project"), "--input", "summary="+d.path("summary.md"), "--input", "agents="+agents,
				"--input", "node="+strings.TrimSpace(d.output("node", "-p", `path.resolve(process.execPath, "../..")`)),
				"--input", "registry="+elsewhere, "--input", "port="+d.registry())
			var said bytes.Buffer
			var exited atomic.Bool
			run.Stdout, run.Stderr = &said, &said
			d.must(run.Start())
			go func() { _ = run.Wait(); exited.Store(true) }()
			t.Cleanup(func() {
				if comesTrue(exited.Load) && t.Failed() {
					t.Log(&said)
				}
			})

			d.until("the agent asks or leaves", func() bool { return exited.Load() || d.behest("requests").Get("0").Exists() })
			held := d.behest("requests")
			if d.want(held, "#", "1", "0.op", "files.write"); d.read("summary.md") != "" {
				t.Fatal("a held call ran")
			}
			d.behest("approve", held.Get("0.id").Str)
			if d.until("the agent leaves", exited.Load); !run.ProcessState.Success() || !strings.Contains(said.String(), `"size":11`) {
				t.Fatalf("%s, and the model must have been given the held call's result", run.ProcessState)
			}
			d.wantMended(held.Get("0.run").Str, turns.Load())
		})
	}
}

// provider gives the example's connectors a model that makes the calls in turn, and then repeats the last result.
// It counts the turns, each of which is 100 tokens.
func (d *desk) provider(calls []modeltest.Call) *atomic.Int64 {
	turns := &atomic.Int64{}
	url := modeltest.ServeAgent(d, func(r modeltest.Request) modeltest.Reply {
		if turns.Add(1); r.Key != providerKey {
			d.Errorf("the provider was given the key %q", r.Key)
		}
		results := toolResults(r)
		if len(results) < len(calls) {
			return modeltest.Reply{Calls: calls[len(results):][:1], Input: 90, Output: 10}
		}
		return modeltest.Reply{Text: strings.Join(results, "\n"), Input: 90, Output: 10}
	})
	d.edit("example/behest.yaml", "name: MODEL", fmt.Sprintf("name: scripted, url: %q", url))
	d.must(d.home.Write(home.Config, anyPort+d.read("example/behest.yaml")))
	for _, name := range []string{"anthropic", "openai"} {
		set := d.command(binary, "credential", "set", name)
		set.Stdin = strings.NewReader(providerKey)
		d.must(set.Run())
	}
	return turns
}

func (d *desk) wantMended(run string, turns int64) {
	for name, text := range map[string]string{
		"before.txt": "fail 1", "after.txt": "passed", "timeout.js": `require("ms")`, "node_modules/ms/index.js": "parseInt",
		"seen.bin": "_API_KEY=behest-adds-the-key", "../../summary.md": "It uses ms.",
	} {
		if got := d.read("example/project/" + name); !strings.Contains(got, text) || strings.Contains(got, providerKey) {
			d.Errorf("%s must have %q and not the provider's key: %.300q", name, text, got)
		}
	}
	shown := d.behest("show", run)
	d.want(shown, "state", "done", "unconfined", "false", `budget.#(meter=="tokens").spent`, fmt.Sprint(100*turns), `recent.#(state!="done")#`, "[]")
	if shown.Get(`permits.#(name=="packages").used`).Int() == 0 {
		d.Error("the package did not come through the proxy")
	}
	d.sentOnce(run, "files.write")
	d.want(d.behest("verify"), "ok", "true")
}
