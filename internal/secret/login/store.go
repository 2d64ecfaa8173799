package login

import (
	"context"

	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/secret/oauth"
	"behest/internal/store"
	"behest/internal/store/lease"
)

// Vault is the part of the vault that holds logins.
type Vault interface {
	Login(q store.Querier, connector string) ([]byte, error)
	SetLogin(ctx context.Context, by, connector string, record []byte, secrets []string, also func(*ledger.Tx)) error
}

// Store is an [oauth.Store] that all nodes of a home share.
type Store struct {
	*lease.Table
	store *store.Store
	vault Vault
}

// NewStore keeps logins in a vault.
func NewStore(s *store.Store, v Vault) Store { return Store{Table: lease.New(s), store: s, vault: v} }

// Login gives a connector's record, or nil.
func (s Store) Login(connector string) ([]byte, error) { return s.vault.Login(s.store, connector) }

// SetLogin records a reset together with its cause, so that neither is there without the other.
func (s Store) SetLogin(ctx context.Context, c oauth.Change) error {
	return s.vault.SetLogin(ctx, c.By, c.Connector, c.Record, c.Secrets, func(tx *ledger.Tx) {
		if c.Reset != "" {
			tx.Announce(c.By, entry.Notice{Connector: c.Connector, Kind: ledger.CredentialReset, Source: c.Reset})
		}
	})
}
