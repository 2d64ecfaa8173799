package sqlite

import (
	"fmt"
	"reflect"

	"behest/internal/store/driver"
)

func (w *writer) clearCaches() {
	clear(w.heads)
	clear(w.settled)
}

// queryCached answers a query of settled rows from memory, once they have been read to their end.
func (s *session) queryCached(query string, args []any) (driver.Rows, error) {
	key := fmt.Sprintf("%s %#v", query, args)
	if values, cached := s.settled[key]; cached {
		return &cachedRows{values: values}, nil
	}
	rows, err := s.query(query, args)
	if err != nil {
		return nil, err
	}
	return &recordingRows{Rows: rows, keep: func(values [][]any) { s.settled[key] = values }}, nil
}

// recordingRows notes what is scanned from its rows, and calls keep with that if every row was.
type recordingRows struct {
	driver.Rows
	values [][]any
	read   int
	keep   func(values [][]any)
}

func (r *recordingRows) Next() bool {
	if r.Rows.Next() {
		r.read++
		return true
	}
	if r.Err() == nil && r.read == len(r.values) {
		r.keep(r.values)
	}
	return false
}

func (r *recordingRows) Scan(into ...any) error {
	if err := r.Rows.Scan(into...); err != nil {
		return err
	}
	row := make([]any, len(into))
	for i, cell := range into {
		row[i] = reflect.ValueOf(cell).Elem().Interface()
	}
	r.values = append(r.values, row)
	return nil
}

// cachedRows gives those values again, to variables of the same types.
type cachedRows struct {
	values [][]any
	at     int
}

func (r *cachedRows) Next() bool {
	r.at++
	return r.at <= len(r.values)
}

func (r *cachedRows) Scan(into ...any) error {
	for i, cell := range into {
		reflect.ValueOf(cell).Elem().Set(reflect.ValueOf(r.values[r.at-1][i]))
	}
	return nil
}

func (r *cachedRows) Err() error   { return nil }
func (r *cachedRows) Close() error { return nil }
