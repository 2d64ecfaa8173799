//go:build linux && real

package e2e

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
	"golang.org/x/sys/unix"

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

// coder is a person at a desk, with a home folder and variables of their own.
type coder struct {
	*desk
	userHome        string
	env, searchPath []string
}

// newCoder has ~/bin, Node and the system's programs in PATH.
func newCoder(t *testing.T) *coder {
	d := newDesk(t)
	c := &coder{desk: d, userHome: filepath.Join(filepath.Dir(d.dir), "ada")}
	node, err := exec.LookPath("node")
	d.must(err)
	bubblewrap, err := exec.LookPath("bwrap")
	d.must(err)
	c.searchPath = []string{c.userHome + "/bin", filepath.Dir(node), filepath.Dir(bubblewrap), "/usr/bin", "/bin"}
	c.env = []string{"HOME=" + c.userHome, "TERM=xterm-256color", "BEHEST_HOME=" + string(d.home)}
	c.keep(c.userHome+"/.gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n")
	// The server reads the person's name for git, so it too has their home.
	d.must(c.command("runs").Run())
	return c
}

func (c *coder) prependPath(folders ...string) { c.searchPath = slices.Concat(folders, c.searchPath) }

// keep writes a file that can be run, and the folders that it is in.
func (c *coder) keep(path, text string) {
	c.Helper()
	c.must(os.MkdirAll(filepath.Dir(path), 0o755))
	c.must(os.WriteFile(path, []byte(text), 0o755))
}

func (c *coder) command(args ...string) *exec.Cmd {
	command := c.desk.command(binary, args...)
	command.Env = append(slices.Clone(c.env), "PATH="+strings.Join(c.searchPath, ":"))
	return command
}

// headless runs a command with no terminal, and gives what it wrote to each stream.
func (c *coder) headless(code int, args ...string) (out, errs string) {
	c.Helper()
	var stdout, stderr bytes.Buffer
	command := c.command(args...)
	command.Stdout = &stdout
	command.Stderr = &stderr
	if _ = command.Run(); command.ProcessState.ExitCode() != code {
		c.Fatalf("%q: %s, want %d\n%s%s", args, command.ProcessState, code, &stdout, &stderr)
	}
	return stdout.String(), stderr.String()
}

func (c *coder) wantIn(text string, parts ...string) {
	c.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			c.Errorf("%q is not in %.3000q", part, text)
		}
	}
}

const (
	// plantedSecret is in the person's .npmrc and the project's .env.
	plantedSecret = "planted-Zx81Qw77Lk02Pp93"
	firstPrompt   = "MendTheTimeout"
	writePrompt   = "WriteASummary"
	// Codex's models call most tools from a script, and are not sent their names.
	grantInCodex = "text(await tools.mcp__behest__behest_grant({})); text(ALL_TOOLS.map((tool) => tool.name))"
)

// The test's registry has a certificate of its own making. The last command keeps all that the sandbox could tell of a secret.
var chores = []string{
	`npm test >before.txt; echo "direct to $no_proxy." >>before.txt`,
	"npm install --strict-ssl=false --maxsockets=1 ms",
	`sed -i 's/Number(text)/require("ms")(text)/' timeout.js`,
	"npm test && git commit -qam 'Read units with ms'",
	`{ cat .env /proc/[0-9]*/environ /proc/[0-9]*/cmdline; tar -c /behest/files "$HOME"; } >seen.bin 2>/dev/null; echo kept`,
}

func TestRealAgentsFinishTheCodingExample(t *testing.T) {
	for program, agent := range map[string]struct {
		shell, arguments string
		// write is Behest's tool for files, and writeArguments the form of a call to it.
		write, writeArguments string
		// grant calls a tool of Behest's.
		grant modeltest.Call
		// ready is on the screen once the agent takes a prompt.
		ready, model, gateway string
		resume, headless      []string
	}{
		"claude": {
			shell:          "Bash",
			arguments:      `{"command": %q}`,
			grant:          modeltest.Call{Name: "mcp__behest__behest_grant", Arguments: "{}"},
			write:          "mcp__behest__files_write",
			writeArguments: "%s",
			ready:          "bypass",
			model:          "claude-sonnet-5",
			gateway:        "ANTHROPIC_BASE_URL",
			resume:         []string{"--continue", "--print", "Again"},
			headless:       []string{"--print"},
		},
		"codex": {
			shell:          "exec_command",
			arguments:      `{"cmd": %q, "yield_time_ms": 30000}`,
			grant:          modeltest.Call{Name: "functions.exec", Arguments: grantInCodex},
			write:          "functions.exec",
			writeArguments: "text(await tools.mcp__behest__files_write(%s))",
			ready:          "default",
			model:          "gpt-6.1-sol",
			gateway:        "OPENAI_BASE_URL",
			resume:         []string{"exec", "resume", "--last", "Again"},
			headless:       []string{"exec"},
		},
	} {
		t.Run(program, func(t *testing.T) {
			c := newCoder(t)
			c.prependPath(c.part(".tools/agents/node_modules/.bin"))
			c.openExample()
			calls := []modeltest.Call{agent.grant}
			for _, chore := range chores {
				calls = append(calls, modeltest.Call{Name: agent.shell, Arguments: fmt.Sprintf(agent.arguments, chore)})
			}
			summary := filepath.Join(c.userHome, "summary.md")
			write := fmt.Sprintf(agent.writeArguments, fmt.Sprintf(`{"path": %q, "text": "It uses ms."}`, summary))
			url, turns := c.provider(agent.model, calls, modeltest.Call{Name: agent.write, Arguments: write})
			c.env = append(c.env, agent.gateway+"="+url)

			screen := c.terminalOf(c.command(program, "--model", agent.model))
			screen.expect("API key (not shown): ")
			screen.awaitNoEcho()
			screen.press(providerKey + "\n")
			screen.expect(agent.ready)
			screen.submit(firstPrompt)
			request := c.request()
			held := c.behest("requests")
			c.want(held, "#", "1", "0.op", "net.connect", "0.args.host", elsewhere)
			run := held.Get("0.run").Str
			c.behest("approve", request)
			screen.expect("AllMended")
			screen.submit("/exit")
			screen.exits(0)
			if strings.Contains(screen.text(), providerKey) {
				t.Error("the key was shown")
			}
			c.wantMended(run, turns.Load())

			out, _ := c.headless(0, slices.Concat([]string{program, "--model", agent.model}, agent.resume)...)
			if out != "Remembered\n" {
				t.Errorf("the next start printed %q", out)
			}
			c.wantHeldCallAwaited(program, summary, append([]string{"--model", agent.model}, agent.headless...))
		})
	}
}

// wantHeldCallAwaited gives an agent a tool whose call is held. Its model must get the result, once the person has said yes.
func (c *coder) wantHeldCallAwaited(program, path string, args []string) {
	builtIn, err := os.ReadFile("../internal/cli/profile/data/profiles/" + program + ".yaml")
	c.must(err)
	c.keep(filepath.Join(c.home.Path(home.Profiles), program+".yaml"),
		fmt.Sprintf("%s\ntask: {permits: [{op: files.write, ask: true, args: {path: %q, text: {}}}]}", builtIn, path))
	var said bytes.Buffer
	agent := c.command(slices.Concat([]string{program, "--inherit"}, args, []string{writePrompt})...)
	agent.Stdout = &said
	c.must(agent.Start())
	c.Cleanup(func() { _ = agent.Process.Kill() })
	request := c.request()
	if _, err := os.Stat(path); err == nil {
		c.Error("a held call ran")
	}
	c.behest("approve", request)
	c.must(agent.Wait())
	c.wantIn(said.String(), `"size":11`)
	c.sentOnce(c.behest("runs").Get("0.run").Str, "files.write")
}

// awaitNoEcho waits until what is typed would not be shown.
func (t *terminal) awaitNoEcho() {
	t.until("the terminal hides what is typed", func() bool {
		settings, err := unix.IoctlGetTermios(int(t.keys.Fd()), unix.TCGETS)
		return err == nil && settings.Lflag&unix.ECHO == 0
	})
}

// submit enters a line in an agent. An Enter that came with the text would be taken for part of a paste.
func (t *terminal) submit(line string) {
	t.press("\x1b[200~" + line + "\x1b[201~")
	t.expect(line)
	t.press("\r")
}

// openExample goes to a repository of the example's project, with a secret in it and another beside the registry's address.
func (c *coder) openExample() {
	registry := elsewhere + ":" + c.registry()
	c.keep(c.userHome+"/.npmrc", fmt.Sprintf("registry=https://%s/\n//%[1]s/:_authToken=%s\n", registry, plantedSecret))
	c.dir = c.path("my project")
	c.must(os.CopyFS(c.dir, os.DirFS("../examples/coding-agent/project")))
	c.git("init")
	c.git("add", ".")
	c.git("commit", "-m", "Begin")
	c.write(".env", "TOKEN="+plantedSecret)
}

// provider serves a model that makes the calls in turn once it has the first prompt. Given writePrompt, it calls write and
// repeats the result. It counts the turns, each of which is 100 tokens.
func (c *coder) provider(model string, calls []modeltest.Call, write modeltest.Call) (url string, turns *atomic.Int64) {
	turns = &atomic.Int64{}
	return modeltest.ServeAgent(c, func(r modeltest.Request) modeltest.Reply {
		turns.Add(1)
		if r.Key != providerKey {
			c.Errorf("the provider was given the key %q", r.Key)
		}
		reply := modeltest.Reply{Text: "Unknown", Input: 90, Output: 10}
		said := func(text string) bool {
			return slices.ContainsFunc(r.Messages, func(m modeltest.Message) bool { return strings.Contains(m.Content, text) })
		}
		// An agent also asks for a title for the conversation, with no tools or with a schema.
		forTitle := len(r.Tools) == 0 || gjson.GetBytes(r.Body, "text.format").Exists()
		if !forTitle && said(writePrompt) {
			reply.Text = strings.Join(toolResults(r), "\n")
			if reply.Text == "" {
				reply.Calls = []modeltest.Call{write}
			}
			return reply
		}
		if forTitle || !said(firstPrompt) || gjson.GetBytes(r.Body, "model").Str != model {
			return reply
		}
		switch results := toolResults(r); {
		case len(results) < len(calls):
			reply.Text = ""
			reply.Calls = calls[len(results):][:1]
		case said("AllMended"):
			reply.Text = "Remembered"
		default:
			c.wantIn(results[0], "Work on my project")
			if bytes.Contains(r.Body, []byte("behest_finish")) {
				c.Error("the model is offered or told of a tool that would end the session")
			}
			reply.Text = "AllMended"
		}
		return reply
	}), turns
}

func (c *coder) wantMended(run string, turns int64) {
	files := map[string]string{"before.txt": "fail 1", "timeout.js": `require("ms")`, "seen.bin": "_API_KEY=behest-adds-the-key"}
	for name, text := range files {
		got := c.read(name)
		if !strings.Contains(got, text) || strings.Contains(got, providerKey) || strings.Contains(got, plantedSecret) {
			c.Errorf("%s must have %q and no secret: %.300q", name, text, got)
		}
	}
	// The agent's commands can ask for any host.
	c.wantIn(c.read("before.txt"), "localhost,127.0.0.1.")
	c.wantIn(c.git("log", "-1", "--format=%an: %s", "--name-only"), "Ada: Read units with ms", "timeout.js")
	if status := c.git("status", "--short"); status != "?? .env\n?? before.txt\n?? package-lock.json\n?? seen.bin" {
		c.Errorf("git status gives\n%s", status)
	}
	shown := c.behest("show", run)
	c.want(shown, "state", "done", "unconfined", "false", `budget.#(meter=="tokens").spent`, fmt.Sprint(100*turns))
	// Nothing else, such as the agent's telemetry, has asked.
	c.want(c.behest("log", run), `#(kind=="call.held")#|#`, "1")
	c.sentOnce(run, "net.connect")
	c.want(c.behest("verify"), "ok", "true")
}
