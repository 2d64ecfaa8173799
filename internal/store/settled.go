package store

import (
	"fmt"
	"reflect"
)

// forget drops all that SQLite's writer remembers of its rows.
func (s *sqlite) forget() {
	clear(s.heads)
	clear(s.settled)
}

// remembered answers a query of [Settled] rows from memory, once they have been read to their end.
func (l *liteSession) remembered(query string, args []any) (Rows, error) {
	key := fmt.Sprintf("%s %#v", query, args)
	if kept := l.settled[key]; kept != nil {
		return &keptRows{values: kept.values}, nil
	}
	rows, err := l.query(anyRows, query, args)
	return &keeping{Rows: rows, keep: func(kept *keptRows) { l.settled[key] = kept }}, err
}

// keeping notes what is scanned from its rows.
type keeping struct {
	Rows
	kept keptRows
	read int
	keep func(*keptRows)
}

func (k *keeping) Next() bool {
	if k.Rows.Next() {
		k.read++
		return true
	} else if k.Err() == nil && k.read == len(k.kept.values) {
		k.keep(&k.kept)
	}
	return false
}

func (k *keeping) Scan(into ...any) error {
	err := k.Rows.Scan(into...)
	if err == nil {
		row := make([]any, len(into))
		for i, cell := range into {
			row[i] = reflect.ValueOf(cell).Elem().Interface()
		}
		k.kept.values = append(k.kept.values, row)
	}
	return err
}

// keptRows gives those values again, to variables of the same types.
type keptRows struct {
	values [][]any
	at     int
}

func (k *keptRows) Next() bool   { k.at++; return k.at <= len(k.values) }
func (k *keptRows) Err() error   { return nil }
func (k *keptRows) Close() error { return nil }

func (k *keptRows) Scan(into ...any) error {
	for i, cell := range into {
		reflect.ValueOf(cell).Elem().Set(reflect.ValueOf(k.values[k.at-1][i]))
	}
	return nil
}
