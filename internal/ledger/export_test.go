package ledger_test

import (
	"bytes"
	"slices"
	"testing"

	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/secret/keys"
)

// busyHome has six entries in two trees. The two of them that are last in their trees are not yet sealed.
func busyHome(tb testing.TB) (h *home, run string) {
	h = newHome(tb)
	run, other := h.issue("pay"), h.issue("read")
	h.call(run, "<a & b>\u2028é\r\n")
	h.update(run, func(tx *ledger.Tx, _ *tree.Run) { tx.Append(entry.Subject{Kind: entry.RunWaiting, Run: run}, nil) })
	h.seal()
	h.call(run, "last")
	h.end(other)
	return h, run
}

func verify(file []byte) ledger.Verification {
	return ledger.Verify(bytes.NewReader(file), ledger.Anchors{})
}

func TestAnExportVerifies(t *testing.T) {
	h, _ := busyHome(t)
	full, bare := h.export(true), h.export(false)
	want := ledger.Verification{OK: true, Entries: 6, Trees: 2, Payloads: 5, PublicKey: h.PublicKey()}
	for name, file := range map[string][]byte{
		"as written": full, "with CRLF": bytes.ReplaceAll(full, []byte("\n"), []byte("\r\n")), "with no last newline": bytes.TrimSpace(full),
	} {
		if got := verify(file); got != want {
			t.Errorf("%s: %+v", name, got)
		}
	}
	if want.Payloads = 0; verify(bare) != want || bytes.Contains(bare, []byte("digest_key")) || bytes.Contains(bare, []byte(`"memo"`)) {
		t.Errorf("without payloads: %+v\n%s", verify(bare), bare)
	}
	if got := verify(newHome(t).export(true)); !got.OK || got.Entries != 0 {
		t.Errorf("of an empty home: %+v", got)
	}
}

func TestEveryEditOfAnExportIsFound(t *testing.T) {
	h, _ := busyHome(t)
	file := bytes.TrimSpace(h.export(true))
	for i := range file {
		edited := bytes.Clone(file)
		if edited[i] ^= 1; verify(edited).OK {
			t.Errorf("an edit after %q passed", file[max(0, i-40):i])
		}
		if verify(file[:i]).OK {
			t.Errorf("the first %d bytes passed", i)
		}
	}
	lines := bytes.Split(file, []byte("\n"))
	for i, line := range lines {
		without := slices.Delete(slices.Clone(lines), i, i+1)
		for name, edited := range map[string][][]byte{
			"removed":  without,
			"repeated": slices.Insert(slices.Clone(lines), i, line),
			"moved":    slices.Insert(slices.Clone(without), (i+1)%len(lines), line),
		} {
			if verify(bytes.Join(edited, []byte("\n"))).OK {
				t.Errorf("line %d was %s, and passed", i+1, name)
			}
		}
	}
}

func TestAnExportMustAgreeWithItsAnchors(t *testing.T) {
	h, run := busyHome(t)
	early, file := h.seal(), h.export(true)
	h.call(run, "later")
	fork, otherKey := newHome(t), newHomeUnder(t, keys.NewMaster())
	fork.issue("another history under the same key")
	for name, c := range map[string]struct {
		ledger.Anchors
		ok bool
	}{
		"its own key and checkpoint": {ledger.Anchors{PublicKey: h.PublicKey(), Checkpoint: early}, true},
		"another home's key":         {Anchors: ledger.Anchors{PublicKey: otherKey.PublicKey()}},
		"a later checkpoint":         {Anchors: ledger.Anchors{Checkpoint: h.seal()}},
		"another history's":          {Anchors: ledger.Anchors{Checkpoint: fork.seal()}},
		"no checkpoint at all":       {Anchors: ledger.Anchors{Checkpoint: "text"}},
	} {
		if v := ledger.Verify(bytes.NewReader(file), c.Anchors); v.OK != c.ok {
			t.Errorf("against %s: %+v", name, v)
		}
	}
	if verify(bytes.Replace(file, []byte(h.PublicKey()), []byte(otherKey.PublicKey()), 1)).OK {
		t.Error("an export passed under another home's key")
	}
}

// FuzzVerify holds that nothing passes under a home's key but an export that the home wrote.
func FuzzVerify(f *testing.F) {
	h, _ := busyHome(f)
	f.Add(h.export(true))
	f.Add(h.export(false))
	f.Add([]byte(`{"export":1,"public_key":"x"}` + "\n" + `{"entry":null}` + "\n" + `{"checkpoint":"x"}`))
	f.Fuzz(func(t *testing.T, file []byte) {
		v := ledger.Verify(bytes.NewReader(file), ledger.Anchors{PublicKey: h.PublicKey()})
		if v.OK != (v.Problem == "") || v.OK && (v.Entries != 6 || v.Trees != 2 || v.Payloads != 0 && v.Payloads != 5) {
			t.Fatalf("verdict %+v", v)
		}
	})
}
