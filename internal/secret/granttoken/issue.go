package granttoken

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/secret/oauth"
	"behest/internal/store"
)

var (
	errEnded  = errors.New("the run has ended, so no token is issued for it")
	errShared = errors.New("the provider answered with a token that another loan already has")
)

// need is one call's need for a token.
type need struct {
	Terms
	run, tree, op string
	scopes        []string
	// account is the login that the token must come from, and slot the place of its loan in the tree.
	account, slot string
	rejected      string
}

// Token gives the token of a run's tree for one of the connector's operations, other than the rejected
// one. Callers who find none, or find it due, share one request to the provider. None gets the
// token before it is stored, and the login's own is never given in its place.
func (s *Store) Token(ctx context.Context, t Terms, run, op, rejected string) (string, error) {
	scopes, err := t.scopesFor(op)
	if err != nil {
		return "", err
	}
	account, err := s.Keeper.Account(t.Upstream)
	if err != nil {
		return "", err
	}
	n := &need{
		Terms:    t,
		run:      run,
		tree:     entry.TreeOf(run),
		op:       t.Upstream.Name + "." + op,
		scopes:   scopes,
		account:  account,
		slot:     s.digest(t.Upstream.Name, account, t.By, t.Audience, scopes),
		rejected: rejected,
	}
	if token, err := s.stored(ctx, n); token != "" || err != nil {
		return token, err
	}
	release, err := s.Keeper.Lock(ctx, "loan "+n.tree+" "+n.slot)
	if err != nil {
		return "", err
	}
	defer release()
	if token, err := s.stored(ctx, n); token != "" || err != nil {
		return token, err
	}
	// A token is issued whether or not the caller stays for it, and must then be on record.
	return s.mint(context.WithoutCancel(ctx), n)
}

func (s *Store) inSlot(q store.Querier, n *need) (*record, error) {
	return s.one(q, `tree = $1 AND slot = $2`, n.tree, n.slot)
}

// scopesFor gives an operation's scopes in order, each once.
func (t Terms) scopesFor(op string) ([]string, error) {
	scopes, named := t.Scopes[op]
	if !named {
		scopes, named = t.Scopes["*"]
	}
	if !named && len(t.Scopes) > 0 {
		return nil, fmt.Errorf(`per_grant.scopes does not name %s; the operator must add it, or "*"`, op)
	}
	return slices.Compact(slices.Sorted(slices.Values(scopes))), nil
}

// stored gives the tree's token if it has a good one, and notes what it is used for.
func (s *Store) stored(ctx context.Context, n *need) (string, error) {
	r, err := s.inSlot(s.Store, n)
	if err != nil || r == nil {
		return "", err
	}
	if !slices.Contains(r.Ops, n.op) {
		r, err = s.noteUse(ctx, n)
		if err != nil || r == nil {
			return "", err
		}
	}
	t := r.newest()
	if t.Access == n.rejected || !t.Due.IsZero() && !s.Ledger.Now().Before(t.Due) {
		return "", nil
	}
	s.Hide(t.Access, t.Until)
	return t.Access, nil
}

// noteUse adds an operation to those of the tree's token. It gives nil if that has been recalled meanwhile.
func (s *Store) noteUse(ctx context.Context, n *need) (*record, error) {
	var r *record
	err := s.Ledger.Update(ctx, n.tree, func(tx *ledger.Tx) (err error) {
		r, err = s.inSlot(tx, n)
		if err != nil || r == nil {
			return err
		}
		r.addOp(n.op)
		tx.Exec(`UPDATE loans SET record = $1 WHERE id = $2`, s.seal(r), r.ID)
		return nil
	})
	return r, err
}

func (r *record) addOp(op string) {
	r.Ops = slices.Compact(slices.Sorted(slices.Values(append(r.Ops, op))))
}

// mint stores the token under its tree's lock. So a run that ends meanwhile either has the loan in its receipt, or never uses it.
func (s *Store) mint(ctx context.Context, n *need) (string, error) {
	issued, err := s.Keeper.Narrow(ctx, n.Upstream, oauth.Narrowing{By: n.By, Scopes: n.scopes, Audience: n.Audience})
	if err != nil {
		return "", fmt.Errorf("no token could be had for this run alone: %w", err)
	}
	s.Hide(issued.Access, issued.Until)
	err = s.Ledger.UpdateRun(ctx, n.run, func(tx *ledger.Tx, run *tree.Run) error { return s.enter(tx, run, n, issued) })
	if err != nil {
		if !errors.Is(err, errShared) {
			// Nobody else has it, so it is harmless even if this fails.
			_ = s.Keeper.Revoke(ctx, issued.Revoker, issued.Access)
		}
		return "", err
	}
	return issued.Access, nil
}

func (s *Store) enter(tx *ledger.Tx, run *tree.Run, n *need, issued *oauth.Issued) error {
	r, err := s.inSlot(tx, n)
	if err != nil {
		return err
	}
	renewed := r != nil
	if !renewed {
		r = &record{Loan: Loan{ID: "loan_" + strings.ToLower(rand.Text()[:12]), Connector: n.Upstream.Name}, tree: n.tree}
	}
	digest := s.digest(issued.Access)
	taken, err := store.One(tx, `SELECT 1 FROM loans WHERE digest = $1 AND id <> $2`, []any{digest, r.ID}, new(int))
	switch {
	case err != nil:
		return err
	case taken:
		return errShared
	case run.End != nil:
		return errEnded
	case issued.Account != n.account:
		return errors.New("the login was replaced while a token was being issued; try again")
	}
	r.addOp(n.op)
	r.Probe = n.Probe
	r.ProbeArgs = n.ProbeArgs
	r.Revoker = issued.Revoker
	r.Tokens = slices.DeleteFunc(r.Tokens, func(t oauth.Token) bool { return over(t, tx.Now) || t.Access == issued.Access })
	r.Tokens = append(r.Tokens, issued.Token)
	tx.Exec(`INSERT INTO loans VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (id) DO UPDATE SET digest = $5, issued_at = $6, until = $7, record = $8`,
		r.ID, n.tree, r.Connector, n.slot, digest, store.Micros(tx.Now), r.until(), s.seal(r))
	note := map[string]any{
		"loan":      r.ID,
		"connector": r.Connector,
		"by":        n.By,
		"scopes":    append([]string{}, n.scopes...),
		"renewed":   renewed,
	}
	if !issued.Until.IsZero() {
		note["until"] = issued.Until.Format(time.RFC3339)
	}
	tx.Append(entry.Subject{Kind: entry.CredentialIssued, Run: run.ID, Op: n.op}, &note)
	return nil
}

// over allows for a provider whose clock is behind.
func over(t oauth.Token, now time.Time) bool {
	return !t.Until.IsZero() && now.After(t.Until.Add(5*time.Minute))
}
