package scenario

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"behest/internal/auth/project"
	"behest/internal/server/home"
)

const outsideTheGrant = "budget: {requests: 1000}\npermits: [{op: bank.suppliers}]"

func (a *agent) echo(n any) doc { return a.call("bank_echo", fmt.Sprintf(`{"n":%v}`, n)) }

// keep has a call held and allowed for the project, and gives what came of that.
func (a *agent) keep(n any) doc {
	a.Helper()
	held := a.want(a.echo(n), "state", "waiting")
	return a.api("POST /requests/"+held.get("request")+"/approve", object{"project": true})
}

func TestAProjectsPermitReachesOnlyItsOwnLaterRuns(t *testing.T) {
	h := newHouse(t, `roles: {clerk: {permits: [{op: "bank.*"}]}, reader: {permits: [{op: bank.suppliers}]}}`)
	ann := h.person("ann", "clerk")
	first := ann.open(outsideTheGrant)
	id := h.want(first.keep(1), "state", "done").get("kept")
	first.wait(h.show(first.run).get("recent.0.effect"))
	h.want(first.echo(1), "state", "done")
	h.restart()
	ann = h.as(ann.token)

	later := ann.open(outsideTheGrant)
	h.want(h.show(later.run), "permits.1.kept", id, "permits.1.added_by", "ann", "permits.0.kept", "null")
	h.want(later.echo(1), "state", "done")
	h.want(later.echo(2), "state", "waiting")
	h.want(ann.run(`steps: {say: {call: {op: bank.suppliers}}}`+"\n"+outsideTheGrant), "state", "done", "permits.1.kept", id)

	otherFile := h.order(outsideTheGrant)
	otherFile["file"] = filepath.Join(h.dir, "other.yaml")
	otherFile["agent"] = true
	key := h.as(ann.must("POST /keys", h.order(outsideTheGrant)).get("token"))
	for name, run := range map[string]doc{
		"another person": h.show(h.person("bob", "clerk").open(outsideTheGrant).run),
		"another file":   ann.must("POST /runs", otherFile),
		"her key":        key.must("POST /runs", object{}),
	} {
		if run.get("permits.#") != "1" {
			t.Errorf("a run of %s has %s", name, run.get("permits"))
		}
	}

	h.must("PATCH /people/ann", object{"role": "reader"})
	h.want(ann.open(outsideTheGrant).echo(1), "state", "denied")
	h.must("PATCH /people/ann", object{"role": "clerk"})
	ann.must("DELETE /permits/"+id, nil)
	h.want(ann.open(outsideTheGrant).echo(1), "state", "waiting")
	h.wantJournal(`echo {"n":1}`, `echo {"n":1}`, `echo {"n":1}`, `suppliers {}`)
}

func TestAProjectsPermitStaysWithItsFolder(t *testing.T) {
	h := newHouse(t, "")
	in := func(folder string) *agent {
		h.write(folder+"/file", "")
		return h.open(outsideTheGrant + "\nsandbox: {write: [" + folder + "]}")
	}
	h.want(in("shop").keep(1), "state", "done")
	h.want(in("shop").echo(1), "state", "done")
	h.want(in("blog").echo(1), "state", "waiting")
}

func TestWhoMayKeepListAndRemoveAProjectsPermit(t *testing.T) {
	h := newHouse(t, `roles: {clerk: {permits: [{op: "bank.*"}]}}`)
	ann := h.person("ann", "clerk")
	bob := h.person("bob", "clerk")
	a := ann.open(outsideTheGrant)
	request := "/requests/" + a.echo(1).get("request")
	for _, other := range []*house{h, bob} {
		h.want(other.must("GET "+request+"/preview", nil), "permit.op", "bank.echo", "project", "null")
		h.want(other.api("POST "+request+"/approve", object{"project": true}), "status", "403")
	}
	h.want(ann.must("GET "+request+"/preview", nil), "project.folders.0", h.dir)
	h.want(ann.api("POST "+request+"/approve", object{"project": true, "for": "1h"}), "status", "400")
	h.wantJournal()
	id := ann.must("POST "+request+"/approve", object{"project": true}).get("kept")

	h.want(bob.must("GET /permits", nil), "#", "0")
	h.want(bob.api("DELETE /permits/"+id, nil), "status", "403")
	h.want(ann.must("GET /permits", nil), "0.id", id)
	h.want(h.must("DELETE /permits/"+id, nil), "person", "ann")
	h.want(ann.must("GET /permits", nil), "#", "0")
}

func TestNoPermitIsOfferedThatWouldChangeNothing(t *testing.T) {
	h := newHouse(t, `policy: [{ask: 'op == "bank.echo" && args.n == 2'}]`)
	for _, held := range []doc{h.open("permits: [{op: bank.echo, ask: true}]").echo(1), h.open(outsideTheGrant).echo(2)} {
		request := "/requests/" + held.get("request")
		h.want(h.must("GET "+request+"/preview", nil), "permit", "null", "project", "null")
		h.want(h.api("POST "+request+"/approve", object{"project": true, "free": []string{"n"}}), "error", "~would change nothing")
	}
	h.want(h.must("GET /permits", nil), "#", "0")
	h.wantJournal()
}

func TestAProjectsPermitCannotBeForgedOrPutBack(t *testing.T) {
	h := newHouse(t, "")
	a := h.open(outsideTheGrant)
	removed := a.keep(1).get("kept")
	altered := a.keep(2).get("kept")
	a.keep(3)
	w := h.dbWriter()
	w.change(`INSERT INTO project_permits SELECT 'copy', project, terms FROM project_permits WHERE name = $1`, removed)
	w.change(`INSERT INTO tags SELECT 'copy', tag FROM tags WHERE id = $1`, "project_permits/"+removed)
	h.must("DELETE /permits/"+removed, nil)
	w.change(`UPDATE project_permits SET name = $1 WHERE name = 'copy'`, removed)
	w.change(`UPDATE tags SET id = $1 WHERE id = 'copy'`, "project_permits/"+removed)
	w.change(`UPDATE project_permits SET terms = (SELECT terms FROM project_permits WHERE name = $1) WHERE name = $2`, removed, altered)

	later := h.open(outsideTheGrant)
	for n, state := range map[int]string{1: "waiting", 2: "waiting", 3: "done"} {
		h.want(later.echo(n), "state", state)
	}
	for _, id := range []string{removed, altered} {
		h.wantReported(id)
		h.must("DELETE /permits/"+id, nil)
	}
	h.wantSound()
}

func TestAProjectKeepsOnlySoMuch(t *testing.T) {
	h := newHouse(t, "")
	a := h.open(outsideTheGrant)
	text := func(size int) string { return `"` + strings.Repeat("x", size) + `"` }
	h.want(a.keep(text(project.MaxPermitSize)), "error", "~at most 64 KiB")
	h.want(a.keep(text(project.MaxPermitSize-200)), "state", "done")
	for n := range project.MaxPermits - 1 {
		h.want(a.keep(n), "state", "done")
	}
	h.want(a.keep(-1), "error", "~at most 200 permits")
	h.want(h.show(a.run), "requests.#", "2")
}

func TestAProjectsPermitForAHostServesAllItsHeldConnections(t *testing.T) {
	h := newHouse(t, "")
	port, reached := echoing(t)
	otherPort, otherReached := echoing(t)
	a := h.open("hold: 1m\npermits: [{op: bank.echo}]")
	opened := make(chan tunnel, 4)
	for range 3 {
		go func() { opened <- a.tunnel("127.0.0.1", port) }()
	}
	request := h.asked(a.run)
	go func() { opened <- a.tunnel("127.0.0.1", otherPort) }()
	h.until(a.run, func(d doc) bool { return d.get("requests.#") == "2" })
	h.must("POST /requests/"+request+"/approve", object{"project": true})
	for range 3 {
		h.wantCarries(<-opened)
	}
	left := h.want(h.show(a.run), "requests.#", "1", "requests.0.args.port", fmt.Sprint(otherPort))
	h.must("POST /requests/"+left.get("requests.0.id")+"/deny", nil)
	a.wantTunnel(<-opened, "403")
	if reached.Load() != 3 || otherReached.Load() != 0 {
		t.Errorf("the hosts got %d and %d connections", reached.Load(), otherReached.Load())
	}
}

func TestAWriteIsComparedOnlyWithWhatThePersonMayRead(t *testing.T) {
	h := newHouse(t, `
roles: {writer: {permits: [{op: files.write}]}}
policy: [{deny: 'op == "files.read" && args.path.endsWith(".key")'}]`)
	h.write("notes", "one\ntwo\n")
	h.write("id.key", "hush\n")
	h.succeed(os.Symlink(filepath.Join(h.dir, "id.key"), filepath.Join(h.dir, "link")))
	h.succeed(os.Symlink(h.dir, filepath.Join(h.dir, "folder")))
	a := h.open("permits: [{op: files.list}]")
	preview := func(by *house, path string) doc {
		held := a.call("files_write", fmt.Sprintf(`{"path":%q,"text":"one\n%s\n"}`, path, by.token[len(by.token)-4:]))
		return by.must("GET /requests/"+held.get("request")+"/preview", nil)
	}
	notes := filepath.Join(h.dir, "notes")
	h.want(preview(h, notes), "diff", "~ one\n-two\n+", "free", `["bytes","overwrite","text","value"]`)
	h.want(preview(h.person("wes", "writer"), notes), "diff", "null", "no_diff", "~does not let you read")
	for path, why := range map[string]string{
		filepath.Join(h.dir, "id.key"):       "does not let you read",
		filepath.Join(h.dir, "link"):         "link",
		filepath.Join(h.dir, "folder/notes"): "link",
		filepath.Join(h.dir, "new"):          "no such file",
		h.home.Path(home.Token):              "Behest",
	} {
		h.want(preview(h, path), "diff", "null", "no_diff", "~"+why)
	}
}
