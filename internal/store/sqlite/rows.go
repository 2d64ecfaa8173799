package sqlite

import (
	"database/sql"
	"fmt"
	"reflect"
)

// readAll takes all the rows of a query, so that its connection is free while they are used.
func readAll(rows *sql.Rows, err error) ([][]any, error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	var all [][]any
	into := make([]any, len(columns))
	for rows.Next() {
		row := make([]any, len(columns))
		for i := range row {
			into[i] = &row[i]
		}
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// bufferedRows gives what [readAll] took.
type bufferedRows struct {
	values [][]any
	at     int
}

func (r *bufferedRows) Next() bool {
	r.at++
	return r.at <= len(r.values)
}

func (r *bufferedRows) Scan(into ...any) error {
	row := r.values[r.at-1]
	if len(into) != len(row) {
		return fmt.Errorf("%d columns cannot be read into %d variables", len(row), len(into))
	}
	for i, cell := range row {
		if err := assign(into[i], cell); err != nil {
			return fmt.Errorf("reading column %d: %w", i+1, err)
		}
	}
	return nil
}

func (r *bufferedRows) Err() error   { return nil }
func (r *bufferedRows) Close() error { return nil }

// assign converts a cell as [sql.Rows.Scan] does.
func assign(into, cell any) error {
	if scanner, ok := into.(sql.Scanner); ok {
		return scanner.Scan(cell)
	}
	target := reflect.ValueOf(into).Elem()
	switch kind := target.Kind(); {
	case cell == nil && (kind == reflect.Slice || kind == reflect.Pointer):
		target.SetZero()
		return nil
	case cell == nil:
		return fmt.Errorf("NULL is not a %s", target.Type())
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return assign(target.Interface(), cell)
	case kind == reflect.Slice:
		return convert(cell, target.SetBytes)
	case kind == reflect.String:
		return convert(cell, target.SetString)
	case kind == reflect.Bool:
		return convert(cell, target.SetBool)
	case target.CanInt():
		return convert(cell, target.SetInt)
	case target.CanUint():
		return convert(cell, target.SetUint)
	case target.CanFloat():
		return convert(cell, target.SetFloat)
	}
	return fmt.Errorf("a %s cannot be read", target.Type())
}

// convert borrows the conversions of database/sql, which it exports only through [sql.Null].
func convert[T any](cell any, set func(T)) error {
	var converted sql.Null[T]
	if err := converted.Scan(cell); err != nil {
		return err
	}
	set(converted.V)
	return nil
}
