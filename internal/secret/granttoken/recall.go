package granttoken

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"behest/internal/ledger"
	"behest/internal/panics"
	"behest/internal/secret/oauth"
	"behest/internal/store"
)

// Recall stops a loan from being handed out, and then revokes each of its tokens at the provider, but never
// the login's. It may be repeated. Present holds the connector's settings, or is nil if it is gone.
func (s *Store) Recall(ctx context.Context, tree, id string, present *oauth.Upstream) error {
	var r *record
	err := s.Ledger.Update(ctx, tree, func(tx *ledger.Tx) (err error) {
		tx.Exec(`UPDATE loans SET slot = NULL WHERE tree = $1 AND id = $2`, tree, id)
		r, err = s.one(tx, `tree = $1 AND id = $2`, tree, id)
		return err
	})
	if err != nil {
		return err
	}
	if r == nil {
		return errors.New("its token is no longer kept")
	}
	if present != nil {
		r.Revoker = r.Revoker.Under(ctx, *present)
	}
	var firstFailure error
	for _, t := range r.Tokens {
		if err := s.Keeper.Revoke(ctx, r.Revoker, t.Access); err != nil {
			firstFailure = cmp.Or(firstFailure, err)
			continue
		}
		if t.Until.IsZero() {
			// It was to be hidden for good, and has now ended.
			s.Hide(t.Access, s.Ledger.Now())
		}
	}
	return firstFailure
}

// RecallAll recalls each loan of a connector that may still be valid. It counts those revoked and
// those not, and gives one of the errors. Once a provider has failed it is asked no more.
func (s *Store) RecallAll(ctx context.Context, u oauth.Upstream) (revoked, left int, err error) {
	type place struct{ tree, id string }
	var p place
	var valid []place
	args := []any{u.Name, store.Micros(s.Ledger.Now())}
	err = store.Each(s.Store, `SELECT tree, id FROM loans WHERE connector = $1 AND until > $2`, args, []any{&p.tree, &p.id}, func() error {
		valid = append(valid, p)
		return nil
	})
	if err != nil {
		return 0, 0, err
	}
	var recalled atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, p := range valid {
		group.Go(func() (err error) {
			defer panics.Into(&err)
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := s.Recall(ctx, p.tree, p.id, &u); err != nil {
				return err
			}
			recalled.Add(1)
			return nil
		})
	}
	err = group.Wait()
	revoked = int(recalled.Load())
	return revoked, len(valid) - revoked, err
}

// Recalled gives the newest token of a loan that is no longer handed out, for a probe of the upstream that it was issued for.
func (s *Store) Recalled(u oauth.Upstream, id string) (string, error) {
	r, err := s.one(s.Store, `id = $1 AND connector = $2 AND slot IS NULL`, id, u.Name)
	switch {
	case err != nil:
		return "", err
	case r == nil:
		return "", errors.New("there is no such recalled token")
	case r.Revoker.Upstream.URL != u.URL:
		return "", errors.New("the connector now points elsewhere, so its old token is not sent")
	}
	s.Hide(r.newest().Access, s.Ledger.Now().Add(time.Hour))
	return r.newest().Access, nil
}
