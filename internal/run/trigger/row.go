package trigger

import (
	"fmt"
	"slices"
	"strings"

	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/store"
)

const table = "standing"

// Row is a trigger as it was read from the table.
type Row struct {
	Trigger
	// id is the row's name in the table.
	id        string
	tokenHash string
	sealed    []byte
	// fault says why the row is not believed. Trigger then holds only its kind and its name.
	fault error
}

// tagged leaves out what a schedule changes at each of its times. The terms are encrypted
// under the row's name, so what is here need only tell them from earlier terms of that name.
func (r *Row) tagged() ledger.Row {
	return ledger.Row{Table: table, Name: r.id, Values: []string{r.tokenHash, r.ID, r.Owner, r.Cron, r.Task.Path, string(r.Task.Text)}}
}

// Err is nil for a row that is believed.
func (r *Row) Err() error {
	if r.fault == nil {
		return nil
	}
	return fmt.Errorf("the %s %s issues nothing, since %s", r.Kind, r.Name, r.problem())
}

func faultyRow(id string, fault error) *Row {
	kind, name, _ := strings.Cut(id, ":")
	return &Row{Trigger: Trigger{Summary: Summary{Kind: kind, Name: name}}, id: id, fault: fault}
}

// eachRow reads rows with their tags, which it does not check. No value in one makes the others unreadable.
func (s *Store) eachRow(q store.Querier, where string, args []any, found func(r *Row, tag string)) error {
	var id, tokenHash, tag string
	var due int64
	var sealed []byte
	query := `SELECT coalesce(name, ''), coalesce(token, ''), CAST(due AS BIGINT), terms, ` + ledger.TagColumn(table) +
		` FROM standing WHERE ` + where + ` ORDER BY name`
	return store.Each(q, query, args, []any{&id, &tokenHash, &due, &sealed, &tag}, func() error {
		r := &Row{id: id, tokenHash: tokenHash, sealed: slices.Clone(sealed)}
		if !s.decode(r) || due != store.Micros(r.Next) {
			r = faultyRow(id, ledger.ErrRowAltered)
		}
		found(r, tag)
		return nil
	})
}

func (s *Store) decode(r *Row) (ok bool) {
	terms, err := s.box.Open(r.id, r.sealed)
	if err != nil {
		return false
	}
	return value.Decode(terms, &r.Trigger) == nil
}

// find reads and checks rows.
func (s *Store) find(where string, args ...any) ([]*Row, error) {
	tags, err := s.ledger.Tags()
	if err != nil {
		return nil, err
	}
	return s.findUnder(tags, where, args...)
}

func (s *Store) findUnder(tags *ledger.Tags, where string, args ...any) ([]*Row, error) {
	var rows []*Row
	var stored []string
	err := s.eachRow(s.store, where, args, func(r *Row, tag string) {
		rows = append(rows, r)
		stored = append(stored, tag)
	})
	if err != nil {
		return nil, err
	}
	for i, r := range rows {
		if r.fault != nil {
			continue
		}
		if fault := tags.Check(r.tagged(), stored[i]); fault != nil {
			rows[i] = faultyRow(r.id, fault)
		}
	}
	return rows, nil
}

// all gives every row, and a faulty one for each that the home's log has and the table lacks.
func (s *Store) all() ([]*Row, error) {
	before, err := s.ledger.Tags()
	if err != nil {
		return nil, err
	}
	rows, err := s.findUnder(before, `TRUE`)
	if err != nil {
		return nil, err
	}
	// A trigger that was removed while the rows were read is not missing.
	after, err := s.ledger.Tags()
	if err != nil {
		return nil, err
	}
	present := map[string]bool{}
	for _, r := range rows {
		present[r.id] = true
	}
	for _, id := range before.Names(table) {
		if !present[id] && after.Written(table, id) == before.Written(table, id) {
			rows = append(rows, faultyRow(id, ledger.ErrRowDeleted))
		}
	}
	return rows, nil
}

// Altered gives an error for each row that is not believed.
func (s *Store) Altered() ([]error, error) {
	rows, err := s.all()
	if err != nil {
		return nil, err
	}
	var altered []error
	for _, r := range rows {
		if r.fault != nil {
			altered = append(altered, r.Err())
		}
	}
	return altered, nil
}

// RowsToTag gives every row whose terms can be read, for [ledger.Ledger.TagAll].
func (s *Store) RowsToTag(tx *ledger.Tx) ([]ledger.Row, error) {
	var rows []ledger.Row
	err := s.eachRow(tx, `TRUE`, nil, func(r *Row, _ string) {
		if r.fault == nil {
			rows = append(rows, r.tagged())
		}
	})
	return rows, err
}
