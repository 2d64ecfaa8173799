package server

import (
	"context"
	"errors"

	"behest/internal/gate/receipt"
	"behest/internal/secret/granttoken"
	"behest/internal/secret/oauth"
	"behest/internal/server/connectors"
	"behest/internal/store"
)

// lender is the book of loans as the gate may use it: it can end a token, and never read one.
type lender struct {
	*granttoken.Store
	worlds *worlds
}

func (l lender) List(q store.Querier, tree string) (loans []receipt.Token, err error) {
	all, err := l.Of(q, tree)
	for _, one := range all {
		loans = append(loans, receipt.Token{ID: one.ID, Connector: one.Connector, Ops: one.Ops, Probe: one.Probe, ProbeArgs: one.ProbeArgs})
	}
	return loans, err
}

func (l lender) Recall(ctx context.Context, tree string, loan receipt.Token) error {
	var present *oauth.Upstream
	if w := l.worlds.look().connectors[loan.Connector]; w != nil {
		if login, ok := connectors.LoginOf(w.Connector); ok {
			present = &login
		}
	}
	err := l.Store.Recall(ctx, tree, loan.ID, present)
	if errors.Is(err, oauth.ErrNoRevocation) {
		return receipt.ErrNoRevocation
	}
	return err
}
