// Package apikey holds the keys with which a backend issues one task in a person's name. A key has none of that
// person's other rights. Only a hash of its token is stored, in a row of package trigger. Start at [Keys].
package apikey

import (
	"context"
	"crypto/rand"
	"strings"

	"behest/internal/auth/people"
	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/load/syntax"
	"behest/internal/problem"
	"behest/internal/run/trigger"
)

// Prefix begins every key's token.
const Prefix = "behest_key_"

// Keys is a home's API keys.
type Keys struct {
	triggers *trigger.Store
	people   *people.Registry
	ledger   *ledger.View
}

// New gives the keys among a home's triggers.
func New(triggers *trigger.Store, everyone *people.Registry, l *ledger.View) *Keys {
	return &Keys{triggers: triggers, people: everyone, ledger: l}
}

// Add keeps a key whose task has been checked, and gives its token.
func (k *Keys) Add(ctx context.Context, key *trigger.Trigger) (string, error) {
	token := Prefix + strings.ToLower(rand.Text())
	if err := k.triggers.Add(ctx, key, people.Hash(token)); err != nil {
		return "", err
	}
	return token, nil
}

// Authenticate finds the key that a token opens.
func (k *Keys) Authenticate(token string) (*trigger.Trigger, error) {
	row, err := k.triggers.WithToken(people.Hash(token))
	if err != nil {
		return nil, err
	}
	if row == nil {
		return nil, problem.Unauthenticated.Errorf("the key is unknown, or has been removed")
	}
	if err := row.Err(); err != nil {
		return nil, problem.Unauthenticated.Errorf("%w", err)
	}
	owner, err := k.people.Account(row.Owner)
	if err != nil {
		return nil, err
	}
	if owner.Problem != "" {
		return nil, problem.Unauthenticated.Errorf("%s", owner.Problem)
	}
	if owner.Disabled {
		return nil, problem.Unauthenticated.Errorf("the key's owner is disabled")
	}
	return &row.Trigger, nil
}

// Issued reports whether a key, and no earlier one of its name, issued a run.
func (k *Keys) Issued(key *trigger.Trigger, run index.Summary) (bool, error) {
	if run.Via != key.Via() || run.ViaID != key.ID || run.Issuer != key.Owner {
		return false, nil
	}
	if key.ID != "" {
		return true, nil
	}
	// With no id to go by, it is known by its task.
	issued, err := k.ledger.Issued(run.Run)
	if err != nil {
		return false, err
	}
	return issued.File == key.Task.Path && issued.Source == syntax.Text(key.Task.Text), nil
}
