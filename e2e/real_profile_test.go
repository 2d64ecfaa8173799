//go:build linux && real

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"behest/internal/connector/model/modeltest" //nolint:depguard // It stands in for a provider, and is no connector.
	"behest/internal/server/home"
)

// addShellAgent gives the person `behest mine SCRIPT`, whose agent is a shell script behind a link.
func (c *coder) addShellAgent(more string) {
	c.keep(c.userHome+"/opt/agent.sh", "#!/bin/sh\neval \"$1\"\n")
	c.keep(c.userHome+"/bin/deploy", plantedSecret)
	c.must(os.Symlink("../opt/agent.sh", c.userHome+"/bin/my-agent"))
	c.keep(filepath.Join(c.home.Path(home.Profiles), "mine.yaml"), "command: [my-agent]\n"+more)
}

func TestRealAThirdAgentTakesAProfileAndNoCode(t *testing.T) {
	c := newCoder(t)
	url := modeltest.ServeAgent(t, func(r modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Text: fmt.Sprint("keyed ", r.Key == providerKey), Input: 1, Output: 1}
	})
	c.env = append(c.env, "MY_URL="+url)
	c.addShellAgent(`
model: {api: openai, connector: mine, name: small, key_variable: MY_KEY, url_variable: MY_URL, fixed: {env: {MODEL: "{{.Model}}"}}}
seed: {.config/mine.json: '{"in": {{json .Folder}}}'}
task: {sandbox: {env: {TONE: dry}}, permits: [{op: memory.get}]}
`)
	c.dir = c.path(`it's ${{ 1 + 1 }} [a]`)
	c.keep(c.path("${{ x }}/.env"), plantedSecret)
	_, errs := c.headless(2, "mine", "true")
	c.wantIn(errs, "MY_KEY", "behest credential set mine")

	c.env = append(c.env, "MY_KEY="+providerKey)
	out, _ := c.headless(0, "mine", `echo "$2 $MODEL $TONE"; cat ~/.config/mine.json */.env `+c.userHome+`/bin/deploy
		echo own >~/.config/mine.json
		curl -s $OPENAI_BASE_URL/chat/completions -d '{"messages": [{"role": "user", "content": "Hi"}]}' >answer.json`, "--json")
	if want := fmt.Sprintf("--json small dry\n{\"in\": %q}", c.dir); out != want {
		t.Errorf("the agent printed %q, want %q", out, want)
	}
	c.wantIn(c.read("answer.json"), "keyed true")
	if out, _ := c.headless(1, "mine", "cat ~/.config/mine.json; false"); out != "own\n" {
		t.Errorf("the kept HOME has %q", out)
	}
	// The ledger has the agent's command, and not the script that readies its HOME.
	c.wantIn(c.output(binary, "log", c.behest("runs").Get("0.run").Str), `["my-agent",`)
	printed, _ := c.headless(0, "mine", "--print-task")
	c.keep(c.path(".behest/task.yaml"), strings.Replace(printed, "mine.chat", "memory.get", 1))
	screen := c.terminalOf(c.command("mine", "true"))
	screen.expect("permits no model of the openai API")
	screen.exits(2)
	_, errs = c.headless(2, "run", ".behest/task.yaml", "bash")
	c.wantIn(errs, "goes after --")
	c.dir = c.userHome
	_, errs = c.headless(2, "mine", "true")
	c.wantIn(errs, "your whole home")
}

func TestRealAProfileStartsAnywhereInARepository(t *testing.T) {
	c := newCoder(t)
	c.addShellAgent("")
	top := c.path("repo")
	c.dir = top
	for _, name := range []string{"src/a.txt", "tests/.env", "old.key", "vendor/node_modules/kept.js"} {
		c.keep(c.path(name), "tracked\n")
	}
	c.git("init")
	c.git("add", ".")
	c.git("commit", "-m", "Begin")
	c.git("rm", "--cached", "old.key")
	c.git("commit", "-m", "Untrack the key")
	c.git("worktree", "add", "-b", "other", "../linked tree")
	c.must(os.Symlink(top, top+"-by-link"))
	for _, start := range []string{top + "-by-link/src", top + "/../linked tree/src"} {
		c.dir = start
		c.env = append(c.env, "PWD="+filepath.Clean(start))
		c.write("../.env", plantedSecret)
		out, _ := c.headless(0, "mine", `cat ../.env ../tests/.env; basename "$PWD"; mkdir ../node_modules; touch ../node_modules/new.js
			echo edited >../vendor/node_modules/kept.js; echo "$PWD" >a.txt; git commit -qam Edit`)
		if out != "tracked\nsrc\n" {
			t.Errorf("in %s the agent printed %q", start, out)
		}
		c.wantIn(c.git("log", "-1", "--format=%s", "--name-only"), "Edit", "src/a.txt", "kept.js")
		if status := c.git("status", "--short"); strings.Contains(status, "node_modules") || strings.Contains(status, "a.txt") {
			t.Errorf("git status gives\n%s", status)
		}
	}
	c.dir = top
	_, errs := c.headless(0, "mine", "--print-task")
	c.wantIn(errs, "The agent can read old.key")
}

func TestRealAnAgentCannotPlantAProgramThatBehestWouldRun(t *testing.T) {
	c := newCoder(t)
	c.addShellAgent("")
	// The server has one folder of the project in its PATH, and a later command may have any other.
	c.behest("stop")
	c.prependPath(c.path("[tools]"))
	c.headless(0, "mine", `mkdir "[tools]" bin; for name in "[tools]/npx" bin/bwrap bin/plain; do echo planted >"$name"; done`)
	for name, want := range map[string]string{"[tools]/npx": "", "bin/bwrap": "", "bin/plain": "planted\n"} {
		if got := c.read(name); got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
	c.want(c.behest("requests"), "#", "1", "0.changes.#", "2")
}

func TestRealNothingIsKeptForAConnectionWhoseClientHasGone(t *testing.T) {
	d := newDesk(t)
	_, port := d.serveElsewhere(nil)
	d.write("agent.yaml", "purpose: Connect\nhold: 1m\npermits: []")
	script := fmt.Sprintf("curl -s https://%s:%s & read _; kill $!; read _", elsewhere, port)
	screen := d.terminal("run", "agent.yaml", "--", "sh", "-c", script)
	request := d.request()
	d.until("a yes would serve the client", func() bool { return strings.Contains(d.output(binary, "requests"), "allows this one call") })
	screen.press("\r")
	d.until("the client has gone", func() bool { return strings.Contains(d.output(binary, "requests"), "its client has stopped waiting") })
	// No later agent could fetch the refusal, so the run does not wait for one.
	d.behest("deny", request)
	screen.press("\r")
	screen.exits(0)
}

func TestRealAProfilesRunEndsWithItsAgent(t *testing.T) {
	c := newCoder(t)
	c.addShellAgent("")
	_, port := c.serveElsewhere(nil)
	// The agent leaves once its connection is held.
	out, errs := c.headless(0, "mine", fmt.Sprintf(`curl -s https://%s:%s &
		curl -s $BEHEST_MCP_URL -d '{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}}'
		until curl -s $BEHEST_MCP_URL -d '{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "behest_grant"}}' |
			grep -q req_; do sleep 0.05; done`, elsewhere, port))
	c.wantIn(errs, "done: the agent exited with 0; 1 request was closed unanswered")
	c.want(c.behest("requests"), "#", "0")
	if !strings.Contains(out, "Call behest_grant") || strings.Contains(out, "behest_finish") {
		t.Errorf("an agent that ends its run by exiting is told %s", out)
	}

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	c.must(err)
	defer taken.Close()
	c.keep(filepath.Join(c.home.Path(home.Profiles), "served.yaml"),
		fmt.Sprintf("command: [my-agent]\ntask: {sandbox: {ports: [%d]}}", taken.Addr().(*net.TCPAddr).Port))
	_, errs = c.headless(1, "served", "true")
	const why = "the agent could not be started: port "
	if strings.Count(errs, why) != 1 || strings.Contains(errs, "exited") || strings.Contains(errs, "behest resume") {
		t.Errorf("it printed %s", errs)
	}
	c.wantIn(c.behest("log", c.behest("runs").Get("0.run").Str).Get(`#(kind=="process.ended").payload.note`).Str, why)
}

func TestRealAProjectsTaskIsAcceptedBeforeItIsIssued(t *testing.T) {
	c := newCoder(t)
	c.addShellAgent("")
	printed, _ := c.headless(0, "mine", "--print-task")
	toned := func(tone string) string {
		return strings.Replace(printed, "  env:\n", "  env:\n    TONE: "+tone+"\n", 1)
	}
	c.headless(0, "mine", "echo remembered >~/memory")
	c.keep(c.path(".behest/task.yaml"), toned("shown"))
	c.write(".env", plantedSecret)
	c.write("later.pem", plantedSecret)
	_, errs := c.headless(2, "mine", "true")
	c.wantIn(errs, "you have not accepted it")

	answer := func(keys string, code int, meanwhile string) *terminal {
		screen := c.terminalOf(c.command("mine", "echo tone=$TONE"))
		screen.expect("agent.sh")
		screen.expect("later.pem may hold a secret")
		screen.expect("[y/n] ")
		c.write(".behest/task.yaml", meanwhile)
		screen.press(keys)
		screen.exits(code)
		return screen
	}
	answer("n\n", 1, toned("shown"))
	c.want(c.behest("runs"), "#", "1")
	c.wantIn(answer("y\n", 0, toned("swapped")).text(), "tone=shown")
	_, errs = c.headless(2, "mine", "true")
	c.wantIn(errs, "it has changed since you accepted it")
	c.write(".behest/task.yaml", toned("shown"))
	out, errs := c.headless(0, "mine", "echo tone=$TONE; cat ~/memory")
	if out != "tone=shown\nremembered\n" || strings.Count(errs, "may hold a secret") != 1 {
		t.Errorf("the next start printed %q and %q", out, errs)
	}
}

// The toolchains are those that run the tests: Go, and the Python of the tools' virtual environment.
func TestRealToolchainsWorkInAProfilesSandbox(t *testing.T) {
	c := newCoder(t)
	c.addShellAgent("")
	goProgram, err := exec.LookPath("go")
	c.must(err)
	environment := c.part(".tools/python")
	c.prependPath(environment+"/bin", filepath.Dir(goProgram))
	c.env = append(c.env, "VIRTUAL_ENV="+environment)
	out, _ := c.headless(0, "mine", `go list fmt; python -c 'import mcp, ssl; print("imported")'; npm config get fund`)
	if out != "fmt\nimported\nfalse\n" {
		t.Errorf("the agent printed %q", out)
	}
}
