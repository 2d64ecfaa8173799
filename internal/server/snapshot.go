package server

import (
	"context"
	"encoding/json"

	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load"
	"behest/internal/record/entry"
	"behest/internal/store"
)

// snapshotSetting names the digest of the snapshot that the ledger was last given.
const snapshotSetting = "the recorded snapshot"

func snapshotDigest(config *load.Operator) []byte {
	return []byte(value.Digest(value.Text(config.Snapshot())))
}

// configured records a version of the operator's file, as written and as read, without any secret that was written in it.
func (s *Server) configured(config *load.Operator, change func(*ledger.Tx) error) error {
	record := map[string]any{"version": config.Version, "text": s.vault.Scrub(load.WithoutPasswords(load.Text(config.File.Text)))}
	if text := []byte(s.vault.Scrub(value.Text(config.Snapshot()))); json.Valid(text) {
		record["world"] = json.RawMessage(text)
	}
	return s.ledger.Note(context.Background(), entry.HomeConfigured, "", record, func(tx *ledger.Tx) error {
		set(tx, snapshotSetting, snapshotDigest(config))
		return change(tx)
	})
}

// recordConfig records what is in force without an edit: the defaults, or a text that reads differently now that ~ is another folder.
func (s *Server) recordConfig(config *load.Operator) error {
	var recorded []byte
	if _, err := store.One(s.store, `SELECT value FROM settings WHERE name = $1`, []any{snapshotSetting}, &recorded); err != nil || string(recorded) == string(snapshotDigest(config)) {
		return err
	}
	return s.configured(config, func(*ledger.Tx) error { return nil })
}
