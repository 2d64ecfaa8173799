package project

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/store"
)

const table = "project_permits"

// row is a permit as the table holds it.
type row struct {
	id, project, tag string
	sealed           []byte
}

func (r row) tagged() ledger.Row {
	terms := sha256.Sum256(r.sealed)
	return ledger.Row{Table: table, Name: r.id, Values: []string{r.project, hex.EncodeToString(terms[:])}}
}

// readRows reads rows with their tags, which it does not check.
func readRows(q store.Querier, where string, args ...any) ([]row, error) {
	var rows []row
	var r row
	query := `SELECT coalesce(name, ''), project, terms, ` + ledger.TagColumn(table) + ` FROM project_permits WHERE ` + where
	err := store.Each(q, query, args, []any{&r.id, &r.project, &r.sealed, &r.tag}, func() error {
		rows = append(rows, row{id: r.id, project: r.project, tag: r.tag, sealed: slices.Clone(r.sealed)})
		return nil
	})
	return rows, err
}

// open decrypts a row, and refuses one that was moved to another project.
func (s *Store) open(r row) (Kept, error) {
	terms, err := s.box.Open(r.id, r.sealed)
	if err != nil {
		return Kept{}, ledger.ErrRowAltered
	}
	var kept Kept
	if err := value.Decode(terms, &kept); err != nil {
		return Kept{}, ledger.ErrRowAltered
	}
	if s.digest(kept.Project) != r.project {
		return Kept{}, ledger.ErrRowAltered
	}
	return kept, nil
}

func (s *Store) check(tags *ledger.Tags, r row) Kept {
	if fault := tags.Check(r.tagged(), r.tag); fault != nil {
		return faulty(r.id, fault)
	}
	kept, fault := s.open(r)
	if fault != nil {
		return faulty(r.id, fault)
	}
	return kept
}

func faulty(id string, fault error) Kept {
	return Kept{ID: id, Problem: fmt.Sprintf("its row %v; an owner removes it with `behest permit remove %s`", fault, id)}
}

// find reads and checks rows, and gives them oldest first.
func (s *Store) find(where string, args ...any) ([]Kept, error) {
	tags, err := s.ledger.Tags()
	if err != nil {
		return nil, err
	}
	rows, err := readRows(s.store, where+` ORDER BY name`, args...)
	if err != nil {
		return nil, err
	}
	var all []Kept
	for _, r := range rows {
		all = append(all, s.check(tags, r))
	}
	slices.SortStableFunc(all, func(a, b Kept) int { return a.AddedAt.Compare(b.AddedAt) })
	return all, nil
}

// all gives every row, and a faulty one for each that the home's log has and the table lacks.
func (s *Store) all() ([]Kept, error) {
	before, err := s.ledger.Tags()
	if err != nil {
		return nil, err
	}
	all, err := s.find(`TRUE`)
	if err != nil {
		return nil, err
	}
	// A permit that was removed while the rows were read is not missing.
	after, err := s.ledger.Tags()
	if err != nil {
		return nil, err
	}
	present := map[string]bool{}
	for _, kept := range all {
		present[kept.ID] = true
	}
	for _, id := range before.Names(table) {
		if !present[id] && after.Written(table, id) > 0 {
			all = append(all, faulty(id, ledger.ErrRowDeleted))
		}
	}
	return all, nil
}

// Altered gives an error for each row that is not believed.
func (s *Store) Altered() ([]error, error) {
	all, err := s.all()
	if err != nil {
		return nil, err
	}
	var altered []error
	for _, kept := range all {
		if kept.Problem != "" {
			altered = append(altered, fmt.Errorf("the project permit %s allows nothing, since %s", kept.ID, kept.Problem))
		}
	}
	return altered, nil
}

// RowsToTag gives every row whose terms can be read, for [ledger.Ledger.TagAll].
func (s *Store) RowsToTag(tx *ledger.Tx) ([]ledger.Row, error) {
	rows, err := readRows(tx, `TRUE`)
	if err != nil {
		return nil, err
	}
	var readable []ledger.Row
	for _, r := range rows {
		if _, fault := s.open(r); fault == nil {
			readable = append(readable, r.tagged())
		}
	}
	return readable, nil
}
