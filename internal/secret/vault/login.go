package vault

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"behest/internal/kernel/credential"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/store"
)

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
	found, err := store.One(q, `SELECT secret FROM credentials WHERE name = $1`, []any{name}, &sealed)
	if err != nil || !found {
		return nil, err
	}
	text, err := v.box.Open("credential "+name, sealed)
	if err != nil {
		return nil, err
	}
	var l login
	if err := json.Unmarshal(text, &l); err != nil {
		return nil, err
	}
	v.mu.RLock()
	known := slices.Equal(v.logins[name].Secrets, l.Secrets)
	v.mu.RUnlock()
	if !known {
		// The row may be older than what this node has just stored, so nothing is forgotten for it.
		for _, secret := range l.Secrets {
			v.Hide(secret, v.ledger.Now().Truncate(time.Hour).Add(time.Hour))
		}
	}
	return l.Record, nil
}

// SetLogin stores a connector's login, and from then on scrubs the secrets in it. Also runs in the same transaction.
func (v *Vault) SetLogin(ctx context.Context, by, connector string, record []byte, secrets []string, also func(*ledger.Tx)) error {
	name := loginPrefix + connector
	secrets = slices.DeleteFunc(slices.Clone(secrets), func(s string) bool { return len(s) < MinSecret })
	l := login{Record: record, Secrets: secrets}
	event := "login"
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
	if err := json.Unmarshal(text, &l); err != nil {
		return err
	}
	v.learnLogin(name, l)
	return nil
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
