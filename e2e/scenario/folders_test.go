package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"behest/internal/sandbox"
	"behest/internal/sandbox/process"
	"behest/internal/server"
	"behest/internal/server/home"
	"behest/internal/store/storetest"
)

// worker is an agent with the copy that a sandbox would show it. The test writes there in its place.
type worker struct {
	*agent
	attached doc
	release  func()
}

const writesProject = "sandbox: {write: [project]}\n"

func projectHouse(t *testing.T, more string) *house {
	if runtime.GOOS != "linux" {
		t.Skip("copies need Linux")
	}
	h := newHouse(t, more)
	h.write("project/main.go", "package main\n")
	h.write("project/notes.txt", "mine\n")
	return h
}

func (h *house) issueFor(task string) string {
	h.Helper()
	order := h.order(task)
	order["agent"] = true
	order["attach"] = true
	return h.must("POST /runs", order).get("run")
}

func (h *house) work(task string) *worker {
	h.Helper()
	return h.attach(h.issueFor(task), false)
}

func (h *house) attach(run string, inherit bool) *worker {
	h.Helper()
	attached := h.must("POST /runs/"+run+"/attach", object{"command": []any{"agent"}, "inherit": inherit})
	release, err := process.TakeLease(attached.get("lease"))
	if err != nil {
		h.Fatal(err)
	}
	h.Cleanup(release)
	return &worker{&agent{h, run, attached.get("token")}, attached, release}
}

// source is what the sandbox would show at a path, or "".
func (w *worker) source(target string) string {
	mounts, _ := w.attached.at("mounts").v.([]any)
	for _, m := range mounts {
		if (doc{m}).get("target") == target {
			return doc{m}.get("source")
		}
	}
	return ""
}

func (w *worker) copyOf(name string) string {
	return filepath.Join(w.source(filepath.Join(w.dir, "project")), name)
}

func (w *worker) edit(name, text string) {
	w.Helper()
	path := w.copyOf(name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		w.Fatal(err)
	}
}

func (w *worker) leave() doc {
	w.Helper()
	w.release()
	return w.must("POST /runs/"+w.run+"/detach", object{"code": 0})
}

// changes also has the server take what the agent has just written.
func (w *worker) changes() doc {
	w.Helper()
	return w.must("GET /runs/"+w.run+"/changes", nil)
}

const absent = "(absent)"

func contentOf(path string) string {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return absent
	}
	return string(text)
}

// wantFiles checks pairs of a name and its content in the real folder.
func (h *house) wantFiles(pairs ...string) {
	h.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := contentOf(filepath.Join(h.dir, "project", pairs[i])); got != pairs[i+1] {
			h.Fatalf("%s holds %q, want %q", pairs[i], got, pairs[i+1])
		}
	}
}

func (h *house) await(what string, holds func() bool) {
	h.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.Fatalf("it never came true that %s", what)
		}
	}
}

func (h *house) countEntries(run, kind, op string) (n int) {
	lines, _ := h.log(run).v.([]any)
	for _, line := range lines {
		if (doc{line}).get("kind") == kind && (doc{line}).get("op") == op {
			n++
		}
	}
	return n
}

func TestAnEditIsAnUnmeteredEffectThatCanBeUndone(t *testing.T) {
	h := projectHouse(t, `policy: [{deny: 'effect != "read" || connector == "files"'}]`)
	w := h.work(writesProject + "budget: {calls: 0, requests: 0}")
	w.edit("main.go", "package other\n")
	w.edit("src/new.go", "package src\n")
	if err := os.Remove(w.copyOf("notes.txt")); err != nil {
		t.Fatal(err)
	}
	h.await("the edit comes by itself", func() bool { return contentOf(filepath.Join(h.dir, "project/main.go")) == "package other\n" })
	h.want(w.leave(), "state", "done", "requests.#", "0", "recent.0.op", "files.apply", "recent.0.state", "done")
	h.wantFiles("main.go", "package other\n", "src/new.go", "package src\n", "notes.txt", absent)
	h.want(h.must("GET /runs/"+w.run+"/changes?diffs=true", nil),
		"changes.*.path", `["main.go","notes.txt","src/new.go"]`, "changes.0.diff", "~-package main\n+package other\n")

	h.write("project/main.go", "package later\n")
	h.want(h.api("POST /runs/"+w.run+"/undo", nil), "status", "409", "error", "~main.go")
	h.wantFiles("main.go", "package later\n", "notes.txt", absent)
	h.want(h.api("POST /runs/"+w.run+"/undo", object{"paths": []any{"nots.txt"}}), "status", "404")
	undone := h.must("POST /runs/"+w.run+"/undo", object{"paths": []any{"../notes.txt", "."}, "dir": filepath.Join(h.dir, "project/src")})
	h.wantFiles("main.go", "package later\n", "notes.txt", "mine\n", "src", absent)
	h.want(h.must("GET /effects/"+undone.get("effects.0")+"/why", nil), "op", "files.undo", "state", "done")
}

func TestHeldChangesAreOneRequestThatOutlivesTheRunAndItsRetain(t *testing.T) {
	h := projectHouse(t, "control_files: [deploy.sh]")
	w := h.work(writesProject + "budget: {requests: 0}\nretain: 1h\nanswer_within: 1m")
	w.edit(".envrc", "one\n")
	first := w.changes().get("request")
	w.edit(".envrc", "two\n")
	w.edit("ops/deploy.sh", "go\n")
	w.edit("main.go", "package other\n")
	request := h.want(w.leave(), "state", "done", "requests.#", "1", "requests.0.kind", "changes", "requests.0.op", "files.apply",
		"requests.0.changes.*.path", `[".envrc","ops/deploy.sh"]`).get("requests.0.id")

	h.want(h.api("POST /requests/"+first+"/approve", nil), "status", "409", "error", "~"+request)
	h.want(h.api("POST /requests/"+request+"/approve", object{"always": true}), "status", "400")
	h.pass(400 * 24 * time.Hour)
	h.restart()
	h.want(h.api("POST /runs/"+w.run+"/erase", nil), "status", "409", "error", "~has changes that wait")
	h.wantFiles(".envrc", absent, "ops/deploy.sh", absent, "main.go", "package other\n")

	h.want(h.approve(request), "state", "done", "changed.total_done", "2")
	h.wantFiles(".envrc", "two\n", "ops/deploy.sh", "go\n")
	h.await("its records go with the run", func() bool {
		h.pass(time.Hour)
		return contentOf(h.home.Path("folders/runs/"+w.run)) == absent
	})
}

func TestADiffShowsNoStoredCredential(t *testing.T) {
	h := projectHouse(t, "")
	h.must("PUT /credentials/key", object{"secret": "a-long-secret-value"})
	h.write("project/.env", "KEY=a-long-secret-value\n")
	w := h.work("sandbox: {write: [project], hide: [.env]}")
	w.edit(".env", "KEY=other\n")
	listed := h.must("GET /runs/"+w.run+"/changes?diffs=true", nil)
	h.want(listed, "changes.0.kind", "edit", "changes.0.why", "~replace your file")
	if diff := listed.get("changes.0.diff"); !strings.Contains(diff, "-KEY=") || strings.Contains(diff, "secret-value") {
		t.Errorf("the diff is:\n%s", diff)
	}
}

func TestTheRunsOwnTaskIsHeld(t *testing.T) {
	h := projectHouse(t, "")
	h.write("task.yaml", "purpose: A test\n")
	w := h.work("sandbox: {write: [.]}")
	if err := os.WriteFile(filepath.Join(w.source(h.dir), "task.yaml"), []byte("permits: [{op: '*'}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	h.want(w.leave(), "requests.0.changes.*.path", `["task.yaml"]`)
	h.wantFiles("../task.yaml", "purpose: A test\n")
}

func TestADeniedChangeIsKeptAndAppliedOnlyByItsPath(t *testing.T) {
	h := projectHouse(t, "")
	w := h.work("sandbox: {write: [project], apply: ask}")
	w.edit("main.go", "package other\n")
	h.must("POST /requests/"+w.changes().get("request")+"/deny", nil)
	h.want(w.leave(), "requests.#", "0")
	h.want(h.must("POST /runs/"+w.run+"/apply", nil), "total_done", "0")
	h.wantFiles("main.go", "package main\n")
	h.must("POST /runs/"+w.run+"/apply", object{"paths": []any{"main.go"}})
	h.wantFiles("main.go", "package other\n")
}

func TestApplyRefusesWhatHasChangedSinceThePersonLooked(t *testing.T) {
	h := projectHouse(t, "")
	w := h.work(writesProject)
	w.edit(".envrc", "harmless\n")
	h.want(h.must("GET /runs/"+w.run+"/changes?diffs=true", nil), "changes.0.diff", "~+harmless")
	w.edit(".envrc", "harmful\n")
	w.changes()
	h.want(h.api("POST /runs/"+w.run+"/apply", nil), "status", "409", "error", "~.envrc has changed since you looked")
	h.wantFiles(".envrc", absent)
	h.must("GET /runs/"+w.run+"/changes?diffs=true", nil)
	h.must("POST /runs/"+w.run+"/apply", nil)
	h.wantFiles(".envrc", "harmful\n")
}

func TestAFileThatBothChangedWaitsWithBothVersions(t *testing.T) {
	h := projectHouse(t, "")
	w := h.work(writesProject)
	h.stop()
	w.edit("notes.txt", "the agent's\n")
	h.write("project/notes.txt", "mine, later\n")
	h.write("project/other.txt", "new\n")
	h.start(server.Options{})
	request := w.changes().get("request")
	h.want(h.must("GET /requests/"+request+"/changes?diffs=true", nil),
		"changes.#", "1", "changes.0.conflict", "true", "changes.0.diff", "~-mine, later\n+the agent's\n")
	if got := contentOf(w.copyOf("other.txt")); got != "new\n" {
		t.Errorf("the person's new file is %q in the copy", got)
	}
	w.leave()
	h.approve(request)
	h.wantFiles("notes.txt", "the agent's\n")
	h.must("POST /runs/"+w.run+"/undo", nil)
	h.wantFiles("notes.txt", "mine, later\n")
}

const reviewers = `
roles:
  dev: {permits: [{op: "files.*", args: {path: {under: /}, "*": {}}}]}
  dba: {permits: [{op: "files.*", args: {path: {under: /}, "*": {}}}]}
policy:
  - {name: schema, ask: 'op == "files.apply" && args.paths.exists(p, p.endsWith(".sql"))', approvers: [dba]}
  - {name: notes, deny: 'op == "files.apply" && "notes.txt" in args.deleted'}`

func TestARuleThatNamesApplyBindsOnlyThePathsThatItIsAbout(t *testing.T) {
	h := projectHouse(t, reviewers)
	dev, dba := h.person("dev", "dev"), h.person("dba", "dba")
	w := dev.work(writesProject)
	w.edit("a.sql", "drop\n")
	w.edit("main.go", "package other\n")
	if err := os.Remove(w.copyOf("notes.txt")); err != nil {
		t.Fatal(err)
	}
	request := w.leave().get("requests.0.id")
	h.wantFiles("main.go", "package other\n", "a.sql", absent, "notes.txt", "mine\n")

	h.want(dev.api("POST /requests/"+request+"/approve", nil), "status", "403", "error", "~dba")
	h.want(dev.must("POST /runs/"+w.run+"/apply", nil), "total_done", "0", "left.*.why", "~the approval of dba")
	h.wantFiles("a.sql", absent)
	h.want(dba.api("GET /runs/"+w.run+"/changes", nil), "status", "403")
	h.want(dba.must("GET /requests/"+request+"/changes", nil), "changes.*.path", `["a.sql","notes.txt"]`)
	h.want(dba.approve(request), "state", "failed", "changed.left.0.why", "~rule notes forbids it", "request", "~req_")
	h.wantFiles("a.sql", "drop\n", "notes.txt", "mine\n")
}

func TestAControlFileNeedsAGovernorEvenAfterARulesApprover(t *testing.T) {
	h := projectHouse(t, reviewers)
	dev, dba := h.person("dev", "dev"), h.person("dba", "dba")
	w := dev.work(writesProject)
	w.edit(".vscode/a.sql", "drop\n")
	request := w.leave().get("requests.0.id")
	h.want(dba.approve(request), "state", "waiting", "changed.needs", "~dev or owner")
	h.want(dba.api("POST /requests/"+request+"/approve", nil), "status", "403")
	h.wantFiles(".vscode/a.sql", absent)
	h.want(dev.approve(request), "state", "done")
	h.wantFiles(".vscode/a.sql", "drop\n")
}

func TestWhoMaySeeTheChangesOfARequest(t *testing.T) {
	h := projectHouse(t, reviewers)
	dev, other := h.person("dev", "dev"), h.person("other", "dev")
	w := dev.work("sandbox: {write: [project], home: project}")
	w.edit(".envrc", "x\n")
	request := w.leave().get("requests.0.id")
	h.want(other.api("GET /requests/"+request+"/changes", nil), "status", "403")
	h.want(other.api("POST /requests/"+request+"/approve", nil), "status", "403")
	h.want(other.must("GET /kept", nil), "#", "0")
	h.want(other.api("DELETE /kept/"+dev.must("GET /kept", nil).get("0.id"), nil), "status", "404")
	for _, governor := range []*house{h, dev} {
		h.want(governor.must("GET /requests/"+request+"/changes", nil), "changes.#", "1")
	}
	h.configure(strings.Replace(reviewers, "under: /}", "under: /elsewhere}", 1))
	h.want(dev.api("GET /requests/"+request+"/changes", nil), "status", "403")
	h.want(dev.api("GET /runs/"+w.run+"/changes", nil), "status", "403")
	h.want(dev.api("POST /requests/"+request+"/approve", nil), "status", "403")
	h.wantFiles(".envrc", absent)
}

func TestNothingIsAppliedWithoutAPersonOnceAccessHasEnded(t *testing.T) {
	ends := map[string]func(h *house, run string){
		"suspend": func(h *house, run string) { h.must("POST /runs/"+run+"/suspend", nil) },
		"revoke":  func(h *house, run string) { h.must("POST /runs/"+run+"/revoke", nil) },
		"cancel":  func(h *house, run string) { h.must("POST /runs/"+run+"/cancel", nil) },
		"finish":  func(h *house, run string) { h.must("POST /runs/"+run+"/finish", nil) },
		"disable": func(h *house, _ string) { h.must("POST /people/dev/disable", nil) },
		"narrow":  func(h *house, _ string) { h.configure(strings.Replace(reviewers, `"files.*"`, "files.read", 1)) },
	}
	for name, end := range ends {
		t.Run(name, func(t *testing.T) {
			h := projectHouse(t, reviewers)
			w := h.person("dev", "dev").work(writesProject)
			w.house = h
			end(h, w.run)
			w.edit("main.go", "package other\n")
			request := w.leave().get("requests.0.id")
			h.wantFiles("main.go", "package main\n")
			h.approve(request)
			h.wantFiles("main.go", "package other\n")
		})
	}
}

func TestACallAndItsAgentSeeEachOthersWrites(t *testing.T) {
	h := projectHouse(t, "")
	w := h.work(writesProject + `permits: [{op: "files.*", args: {path: {under: project}, "*": {}}}]`)
	for i := range 20 {
		text := fmt.Sprint("text ", i)
		w.edit("notes.txt", text)
		h.want(w.call("files_read", `{"path": "project/notes.txt"}`), "text", text)
		h.want(w.call("files_write", fmt.Sprintf(`{"path": "project/main.go", "text": %q}`, text)), "state", "done")
		if got := contentOf(w.copyOf("main.go")); got != text {
			t.Fatalf("the copy holds %q after a write of %q", got, text)
		}
	}
	h.want(w.call("files_apply", `{"folder": "project", "paths": []}`), "state", "invalid")
	h.want(w.leave(), "requests.#", "0")
}

func TestWhatAnAgentLeftWhileNoServerRanIsApplied(t *testing.T) {
	h := projectHouse(t, "")
	w := h.work(writesProject)
	h.stop()
	w.edit("main.go", "package other\n")
	w.release()
	h.start(server.Options{})
	next := h.work(writesProject)
	h.wantFiles("main.go", "package other\n")
	if next.copyOf("") != w.copyOf("") || contentOf(next.copyOf("main.go")) != "package other\n" {
		t.Errorf("the next run has %s, with %q", next.copyOf(""), contentOf(next.copyOf("main.go")))
	}
}

func TestAnExitFailsIfItsChangesCannotBeTakenUp(t *testing.T) {
	h := projectHouse(t, "")
	w := h.work(writesProject)
	h.stop()
	w.edit("main.go", "package other\n")
	lock := flock.New(w.copyOf("../lock"))
	if err := lock.Lock(); err != nil {
		t.Fatal(err)
	}
	h.start(server.Options{})
	h.want(w.leave(), "state", "failed", "error.message", "~its last changes could not be applied")
	if err := lock.Close(); err != nil {
		t.Fatal(err)
	}
	h.await("the edit is taken up", func() bool { return w.changes().get("changes.0.path") == "main.go" })
}

func TestAnApplyWhoseOutcomeWasLostIsSettledFromItsRecord(t *testing.T) {
	spoil := `CREATE TRIGGER lost BEFORE INSERT ON entries WHEN NEW.entry LIKE '%call.outcome%' BEGIN SELECT RAISE(ABORT, 'lost'); END`
	mend := `DROP TRIGGER lost`
	if storetest.OnPostgres() {
		spoil = `ALTER TABLE entries ADD CONSTRAINT lost CHECK (entry NOT LIKE '%call.outcome%') NOT VALID`
		mend = `ALTER TABLE entries DROP CONSTRAINT lost`
	}
	for name, restarts := range map[string]bool{"by the same server": false, "by the next": true} {
		t.Run(name, func(t *testing.T) {
			h := projectHouse(t, "")
			w := h.work(writesProject)
			db := storetest.Editor(t, cmp.Or(h.database, h.home.Path(home.Database)))
			exec := func(statement string) {
				if _, err := db.Exec(statement); err != nil {
					t.Fatal(err)
				}
			}
			h.stop()
			exec(spoil)
			h.start(server.Options{})
			w.edit("main.go", "package other\n")
			w.changes()
			h.wantFiles("main.go", "package other\n")
			h.want(h.show(w.run), "recent.*.state", `["in_flight"]`)
			if restarts {
				h.stop()
			}
			exec(mend)
			if restarts {
				h.start(server.Options{})
			}
			h.want(w.leave(), "state", "done", "recent.*.state", `["done"]`)
		})
	}
}

func TestAPausedServerAppliesNothingUntilItGoesOn(t *testing.T) {
	h := projectHouse(t, "")
	w := h.work(writesProject)
	h.stop()
	h.start(server.Options{Paused: true})
	w.edit("main.go", "package other\n")
	h.want(w.changes(), "changes.0.state", "ready")
	h.wantFiles("main.go", "package main\n")
	h.must("POST /unpause", nil)
	h.want(w.changes(), "changes.0.state", "applied")
}

func TestManyChangesGoInSeveralCalls(t *testing.T) {
	storetest.Once(t)
	h := projectHouse(t, "")
	w := h.work(writesProject)
	h.stop()
	for i := range 1000 {
		w.edit(fmt.Sprintf("many/%d", i), "")
	}
	h.start(server.Options{})
	h.want(w.changes(), "counts.added", "1000", "next", "null")
	if n := h.countEntries(w.run, "call.intent", "files.apply"); n != 2 {
		t.Errorf("a folder and 1,000 files took %d calls", n)
	}
	w.edit("one more", "")
	h.want(w.changes(), "counts.added", "1001", "changes.#", "1000", "next", "1000")
	w.leave()
	h.must("POST /runs/"+w.run+"/undo", nil)
	h.wantFiles("many", absent)
}

func TestChangesPastThePaceWaitForTheAgentsExit(t *testing.T) {
	storetest.Once(t)
	h := projectHouse(t, "")
	w := h.work(writesProject)
	deep := strings.Repeat(strings.Repeat("d", 249)+"/", 14)
	touch := func(from, to int) doc {
		for i := from; i < to; i++ {
			w.edit(fmt.Sprint(deep, i), "")
		}
		return w.changes()
	}
	h.want(touch(0, 2200), "counts.waiting", "0")
	// The allowance grows meanwhile, by far less than this.
	if waiting := touch(2200, 2700).get("counts.waiting"); waiting == "0" {
		t.Error("nothing waits after 9 MiB of paths")
	}
	w.leave()
	h.wantFiles(deep+"2699", "")
}

func TestOnlyTheLatestTwentyCopiesAreKept(t *testing.T) {
	storetest.Once(t)
	h := projectHouse(t, "")
	for i := range 21 {
		h.write(fmt.Sprint("p", i, "/file"), "")
		h.work(fmt.Sprintf("sandbox: {write: [p%d]}", i)).leave()
	}
	h.restart()
	h.await("the oldest goes", func() bool { return h.must("GET /kept", nil).get("#") == "20" })
	h.want(h.must("GET /kept", nil), "19.folders.0", filepath.Join(h.dir, "p1"))
}

const keepsHome = "sandbox: {write: [project], private: [deps], home: project}\n"

func (w *worker) remember(text string) {
	w.Helper()
	w.edit("deps/lib", text)
	if err := os.WriteFile(filepath.Join(w.source(sandbox.HomeDir), "memory"), []byte(text), 0o600); err != nil {
		w.Fatal(err)
	}
}

func (w *worker) wantMemory(want string) {
	w.Helper()
	home := absent
	if dir := w.source(sandbox.HomeDir); dir != "" {
		home = contentOf(filepath.Join(dir, "memory"))
	}
	if private := contentOf(w.copyOf("deps/lib")); home != want || private != want {
		w.Fatalf("HOME has %q and the private folder %q, want %q; notes: %s", home, private, want, w.attached.get("notes"))
	}
}

func TestKeptStateBelongsToOnePersonOneGrantAndOneRunAtATime(t *testing.T) {
	h := projectHouse(t, reviewers)
	const narrow, wide = keepsHome + "permits: [{op: bank.echo}]", keepsHome + "permits: [{op: bank.echo}, {op: bank.suppliers}]"
	first := h.work(narrow)
	first.remember("planted")
	second := h.work(narrow)
	second.wantMemory(absent)
	h.want(second.attached, "notes.0", "~"+first.run)
	h.want(h.api("DELETE /kept/"+h.must("GET /kept", nil).get("1.id"), nil), "status", "409")
	second.leave()
	first.release() // Its supervisor is killed.

	third := h.work(narrow)
	third.wantMemory("planted")
	third.leave()
	h.wantFiles("deps", absent)
	theirs := h.person("dev", "dev").work(keepsHome)
	theirs.wantMemory(absent)
	theirs.leave()

	run := h.issueFor(wide)
	h.want(h.must("GET /runs/"+run+"/inheritance", nil), "wider.#", "1", "wider.0", "~bank.suppliers")
	unasked := h.attach(run, false)
	unasked.wantMemory(absent)
	unasked.leave()
	asked := h.attach(h.issueFor(wide), true)
	asked.wantMemory("planted")
	asked.leave()
	narrower := h.work(keepsHome)
	narrower.wantMemory("planted")
	narrower.leave()

	h.must("DELETE /kept/"+h.must("GET /kept", nil).get("0.id"), nil)
	h.work(keepsHome).wantMemory(absent)
}

func TestOldRecordsAndCopiesGoAndAKeptHomeStays(t *testing.T) {
	h := projectHouse(t, "")
	w := h.work(keepsHome)
	w.remember("kept")
	w.edit("main.go", "package other\n")
	w.leave()
	there := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	after := func(days time.Duration, what string, holds func() bool) {
		h.ahead.Add(int64(days * 24 * time.Hour))
		h.restart()
		h.await(what, holds)
	}
	after(15, "the copy goes", func() bool { return !there(w.copyOf("")) })
	h.want(w.changes(), "counts.edited", "1")
	after(16, "the record goes", func() bool { return !there(h.home.Path("folders/runs/" + w.run)) })
	h.want(h.api("POST /runs/"+w.run+"/undo", nil), "status", "404", "error", "~30 days")
	if !there(filepath.Join(w.source(sandbox.HomeDir), "memory")) {
		t.Error("the kept HOME is gone")
	}
}

func TestTheHomeIsNeverCopied(t *testing.T) {
	h := projectHouse(t, "")
	home, _ := filepath.EvalSymlinks(string(h.home))
	order := h.order(fmt.Sprintf("sandbox: {write: [%q]}", home))
	order["agent"] = true
	h.want(h.api("POST /runs", order), "status", "400", "error", "~must stay hidden")

	around := filepath.Dir(home)
	w := h.work(fmt.Sprintf("sandbox: {write: [%q]}", around))
	if contentOf(filepath.Join(w.source(around), filepath.Base(home), "master.key")) != absent {
		t.Error("the copy has the master key")
	}
}
