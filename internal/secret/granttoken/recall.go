package granttoken

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"behest/internal/ledger"
	"behest/internal/secret/oauth"
	"behest/internal/store"
)

// Recall stops a loan from being handed out, and then revokes each of its tokens at the provider, but never
// the login's. It may be repeated. Present holds the connector's settings, or is nil if it is gone.
func (b *Store) Recall(ctx context.Context, tree, id string, present *oauth.Upstream) error {
	var r *record
	err := b.Ledger.Update(ctx, tree, func(tx *ledger.Tx) (err error) {
		tx.Exec(`UPDATE loans SET slot = NULL WHERE tree = $1 AND id = $2`, tree, id)
		r, err = b.one(tx, `tree = $1 AND id = $2`, tree, id)
		return err
	})
	if err != nil {
		return err
	} else if r == nil {
		return errors.New("its token is no longer kept")
	}
	if present != nil {
		r.Revoker = r.Revoker.Under(ctx, *present)
	}
	for _, t := range r.Tokens {
		failure := b.Keeper.Revoke(ctx, r.Revoker, t.Access)
		if err = cmp.Or(err, failure); failure == nil && t.Until.IsZero() {
			b.Hide(t.Access, b.Ledger.Now())
		}
	}
	return err
}

// RecallAll recalls each loan of a connector that may still be valid. It counts those revoked and
// those not, and gives one of the errors. Once a provider has failed it is asked no more.
func (b *Store) RecallAll(ctx context.Context, u oauth.Upstream) (revoked, left int, err error) {
	var tree, id string
	var loans [][2]string
	err = store.Each(b.Store, `SELECT tree, id FROM loans WHERE connector = $1 AND until > $2`, []any{u.Name, store.Micros(b.Ledger.Now())},
		[]any{&tree, &id}, func() error { loans = append(loans, [2]string{tree, id}); return nil })
	if err != nil {
		return 0, 0, err
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, l := range loans {
		group.Go(func() error {
			err := ctx.Err()
			if err == nil {
				err = b.Recall(ctx, l[0], l[1], &u)
			}
			mu.Lock()
			defer mu.Unlock()
			if err == nil {
				revoked++
			}
			return err
		})
	}
	err = group.Wait()
	return revoked, len(loans) - revoked, err
}

// Recalled gives the newest token of a loan that is no longer handed out, for a probe of the upstream that it was issued for.
func (b *Store) Recalled(u oauth.Upstream, id string) (string, error) {
	r, err := b.one(b.Store, `id = $1 AND connector = $2 AND slot IS NULL`, id, u.Name)
	switch {
	case err != nil:
		return "", err
	case r == nil:
		return "", errors.New("there is no such recalled token")
	case r.Revoker.Upstream.URL != u.URL:
		return "", errors.New("the connector now points elsewhere, so its old token is not sent")
	}
	b.Hide(r.newest().Access, b.Ledger.Now().Add(time.Hour))
	return r.newest().Access, nil
}
