// Package vault keeps credentials encrypted at rest, hands them to connectors
// alone, and removes them from whatever comes back.
package vault

import (
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"behest/internal/kernel/credential"
	"behest/internal/kernel/value"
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

var (
	validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
)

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
	lent     lent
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
		if found && replaced != nil {
			if earlier, _ := v.box.Open("credential "+name, sealed); string(earlier) != secret {
				replaced(tx)
			}
		}
		v.put(tx, name, secret)
		tx.After(func() { v.learn(name, secret) })
		return err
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
	return slices.DeleteFunc(slices.Sorted(maps.Keys(v.secrets)), func(name string) bool { return strings.HasPrefix(name, loginPrefix) })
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

// loginPrefix begins the name of a login. No credential's name, and no reference to one, has a colon.
const loginPrefix = "login:"

type login struct {
	Record  []byte   `json:"record"`
	Secrets []string `json:"secrets"`
	// Session changes when a person logs in or out, and not at a refresh.
	Session string `json:"session,omitempty"`
}

// Login gives what any node last stored for a connector, or nil, and from then on scrubs the secrets in it.
func (v *Vault) Login(q store.Querier, connector string) ([]byte, error) {
	name := loginPrefix + connector
	var sealed []byte
	if found, err := store.One(q, `SELECT secret FROM credentials WHERE name = $1`, []any{name}, &sealed); !found {
		return nil, err
	}
	var l login
	text, err := v.box.Open("credential "+name, sealed)
	if err == nil {
		err = json.Unmarshal(text, &l)
	}
	v.mu.RLock()
	known := slices.Equal(v.logins[name].Secrets, l.Secrets)
	v.mu.RUnlock()
	if err == nil && !known {
		// The row may be older than what this node has just stored, so nothing is forgotten for it.
		for _, secret := range l.Secrets {
			v.Hide(secret, v.ledger.Now().Truncate(time.Hour).Add(time.Hour))
		}
	}
	return l.Record, err
}

// SetLogin stores a connector's login, and from then on scrubs the secrets in it. Also runs in the same transaction.
func (v *Vault) SetLogin(ctx context.Context, by, connector string, record []byte, secrets []string, also func(*ledger.Tx)) error {
	name, event := loginPrefix+connector, "login"
	l := login{Record: record, Secrets: slices.DeleteFunc(slices.Clone(secrets), func(s string) bool { return len(s) < MinSecret })}
	if len(l.Secrets) == 0 {
		event = "login_ended"
	} else if by == "" {
		event = "login_refreshed"
	}
	v.changing.Lock()
	defer v.changing.Unlock()
	return v.ledger.Note(ctx, entry.HomeCredential, by, map[string]any{event: connector}, func(tx *ledger.Tx) error {
		l.Session = v.session(name, by)
		v.put(tx, name, value.Text(l))
		tx.After(func() { v.learnLogin(name, l) })
		also(tx)
		return nil
	})
}

func (v *Vault) openLogin(name string, text []byte) error {
	var l login
	err := json.Unmarshal(text, &l)
	v.learnLogin(name, l)
	return err
}

// learnLogin forgets all of a login's secrets but these and the last, or each refresh would slow the scrubber.
func (v *Vault) learnLogin(name string, l login) {
	v.mu.Lock()
	last := v.logins[name].Secrets
	v.logins[name] = l
	v.mu.Unlock()
	v.scrubber.Forget(credential.Mark(name), last)
	for _, secret := range l.Secrets {
		v.learn(name, secret)
	}
}
