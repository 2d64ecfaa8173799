//go:build real

package scenario

import (
	"os"
	"path/filepath"
	"testing"
)

// inCopy waits until a program has made a file in its copy of the project, and gives its path there.
func (h *house) inCopy(name string) (path string) {
	h.Helper()
	h.await(name+" is in the copy", func() bool {
		found, _ := filepath.Glob(filepath.Join(string(h.home), "folders/slots/*/copies/0/tree", name))
		if len(found) > 0 {
			path = found[0]
		}
		return path != ""
	})
	return path
}

func TestRealWhatASuspensionHeldArrivesAfterARenewal(t *testing.T) {
	h := projectHouse(t, "")
	task := writesProject + "steps: {a: {" + program("test -e began || { touch began; sleep 600; }") + "}}"
	run := h.must("POST /runs", h.order(task)).get("run")
	h.inCopy("began")
	h.must("POST /runs/"+run+"/suspend", nil)
	h.untilLogged(run, "its grant is suspended")
	h.wantFiles("began", absent)
	h.must("POST /runs/"+run+"/renew", nil)
	h.want(h.ended(run), "state", "done", "requests.#", "0")
	h.wantFiles("began", "")
	h.await("the ended run lets go of its copies", func() bool { return h.must("GET /kept", nil).at("0.used_by").v == nil })
}

func TestRealAStepThatIsTriedAgainFailsAgainWhileItsFileIsHeld(t *testing.T) {
	h := projectHouse(t, "")
	task := writesProject + "steps: {a: {attempts: 2, " + program("echo made >out; touch ready; until test -e go; do sleep 0.02; done") + "}}"
	run := h.must("POST /runs", h.order(task)).get("run")
	ready := h.inCopy("ready")
	h.write("project/out", "mine\n")
	if err := os.WriteFile(filepath.Join(filepath.Dir(ready), "go"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	asked := h.until(run, func(d doc) bool { return d.get("requests.#") == "2" })
	question := asked.get("requests.0.id")
	if asked.get("requests.0.kind") == "changes" {
		question = asked.get("requests.1.id")
	}
	h.answer(question, "retry")
	h.want(h.ended(run), "state", "failed", "error.message", "~out was changed in the real folder too")
	h.wantFiles("out", "mine\n")
}
