package settings

import (
	"fmt"
	"slices"
	"strings"

	"behest/internal/ledger"
	"behest/internal/server/home"
	"behest/internal/store"
)

const table = "settings"

// The rows of the table. The first three confer rights, and have tags.
const (
	// configRow holds the version of the operator's file that is in force, encrypted.
	configRow = "the operator's file"
	// versionPrefix begins the name of a row for each version that has ever been in force.
	versionPrefix = "version "
	// pauseRow is there while a fleet is paused.
	pauseRow = "paused"
	// snapshotRow holds the digest of the snapshot that the ledger was last given.
	snapshotRow = "the recorded snapshot"
	// proofreadRow is there once the tasks of all runs that could go on have been proofread.
	proofreadRow = "tasks are proofread"
	// probeRow is written to show that the database takes writes.
	probeRow = "probe"
)

// present is the value of a row that means something by being there.
var present = []byte{1}

// get gives nil for a row that is missing.
func get(q store.Querier, name string) (stored []byte, err error) {
	_, err = store.One(q, `SELECT value FROM settings WHERE name = $1`, []any{name}, &stored)
	return stored, err
}

func put(tx *store.Tx, name string, stored []byte) {
	tx.Exec(`INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2`, name, stored)
}

func putTagged(tx *ledger.Tx, record map[string]any, name string, stored []byte) {
	put(tx.Tx, name, stored)
	tx.Tag(record, tagged(name, stored))
}

func tagged(name string, stored []byte) ledger.Row {
	return ledger.Row{Table: table, Name: name, Values: []string{string(stored)}}
}

// storedConfig is the row of the operator's file. With neither field set, the home runs on its defaults.
type storedConfig struct {
	sealed []byte
	// fault says why the row, or the lack of one, is not believed.
	fault error
}

func readConfig(q store.Querier, tags *ledger.Tags) (storedConfig, error) {
	var sealed []byte
	var tag string
	found, err := store.One(q, `SELECT value, `+ledger.TagColumn(table)+` FROM settings WHERE name = $1`, []any{configRow}, &sealed, &tag)
	if err != nil {
		return storedConfig{}, err
	}
	var fault error
	switch {
	case found:
		fault = tags.Check(tagged(configRow, sealed), tag)
	case tags.Written(table, configRow) > 0:
		fault = ledger.ErrRowDeleted
	}
	if fault != nil {
		return storedConfig{fault: fmt.Errorf("the stored operator's file %w, so its roles and policy are not believed; "+
			"start a server whose home has the %s that was in force, or edit that file", fault, home.Config)}, nil
	}
	return storedConfig{sealed: sealed}, nil
}

// wasEverInForce goes by the home's log, since to delete a version's row must not make an old file news again.
func wasEverInForce(tags *ledger.Tags, digest string) bool {
	return tags.Written(table, versionPrefix+digest) > 0
}

// wasLastInForce reports whether the home's log shows that a version, and no other, was stored last.
func wasLastInForce(tags *ledger.Tags, digest string) bool {
	var last []string
	for _, name := range tags.Names(table) {
		if strings.HasPrefix(name, versionPrefix) && tags.Written(table, name) == tags.Written(table, configRow) {
			last = append(last, name)
		}
	}
	return slices.Equal(last, []string{versionPrefix + digest})
}

// nameVersionInForce makes [wasLastInForce] true of a fleet's version after [ledger.Ledger.TagAll], which gives all
// versions one place. It belongs in a transaction on the home's tree, during which no other node can change the file.
func (m *Manager) nameVersionInForce(tx *ledger.Tx, record map[string]any) error {
	v := m.Cached()
	if !m.parts.Store.Shared() || !v.Accepted {
		return nil
	}
	tags, err := m.parts.Ledger.Tags()
	if err != nil {
		return err
	}
	digest := v.Set.Config.File.Shared()
	if wasLastInForce(tags, digest) {
		return nil
	}
	stored, err := readConfig(tx, tags)
	if err != nil {
		return err
	}
	if stored.fault == nil && string(stored.sealed) == v.stored {
		putTagged(tx, record, configRow, stored.sealed)
		putTagged(tx, record, versionPrefix+digest, present)
	}
	return nil
}

// Altered gives an error for each row that is not believed.
func (m *Manager) Altered() ([]error, error) {
	tags, err := m.parts.Ledger.Tags()
	if err != nil {
		return nil, err
	}
	stored, err := readConfig(m.parts.Store, tags)
	if err != nil {
		return nil, err
	}
	var altered []error
	if stored.fault != nil {
		altered = append(altered, stored.fault)
	}
	pause, err := get(m.parts.Store, pauseRow)
	if err != nil {
		return nil, err
	}
	if pause == nil && tags.Written(table, pauseRow) > 0 {
		altered = append(altered, fmt.Errorf("the fleet's pause %w, and still holds; `behest unpause` ends it", ledger.ErrRowDeleted))
	}
	return altered, nil
}

// RowsToTag gives the rows that confer rights, unchecked, for [ledger.Ledger.TagAll].
func RowsToTag(tx *ledger.Tx) ([]ledger.Row, error) {
	var rows []ledger.Row
	var name string
	var stored []byte
	args := []any{configRow, pauseRow, versionPrefix + "%"}
	query := `SELECT name, value FROM settings WHERE name IN ($1, $2) OR name LIKE $3`
	err := store.Each(tx, query, args, []any{&name, &stored}, func() error {
		rows = append(rows, tagged(name, stored))
		return nil
	})
	return rows, err
}
