package memory

import (
	"encoding/hex"
	"fmt"
	"time"

	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/store"
)

// live holds for a row that has not expired at the time $1.
const live = `expires_at NOT BETWEEN 1 AND $1`

// place is where a key is kept: the digest of its space, and that of both.
type place struct{ space, slot string }

func (c *Connector) digest(parts ...string) string {
	return hex.EncodeToString(c.names.Sum([]byte(value.Text(parts))))
}

// row is what a key holds. The zero row is that of a key which does not exist.
type row struct {
	Value    any       `json:"value"`
	StoredAt time.Time `json:"stored_at"`
	operation.Provenance

	version, expiresAt int64
	run                string
}

// keyName and recordName bind each ciphertext to the columns beside it, so
// that none can be moved to another key or given a longer life.
func (p place) keyName() string { return fmt.Sprintf("memory key %s/%s", p.space, p.slot) }

func (p place) recordName(r row) string {
	return fmt.Sprintf("memory %s/%s (version %d, expiry %d, run %q)", p.space, p.slot, r.version, r.expiresAt, r.run)
}

func (c *Connector) save(tx *store.Tx, at place, key string, r row) {
	sealedKey := c.box.Seal(at.keyName(), []byte(key))
	sealedRecord := c.box.Seal(at.recordName(r), []byte(value.Text(r)))
	tx.Exec(`INSERT INTO memory (space, slot, version, run, expires_at, key, record) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (space, slot) DO UPDATE SET version = $3, run = $4, expires_at = $5, record = $7`,
		at.space, at.slot, r.version, r.run, r.expiresAt, sealedKey, sealedRecord)
}

// load gives the zero row for a key that does not exist or has expired.
func (c *Connector) load(at place) (row, error) {
	return c.loadWithRoom(at, func([]byte) error { return nil })
}

// loadWithRoom calls makeRoom before it parses the row's text.
func (c *Connector) loadWithRoom(at place, makeRoom func(text []byte) error) (row, error) {
	const query = `SELECT version, run, expires_at, record FROM memory WHERE ` + live + ` AND space = $2 AND slot = $3`
	var r row
	var sealed []byte
	found, err := store.One(c.store, query, []any{store.Micros(c.now()), at.space, at.slot}, &r.version, &r.run, &r.expiresAt, &sealed)
	if err != nil || !found {
		return row{}, err
	}
	plain, err := c.box.Open(at.recordName(r), sealed)
	if err != nil {
		return row{}, err
	}
	if err := makeRoom(plain); err != nil {
		return row{}, err
	}
	if err := value.Decode(plain, &r); err != nil {
		return row{}, err
	}
	return r, nil
}

func (r row) found() bool { return r.version > 0 }

// fields is the row as get gives it.
func (r row) fields() object {
	fields := object{
		"found":      r.found(),
		"value":      r.Value,
		"version":    value.Int(r.version).Number(),
		"origins":    value.List(r.Origins),
		"domains":    value.List(r.Domains),
		"stored_at":  nil,
		"expires_at": nil,
	}
	if r.found() {
		fields["stored_at"] = r.StoredAt.UTC().Format(time.RFC3339Nano)
	}
	if r.expiresAt != 0 {
		fields["expires_at"] = time.UnixMicro(r.expiresAt).UTC().Format(time.RFC3339Nano)
	}
	return fields
}
