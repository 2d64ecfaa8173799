//go:build linux && real

package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"behest/internal/connector/broker"
	"behest/internal/server/home"
)

// curious gives the settings of a stdio server that tells what it can reach. Only its processes name the mark.
func (a *account) curious(mark, more string) string {
	script, err := os.ReadFile("testdata/curious_server.py")
	a.must(err)
	a.put("curious.py", "%s", script)
	return fmt.Sprintf("{mcp: {command: /usr/bin/python3, args: [%q, %q], %s}}", a.path("curious.py"), a.path(mark), more)
}

// configure leaves the file its owner.
func (a *account) configure(format string, values ...any) {
	a.must(os.WriteFile(a.home.Path(home.Config), fmt.Appendf([]byte(anyPort+"\n"), format, values...), 0o600))
}

// calls runs a workflow of one call, and gives the run.
func (a *account) calls(code int, op, args string) gjson.Result {
	a.Helper()
	a.put("call.yaml", "purpose: One call\npermits: [{op: %s}]\nsteps: {one: {call: {op: %[1]s, args: %s}}}\noutput: \"${{ steps.one }}\"\n", op, args)
	return a.exits(code, "run", "--no-wait", "call.yaml")
}

// startWith has the account start its server anew, with more variables.
func (a *account) startWith(env ...string) {
	a.behest("stop")
	start := a.own("runs")
	start.Env = append(start.Env, env...)
	a.must(start.Run())
}

// brokers gives the processes of the server's brokers, by connector.
func (d *desk) brokers() map[string][]int {
	parents, names := map[int]int{}, map[int]string{}
	for line := range strings.Lines(d.output("ps", "-A", "-ww", "-o", "pid=,ppid=,args=")) {
		fields := strings.Fields(line)
		pid, _ := strconv.Atoi(fields[0])
		parents[pid], _ = strconv.Atoi(fields[1])
		if len(fields) == 5 && fields[3] == broker.Argument {
			names[pid] = fields[4]
		}
	}
	found, server := map[string][]int{}, d.home.Address().PID
	for pid, name := range names {
		for above := pid; above > 1; above = parents[above] {
			if above == server {
				found[name] = append(found[name], pid)
			}
		}
	}
	return found
}

func TestRealWhatAStdioServerReaches(t *testing.T) {
	eachAccount(t, func(a *account) {
		a.setKey("the-neighbours-secret")
		a.configure("connectors: {curious: %s, neighbour: %s}", a.curious("first", ""), a.curious("second", `shared: true, env: {OWN_KEY: "credential://key"}`))
		for _, confined := range []bool{true, false} {
			// The control is a machine with no bubblewrap.
			path := os.Getenv("PATH")
			if !confined {
				path = a.path("inbox")
			}
			a.startWith("PATH="+path, "NODE_EXTRA_CA_CERTS=/corp.pem", "no_proxy=localhost")
			a.calls(0, "neighbour.visit", "{page: x}")
			var neighbour int
			for neighbour = range a.naming(a.path("second")) {
				break
			}
			args := fmt.Sprintf(`{key: %q, beside: %q, core: "%d", neighbour: "%d"}`, a.home.Path(home.MasterKey), a.path("call.yaml"), a.home.Address().PID, neighbour)
			could, control := a.calls(0, "curious.look", args).Get("output"), fmt.Sprint(!confined)
			// Even unconfined, only root reads the core's memory, which the core guards.
			memory := fmt.Sprint(!confined && a.credential == nil && os.Geteuid() == 0)
			folder := filepath.Join(a.home.Path(home.Connectors), "curious")
			a.want(could, "home", control, "sees_core", control, "neighbour", control, "core_memory", memory, "beside", "true", "cwd", folder)
			if env := could.Get("environment").Raw; !strings.Contains(env, "NODE_EXTRA_CA_CERTS") || !strings.Contains(env, "no_proxy") || strings.Contains(env, "SECRET") {
				a.Errorf("its variables are %s", env)
			}
			a.must(os.Remove(filepath.Join(folder, "kept")))
			said, _ := a.command(binary, "doctor").Output()
			if strings.Contains(string(said), "inside the server") == confined {
				a.Errorf("confined is %v, and the doctor says\n%s", confined, said)
			}
		}
	})
}

// inMemory reports whether a process's own, writable memory holds a text.
func (d *desk) inMemory(pid int, text string) bool {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	d.must(err)
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	d.must(err)
	defer memory.Close()
	for line := range strings.Lines(string(maps)) {
		var from, to int64
		var rights string
		if _, err := fmt.Sscanf(line, "%x-%x %s", &from, &to, &rights); err != nil || !strings.HasPrefix(rights, "rw") {
			continue
		}
		region := make([]byte, to-from)
		if n, _ := memory.ReadAt(region, from); bytes.Contains(region[:n], []byte(text)) {
			return true
		}
	}
	return false
}

func TestRealBrokersStartOnUseAndHoldOnlyTheirOwnSecrets(t *testing.T) {
	eachAccount(t, func(a *account) {
		api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }))
		defer api.Close()
		const own, other = "the-first-apis-secret", "the-second-apis-secret"
		a.setKey(own)
		set := a.command(binary, "credential", "set", "other")
		set.Stdin = strings.NewReader(other)
		a.must(set.Run())
		config := "connectors:\n"
		for i := range 5 {
			for j, key := range []string{"key", "other"} {
				config += fmt.Sprintf("  api%d%d: {http: {url: %q, headers: {X-Key: \"credential://%s\"}}, operations: {get: {method: GET, path: /}}}\n", i, j, api.URL, key)
			}
			config += fmt.Sprintf("  stdio%d: %s\n  remote%[1]d: {mcp: {url: %[3]q}}\n", i, a.curious("idle", ""), api.URL)
		}
		a.configure("%s", config)
		a.startWith()
		a.want(a.behest("ops", "api00"), "0.op", "api00.get")
		if running := a.brokers(); len(running) > 0 {
			a.Fatalf("a home with 20 connectors, of which none was called, runs %v", running)
		}

		a.calls(0, "api00.get", "{}")
		a.calls(0, "api01.get", "{}")
		running := a.brokers()
		if len(running) != 2 {
			a.Fatalf("two connectors were called, and these run: %v", running)
		}
		if shown := a.naming(own); len(shown) > 0 {
			a.Errorf("the secret is on a command line: %v", shown)
		}
		if os.Geteuid() != 0 {
			return // Only root reads a process that guards its memory.
		}
		first, core := running["api00"][0], a.home.Address().PID
		if !a.inMemory(first, own) || !a.inMemory(core, other) {
			a.Fatal("the control: a broker must have its own secret, and the core each")
		}
		if a.inMemory(first, other) {
			a.Error("a broker has another connector's secret")
		}
		if environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", first)); err != nil || bytes.Contains(bytes.ToLower(environment), []byte("secret")) {
			a.Errorf("a broker's environment is %q, %v", environment, err)
		}
	})
}

func TestRealEachTreeHasItsOwnProcess(t *testing.T) {
	eachAccount(t, func(a *account) {
		lock := fmt.Sprintf("env: {LOCK: %q}", a.root)
		a.configure("connectors: {browser: %s, locking: %s}", a.curious("browser", ""), a.curious("locking", lock))
		a.put("stay.yaml", `purpose: Keep a page open
permits: [{op: browser.visit}, {op: locking.visit}]
steps:
  open: {call: {op: browser.visit, args: {page: payroll}}}
  lock: {needs: [open], call: {op: locking.visit, args: {page: payroll}}}
  stay: {needs: [lock], signal: go}
  back: {needs: [stay], call: {op: browser.visit, args: {page: home}}}
output: "${{ steps.back }}"
`)
		staying := a.outcome("run", "--no-wait", "stay.yaml").Get("run").Str
		a.until("it has made its calls", func() bool { return a.outcome("show", staying).Get("waits.0.signal").Exists() })
		a.want(a.calls(0, "browser.visit", "{page: news}"), "output.left", "blank")
		if failed := a.calls(1, "locking.visit", "{page: news}").Raw; !strings.Contains(failed, "shared: true") {
			a.Errorf("the error must name the fix: %s", failed)
		}
		// A server that takes its broker with it leaves its own call in doubt, and no other run's.
		a.put("die.yaml", "purpose: Die\npermits: [{op: browser.die}]\nsteps: {one: {call: {op: browser.die}}}\n")
		died := a.outcome("run", "--no-wait", "die.yaml")
		a.want(died, "state", "waiting", "requests.0.kind", "in_doubt")
		a.outcome("cancel", died.Get("run").Str, "--force")

		a.behest("signal", staying, "go")
		a.until("it is done", func() bool { return a.outcome("show", staying).Get("state").Str == "done" })
		a.want(a.behest("show", staying), "output.left", "payroll")
		a.until("the servers have ended with their trees", func() bool { return len(a.naming(a.path("locking")))+len(a.naming(a.path("browser"))) == 0 })
	})
}

func TestRealAServerInTheHomeIsToldWhereToGo(t *testing.T) {
	eachAccount(t, func(a *account) {
		a.curious("", "")
		a.output("cp", a.path("curious.py"), a.home.Path("curious.py"))
		a.configure("connectors: {old: {mcp: {command: /usr/bin/python3, args: [curious.py]}}}")
		folder := filepath.Join(a.home.Path(home.Connectors), "old")
		if said, _ := a.command(binary, "ops", "old").CombinedOutput(); !strings.Contains(string(said), "Move it to "+folder) {
			a.Fatalf("it says %s", said)
		}
		a.must(os.Rename(a.home.Path("curious.py"), filepath.Join(folder, "curious.py")))
		// This one would start, and find nothing of what it had stored.
		a.must(a.home.Write("notes.db", "a year's notes"))
		a.configure("connectors: {old: {mcp: {command: /usr/bin/python3, args: [curious.py, --db=notes.db, ., token]}}}")
		if said, _ := a.command(binary, "ops", "old").CombinedOutput(); !strings.Contains(string(said), "notes.db is in Behest's home") {
			a.Fatalf("it says %s", said)
		}
		a.must(os.Rename(a.home.Path("notes.db"), filepath.Join(folder, "notes.db")))
		a.until("it starts", func() bool { return a.outcome("ops", "old").Get("0.op").Exists() })
	})
}
