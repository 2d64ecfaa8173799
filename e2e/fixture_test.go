//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"behest/internal/server/home"
)

// deskFrom is a desk with a copy of the home that lies beside a list of names and ids, which it gives too.
func deskFrom(t *testing.T, list string) (*desk, map[string]string) {
	d := newDesk(t)
	d.must(os.CopyFS(d.path("fixture"), os.DirFS(filepath.Dir(list))))
	files, err := os.ReadDir(d.path("fixture/home"))
	d.must(err)
	for _, file := range files {
		d.must(os.WriteFile(d.home.Path(file.Name()), []byte(d.read("fixture/home/"+file.Name())), 0o600))
	}
	ids := map[string]string{}
	for line := range strings.Lines(d.read("fixture/" + filepath.Base(list))) {
		name, id, _ := strings.Cut(strings.TrimSpace(line), " ")
		ids[name] = id
	}
	return d, ids
}

// TestHomesOfEarlierVersionsStillServe uses those that `make fixture` wrote. Their keys and tokens guard nothing else.
func TestHomesOfEarlierVersionsStillServe(t *testing.T) {
	lists, _ := filepath.Glob("testdata/homes/*/runs.txt")
	if len(lists) == 0 {
		t.Fatal("there is no fixture; `make fixture` writes one")
	}
	for _, list := range lists {
		t.Run(filepath.Base(filepath.Dir(list)), func(t *testing.T) {
			d, runs := deskFrom(t, list)
			d.want(d.behest("verify", "--checkpoint", "fixture/checkpoint"), "ok", "true")
			d.want(d.behest("replay", "--all"), "state", "partial", "runs", "5", "differences", "[]", "unreplayed.#.run|@ugly", `["`+runs["erased"]+`"]`)
			d.want(d.outcome("replay", runs["erased"]), "state", "erased")
			d.want(d.behest("show", runs["workflow"]), "state", "done", "output.ordered.#", "3")
			d.want(d.behest("log", runs["approved"]), `#(kind=="request.answered").payload.verdict`, "approve")
			d.want(d.behest("show", runs["agent"]), "state", "done")
			d.want(d.behest("receipt", runs["revoked"]), `paths.#(path=="queued").result`, "stopped")
			d.want(d.behest("credential", "list"), "#", "1")
			d.want(d.behest("person", "list"), `#(name=="clerk").role`, "clerk")

			// The run that was left waiting goes on, and the ledger that grows from there still holds the old one.
			d.behest("signal", runs["waiting"], "go")
			d.want(d.behest("resume", runs["waiting"]), "state", "done", "output.answer", "43")
			d.want(d.behest("run", "task.yaml"), "state", "done")
			d.output(binary, "export", "all.jsonl")
			d.want(d.behest("verify", "all.jsonl", "--public-key", "fixture/home/"+home.PublicKey, "--checkpoint", "fixture/checkpoint"), "ok", "true")
		})
	}
}
