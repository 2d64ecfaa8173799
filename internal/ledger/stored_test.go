package ledger_test

import (
	"bytes"
	"encoding/hex"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
	"behest/internal/store/storetest"
)

type object = map[string]any

// noise is text that compresses to no less than half.
func noise(dice *rand.Rand, length int) string {
	raw := make([]byte, length/2)
	for i := range raw {
		raw[i] = byte(dice.Uint32())
	}
	return hex.EncodeToString(raw)
}

// anyValue gives text or small rows, of a size that is often near one at which the stored form changes.
func anyValue(dice *rand.Rand) object {
	size := max(0, []int{0, 250, ledger.MinCompressed, ledger.MinChunked, 40_000}[dice.IntN(5)]+dice.IntN(400)-300)
	switch dice.IntN(3) {
	case 0:
		return object{"text": noise(dice, size)}
	case 1:
		return object{"text": strings.Repeat("<é\u2028\"\\", size/12), "none": nil}
	}
	rows := []any{}
	for range size / 30 {
		rows = append(rows, object{"n": value.Number("9007199254740993.10"), "ok": dice.IntN(2) == 0})
	}
	return object{"rows": rows}
}

func nextCall(tx *ledger.Tx, kind entry.Kind, step string) entry.Subject {
	id := entry.ID("eff", tx.Tree.ID, len(tx.Tree.Effects)+1)
	return entry.Subject{Kind: kind, Run: entry.RunID(tx.Tree.ID), Step: step, Effect: id, Op: "bank.look"}
}

// hold appends a call that waits, and gives its id.
func (h *home) hold(run string, args object) (effect string) {
	h.tb.Helper()
	h.update(run, func(tx *ledger.Tx, _ *tree.Run) {
		subject := nextCall(tx, entry.CallHeld, "")
		effect = subject.Effect
		tx.Append(subject, &entry.Decided{Call: &entry.Call{Args: args}})
	})
	return effect
}

// stepPayloads is a step that makes one read, entry by entry.
func stepPayloads(input, args, result object) []any {
	return []any{
		&entry.Started{Input: origin.Value{V: input, Label: &origin.Label{Own: origin.Of(origin.Person, 1)}}},
		&entry.Decided{Call: &entry.Call{Args: args}, Effect: operation.Read},
		&entry.Outcome{Result: operation.Result{Structured: result}},
		&entry.Ended{},
	}
}

func (h *home) step(run, path string, payloads []any) {
	h.tb.Helper()
	h.update(run, func(tx *ledger.Tx, _ *tree.Run) {
		tx.Append(entry.Subject{Kind: entry.StepStarted, Run: run, Step: path}, payloads[0])
		call := nextCall(tx, entry.CallIntent, path)
		tx.Append(call, payloads[1])
		call.Kind = entry.CallOutcome
		call.State = string(tree.EffectDone)
		tx.Append(call, payloads[2])
		tx.Append(entry.Subject{Kind: entry.StepEnded, Run: run, Step: path, State: string(tree.StepDone)}, payloads[3])
	})
}

func (h *home) look(run string, fn func(*tree.Run)) error {
	return h.ReadRun(h.tb.Context(), run, func(_ *ledger.Snapshot, r *tree.Run) error {
		fn(r)
		return nil
	})
}

func (h *home) records(run string) (all []*ledger.Record) {
	h.tb.Helper()
	for {
		page, err := h.Records(entry.TreeOf(run), int64(len(all)), 1000)
		h.must(err)
		if len(page) == 0 {
			return all
		}
		all = append(all, page...)
	}
}

// storedBytes counts those of all entries, payloads and chunks.
func (h *home) storedBytes() (bytes int) {
	h.tb.Helper()
	const query = `SELECT (SELECT sum(length(entry) + coalesce(length(payload), 0)) FROM entries) +
		(SELECT coalesce(sum(length(data)), 0) FROM chunks)`
	_, err := store.One(h.store, query, nil, &bytes)
	h.must(err)
	return bytes
}

// sample is a run of steps with values of all sizes, and what was put into it.
type sample struct {
	run      string
	payloads []any
	// values holds each step's input, arguments and result.
	values map[string][3]object
}

func (h *home) sample(seed uint64) sample {
	dice := rand.New(rand.NewPCG(seed, 0))
	s := sample{run: h.issue("sample"), payloads: []any{task("sample")}, values: map[string][3]object{}}
	for range 40 {
		path := "s" + noise(dice, 8)
		v := [3]object{anyValue(dice), anyValue(dice), anyValue(dice)}
		payloads := stepPayloads(v[0], v[1], v[2])
		h.step(s.run, path, payloads)
		s.payloads = append(s.payloads, payloads...)
		s.values[path] = v
	}
	return s
}

func (h *home) expectSample(s sample) {
	h.tb.Helper()
	h.whole(int64(len(s.payloads)))
	for i, r := range h.records(s.run) {
		if string(r.Payload) != value.Text(s.payloads[i]) {
			h.tb.Errorf("entry %d came back as %.200s", r.Seq, r.Payload)
		}
	}
	check := func(r *tree.Run) {
		for path, want := range s.values {
			step := r.Steps[path]
			got := []any{step.Input().V, step.Effect.Call().Args, step.Result().V}
			if !reflect.DeepEqual(got, []any{want[0], want[1], want[2]}) {
				h.tb.Errorf("step %s has %s", path, value.Brief(got))
			}
			if step.Effect.Fingerprint != tree.Fingerprint("bank.look", want[1]) {
				h.tb.Errorf("the call of step %s has another fingerprint", path)
			}
		}
	}
	h.must(h.look(s.run, check))
	h.update(s.run, func(_ *ledger.Tx, r *tree.Run) { check(r) })
}

func TestWhatIsPutIsWhatComesBack(t *testing.T) {
	for seed := range uint64(3) {
		h := newHome(t)
		s := h.sample(seed)
		h.expectSample(s)
		var live *tree.Tree
		h.update(s.run, func(tx *ledger.Tx, _ *tree.Run) { live = tx.Tree })
		h.reopen()
		h.update(s.run, func(tx *ledger.Tx, _ *tree.Run) {
			if diff := difference(live, tx.Tree); diff != "" {
				t.Errorf("folded from outlines, the tree differs:\n%s", diff)
			}
		})
		h.expectSample(s)
	}
}

func TestPayloadsStoredAsOneBlobOpenUnchanged(t *testing.T) {
	h := newHome(t)
	s := h.sample(7)
	exported := h.export(true)
	editor := h.editor()
	for _, r := range h.records(s.run) {
		sealed, err := h.SealAsOneBlob(r)
		h.must(err)
		h.exec(editor, `UPDATE entries SET payload = $1 WHERE tree = $2 AND seq = $3`, sealed, r.Tree, r.Seq)
	}
	h.exec(editor, `DELETE FROM chunks`)
	stored := h.storedBytes()
	h.reopen()
	h.expectSample(s)
	if !bytes.Equal(h.export(true), exported) {
		t.Error("the export depends on the stored form")
	}
	if h.storedBytes() != stored {
		t.Error("the payloads were rewritten")
	}
}

func TestChunksAreCopiedToPostgreSQL(t *testing.T) {
	storetest.OnlyPostgres(t)
	from := &home{tb: t, path: t.TempDir() + "/behest.db"}
	from.open()
	t.Cleanup(func() { from.must(from.store.Close()) })
	s := from.sample(8)

	to := &home{tb: t, path: storetest.Postgres(t)}
	empty, err := store.Open(t.Context(), to.path, 5*time.Second)
	to.must(err)
	_, err = store.Copy(t.Context(), from.store, empty)
	to.must(err)
	to.must(empty.Close())
	to.open()
	t.Cleanup(func() { to.must(to.store.Close()) })
	to.expectSample(s)
}

func TestAConversationIsStoredOnceAndListedWithoutBeingRead(t *testing.T) {
	const turns, turnBytes = 100, 3400
	h := newHome(t)
	run := h.issue("talk")
	dice := rand.New(rand.NewPCG(1, 0))
	var messages []any
	for range turns {
		messages = append(messages, object{"role": "user", "content": noise(dice, turnBytes)})
		h.hold(run, object{"messages": messages})
	}
	if stored := h.storedBytes(); stored > 3*turns*turnBytes {
		t.Errorf("a conversation of %d bytes takes %d", turns*turnBytes, stored)
	}
	h.seal()
	h.reopen()
	read := h.CountReads()
	for name, reader := range map[string]func() error{
		"a fold": func() error { return h.look(run, func(*tree.Run) {}) },
		"a list": func() error {
			page, err := h.Outlines(entry.TreeOf(run), 0, 1000)
			if last := page[len(page)-1]; len(page) != turns+1 || last.Brief != entry.BriefArgs(object{"messages": messages}) {
				t.Errorf("the list has %d entries, and ends with %q", len(page), last.Brief)
			}
			return err
		},
	} {
		read.Store(0)
		h.must(reader())
		if got := read.Load(); got == 0 || got > turns*1500 {
			t.Errorf("%s read %d bytes", name, got)
		}
	}
}

func TestAMiddlingPayloadIsCompressedIfThatPays(t *testing.T) {
	h := newHome(t)
	run := h.issue("middling")
	before := h.storedBytes()
	h.hold(run, object{"text": strings.Repeat("again ", 500)})
	if grown := h.storedBytes() - before; grown > 1000 {
		t.Errorf("3,000 bytes that repeat take %d", grown)
	}
	before = h.storedBytes()
	h.hold(run, object{"text": noise(rand.New(rand.NewPCG(1, 0)), 3000)})
	if grown := h.storedBytes() - before; grown > 2300 {
		t.Errorf("3,000 hexadecimal digits take %d", grown)
	}
}

func TestAValueThatCannotBeReadFailsClosed(t *testing.T) {
	for name, damage := range map[string]string{
		"a chunk is missing": `DELETE FROM chunks WHERE name = (SELECT name FROM chunks ORDER BY name LIMIT 1)`,
		"a chunk is another's": `UPDATE chunks SET data = (SELECT data FROM chunks ORDER BY name DESC LIMIT 1)
			WHERE name = (SELECT name FROM chunks ORDER BY name LIMIT 1)`,
	} {
		t.Run(name, func(t *testing.T) {
			h := newHome(t)
			run := h.issue("damage")
			effect := h.hold(run, object{"text": noise(rand.New(rand.NewPCG(1, 0)), 20_000)})
			h.whole(2)
			h.exec(h.editor(), damage)
			h.reopen()

			const want = "the payload of entry 2 of tree"
			err := h.Update(t.Context(), entry.TreeOf(run), func(tx *ledger.Tx) error {
				deny(tx, tx.Tree.Effects[effect].Call().Args)
				return nil
			})
			if length, _ := h.Length(entry.TreeOf(run)); err == nil || !strings.Contains(err.Error(), want) || length != 2 {
				t.Errorf("a transaction that read it gave %v, and left %d entries", err, length)
			}
			if err := h.look(run, func(r *tree.Run) { r.Effects[0].Call() }); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("a reader got %v", err)
			}
			if v := h.Verify(t.Context(), ledger.Anchors{}); v.OK || !strings.Contains(v.Problem, want) {
				t.Errorf("the verification is %+v", v)
			}
			// What needs none of its values still works.
			h.end(run)
		})
	}
}

// A transaction that is rolled back may have sealed another payload under the same number.
func TestAnOutlineServesOnlyItsOwnEntry(t *testing.T) {
	h := newHome(t)
	run := h.issue("swap")
	id := entry.TreeOf(run)
	dice := rand.New(rand.NewPCG(1, 0))
	h.hold(run, object{"text": noise(dice, 20_000)})
	h.hold(run, object{"text": noise(dice, 20_000)})
	var sealed []byte
	_, err := store.One(h.store, `SELECT payload FROM entries WHERE tree = $1 AND seq = 2`, []any{id}, &sealed)
	h.must(err)
	resealed, err := h.Reseal(&h.records(run)[1].Entry, sealed, 3)
	h.must(err)
	for _, other := range [][]byte{sealed, resealed} {
		h.exec(h.editor(), `UPDATE entries SET payload = $1 WHERE tree = $2 AND seq = 3`, other, id)
		h.reopen()
		if err := h.look(run, func(*tree.Run) {}); err == nil || !strings.Contains(err.Error(), "entry 3 of tree "+id+" was altered") {
			t.Errorf("the fold gave %v", err)
		}
	}
}

func FuzzStoredForm(f *testing.F) {
	for _, seed := range []string{`{"a":1}`, "\x02\x1e" + `{"digest":"d","chunks":"AAAA"}{}`, "\x02\xff", "\x01\x28\xb5\x2f\xfd", ""} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, packed []byte) {
		once, err := ledger.Unpack(packed)
		if err != nil {
			return
		}
		if twice, err := ledger.Unpack(once); err != nil || !bytes.Equal(once, twice) {
			t.Errorf("%q came back as %q, %v", once, twice, err)
		}
	})
}
