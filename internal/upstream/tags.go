package upstream

import (
	"fmt"
	"strings"

	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/store"
)

// An accepted definition lets an operation be called without asking, so its row counts only with its tag.

const operationsTable = "operations"

// operationRow is what the table holds of one operation.
type operationRow struct {
	accepted, recorded string
	found              bool
	// fault says why the row, or the lack of one, is not believed. The operation then counts as changed.
	fault error
}

func acceptedRow(op, digest string) ledger.Row {
	return ledger.Row{Table: operationsTable, Name: op, Values: []string{digest}}
}

func readOperation(q store.Querier, tags *ledger.Tags, op string) (row operationRow, err error) {
	var tag string
	query := `SELECT accepted, recorded, ` + ledger.TagColumn(operationsTable) + ` FROM operations WHERE name = $1`
	row.found, err = store.One(q, query, []any{op}, &row.accepted, &row.recorded, &tag)
	switch {
	case err != nil:
		return row, err
	case row.found:
		row.fault = tags.Check(acceptedRow(op, row.accepted), tag)
	case tags.Written(operationsTable, op) > 0:
		row.fault = ledger.ErrRowDeleted
	}
	return row, nil
}

// Altered gives an error for each operation of an MCP upstream whose accepted definition is not believed.
func (r *Registry) Altered() ([]error, error) {
	connectors := r.Current().Config.Connectors
	tags, err := r.ledger.Tags()
	if err != nil {
		return nil, err
	}
	var altered []error
	for _, op := range tags.Names(operationsTable) {
		name, _ := operation.Split(op)
		if connectors[name] == nil || connectors[name].MCP == nil || operation.IsMethod(op) {
			continue
		}
		row, err := readOperation(r.store, tags, op)
		if err != nil {
			return nil, err
		}
		if row.fault != nil {
			altered = append(altered, fmt.Errorf("the accepted definition of %s %w, so it counts as changed; "+
				"read `behest ops %[1]s`, then `behest ops --accept %[1]s`", op, row.fault))
		}
	}
	return altered, nil
}

// AcceptedDigests gives a text that changes whenever any node accepts a definition.
func AcceptedDigests(q store.Querier) (string, error) {
	digests, err := store.Strings(q, `SELECT accepted || `+ledger.TagColumn(operationsTable)+` FROM operations ORDER BY name`)
	return strings.Join(digests, ""), err
}

// RowsToTag gives each accepted definition unchecked, for [ledger.Ledger.TagAll].
func RowsToTag(tx *ledger.Tx) ([]ledger.Row, error) {
	var rows []ledger.Row
	var op, digest string
	err := store.Each(tx, `SELECT name, accepted FROM operations WHERE accepted <> ''`, nil, []any{&op, &digest}, func() error {
		rows = append(rows, acceptedRow(op, digest))
		return nil
	})
	return rows, err
}
