package vault

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"behest/internal/kernel/credential"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/secret/keys"
	"behest/internal/store"
	"behest/internal/store/storetest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type home struct {
	*Vault
	store  *store.Store
	master keys.Master
	path   string
}

// newHome takes names and their secrets in turn.
func newHome(t *testing.T, secrets ...string) *home {
	h := &home{master: keys.NewMaster(), path: storetest.Database(t)}
	var err error
	h.store, err = store.Open(t.Context(), h.path, time.Second)
	must(t, err)
	t.Cleanup(func() { must(t, h.store.Close()) })
	l, err := ledger.Open(t.Context(), h.store, h.master.Ledger(), time.Now)
	must(t, err)
	h.Vault, err = Open(h.store, l, h.master.For("vault"))
	must(t, err)
	for pair := range slices.Chunk(secrets, 2) {
		must(t, h.Set(t.Context(), "owner", pair[0], pair[1], nil))
	}
	return h
}

func TestSecretsAreEncryptedAtRest(t *testing.T) {
	const secret = "open sesame"
	h := newHome(t, "bank", secret)
	var all bytes.Buffer
	must(t, h.ledger.Export(t.Context(), &all, true))
	all.Write(storetest.Stored(t, h.path))
	if strings.Contains(all.String(), secret) || !strings.Contains(all.String(), `{"set":"bank"}`) {
		t.Error("the ledger must name the credential, and no file may hold it")
	}
	again, err := Open(h.store, h.ledger, h.master.For("vault"))
	if must(t, err); again.secrets["bank"] != secret || again.Scrub(secret) != "[secret bank]" {
		t.Error("the secret was lost on reopening")
	}
	if _, err := Open(h.store, h.ledger, keys.New()); err == nil {
		t.Error("another master key opened the vault")
	}
	must(t, h.store.Write(t.Context(), func(tx *store.Tx) error { tx.Exec(`UPDATE credentials SET name = 'web'`); return nil }))
	if _, err := Open(h.store, h.ledger, h.master.For("vault")); err == nil {
		t.Error("a secret opened under another name")
	}
}

func TestAResolverKnowsOnlyItsOwnNames(t *testing.T) {
	h := newHome(t, "bank", "$1 credential://erp", "bank-2", "second", "erp", "not for the bank")
	resolve := h.Resolver(credential.Named("Bearer credential://bank", "credential://unset"))
	expect := func(setting, want string) {
		t.Helper()
		if got, err := resolve(t.Context(), setting); got != want || (problem.Of(err) == problem.Unavailable) != (want == "") {
			t.Errorf("%s gave %q, %v", setting, got, err)
		}
	}
	expect("no reference", "no reference")
	expect("Bearer credential://bank!", "Bearer $1 credential://erp!")
	expect("credential://erp", "")
	expect("credential://bank-2", "")
	expect("credential://bank credential://unset", "")
	must(t, h.Set(t.Context(), "owner", "bank", "rotated", nil))
	expect("credential://bank", "rotated")
	must(t, h.Remove(t.Context(), "owner", "bank", nil))
	expect("credential://bank", "")
	if err := h.Remove(t.Context(), "owner", "bank", nil); problem.Of(err) != problem.NotFound || !slices.Equal(h.Names(), []string{"bank-2", "erp"}) {
		t.Errorf("a second removal gave %v, leaving %v", err, h.Names())
	}
}

func TestMemoryFollowsTheDatabase(t *testing.T) {
	h := newHome(t)
	var all sync.WaitGroup
	for i := range 16 {
		all.Go(func() {
			if err := h.Set(t.Context(), "owner", "bank", "secret "+strconv.Itoa(i), nil); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	stored, err := Open(h.store, h.ledger, h.master.For("vault"))
	must(t, err)
	must(t, h.store.Close())
	if h.Set(t.Context(), "owner", "bank", "unstored", nil) == nil || h.secrets["bank"] != stored.secrets["bank"] {
		t.Errorf("%q is in use, and %q is stored", h.secrets["bank"], stored.secrets["bank"])
	}
}

func TestLimits(t *testing.T) {
	x := func(n int) string { return strings.Repeat("x", n) }
	h := newHome(t, "a", x(MinSecret), x(64), x(MaxSecret))
	for _, bad := range [][2]string{
		{"", "sound"}, {x(65), "sound"}, {"a b", "sound"}, {"a\n", "sound"},
		{"b", ""}, {"b", x(MinSecret - 1)}, {"b", x(MaxSecret + 1)}, {"b", "nul\x00byte"}, {"b", "not\xffUTF-8"},
	} {
		if err := h.Set(t.Context(), "owner", bad[0], bad[1], nil); problem.Of(err) != problem.Usage {
			t.Errorf("%.70q: %v", bad, err)
		}
	}
	if len(h.Names()) != 2 {
		t.Errorf("the vault holds %v", h.Names())
	}
}
