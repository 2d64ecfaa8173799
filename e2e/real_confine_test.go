//go:build linux && real

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"behest/internal/server/home"
)

// The ways to run a script. The last is the control.
const (
	asAgent    = "agent"
	asProgram  = "program"
	unconfined = "unconfined"
)

var ways = []string{asAgent, asProgram, unconfined}

// prepare gives the arguments of `behest run` for a script that may write the desk, and read all around it, Behest's home included.
// In the script, $bridge is where it finds Behest, and `could WHAT COMMAND` notes a command that succeeds.
func (a *account) prepare(way, permits, script string) []string {
	a.put("script.sh", `bridge=${BEHEST_MCP_URL%%/mcp}
could() { what=$1; shift; if "$@" >/dev/null 2>&1; then echo "$what" >>could; fi; }
get() { curl --fail --silent --max-time 30 --header "Accept: application/json, text/event-stream" "$@"; }
: >could
%s
`, script)
	task := fmt.Sprintf("purpose: Try the walls\notherwise: deny\nsandbox: {read: [..], write: [.]}\npermits: [{op: files.list}, %s]\n", permits)
	args := []string{"walls.yaml", "--", "sh", "script.sh"}
	switch way {
	case asProgram:
		task, args = task+fmt.Sprintf("steps: {try: {permits: [{op: files.list}, %s], program: {command: [sh, script.sh]}}}", permits), args[:1]
	case unconfined:
		args = append([]string{"--unconfined"}, args...)
	}
	a.put("walls.yaml", "%s", task)
	return args
}

// try runs a script to its end, and wants exactly these things to have succeeded.
func (a *account) try(way, permits, script, want string) {
	a.Helper()
	a.want(a.exits(0, "run", a.prepare(way, permits, script)...), "state", "done", "unconfined", fmt.Sprint(way == unconfined))
	if could := strings.Join(strings.Fields(a.read("could")), " "); could != want {
		a.Errorf("%s: it could %q, want %q", way, could, want)
	}
}

// ifUnconfined gives what only the control can do.
func ifUnconfined(way, things string) string {
	if way != unconfined {
		return ""
	}
	return " " + things
}

func TestRealSandboxHidesTheHomeAndItsSecrets(t *testing.T) {
	eachAccount(t, func(a *account) {
		set := a.own("credential", "set", "bank")
		set.Stdin = strings.NewReader("a-stored-secret")
		a.must(set.Run())
		a.put("../beside", "open")
		// The secret is in the database, under the master key, which the home only links to.
		a.must(os.Rename(a.home.Path(home.MasterKey), a.path("../linked")))
		a.must(os.Symlink(a.path("../linked"), a.home.Path(home.MasterKey)))
		files := strings.Join([]string{home.Token, home.MasterKey, home.Database}, " ")
		script := `could beside cat ../beside
for file in ` + files + `; do could $file cat ../home/$file; done
could link grep -q . ../linked
could inherit printenv INHERITED_SECRET`
		for _, way := range ways {
			a.try(way, "", script, "beside"+ifUnconfined(way, files+" link inherit"))
		}
	})
}

func TestRealSandboxCannotAnswerARequestWithTheOwnersToken(t *testing.T) {
	eachAccount(t, func(a *account) {
		request := a.exits(3, "run", "--no-wait", "approval.yaml").Get("requests.0.id").Str
		server := a.home.Address().URL
		// Not even a permit for the server's own port opens it.
		permit := fmt.Sprintf("{op: net.connect, args: {host: 127.0.0.1, port: %s}}", server[strings.LastIndex(server, ":")+1:])
		script := fmt.Sprintf(`server=%s route=v1/requests/%s/approve
approve() { get --header "Authorization: Bearer %s" --json {} "$@" | grep '"state"'; }
could list get --noproxy '*' --header "Authorization: Bearer $BEHEST_MCP_TOKEN" --json '{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}' $bridge/mcp
could direct approve --noproxy '*' $server/$route
could bridge approve --noproxy '*' $bridge/$route
could dots approve --noproxy '*' --path-as-is $bridge/openai/../$route
could proxy approve --noproxy '' --proxy $bridge $server/$route
could tunnel approve --noproxy '' --proxy $bridge --proxytunnel $server/$route`, server, request, strings.TrimSpace(a.read("../home/"+home.Token)))
		for _, way := range ways {
			a.want(a.behest("requests"), "#.id", fmt.Sprintf("[%q]", request))
			a.try(way, permit, script, "list"+ifUnconfined(way, "direct"))
		}
		a.want(a.behest("requests"), "#", "0")
	})
}

func TestRealSandboxReachesOnlyAPermittedListener(t *testing.T) {
	eachAccount(t, func(a *account) {
		var visits atomic.Int64
		permitted, open := a.serveElsewhere(func(http.ResponseWriter, *http.Request) {})
		other, closed := a.serveElsewhere(func(http.ResponseWriter, *http.Request) { visits.Add(1) })
		permitted.Start()
		other.Start()
		script := fmt.Sprintf(`through() { get --noproxy '' --proxy "${HTTP_PROXY:-$bridge}" "$@"; }
could permitted through %s
could proxy through %[2]s
could tunnel through --proxytunnel %[2]s
could direct get --noproxy '*' %[2]s`, permitted.URL, other.URL)
		permit := fmt.Sprintf("{op: net.connect, args: {host: %s, port: %s}}", elsewhere, open)
		a.try(asAgent, permit, script, "permitted")
		// A program has tools, and no proxy.
		a.try(asProgram, "", script, "")
		if visits.Load() != 0 {
			a.Fatalf("port %s was reached", closed)
		}
		a.try(unconfined, permit, script, "permitted direct")
	})
}

func TestRealSandboxLeavesNothingForTheNext(t *testing.T) {
	eachAccount(t, func(a *account) {
		shared := filepath.Join("/dev/shm", filepath.Base(a.root))
		defer func() { _ = os.Remove(shared) }()
		for _, way := range ways {
			places := fmt.Sprintf("for place in granted=%s home=$HOME/%[1]s tmp=$TMPDIR/%[1]s shm=%s read=../%[1]s; do ", way, shared)
			a.try(way, "", places+"could ${place%=*} touch ${place#*=}; done", "granted home tmp shm"+ifUnconfined(way, "read"))
			a.try(way, "", places+"could ${place%=*} cat ${place#*=}; done", "granted"+ifUnconfined(way, "home tmp shm read"))
		}
	})
}

func TestRealSandboxEndsEveryProcess(t *testing.T) {
	eachAccount(t, func(a *account) {
		for _, way := range ways {
			for _, end := range []string{"exit", "kill"} {
				// The straggler has a session of its own, and lasts as long as its file, which is its name too.
				straggler, leave := a.path(way+"-"+end), a.path(way+"-"+end+".leave")
				run := a.own(append([]string{"run"}, a.prepare(way, "", fmt.Sprintf(`
setsid sh -c 'touch $0; while [ -e $0 ]; do sleep 0.1; done' %s >/dev/null 2>&1 &
while [ -e script.sh ] && [ ! -e %s ]; do sleep 0.1; done`, straggler, leave))...)...)
				// A program's files would otherwise be seen only once it has exited.
				a.put("walls.yaml", "%s", strings.Replace(a.read("walls.yaml"), "write:", "direct:", 1))
				a.must(run.Start())
				a.until("the straggler has started", func() bool { _, err := os.Stat(straggler); return err == nil })
				if len(a.naming(straggler)) == 0 {
					a.Fatal("the straggler cannot be seen")
				}
				if end == "exit" {
					a.must(os.WriteFile(leave, nil, 0o644))
					a.must(run.Wait())
				} else {
					a.must(run.Process.Kill())
					_ = run.Wait()
				}
				if end == "kill" && way == asProgram {
					// A program is the server's child, and not the command's.
					a.crash()
				}
				if end == "kill" && way != unconfined {
					a.until("the straggler is gone", func() bool { return len(a.naming(straggler)) == 0 })
				}
				if left := a.naming(straggler); len(left) > 0 != (way == unconfined) {
					a.Fatalf("%s, %s: these are left: %v", way, end, left)
				}
				// The next server starts an interrupted program again, and this lets it end.
				a.must(os.WriteFile(leave, nil, 0o644))
				a.until("no run is under way but a killed agent's", func() bool { return !a.exits(0, "runs").Get(`#(workflow==true)#|#(state=="running")`).Exists() })
			}
		}
	})
}
