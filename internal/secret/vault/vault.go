// Package vault keeps credentials encrypted at rest, hands them to connectors
// alone, and removes them from whatever comes back. Start at [Open].
package vault

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"behest/internal/kernel/credential"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/secret/keys"
	"behest/internal/store"
)

// Limits on a secret, in bytes. A shorter one could not be told from ordinary text.
const (
	MinSecret = 4
	MaxSecret = 64 << 10
)

var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// Vault is a home's credentials.
type Vault struct {
	store  *store.Store
	ledger *ledger.Ledger
	box    keys.Box

	// changing makes changes reach memory in the order in which they were committed.
	changing sync.Mutex
	// read holds what Reload last found, still encrypted.
	read map[string]string

	mu      sync.RWMutex
	secrets map[string]string
	logins  map[string]login

	// scrubber keeps replaced secrets too, since an upstream may still echo one.
	scrubber credential.Scrubber
	tokens   tokenIndex
}

// Open reads the credentials in a store.
func Open(s *store.Store, l *ledger.Ledger, key keys.Key) (*Vault, error) {
	v := &Vault{store: s, ledger: l, box: key.Box(), secrets: map[string]string{}, logins: map[string]login{}}
	return v, v.Reload()
}

// Set stores a credential. If that replaces another secret, replaced runs in the same transaction.
func (v *Vault) Set(ctx context.Context, by, name, secret string, replaced func(*ledger.Tx)) error {
	if !validName.MatchString(name) {
		return problem.Usage.Errorf("a credential's name is 1 to 64 letters, digits, - or _")
	}
	if len(secret) < MinSecret || len(secret) > MaxSecret || !utf8.ValidString(secret) || strings.ContainsRune(secret, 0) {
		return problem.Usage.Errorf("a secret is text of %d to %d bytes; this one has %d", MinSecret, MaxSecret, len(secret))
	}
	v.changing.Lock()
	defer v.changing.Unlock()
	return v.ledger.Note(ctx, entry.HomeCredential, by, map[string]any{"set": name}, func(tx *ledger.Tx) error {
		var sealed []byte
		found, err := store.One(tx, `SELECT secret FROM credentials WHERE name = $1`, []any{name}, &sealed)
		if err != nil {
			return err
		}
		if found && replaced != nil {
			// One that cannot be opened counts as another secret.
			earlier, _ := v.box.Open("credential "+name, sealed)
			if string(earlier) != secret {
				replaced(tx)
			}
		}
		v.put(tx, name, secret)
		tx.After(func() { v.learn(name, secret) })
		return nil
	})
}

func (v *Vault) put(tx *ledger.Tx, name, secret string) {
	tx.Exec(`INSERT INTO credentials VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET secret = $2, set_at = $3`,
		name, v.box.Seal("credential "+name, []byte(secret)), store.Micros(tx.Now))
}

// Remove deletes a credential, and runs removed in the same transaction.
func (v *Vault) Remove(ctx context.Context, by, name string, removed func(*ledger.Tx)) error {
	v.changing.Lock()
	defer v.changing.Unlock()
	if !slices.Contains(v.Names(), name) {
		return problem.NotFound.Errorf("there is no credential %q; `behest credential list` names them", name)
	}
	return v.ledger.Note(ctx, entry.HomeCredential, by, map[string]any{"removed": name}, func(tx *ledger.Tx) error {
		tx.Exec(`DELETE FROM credentials WHERE name = $1`, name)
		if removed != nil {
			removed(tx)
		}
		tx.After(func() {
			v.mu.Lock()
			defer v.mu.Unlock()
			delete(v.secrets, name)
		})
		return nil
	})
}

// Names lists the credentials.
func (v *Vault) Names() []string {
	v.mu.RLock()
	defer v.mu.RUnlock()
	names := slices.Sorted(maps.Keys(v.secrets))
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, loginPrefix) })
}

// Secrets gives those of the named credentials that are set.
func (v *Vault) Secrets(names []string) map[string]string {
	v.mu.RLock()
	defer v.mu.RUnlock()
	secrets := map[string]string{}
	for _, name := range names {
		if secret, set := v.secrets[name]; set {
			secrets[name] = secret
		}
	}
	return secrets
}

// Resolver fills each credential://NAME in a setting, for the given names alone.
func (v *Vault) Resolver(names []string) func(context.Context, string) (string, error) {
	return func(_ context.Context, setting string) (string, error) {
		filled, err := credential.Fill(setting, v.Secrets(names))
		if err != nil {
			return "", problem.Unavailable.Errorf("%w", err)
		}
		return filled, nil
	}
}
