package scenario

import (
	"errors"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"behest/internal/server"
	"behest/internal/server/home"
	"behest/internal/server/migrate"
	"behest/internal/store"
	"behest/internal/store/storetest"
)

// furnish leaves something of each sort in a home, and gives what checks that it all goes on.
func (h *house) furnish() (goesOn func(*house)) {
	h.must("PUT /credentials/word", object{"secret": "open sesame"})
	agent := h.open("budget: {EUR: 50}\npermits: [{op: 'memory.*'}, {op: bank.echo}, {op: bank.transfer, args: {iban: GB1, amount: {}}}]")
	h.want(agent.call("memory_put", `{"space":"s","key":"k","value":"kept"}`), "state", "done")
	h.want(agent.pay("GB1", 5), "state", "done")
	held := h.run(payTask + "\nsteps: {a: {call: {op: bank.transfer, args: {iban: XX1, amount: 7}}}}")
	checkpoint := h.must("GET /checkpoint", nil).get("checkpoint")
	return func(h *house) {
		h.want(h.must("POST /verify", object{"checkpoint": checkpoint}), "ok", "true")
		h.want(agent.at(h).call("memory_get", `{"space":"s","key":"k"}`), "value.value", "kept")
		h.want(agent.at(h).call("bank_echo", `{"text":"open sesame"}`), "value.text", "[secret word]")
		h.want(h.show(agent.run), "budget.0.spent", "5")
		h.approve(held.get("requests.0.id"))
		h.want(h.ended(held.get("run")), "state", "done")
	}
}

func TestAHomeMovesToPostgreSQL(t *testing.T) {
	storetest.OnlyPostgres(t)
	h := emptyHouse(t)
	empty := h.database
	h.database = ""
	h.configure("")
	h.start(server.Options{})
	goesOn, asleep := h.furnish(), h.run("steps: {a: {sleep: 1h}}").get("run")
	if _, err := migrate.ToPostgres(t.Context(), h.home, empty); !errors.Is(err, home.ErrTaken) {
		t.Fatalf("under a running server it gave %v", err)
	}
	h.stop()
	if _, err := server.Start(t.Context(), server.Options{Home: h.home, Database: empty}); err == nil || !strings.Contains(err.Error(), "behest migrate") {
		t.Fatalf("a start that would leave the data behind gave %v", err)
	}
	used := h.neighbour()
	used.database = storetest.Postgres(t)
	used.start(server.Options{})
	if _, err := migrate.ToPostgres(t.Context(), h.home, used.database); err == nil || !strings.Contains(err.Error(), "already holds a home") {
		t.Fatalf("a database in use gave %v", err)
	}
	moved, err := migrate.ToPostgres(t.Context(), h.home, empty)
	if err != nil {
		t.Fatal(err)
	}
	before, after := storetest.Editor(t, moved.Kept), storetest.Editor(t, empty)
	count := func(query string) {
		var was, is int
		if err := errors.Join(before.QueryRow(query).Scan(&was), after.QueryRow(query).Scan(&is)); err != nil || was != is {
			t.Errorf("%s was %d and is %d: %v", query, was, is, err)
		}
	}
	for table := range maps.Keys(moved.Rows) {
		count(`SELECT count(*) FROM ` + table)
	}
	if was, is := pendingJobs(t, moved.Kept), pendingJobs(t, empty); was == 0 || is != was || moved.Rows["memory"] != 1 {
		t.Errorf("%d of %d alarms, and rows %v", is, was, moved.Rows)
	}
	h.start(server.Options{})
	h.want(doc{object{"said": h.finding("database")}}, "said", "~PostgreSQL")
	h.database = empty
	goesOn(h.node())
	h.pass(time.Hour)
	h.want(h.ended(asleep), "state", "done")
}

func pendingJobs(t *testing.T, database string) int {
	t.Helper()
	s, err := store.Open(t.Context(), database, time.Second)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	pending, err := s.PendingJobs(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return len(pending)
}

// It follows docs/fleet.md.
func TestABackupOfARunningHomeIsRestored(t *testing.T) {
	h := newHouse(t, "")
	goesOn, restored := h.furnish(), h.neighbour(home.MasterKey, home.Token)
	if !storetest.OnPostgres() {
		if _, err := storetest.Editor(t, h.home.Path(home.Database)).Exec(`VACUUM INTO $1`, restored.home.Path(home.Database)); err != nil {
			t.Fatal(err)
		}
	} else {
		u, _ := url.Parse(h.database)
		schema, dump := u.Query().Get("search_path"), filepath.Join(h.dir, "behest.dump")
		u.RawQuery = "sslmode=disable"
		from := u.String()
		u.Path = "/" + schema
		for _, command := range [][]string{{"pg_dump", "--format=custom", "--schema", schema, "--file", dump, from},
			{"createdb", "--maintenance-db", from, schema}, {"pg_restore", "--no-owner", "--single-transaction", "--dbname", u.String(), dump}} {
			if said, err := exec.Command(storetest.Program(t, command[0]), command[1:]...).CombinedOutput(); err != nil {
				t.Fatalf("%s: %v: %s", command[0], err, said)
			}
		}
		restored.database = u.String() + "&search_path=" + schema
	}
	h.configure(`policy: [{deny: 'op == "bank.book"'}]`)
	later := h.must("POST /runs", h.order("steps: {a: {sleep: 1h}}")).get("run")
	checkpoint := h.must("GET /checkpoint", nil).get("checkpoint")
	h.stop()
	for _, file := range []string{home.Config, home.Node} {
		if text, err := os.ReadFile(h.home.Path(file)); err == nil {
			_ = restored.home.Write(file, string(text))
		}
	}
	restored.start(server.Options{Paused: true})
	h.want(restored.api("GET /runs/"+later, nil), "status", "404")
	h.want(restored.api("POST /verify", object{"checkpoint": checkpoint}), "ok", "false")
	restored.must("POST /unpause", nil)
	h.want(restored.open(anyCall).call("bank_book", "{}"), "codes", `["deny_rule"]`)
	goesOn(restored)
}
