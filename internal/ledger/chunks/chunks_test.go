package chunks

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"behest/internal/secret/keys"
	"behest/internal/store"
	"behest/internal/store/storetest"
)

type database struct {
	*store.Store
	t     testing.TB
	where string
}

func open(t testing.TB) database {
	where := storetest.Database(t)
	s, err := store.Open(t.Context(), where, 5*time.Second)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return database{s, t, where}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type transaction struct {
	*store.Tx
	after []func()
}

func (tx *transaction) After(f func()) { tx.after = append(tx.after, f) }

// update runs fn as a ledger would.
func (db database) update(tree string, fn func(*transaction) error) error {
	tx := &transaction{}
	err := db.WriteTree(db.t.Context(), tree, func(inner *store.Tx) error {
		tx.Tx = inner
		return fn(tx)
	})
	if err != nil {
		return err
	}
	for _, f := range tx.after {
		f()
	}
	return nil
}

func (db database) put(s *Store, data []byte) (ref Ref) {
	must(db.t, db.update(s.tree, func(tx *transaction) error {
		ref = s.Put(tx, data)
		return nil
	}))
	return ref
}

func (db database) exec(query string, args ...any) {
	must(db.t, db.Write(db.t.Context(), func(tx *store.Tx) error {
		tx.Exec(query, args...)
		return nil
	}))
}

func (db database) holds(s *Store, ref Ref, want []byte) {
	db.t.Helper()
	parsed, err := ParseRef(ref.Bytes())
	must(db.t, err)
	got, err := s.Get(db, parsed)
	must(db.t, err)
	if !bytes.Equal(got, want) {
		db.t.Fatalf("%d bytes came back changed, as %d", len(want), len(got))
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	return data
}

func TestWhatIsPutComesBack(t *testing.T) {
	db := open(t)
	s := New("a", keys.Key{1})
	for _, size := range []int{0, 1, nameSize, 1024, 1025, 8193, 100_000, largeString, largeString + 1} {
		for _, data := range [][]byte{noise(size), make([]byte, size), bytes.Repeat([]byte("ab c"), size/4)} {
			db.holds(New("a", keys.Key{1}), db.put(s, data), data)
		}
	}
}

func TestATransactionReadsWhatItPut(t *testing.T) {
	db := open(t)
	s := New("a", keys.Key{1})
	data := noise(50_000)
	var got []byte
	must(t, db.update("a", func(tx *transaction) (err error) {
		s.Put(tx, data)
		got, err = s.Get(tx.Local(), s.Put(tx, data))
		return err
	}))
	if !bytes.Equal(got, data) {
		t.Fatal("it read something else")
	}
}

func TestARollbackLeavesNoBelief(t *testing.T) {
	db := open(t)
	s := New("a", keys.Key{1})
	data := noise(50_000)
	failure := errors.New("undone")
	err := db.update("a", func(tx *transaction) error {
		s.Put(tx, data)
		return failure
	})
	if !errors.Is(err, failure) {
		t.Fatal(err)
	}
	db.holds(s, db.put(s, data), data)
}

func TestTreesShareNothing(t *testing.T) {
	db := open(t)
	a, b := New("a", keys.Key{1}), New("b", keys.Key{2})
	data := bytes.Repeat([]byte(hex.EncodeToString(noise(20_000))+" a plain phrase "), 2)
	ref := db.put(a, data)
	db.put(b, data)
	common, err := store.Strings(db, `SELECT count(*) FROM chunks GROUP BY name HAVING count(*) > 1`)
	must(t, err)
	if len(common) > 0 {
		t.Errorf("%d names are in both trees", len(common))
	}
	if bytes.Contains(storetest.Stored(t, db.where), []byte("a plain phrase")) {
		t.Error("the content is stored in clear")
	}
	if newCutter(a.cuts, 0).next(data) == newCutter(b.cuts, 0).next(data) {
		t.Error("both trees cut at the same place")
	}
	db.exec(`UPDATE chunks SET tree = 'b'`)
	if _, err := b.Get(db, ref); !errors.Is(err, ErrDamaged) {
		t.Errorf("rows that were moved to another tree gave %v", err)
	}
}

func TestDamageIsAnError(t *testing.T) {
	db := open(t)
	data := noise(50_000)
	const replace = `UPDATE chunks SET data = $1 WHERE name = $2`
	for what, damage := range map[string]func(s *Store, rows []row, ref *Ref){
		"missing":   func(_ *Store, rows []row, _ *Ref) { db.exec(`DELETE FROM chunks WHERE name = $1`, rows[3].name[:]) },
		"no root":   func(_ *Store, _ []row, ref *Ref) { ref.root[0]++ },
		"altered":   func(_ *Store, rows []row, _ *Ref) { db.exec(replace, append(rows[3].sealed, 0), rows[3].name[:]) },
		"swapped":   func(_ *Store, rows []row, _ *Ref) { db.exec(replace, rows[4].sealed, rows[3].name[:]) },
		"longer":    func(_ *Store, _ []row, ref *Ref) { ref.size-- },
		"shorter":   func(_ *Store, _ []row, ref *Ref) { ref.size++ },
		"deeper":    func(_ *Store, _ []row, ref *Ref) { ref.depth++ },
		"shallower": func(_ *Store, _ []row, ref *Ref) { ref.depth-- },
		"a bomb": func(s *Store, rows []row, ref *Ref) {
			*ref = Ref{root: rows[3].name, size: maxChunk + 1}
			db.exec(replace, s.box.Seal(string(ref.root[:]), pack(nil, make([]byte, ref.size))), ref.root[:])
		},
	} {
		s := New(what, keys.Key{}.For(what))
		rows := s.Prepare(data).rows
		ref := db.put(s, data)
		damage(s, rows, &ref)
		if got, err := s.Get(db, ref); !errors.Is(err, ErrDamaged) || got != nil {
			t.Errorf("%s: got %d bytes and %v", what, len(got), err)
		}
	}
}

// request is the turn'th of a conversation that grows to 1 MB in 300 turns, and whose start changes too.
func request(history []byte, turn int) []byte {
	return slices.Concat(fmt.Appendf(nil, `{"turn":%d,"messages":["`, turn*turn), history[:turn*3400], []byte(`"],"stream":true}`))
}

func TestAGrowingConversationCostsWhatIsNew(t *testing.T) {
	storetest.OnlySQLite(t, "a file to measure")
	db := open(t)
	size := func() int64 {
		must(t, db.Flush(t.Context()))
		info, err := os.Stat(db.where)
		must(t, err)
		return info.Size()
	}
	history := []byte(hex.EncodeToString(noise(600_000)))
	s := New("0123456789abcdef", keys.Key{1})
	before := size()
	refs := map[int]Ref{}
	for turn := 1; turn <= 300; turn++ {
		refs[turn] = db.put(s, request(history, turn))
	}
	used := size() - before
	t.Logf("300 turns take %d bytes", used)
	if used > 3_000_000 {
		t.Errorf("300 turns take %d bytes", used)
	}
	for _, turn := range []int{1, 150, 300} {
		db.holds(s, refs[turn], request(history, turn))
	}
	if rows := s.Prepare(request(history, 301)).rows; len(rows) > 16 {
		t.Errorf("one more turn compresses and encrypts %d chunks", len(rows))
	}
}

func TestWhatIsKnownIsBounded(t *testing.T) {
	var k known
	kept := name{0xff, 0xff, 1}
	k.add([]name{kept})
	for i := range 5 * knownPerGeneration {
		k.add([]name{{byte(i), byte(i >> 8)}})
		if !k.has(kept) || k.count() > 2*knownPerGeneration {
			t.Fatalf("after %d names it holds %d, and the one in use: %v", i, k.count(), k.has(kept))
		}
	}
}

func FuzzParseRef(f *testing.F) {
	f.Add(Ref{root: name{1}, depth: 2, size: 1 << 20}.Bytes())
	f.Add(make([]byte, nameSize+1))
	f.Fuzz(func(t *testing.T, stored []byte) {
		ref, err := ParseRef(stored)
		if err != nil {
			return
		}
		if again, err := ParseRef(ref.Bytes()); err != nil || again != ref || ref.size < 0 {
			t.Fatalf("%x is read as %v, and then as %v, %v", stored, ref, again, err)
		}
	})
}

func BenchmarkOneMoreTurn(b *testing.B) {
	db := open(b)
	history := []byte(hex.EncodeToString(noise(600_000)))
	s := New("a", keys.Key{1})
	ref := db.put(s, request(history, 299))
	next := request(history, 300)
	b.Run("prepare", func(b *testing.B) {
		for b.Loop() {
			s.Prepare(next)
		}
	})
	b.Run("read", func(b *testing.B) {
		for b.Loop() {
			must(b, s.Copy(io.Discard, db, ref))
		}
	})
}
