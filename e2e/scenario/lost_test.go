package scenario

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"behest/internal/auth/people"
	"behest/internal/ledger"
	"behest/internal/secret/keys"
	"behest/internal/server"
	"behest/internal/server/home"
	"behest/internal/server/migrate"
	"behest/internal/store"
	"behest/internal/store/storetest"
)

func (h *house) succeed(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *house) bytesOf(file string) []byte {
	h.Helper()
	data, err := os.ReadFile(h.home.Path(file))
	h.succeed(err)
	return data
}

// digests leaves out SQLite's shared memory, which is only an index of its log.
func (h *house) digests() map[string]string {
	files, err := os.ReadDir(string(h.home))
	h.succeed(err)
	all := map[string]string{}
	for _, file := range files {
		if name := file.Name(); name != home.Lock && !strings.HasSuffix(name, "-shm") {
			all[name] = fmt.Sprintf("%.4x", sha256.Sum256(h.bytesOf(name)))
		}
	}
	return all
}

// refusesToStart holds a start to saying each of some things, and to leaving the home's files as they are.
func (h *house) refusesToStart(wants ...string) {
	h.Helper()
	before := h.digests()
	for _, newToken := range []string{"", "anyone"} {
		s, err := server.Start(h.Context(), server.Options{Home: h.home, Database: h.database, Listen: "127.0.0.1:0", NewToken: newToken})
		if err == nil {
			h.succeed(s.Close())
			h.Fatal("it started")
		}
		for _, want := range append(wants, "Nothing was changed", "To start anew") {
			if !strings.Contains(err.Error(), want) {
				h.Errorf("got %v, want %q", err, want)
			}
		}
	}
	if after := h.digests(); !maps.Equal(before, after) {
		h.Errorf("the home was %v, and is %v", before, after)
	}
}

func TestAHomeThatHasLostItsDatabaseSaysSoAndChangesNothing(t *testing.T) {
	storetest.OnlySQLite(t, "a file")
	h := newHouse(t, "")
	run := h.open(anyCall).run
	h.stop()
	stranger := h.neighbour()
	stranger.start(server.Options{})
	stranger.stop()
	path, whole := h.home.Path(home.Database), h.bytesOf(home.Database)
	for _, harm := range []struct {
		left []byte
		want string
	}{
		{nil, "is empty"},
		{whole[:50], "cut short"},
		{whole[:4096], "cut short"},
		{whole[:len(whole)/2], "cut short"},
		{whole[:len(whole)-100], "cut short"},
		{make([]byte, len(whole)), "damaged"},
		{stranger.bytesOf(home.Database), "another home's"},
	} {
		h.succeed(os.WriteFile(path, harm.left, 0o600))
		h.refusesToStart(path, harm.want)
	}
	for _, statement := range []string{`DELETE FROM trees`, `DROP TABLE trees`} {
		h.succeed(os.WriteFile(path, whole, 0o600))
		db := storetest.Editor(t, path)
		_, err := db.Exec(statement)
		h.succeed(err)
		h.succeed(db.Close())
		h.refusesToStart("holds no ledger")
	}
	h.succeed(os.Remove(path))
	h.refusesToStart("has lost its database", "is missing", "from a backup")
	if _, err := migrate.ToPostgres(t.Context(), h.home, "postgres://behest@127.0.0.1:1/unreached"); err == nil || !strings.Contains(err.Error(), "has lost its database") {
		t.Errorf("a move gave %v", err)
	}

	h.succeed(os.WriteFile(path, whole, 0o600))
	h.start(server.Options{})
	h.want(h.show(run), "run", run)
}

func TestAKilledServersLogIsKeptAndHidesNoLoss(t *testing.T) {
	storetest.OnlySQLite(t, "a write-ahead log")
	h := newHouse(t, "")
	h.restart()
	run := h.run("steps: {a: {compute: " + strings.Repeat("x", 100_000) + "}}").get("run")
	// While this holds the write lock, the two files are as a kill would leave them.
	conn, err := storetest.Editor(t, h.home.Path(home.Database)).Conn(t.Context())
	h.succeed(err)
	_, err = conn.ExecContext(t.Context(), `BEGIN IMMEDIATE`)
	h.succeed(err)
	file, log := h.bytesOf(home.Database), h.bytesOf(home.Database+"-wal")
	_, err = conn.ExecContext(t.Context(), `ROLLBACK`)
	h.succeed(err)
	h.succeed(conn.Close())

	killed := h.neighbour(home.MasterKey, home.Token, home.PublicKey)
	h.succeed(os.WriteFile(killed.home.Path(home.Database+"-wal"), log, 0o600))
	killed.refusesToStart("is missing")
	for size, want := range map[int]string{0: "is empty", len(file) / 8192 * 4096: "cut short"} {
		h.succeed(os.WriteFile(killed.home.Path(home.Database), file[:size], 0o600))
		killed.refusesToStart(want)
	}
	h.succeed(os.WriteFile(killed.home.Path(home.Database), file, 0o600))
	killed.start(server.Options{})
	h.want(killed.show(run), "state", "done")
}

func TestAnEmptyPostgreSQLIsNoHomesDatabase(t *testing.T) {
	storetest.OnlyPostgres(t)
	h := newHouse(t, "")
	h.stop()
	own, empty := h.database, storetest.Postgres(t)
	stranger := h.neighbour()
	stranger.database = storetest.Postgres(t)
	stranger.start(server.Options{})
	for database, want := range map[string]string{
		empty:                  "holds no ledger",
		empty + "gone":         "holds no ledger",
		empty + "&dbname=gone": "does not exist",
		stranger.database:      "another home's",
		"sqlite":               "If the data is on PostgreSQL",
	} {
		h.database = database
		h.refusesToStart(want)
	}
	joining := h.neighbour(home.MasterKey, home.Token)
	joining.database = empty
	joining.refusesToStart("Correct `database`")
	if made := storetest.Stored(t, empty); len(made) > 0 {
		t.Errorf("the empty database now holds %.100q", made)
	}
	h.database = own
	h.start(server.Options{})
	for _, files := range [][]string{{home.MasterKey}, {home.MasterKey, home.Token, home.PublicKey}} {
		node := h.neighbour(files...)
		node.start(server.Options{})
		node.as(h.token).must("GET /runs", nil)
	}
}

func TestAHomeThatHasLostItsKeySaysSoAndChangesNothing(t *testing.T) {
	h := newHouse(t, "")
	key := h.read(home.MasterKey)
	h.succeed(os.Remove(h.home.Path(home.MasterKey)))
	h.want(doc{object{"said": h.finding("home")}}, "said", "~the next start cannot read the database")
	h.stop()
	h.refusesToStart("master.key is missing")
	h.succeed(h.home.Write(home.MasterKey, strings.Repeat("ab", 32)))
	h.refusesToStart("is not the master key")
	h.neighbour(home.Token, home.PublicKey).refusesToStart("master.key is missing")
	h.succeed(h.home.Write(home.MasterKey, key))
	h.start(server.Options{})
	h.must("GET /runs", nil)
}

func TestAFirstStartThatWasKilledStartsAgain(t *testing.T) {
	migrated := func(h *house) {
		s, err := store.Open(h.Context(), cmp.Or(h.database, h.home.Path(home.Database)), 0)
		h.succeed(err)
		h.succeed(s.Close())
	}
	for after, leave := range map[string]func(*house){
		"making the file": func(h *house) {
			storetest.OnlySQLite(h.TB, "a file")
			h.succeed(os.WriteFile(h.home.Path(home.Database), nil, 0o600))
		},
		"making the tables": migrated,
		"making the key": func(h *house) {
			migrated(h)
			h.succeed(h.home.Write(home.MasterKey, strings.Repeat("ab", 32)))
		},
		"writing the token": func(h *house) {
			s, err := store.Open(h.Context(), cmp.Or(h.database, h.home.Path(home.Database)), time.Minute)
			h.succeed(err)
			master := keys.NewMaster()
			_, err = ledger.Open(h.Context(), s, master.Ledger(), time.Now)
			h.succeed(err)
			h.succeed(s.Close())
			h.succeed(h.home.Write(home.MasterKey, master.Text()))
			h.succeed(h.home.Write(home.Token, people.NewToken()))
		},
	} {
		t.Run(after, func(t *testing.T) {
			h := emptyHouse(t)
			leave(h)
			h.start(server.Options{})
			h.want(h.must("GET /people", nil), "#", "1")
		})
	}
}

func (h *house) forgetPeople() {
	h.stop()
	db := storetest.Editor(h, cmp.Or(h.database, h.home.Path(home.Database)))
	_, err := db.Exec(`DELETE FROM people`)
	h.succeed(err)
	h.succeed(db.Close())
}

func TestAServerStopsWhenItsFileIsDeleted(t *testing.T) {
	storetest.OnlySQLite(t, "a file")
	h := newHouse(t, "")
	lost := h.neighbour(home.Config)
	lost.start(server.Options{})
	a := lost.open(payTask)
	h.succeed(os.Remove(lost.home.Path(home.Database)))
	select {
	case <-lost.server.Stopping():
	case <-time.After(time.Minute):
		t.Fatal("it goes on serving")
	}
	h.want(a.pay("GB1", 1), "state", "denied")
	h.wantJournal()
	lost.stop()
	lost.refusesToStart("is missing")
}

func TestADatabaseWithNoPeopleGetsNoNewOwner(t *testing.T) {
	h := newHouse(t, "")
	emptied := h.neighbour()
	if storetest.OnPostgres() {
		emptied.database = storetest.Postgres(t)
	}
	emptied.start(server.Options{})
	emptied.forgetPeople()
	_, err := server.Start(t.Context(), server.Options{Home: emptied.home, Database: emptied.database, Listen: "127.0.0.1:0"})
	if err == nil || !strings.Contains(err.Error(), "holds no people") || emptied.read(home.Token) != emptied.token {
		t.Errorf("got %v, and the token must be kept", err)
	}
}

func TestALinkedDatabaseIsFoundWithItsLog(t *testing.T) {
	storetest.OnlySQLite(t, "a write-ahead log")
	h := newHouse(t, "")
	run := h.run("steps: {a: {compute: 1}}").get("run")
	// While this holds the write lock, the two files are as a kill would leave them.
	conn, err := storetest.Editor(t, h.home.Path(home.Database)).Conn(t.Context())
	h.succeed(err)
	_, err = conn.ExecContext(t.Context(), `BEGIN IMMEDIATE`)
	h.succeed(err)
	elsewhere := filepath.Join(t.TempDir(), "data.db")
	for _, suffix := range []string{"", "-wal"} {
		h.succeed(os.WriteFile(elsewhere+suffix, h.bytesOf(home.Database+suffix), 0o600))
	}
	_, err = conn.ExecContext(t.Context(), `ROLLBACK`)
	h.succeed(err)
	h.succeed(conn.Close())

	killed := h.neighbour(home.MasterKey, home.Token, home.PublicKey)
	h.succeed(os.Symlink(elsewhere, killed.home.Path(home.Database)))
	killed.start(server.Options{})
	h.want(killed.show(run), "state", "done")
}
