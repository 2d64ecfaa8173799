package settings

import (
	"context"
	"encoding/json"
	"log/slog"
	"os"

	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/load/config"
	"behest/internal/load/source"
	"behest/internal/load/syntax"
	"behest/internal/record/entry"
	"behest/internal/store"
	"behest/internal/upstream"
)

// generation never changes where this is the only node, which knows of every change by making it.
func (m *Manager) generation() (string, error) {
	if !m.parts.Store.Shared() {
		return "", nil
	}
	return m.parts.Ledger.Generation()
}

// catchUp brings v to what the database holds: the operator's file, credentials, accepted operations and the pause.
// It also has the ledger read the home's log, so that no call is decided on a person's row that another node has replaced.
func (m *Manager) catchUp(v *Version) error {
	generation, err := m.generation()
	if err != nil {
		return err
	}
	if v.Set != nil && generation == v.generation {
		return nil
	}
	tags, err := m.parts.Ledger.Tags()
	if err != nil {
		return err
	}
	stored, err := readConfig(m.parts.Store, tags)
	if err != nil {
		return err
	}
	if err := m.parts.Vault.Reload(); err != nil {
		return err
	}
	if err := m.learnPause(tags); err != nil {
		return err
	}
	if err := m.takeStored(v, stored); err != nil {
		return err
	}
	acceptedOps, err := upstream.AcceptedDigests(m.parts.Store)
	if err != nil {
		return err
	}
	if acceptedOps != v.acceptedOps {
		v.acceptedOps = acceptedOps
		v.Set.Forget()
	}
	v.generation = generation
	return nil
}

// takeStored puts the stored version in force in v, if it is believed and is not in force already.
func (m *Manager) takeStored(v *Version, stored storedConfig) error {
	if stored.fault != nil && v.altered == nil {
		slog.Error("the operator's file in the database is not believed", "error", stored.fault)
		// The home's own file is read again, since it may mend the row.
		v.seen = nil
	}
	v.altered = stored.fault
	switch {
	case v.Set == nil:
		return m.restore(v, stored.sealed)
	case stored.fault != nil:
		return nil //nolint:nilerr // The version that this node has stays, and the fault is reported with it.
	case string(stored.sealed) != v.stored || m.anyOutdated(v.Connectors):
		return m.restore(v, stored.sealed)
	}
	return nil
}

// restore puts a stored version in force in v or, if there is none, the defaults.
func (m *Manager) restore(v *Version, sealed []byte) error {
	file := source.File{Path: m.Path(), Text: []byte("{}")}
	if sealed != nil {
		plain, err := m.box.Open(configRow, sealed)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(plain, &file); err != nil {
			return err
		}
	}
	user, _ := os.UserHomeDir()
	cfg, err := config.LoadStored(file, user)
	if err != nil {
		return err
	}
	set, connectors, err := m.build(cfg, v.Connectors)
	if err != nil {
		return err
	}
	if !m.parts.Store.Shared() {
		v.Own = cfg.Node
		v.Offered = ""
	}
	m.retire(v.Connectors, connectors)
	v.Set = set
	v.Connectors = connectors
	v.Accepted = sealed != nil
	v.stored = string(sealed)
	return nil
}

func snapshotDigest(cfg *config.Config) []byte {
	return []byte(value.Digest(value.Text(cfg.Snapshot())))
}

// record puts a version of the operator's file into the ledger, as written and as read, without any secret that was written in it.
func (m *Manager) record(cfg *config.Config, change func(tx *ledger.Tx, record map[string]any) error) error {
	scrub := m.parts.Vault.Scrub
	record := map[string]any{"version": cfg.Version, "text": scrub(config.WithoutPasswords(syntax.Text(cfg.File.Text)))}
	if snapshot := []byte(scrub(value.Text(cfg.Snapshot()))); json.Valid(snapshot) {
		record["world"] = json.RawMessage(snapshot)
	}
	return m.parts.Ledger.Note(context.Background(), entry.HomeConfigured, "", record, func(tx *ledger.Tx) error {
		put(tx.Tx, snapshotRow, snapshotDigest(cfg))
		return change(tx, record)
	})
}

// recordIfChanged records what is in force without an edit: the defaults, or a text that reads differently because ~ is another folder.
func (m *Manager) recordIfChanged(cfg *config.Config) error {
	recorded, err := get(m.parts.Store, snapshotRow)
	if err != nil {
		return err
	}
	if string(recorded) == string(snapshotDigest(cfg)) {
		return nil
	}
	return m.record(cfg, func(*ledger.Tx, map[string]any) error { return nil })
}

// ProbeWrite shows whether the database takes a write.
func (m *Manager) ProbeWrite(ctx context.Context, value []byte) error {
	return m.parts.Store.Write(ctx, func(tx *store.Tx) error {
		put(tx, probeRow, value)
		return nil
	})
}
