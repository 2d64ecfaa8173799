package keys

import (
	"encoding/hex"
	"fmt"
	"os"
	"strings"
)

// Master is the key from which all others of a home derive. It can neither encrypt nor sign, and
// only the server holds it: every other part is given the key that was derived for its purpose.
type Master struct{ key Key }

// NewMaster makes a random master key.
func NewMaster() Master { return Master{New()} }

// LoadMaster reads a file that holds a [Master.Text].
func LoadMaster(path string) (Master, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Master{}, err
	}
	raw, err := hex.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || len(raw) != len(Key{}) {
		return Master{}, fmt.Errorf("%s does not hold a key; restore it from a backup", path)
	}
	return Master{Key(raw)}, nil
}

// Text is the key in hexadecimal.
func (m Master) Text() string { return m.key.Text() }

// For derives an independent key for one purpose. Stored data depends on the purpose's exact text.
func (m Master) For(purpose string) Key { return m.key.For(purpose) }

// Ledger holds the keys of a home's ledger.
type Ledger struct {
	// Trees encrypts each tree's own key.
	Trees Key
	// Index makes the digests of idempotency keys.
	Index Key
	// Checkpoints is the seed of the signing key, and Name that of its name.
	Checkpoints, Name Key
	// Tags authenticates the rows that confer rights.
	Tags Key
}

// Ledger derives the ledger's keys.
func (m Master) Ledger() Ledger {
	return Ledger{
		Trees:       m.For("trees"),
		Index:       m.For("index"),
		Checkpoints: m.For("checkpoints"),
		Name:        m.For("name"),
		Tags:        m.For("tags"),
	}
}
