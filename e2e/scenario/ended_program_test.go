//go:build real

package scenario

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// untilLogged waits until a run's log holds some text.
func (h *house) untilLogged(run, text string) {
	h.Helper()
	h.until(run, func(doc) bool { return strings.Contains(h.log(run).String(), text) })
}

func TestRealProgramStopsWhenItsFoldersAreNoLongerAllowed(t *testing.T) {
	for name, why := range map[string]string{
		"issuer disabled": "ana, who issued its run, is disabled", "grant suspended": "its grant is suspended", "issuer demoted": "the role visitor needs a permit",
	} {
		t.Run(name, func(t *testing.T) {
			owner, e := newHouse(t, endingRoles), endings()[name]
			owner.write("work/in.txt", "hello")
			owner.write("signs/none", "")
			script := "echo made >out.txt; test -e ../signs/began || { touch ../signs/began; sleep 600; }"
			task := endingTask("op: bank.echo") + "sandbox: {write: [work], direct: [signs]}\nsteps: {a: {" + program(script) + "}}"
			out := filepath.Join(owner.dir, "work/out.txt")
			a := &agent{house: owner, run: owner.person("ana", "clerk").must("POST /runs", owner.order(task)).get("run")}
			owner.until(a.run, func(doc) bool {
				_, err := os.Stat(filepath.Join(owner.dir, "signs/began"))
				return err == nil
			})
			e.end(owner, a)
			owner.untilLogged(a.run, why)
			if got := contentOf(out); got != absent {
				t.Fatalf("%q was applied after access had ended", got)
			}
			if name == "issuer demoted" {
				owner.want(owner.ended(a.run), "state", "failed", "error.message", "~"+why)
				return
			}
			owner.want(owner.settled(a.run), "state", "waiting")
			e.undo(owner, a)
			owner.want(owner.ended(a.run), "state", "done", "requests.#", "0")
			if got := contentOf(out); got != "made\n" {
				t.Errorf("the step is done, and its file holds %q", got)
			}
		})
	}
}

func TestRealResumedAgentStopsWhenItsIssuerIsDisabled(t *testing.T) {
	owner := newHouse(t, endingRoles)
	a := owner.person("ana", "clerk").open("resume: [sleep, '600']\npermits: [{op: bank.echo, ask: true}]")
	a.do("attach", object{"command": []string{"true"}})
	held := a.call("bank_echo", "{}").get("request")
	a.do("detach", object{"code": 0})
	owner.approve(held)
	owner.untilLogged(a.run, `"command":["sleep","600"]`)
	owner.must("POST /people/ana/disable", nil)
	owner.untilLogged(a.run, "it was stopped: ana, who issued its run, is disabled")
}
