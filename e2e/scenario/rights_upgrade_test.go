package scenario

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"behest/internal/auth/people"
	"behest/internal/server"
	"behest/internal/server/home"
	"behest/internal/server/migrate"
	"behest/internal/store"
	"behest/internal/store/storetest"
)

const untaggedHome = "../testdata/homes/rights"

// untaggedHouse is a stopped copy of a home from before there were tags, with its tokens by name.
// On PostgreSQL it has been moved there, which tags nothing.
func untaggedHouse(t *testing.T) (*house, map[string]string) {
	h := emptyHouse(t)
	h.succeed(os.CopyFS(string(h.home), os.DirFS(filepath.Join(untaggedHome, "home"))))
	if storetest.OnPostgres() {
		_, err := migrate.ToPostgres(t.Context(), h.home, h.database)
		h.succeed(err)
	}
	list, err := os.ReadFile(filepath.Join(untaggedHome, "names.txt"))
	h.succeed(err)
	names := map[string]string{}
	for line := range strings.Lines(string(list)) {
		name, id, _ := strings.Cut(strings.TrimSpace(line), " ")
		names[name] = id
	}
	return h, names
}

func TestAnOldHomeKeepsEveryRightAndNoMore(t *testing.T) {
	h, names := untaggedHouse(t)
	for range 2 {
		h.start(server.Options{})
		h.wantSound()
		h.want(h.as(names["clerk"]).show(names["run"]), "state", "done", "issuer", "kim")
		h.want(h.as(names["demoted"]).api("GET /export", nil), "status", "403")
		h.want(h.as(names["disabled"]).api("GET /runs", nil), "status", "401", "error", "~is disabled")
		h.want(h.settled(h.as(names["key"]).must("POST /runs", object{}).get("run")), "state", "done", "via", "key:shop")
		h.stop()
	}
	h.start(server.Options{})
	h.pass(367 * 24 * time.Hour)
	scheduled := h.want(h.must("GET /schedules", nil), "0.last_error", "null", "0.last_run", "~run_").get("0.last_run")
	h.want(h.settled(scheduled), "via", "schedule:yearly", "issuer", "kim")
	h.stop()

	// The old log says what an edited row should hold.
	h.dbWriter().change(`UPDATE people SET role = 'owner', disabled = FALSE WHERE name IN ('lee', 'max')`)
	h.start(server.Options{})
	h.want(h.must("PATCH /people/lee", object{"new_token": true}), "role", "clerk")
	mended := h.must("PATCH /people/max", object{"new_token": true})
	h.want(h.as(mended.get("token")).api("GET /runs", nil), "error", "~is disabled")
	h.wantSound()
}

// undoMigration leaves the tables as they were before there were tags, so that the next start adds those again.
func (w dbWriter) undoMigration() {
	w.Helper()
	for _, statement := range []string{
		`DROP TABLE tags`,
		`ALTER TABLE trees DROP COLUMN tag`,
		`ALTER TABLE runs DROP COLUMN tag`,
		`ALTER TABLE sessions DROP COLUMN tag`,
	} {
		if _, err := w.db.Exec(statement); err != nil {
			w.Fatal(err)
		}
	}
	// Later migrations would fail if they ran again, so this one is run here, as the next start would run it.
	text, err := os.ReadFile("../../internal/store/migrations/0015_tags.sql")
	if err != nil {
		w.Fatal(err)
	}
	if _, err := w.db.Exec(string(text)); err != nil {
		w.Fatal(err)
	}
}

func (w dbWriter) addOwner() (token string) {
	token = people.NewToken()
	w.change(`INSERT INTO people (name, role, token) VALUES ('eve', 'owner', $1)`, people.Hash(token))
	return token
}

func TestStrippingTheTagsDoesNotBringTheUpgradeBack(t *testing.T) {
	for _, born := range []string{"old", "new"} {
		t.Run(born, func(t *testing.T) {
			var h *house
			if born == "old" {
				h, _ = untaggedHouse(t)
			} else {
				h = emptyHouse(t)
			}
			h.start(server.Options{})
			h.stop()
			w := h.dbWriter()
			w.undoMigration()
			eve := w.addOwner()
			h.failsToStart("the home's log cannot be believed")

			// Nor does it for a node that last ran before the upgrade, and so has no note of it.
			h.succeed(os.Remove(h.home.Path(home.Tagged)))
			h.failsToStart("the home's log cannot be believed")

			// The control: the row is one that works, once the home's holder vouches for the database.
			h.start(server.Options{TrustDatabase: true})
			h.as(eve).must("GET /export", nil)
			h.wantSound()
		})
	}
}

func TestADatabaseFromBeforeTheUpgradeIsTaggedOnlyOnPurpose(t *testing.T) {
	h, _ := untaggedHouse(t)
	w := h.dbWriter()
	var oldKey []byte
	h.succeed(w.db.QueryRow(`SELECT key FROM trees WHERE id = $1`, store.HomeTree).Scan(&oldKey))
	h.start(server.Options{})
	h.stop()

	// Someone who kept a copy can make the database look old again.
	w.undoMigration()
	w.change(`UPDATE trees SET key = $1 WHERE id = $2`, oldKey, store.HomeTree)
	eve := w.addOwner()
	h.failsToStart("a copy from before the upgrade")
	if storetest.OnPostgres() {
		joining := h.neighbour(home.MasterKey, home.Token, home.PublicKey)
		for range 2 {
			joining.failsToStart("a new node cannot know")
		}
	}

	h.start(server.Options{TrustDatabase: true})
	h.as(eve).must("GET /export", nil)
	h.restart()
	h.wantSound()
}

func TestANewNodeJoinsAnUpgradedFleetWithOnlyTheMasterKey(t *testing.T) {
	storetest.OnlyPostgres(t)
	h, names := untaggedHouse(t)
	joining := h.neighbour(home.MasterKey)
	joining.failsToStart("Start a node that has served it before")
	h.start(server.Options{})
	joining.start(server.Options{})
	h.want(joining.as(names["clerk"]).show(names["run"]), "state", "done")
	joining.as(h.token).wantSound()
}

func TestAMoveToPostgreSQLBelievesNoEditedRow(t *testing.T) {
	storetest.OnlyPostgres(t)
	h := emptyHouse(t)
	url := h.database
	h.database = ""
	h.start(server.Options{})
	lee := h.person("lee", "owner")
	h.stop()
	w := h.dbWriter()
	eve := w.addOwner()
	h.succeed(w.db.Close())
	_, err := migrate.ToPostgres(t.Context(), h.home, url)
	h.succeed(err)
	h.database = url
	h.start(server.Options{})
	h.again(lee).must("GET /people", nil)
	h.want(h.as(eve).api("GET /people", nil), "status", "401")
	h.wantReported("eve")
}

func TestAnOldDatabaseIsNotTaggedUnderANodeThatStillRuns(t *testing.T) {
	storetest.OnlyPostgres(t)
	h, _ := untaggedHouse(t)
	w := h.dbWriter()
	const now = `(extract(epoch FROM clock_timestamp()) * 1000000)::bigint`
	w.change(`INSERT INTO nodes VALUES (7, 'elsewhere', '{}', ` + now + `, ` + now + `)`)
	stopBeating := make(chan struct{})
	var beating sync.WaitGroup
	beating.Go(func() {
		for {
			select {
			case <-stopBeating:
				return
			case <-time.After(20 * time.Millisecond):
				_, _ = w.db.Exec(`UPDATE nodes SET seen = ` + now) // Without these the start below succeeds, and fails the test.
			}
		}
	})
	kill := sync.OnceFunc(func() {
		close(stopBeating)
		beating.Wait()
	})
	defer kill()
	h.failsToStart("still running")

	// A node that was killed leaves its row, and is in nobody's way.
	kill()
	h.start(server.Options{})
	h.wantSound()
}

func TestTheFileInForceMendsItsRowAfterAllWereTaggedAtOnce(t *testing.T) {
	a := newFleet(t, "")
	stale := a.neighbour(home.MasterKey, home.Token, home.Config)
	agent := a.open(anyCall)
	a.freeze(agent)
	a.stop()
	a.start(server.Options{TrustDatabase: true})
	a.stop()
	a.dbWriter().change(`DELETE FROM settings WHERE name LIKE 'the operator%'`)
	stale.failsToStart("the stored operator's file was deleted")
	a.start(server.Options{})
	a.want(agent.at(a).pay("GB1", 3), "state", "denied", "text", "~frozen")
	a.wantSound()
}
