package scenario

import (
	"cmp"
	"database/sql"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"behest/internal/auth/people"
	"behest/internal/record/entry"
	"behest/internal/server"
	"behest/internal/server/home"
	"behest/internal/store"
	"behest/internal/store/storetest"
)

// These tests write to their own home's database, as someone would who has no master key.

const (
	clerkRole = "roles: {clerk: {permits: [{op: bank.suppliers}]}}\n"
	listTask  = "permits: [{op: bank.suppliers}]\nsteps: {a: {call: {op: bank.suppliers}}}"
)

// dbWriter has a connection to a home's database, and nothing else of the home.
type dbWriter struct {
	testing.TB
	db *sql.DB
}

func (h *house) dbWriter() dbWriter {
	return dbWriter{TB: h.TB, db: storetest.Editor(h, cmp.Or(h.database, h.home.Path(home.Database)))}
}

// change runs a statement, which must change some row.
func (w dbWriter) change(statement string, args ...any) {
	w.Helper()
	result, err := w.db.Exec(statement, args...)
	if err != nil {
		w.Fatalf("%s: %v", statement, err)
	}
	if n, _ := result.RowsAffected(); n == 0 {
		w.Fatalf("%s changed nothing", statement)
	}
}

func (w dbWriter) text(query string, args ...any) (text string) {
	w.Helper()
	if err := w.db.QueryRow(query, args...).Scan(&text); err != nil {
		w.Fatalf("%s: %v", query, err)
	}
	return text
}

// copyOf keeps what some tables hold, tags and all, and gives a function that puts it back.
func (w dbWriter) copyOf(tables ...string) (putBack func()) {
	w.Helper()
	run := func(format string) {
		for _, table := range tables {
			if _, err := w.db.Exec(fmt.Sprintf(format, table)); err != nil {
				w.Fatal(err)
			}
		}
	}
	run(`CREATE TABLE kept_%[1]s AS SELECT * FROM %[1]s`)
	return func() {
		run(`DELETE FROM %s`)
		run(`INSERT INTO %[1]s SELECT * FROM kept_%[1]s`)
	}
}

func (h *house) wantSound() {
	h.Helper()
	h.want(h.must("POST /verify", nil), "ok", "true")
	if said := h.finding("rights"); !strings.HasPrefix(said, "ok: ") {
		h.Fatalf("doctor says %q", said)
	}
}

func (h *house) wantReported(part string) {
	h.Helper()
	h.want(h.must("POST /verify", nil), "ok", "false", "problem", "~outside Behest")
	if said := h.finding("rights"); !strings.Contains(said, "failed: ") || !strings.Contains(said, part) {
		h.Fatalf("doctor says %q, and should say %q", said, part)
	}
}

// again is a person's view of a house that has been restarted.
func (h *house) again(person *house) *house { return h.as(person.token) }

func (h *house) failsToStart(want string) {
	h.Helper()
	s, err := server.Start(h.Context(), server.Options{Home: h.home, Database: h.database, Listen: "127.0.0.1:0"})
	if err == nil {
		h.succeed(s.Close())
		h.Fatal("it started")
	}
	if !strings.Contains(err.Error(), want) {
		h.Fatalf("got %v, want %q", err, want)
	}
}

func TestAnEditedPersonConfersNothingAndIsMended(t *testing.T) {
	const chosen = "behest_person_chosen"
	for name, edit := range map[string]func(dbWriter){
		"role":  func(w dbWriter) { w.change(`UPDATE people SET role = 'owner' WHERE name = 'kim'`) },
		"token": func(w dbWriter) { w.change(`UPDATE people SET token = $1 WHERE name = 'kim'`, people.Hash(chosen)) },
		"role with an owner's tag": func(w dbWriter) {
			w.change(`UPDATE people SET role = 'owner' WHERE name = 'kim'`)
			w.change(`UPDATE tags SET tag = (SELECT tag FROM tags WHERE id = 'people/lee') WHERE id = 'people/kim'`)
		},
		"role with no tag": func(w dbWriter) {
			w.change(`UPDATE people SET role = 'owner' WHERE name = 'kim'`)
			w.change(`DELETE FROM tags WHERE id = 'people/kim'`)
		},
		"deletion": func(w dbWriter) { w.change(`DELETE FROM people WHERE name = 'kim'`) },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHouse(t, clerkRole)
			kim, lee := h.person("kim", "clerk"), h.person("lee", "owner")
			h.want(kim.run(listTask), "state", "done")
			agent := kim.open(anyCall)
			h.wantSound()

			edit(h.dbWriter())
			h.restart()
			for _, token := range []string{kim.token, chosen} {
				h.want(h.as(token).api("GET /runs", nil), "status", "401")
			}
			h.want(agent.at(h).pay("GB1", 1), "state", "denied")
			h.want(agent.at(h).call("bank_suppliers", "{}"), "state", "denied")
			h.again(lee).must("GET /people", nil)
			h.wantReported("behest person set kim --new-token")

			h.want(h.api("PATCH /people/kim", object{"role": "owner"}), "status", "409")
			mended := h.want(h.must("PATCH /people/kim", object{"new_token": true}), "role", "clerk")
			h.want(h.as(mended.get("token")).run(listTask), "state", "done")
			h.want(h.as(chosen).api("GET /runs", nil), "status", "401")
			h.wantSound()
		})
	}
}

func TestAnInsertedOwnerIsNobody(t *testing.T) {
	h := newHouse(t, "")
	w, token := h.dbWriter(), people.NewToken()
	h.person("lee", "owner").must("GET /people", nil)
	w.change(`INSERT INTO people (name, role, token) VALUES ('eve', 'owner', $1)`, people.Hash(token))
	w.change(`INSERT INTO tags SELECT 'people/eve', tag FROM tags WHERE id = 'people/lee'`)
	h.want(h.as(token).api("GET /people", nil), "status", "401", "error", "~the row of the person eve was written or altered outside Behest")
	h.wantReported("behest person disable eve")
	h.want(h.api("PATCH /people/eve", object{"new_token": true}), "status", "409")
	h.want(h.api("POST /people/eve/enable", nil), "status", "409")
	h.must("POST /people/eve/disable", nil)
	h.want(h.must("GET /people", nil), "#", "2")
	h.wantSound()

	// The row's removal says nothing of a person who is later added under that name.
	h.person("eve", "owner")
	w.change(`UPDATE people SET token = 'another' WHERE name = 'eve'`)
	h.as(h.must("PATCH /people/eve", object{"new_token": true}).get("token")).must("GET /people", nil)
}

func TestAFormerOwnersRowCannotBePutBack(t *testing.T) {
	for name, end := range map[string]func(*house){
		"demoted":  func(h *house) { h.must("PATCH /people/lee", object{"role": "clerk"}) },
		"disabled": func(h *house) { h.must("POST /people/lee/disable", nil) },
		"re-keyed": func(h *house) { h.must("PATCH /people/lee", object{"new_token": true}) },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHouse(t, clerkRole)
			lee := h.person("lee", "owner")
			putBack := h.dbWriter().copyOf("people", "tags")
			putBack()
			lee.must("GET /people", nil)

			end(h)
			putBack()
			for range 2 {
				h.want(h.again(lee).api("GET /people", nil), "status", "401", "error", "~was put back")
				h.wantReported("lee was put back")
				h.restart()
			}
		})
	}
}

func TestTheHomesHolderMendsTheOnlyOwner(t *testing.T) {
	for _, statement := range []string{`UPDATE people SET token = 'another'`, `DELETE FROM people`} {
		t.Run(statement, func(t *testing.T) {
			h := newHouse(t, "")
			name := h.must("GET /people", nil).get("0.name")
			h.stop()
			h.dbWriter().change(statement)
			h.start(server.Options{NewToken: name})
			h.want(h.must("GET /people", nil), "#", "1", "0.role", "owner")
			h.wantSound()
		})
	}
}

func TestAnEmptiedTableOfPeopleIsNoFirstStartForANewNode(t *testing.T) {
	storetest.OnlyPostgres(t)
	h := newHouse(t, "")
	h.neighbour(home.MasterKey).start(server.Options{})
	h.endUnreplayed()
	w := h.dbWriter()
	w.change(`DELETE FROM people`)
	w.change(`DELETE FROM tags WHERE id LIKE 'people/%'`)
	h.neighbour(home.MasterKey).failsToStart("holds no people")
}

func TestAnEditedSessionLogsNobodyIn(t *testing.T) {
	h := newHouse(t, clerkRole)
	h.person("lee", "owner")
	w := h.dbWriter()
	untouched := h.visitor()
	kim := h.person("kim", "clerk").visitor()
	w.change(`UPDATE sessions SET person = 'lee', token = (SELECT token FROM people WHERE name = 'lee') WHERE person = 'kim'`)
	if page := kim.get("/console/"); strings.Contains(page.text(), "Inbox") {
		t.Errorf("an edited session was shown %s", page.text())
	}

	// A link of the writer's own choosing, with the tag of a real one.
	link := h.link()
	before, code, _ := strings.Cut(link, "code=")
	w.change(`INSERT INTO sessions SELECT $1, kind, person, token, until, tag FROM sessions WHERE secret = $2`, people.Hash("chosen"), people.Hash(code))
	if page := h.stranger().get(before + "code=chosen"); !strings.Contains(page.text(), "has expired") {
		t.Errorf("a forged link was shown %s", page.text())
	}
	h.stranger().get(link).submit("/console/login").is(200, "Inbox")
	untouched.get("/console/").is(200, "Inbox")
	h.wantReported("a console link or session of lee")
	h.restart()
	h.wantSound()
}

func (h *house) addTrigger(kind, name, cron string) *house {
	h.Helper()
	terms := h.order(listTask)
	terms["name"] = name
	if cron != "" {
		terms["cron"] = cron
	}
	return h.as(h.must("POST /"+kind+"s", terms).get("token"))
}

func TestAnEditedKeyIssuesNothing(t *testing.T) {
	h := newHouse(t, "")
	h.addTrigger("key", "shop", "")
	other := h.addTrigger("key", "other", "")
	chosen := h.as("behest_key_chosen")
	h.dbWriter().change(`UPDATE standing SET token = $1 WHERE name = 'key:shop'`, people.Hash(chosen.token))
	h.want(chosen.api("POST /runs", object{}), "status", "401", "error", "~altered outside Behest")
	h.want(h.settled(other.must("POST /runs", object{}).get("run")), "state", "done")
	h.want(h.must("GET /keys", nil), "*.name", `["other","shop"]`, "0.problem", "null", "1.problem", "~behest key remove shop")
	h.wantReported("the key shop")
	h.must("DELETE /keys/shop", nil)
	h.wantSound()
}

func TestARemovedKeyOrScheduleCannotBePutBack(t *testing.T) {
	h := newHouse(t, "")
	removed, replaced := h.addTrigger("key", "removed", ""), h.addTrigger("key", "replaced", "")
	h.addTrigger("schedule", "removed", "@every 1h")
	h.addTrigger("schedule", "kept", "@every 1h")
	putBack := h.dbWriter().copyOf("standing", "tags")
	for _, path := range []string{"/keys/removed", "/keys/replaced", "/schedules/removed"} {
		h.must("DELETE "+path, nil)
	}
	h.addTrigger("key", "replaced", "")
	putBack()
	h.restart()
	for _, backend := range []*house{removed, replaced} {
		h.want(h.again(backend).api("POST /runs", object{}), "status", "401", "error", "~was put back")
	}
	h.pass(61 * time.Minute)
	h.want(h.must("GET /runs", nil), "*.via", `["schedule:kept"]`)
	h.wantReported("the schedule removed")
}

func TestAScheduleCannotBeHurriedOrSilentlyDropped(t *testing.T) {
	h := newHouse(t, "")
	for _, name := range []string{"hurried", "garbled", "dropped", "kept"} {
		h.addTrigger("schedule", name, "@every 1h")
	}
	w := h.dbWriter()
	w.change(`UPDATE standing SET due = 1 WHERE name = 'schedule:hurried'`)
	w.change(`UPDATE standing SET terms = (SELECT terms FROM standing WHERE name = 'schedule:kept') WHERE name = 'schedule:garbled'`)
	w.change(`DELETE FROM standing WHERE name = 'schedule:dropped'`)
	h.pass(61 * time.Minute)
	h.want(h.must("GET /runs", nil), "*.via", `["schedule:kept"]`)
	for _, name := range []string{"hurried", "garbled", "dropped"} {
		h.wantReported("the schedule " + name)
		h.must("DELETE /schedules/"+name, nil)
	}
	h.wantSound()
}

func TestAnEditedListOfRunsGivesNobodyAnothersRun(t *testing.T) {
	h := newHouse(t, clerkRole)
	kim, owners := h.person("kim", "clerk"), h.open(anyCall)
	order := h.order(anyCall)
	order["agent"], order["key"] = true, "mine"
	own := kim.must("POST /runs", order).get("run")
	h.want(kim.must("POST /runs", order), "run", own)

	w := h.dbWriter()
	key, terms := w.text(`SELECT key FROM runs WHERE id = $1`, own), w.text(`SELECT terms FROM runs WHERE id = $1`, own)
	w.change(`UPDATE runs SET key = NULL WHERE id = $1`, own)
	w.change(`UPDATE runs SET issuer = 'kim', key = $1, terms = $2 WHERE id = $3`, key, terms, owners.run)
	h.want(kim.api("GET /runs/"+owners.run+"/connection", nil), "status", "403")
	h.want(kim.api("POST /runs", order), "status", "409", "token", "null")
	h.wantReported(owners.run)
	h.want(h.show(owners.run), "run", owners.run)
}

// rechain rewrites a tree's entries in clear and hashes them anew, as anyone can. It keeps the first count of them.
func (w dbWriter) rechain(tree string, count int, edit func(line string) string) {
	w.Helper()
	var oldHash, newHash string
	for seq := 1; seq <= count; seq++ {
		old := w.text(`SELECT entry FROM entries WHERE tree = $1 AND seq = $2`, tree, seq)
		line := strings.Replace(edit(old), `"prev":"`+oldHash, `"prev":"`+newHash, 1)
		w.change(`UPDATE entries SET entry = $1 WHERE tree = $2 AND seq = $3`, line, tree, seq)
		oldHash = tlog.RecordHash([]byte(old)).String()
		newHash = tlog.RecordHash([]byte(line)).String()
	}
	if _, err := w.db.Exec(`DELETE FROM entries WHERE tree = $1 AND seq > $2`, tree, count); err != nil {
		w.Fatal(err)
	}
	w.change(`UPDATE trees SET head = $1, hash = $2 WHERE id = $3`, count, newHash, tree)
}

// forgetCheckpoint has the server sign whatever entries it finds.
func (w dbWriter) forgetCheckpoint() {
	w.change(`DELETE FROM checkpoint`)
	w.change(`DELETE FROM log`)
	w.change(`UPDATE trees SET sealed = 0, unsealed = TRUE`)
}

func (w dbWriter) length(tree string) (n int) {
	_, _ = fmt.Sscan(w.text(`SELECT head FROM trees WHERE id = $1`, tree), &n)
	return n
}

func unchanged(line string) string { return line }

// endUnreplayed is for a house whose ledger is left altered, and so cannot be replayed.
func (h *house) endUnreplayed() {
	h.stop()
	h.server = nil
}

func TestATreeThatIsChainedAnewDecidesNothing(t *testing.T) {
	h := newHouse(t, clerkRole)
	h.person("lee", "owner")
	promoted, revoked, control := h.person("kim", "clerk").open(anyCall), h.open(anyCall), h.open(anyCall)
	h.want(promoted.pay("GB1", 1), "state", "denied")
	h.must("POST /runs/"+revoked.run+"/revoke", nil)
	h.stop()

	w := h.dbWriter()
	w.rechain(entry.TreeOf(promoted.run), 1, func(line string) string { return strings.Replace(line, `"by":"kim"`, `"by":"lee"`, 1) })
	w.rechain(entry.TreeOf(revoked.run), 1, unchanged)
	w.rechain(entry.TreeOf(control.run), w.length(entry.TreeOf(control.run)), unchanged)
	w.forgetCheckpoint()
	h.start(server.Options{})
	for _, agent := range []*agent{promoted, revoked} {
		if said := agent.at(h).pay("GB1", 2); said.get("state") == "done" {
			t.Errorf("%s paid: %s", agent.run, said)
		}
		h.wantReported("tree " + entry.TreeOf(agent.run))
	}
	h.want(control.at(h).pay("GB1", 3), "state", "done")
	if seen := h.bank.saw(""); len(seen) != 1 {
		t.Errorf("the bank saw %q", seen)
	}
	h.endUnreplayed()
}

func TestTheHomesLogCannotBeCutBackToAFormerOwner(t *testing.T) {
	h := newHouse(t, clerkRole)
	h.person("lee", "owner")
	w := h.dbWriter()
	putBack, length := w.copyOf("people", "tags"), w.length(store.HomeTree)
	h.must("PATCH /people/lee", object{"role": "clerk"})
	h.endUnreplayed()
	putBack()
	w.rechain(store.HomeTree, length, unchanged)
	w.forgetCheckpoint()
	h.failsToStart("the home's log cannot be believed")
}

func TestAChangeOnOneNodeOutdatesTheRowOnAnother(t *testing.T) {
	a := newFleet(t, clerkRole)
	b := a.node()
	lee := a.person("lee", "owner")
	agent := lee.open(anyCall)
	b.again(lee).must("GET /people", nil)
	h := agent.at(b)
	a.want(h.pay("GB1", 1), "state", "done")
	putBack := a.dbWriter().copyOf("people", "tags")
	a.must("PATCH /people/lee", object{"role": "clerk"})
	putBack()
	a.want(h.pay("GB1", 2), "state", "denied")
	a.want(b.again(lee).api("GET /people", nil), "status", "401")
}
