package server

import (
	"context"
	"errors"

	"behest/internal/gate/receipt"
	"behest/internal/secret/oauth"
	"behest/internal/server/connectors"
	"behest/internal/store"
)

// grantTokens is the per-grant tokens as receipts may use them: it can end a token, and never read one.
type grantTokens struct{ server *Server }

func (g grantTokens) List(q store.Querier, tree string) ([]receipt.Token, error) {
	all, err := g.server.grantTokens.Of(q, tree)
	if err != nil {
		return nil, err
	}
	var tokens []receipt.Token
	for _, one := range all {
		tokens = append(tokens, receipt.Token{ID: one.ID, Connector: one.Connector, Ops: one.Ops, Probe: one.Probe, ProbeArgs: one.ProbeArgs})
	}
	return tokens, nil
}

func (g grantTokens) Recall(ctx context.Context, tree string, token receipt.Token) error {
	var present *oauth.Upstream
	if c := g.server.settings.Refresh().Connectors[token.Connector]; c != nil {
		if u, usesOAuth := connectors.LoginOf(c.Connector); usesOAuth {
			present = &u
		}
	}
	err := g.server.grantTokens.Recall(ctx, tree, token.ID, present)
	if errors.Is(err, oauth.ErrNoRevocation) {
		return receipt.ErrNoRevocation
	}
	return err
}

func (g grantTokens) Forget(tx *store.Tx, tree, id string) { g.server.grantTokens.Forget(tx, tree, id) }
