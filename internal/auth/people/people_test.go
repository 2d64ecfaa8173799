package people_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"behest/internal/auth/people"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/secret/keys"
	"behest/internal/store"
	"behest/internal/store/storetest"
)

var (
	operator = people.Person{Name: "operator", Role: "owner"}
	clerk    = people.Person{Name: "clerk", Role: "payables"}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, kind problem.Kind) {
	t.Helper()
	if problem.Of(err) != kind {
		t.Errorf("got %v, want a problem of kind %d", err, kind)
	}
}

type home struct {
	*people.Registry
	ledger      *ledger.Ledger
	path, token string
}

// newHome has the operator, and the clerk, whose token it keeps.
func newHome(t *testing.T) home {
	master, path := keys.NewMaster(), storetest.Database(t)
	s, err := store.Open(t.Context(), path, time.Second)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	l, err := ledger.Open(t.Context(), s, master.Ledger(), time.Now)
	must(t, err)
	h := home{people.New(s, l, master.For("run tokens")), l, path, people.NewToken()}
	must(t, h.Add(t.Context(), "", operator, people.NewToken()))
	must(t, h.Add(t.Context(), operator.Name, clerk, h.token))
	return h
}

func TestATokenProvesItsPersonUntilReplaced(t *testing.T) {
	h := newHome(t)
	proves := func(token string, want people.Person) {
		t.Helper()
		if got, err := h.Authenticate(token); err != nil || got != want {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
	proves(h.token, clerk)
	promoted, next := people.Person{Name: clerk.Name, Role: "controller"}, people.NewToken()
	_, err := h.Change(t.Context(), operator.Name, promoted, "")
	must(t, err)
	proves(h.token, promoted)
	_, err = h.Change(t.Context(), operator.Name, people.Person{Name: clerk.Name}, next)
	must(t, err)
	proves(next, promoted)
	for _, token := range []string{h.token, "", "_", next + " ", next[:len(next)-1], strings.ToUpper(next), people.NewToken()} {
		_, err := h.Authenticate(token)
		refused(t, err, problem.Unauthenticated)
	}
}

func TestNoFileHoldsAToken(t *testing.T) {
	h := newHome(t)
	var export bytes.Buffer
	must(t, h.ledger.Export(t.Context(), &export, true))
	if all := string(slices.Concat(export.Bytes(), storetest.Stored(t, h.path))); strings.Contains(all, h.token) || !strings.Contains(all, `"added":"clerk"`) {
		t.Error("the ledger must name the person, and no file may hold the token")
	}
}

func TestARunsTokenOpensThatRunAlone(t *testing.T) {
	h := newHome(t)
	for _, run := range []string{"run_a", "run_a_2", "person"} {
		if got, ok := h.RunOf(h.RunToken(run)); !ok || got != run {
			t.Errorf("the token of %s belongs to %q", run, got)
		}
		_, err := h.Authenticate(h.RunToken(run))
		refused(t, err, problem.Forbidden)
	}
	token := h.RunToken("run_a")
	for _, other := range []string{
		"", "_", h.token, token + "0", token[:len(token)-1], strings.TrimPrefix(token, "behest_"), "behest_run_a_",
		strings.Replace(token, "run_a", "run_b", 1), strings.Replace(token, "run_a", "run_a_2", 1), newHome(t).RunToken("run_a"),
	} {
		if run, ok := h.RunOf(other); ok || run != "" {
			t.Errorf("%q belongs to %q", other, run)
		}
	}
}

func TestBadChangesAreRefused(t *testing.T) {
	h := newHome(t)
	for _, p := range []people.Person{{Name: "", Role: "r"}, {Name: "a b", Role: "r"}, {Name: "-a", Role: "r"}, {Name: "a\n", Role: "r"}, {Name: strings.Repeat("a", 65), Role: "r"}, {Name: "auditor", Role: ""}} {
		refused(t, h.Add(t.Context(), operator.Name, p, people.NewToken()), problem.Usage)
	}
	auditor := people.Person{Name: "auditor", Role: "audit"}
	refused(t, h.Add(t.Context(), operator.Name, auditor, ""), problem.Usage)
	refused(t, h.Add(t.Context(), operator.Name, clerk, people.NewToken()), problem.Conflict)
	_, err := h.Change(t.Context(), operator.Name, auditor, "")
	refused(t, err, problem.NotFound)
	if all, err := h.List(); err != nil || !slices.Equal(all, []people.Person{clerk, operator}) {
		t.Errorf("people: %v, %v", all, err)
	}
}

func TestTheLastOwnerStays(t *testing.T) {
	h := newHome(t)
	_, err := h.Change(t.Context(), operator.Name, people.Person{Name: clerk.Name, Role: operator.Role}, "")
	must(t, err)
	results := make(chan error)
	for _, name := range []string{operator.Name, clerk.Name} {
		go func() {
			_, err := h.Change(t.Context(), name, people.Person{Name: name, Role: clerk.Role}, "")
			results <- err
		}()
	}
	refused(t, errors.Join(<-results, <-results), problem.Conflict)
	all, err := h.List()
	if must(t, err); all[0].Role == all[1].Role {
		t.Errorf("one owner must be left of %v", all)
	}
}
