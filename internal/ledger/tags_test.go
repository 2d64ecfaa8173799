package ledger_test

import (
	"errors"
	"slices"
	"testing"

	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/store"
)

// change records some changes to rows, with another entry between them and their record.
func (h *home) change(fn func(tx *ledger.Tx, record map[string]any)) {
	record := map[string]any{}
	h.must(h.Note(h.tb.Context(), entry.HomePerson, "", record, func(tx *ledger.Tx) error {
		fn(tx, record)
		tx.Append(entry.Subject{Kind: entry.HomeServed}, map[string]any{})
		return nil
	}))
}

func (h *home) tag(row ledger.Row) (tag string) {
	h.change(func(tx *ledger.Tx, record map[string]any) { tx.Tag(record, row) })
	_, err := store.One(h.store, `SELECT tag FROM tags WHERE id = $1`, []any{row.Table + "/" + row.Name}, &tag)
	h.must(err)
	return tag
}

func TestATagPassesOnlyForItsRowAsLastWritten(t *testing.T) {
	h := newHome(t)
	person := func(name, role string) ledger.Row {
		return ledger.Row{Table: "people", Name: name, Values: []string{role}}
	}
	wasOwner := h.tag(person("kim", "owner"))
	isClerk := h.tag(person("kim", "clerk"))
	removed := h.tag(person("lee", "owner"))
	h.change(func(tx *ledger.Tx, record map[string]any) { tx.Untag(record, "people", "lee") })
	cases := []struct {
		what string
		row  ledger.Row
		tag  string
		want error
	}{
		{"as last written", person("kim", "clerk"), isClerk, nil},
		{"another value", person("kim", "owner"), isClerk, ledger.ErrRowAltered},
		{"another name", person("max", "clerk"), isClerk, ledger.ErrRowAltered},
		{"another table", ledger.Row{Table: "standing", Name: "kim", Values: []string{"clerk"}}, isClerk, ledger.ErrRowAltered},
		{"no tag", person("kim", "clerk"), "", ledger.ErrRowAltered},
		{"an earlier row", person("kim", "owner"), wasOwner, ledger.ErrRowStale},
		{"an earlier row with a later number", person("kim", "owner"), "9" + wasOwner, ledger.ErrRowAltered},
		{"a removed row", person("lee", "owner"), removed, ledger.ErrRowStale},
	}
	for _, when := range []string{"as changed", "as read from the log"} {
		tags, err := h.Tags()
		h.must(err)
		for _, c := range cases {
			if got := tags.Check(c.row, c.tag); !errors.Is(got, c.want) {
				t.Errorf("%s, %s: got %v, want %v", when, c.what, got, c.want)
			}
		}
		if names := tags.Names("people"); !slices.Equal(names, []string{"kim"}) {
			t.Errorf("%s: the table should have %q", when, names)
		}
		h.reopen()
	}
}

// Another node's change may come between the reading of the log and of the row.
func TestARowThatIsNewerThanTheLogAsReadPasses(t *testing.T) {
	h := newHome(t)
	before, err := h.Tags()
	h.must(err)
	row := ledger.Row{Table: "people", Name: "kim", Values: []string{"clerk"}}
	for _, tag := range []string{h.tag(row), h.tag(row)} {
		if err := before.Check(row, tag); err != nil {
			t.Errorf("%s %v", tag, err)
		}
	}
}

func TestARowOfAChangeThatWasNeverCommittedDoesNotPass(t *testing.T) {
	h := newHome(t)
	row := ledger.Row{Table: "people", Name: "kim", Values: []string{"owner"}}
	refused := errors.New("refused")
	var tag string
	record := map[string]any{}
	err := h.Note(t.Context(), entry.HomePerson, "", record, func(tx *ledger.Tx) error {
		tx.Tag(record, row)
		if _, err := store.One(tx, `SELECT tag FROM tags`, nil, &tag); err != nil {
			return err
		}
		if err := tx.Tags().Check(row, tag); err != nil {
			return err
		}
		return refused
	})
	if !errors.Is(err, refused) {
		t.Fatalf("in its own transaction the row %v", err)
	}
	tags, err := h.Tags()
	h.must(err)
	if got := tags.Check(row, tag); !errors.Is(got, ledger.ErrRowStale) {
		t.Errorf("afterwards, got %v", got)
	}
}
