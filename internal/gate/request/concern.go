package request

import (
	"context"

	"behest/internal/auth/access"
	"behest/internal/auth/people"
	"behest/internal/gate/facts"
	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// Concerns is [access.Concerns] for a request in a tree.
func Concerns(tx *ledger.Tx, set *upstream.Set, p people.Person, r *tree.Request) (bool, error) {
	return access.Concerns(p, string(r.Kind), tx.Tree.Runs[r.Run].Issuer, r.Reasons, func() (bool, error) {
		if r.Effect == nil || !access.RoleNames(set.Config.Roles[p.Role], r.Effect.Op) {
			return false, nil
		}
		return roleAllows(tx, set, p, r.Effect)
	})
}

// roleAllows is [access.RoleAllows] for a call that may have settled, and whose connector may be down.
func roleAllows(tx *ledger.Tx, set *upstream.Set, p people.Person, effect *tree.Effect) (bool, error) {
	op := *set.Known(effect.Op)
	if effect.Changes != "" {
		op.Effect = effect.Changes
	}
	call, err := facts.Case(tx, set, effect, &op)
	if err != nil {
		return false, err
	}
	return access.RoleAllows(call, p.Name)
}

// ConcernsSeen is [Concerns] for a request in a snapshot. It takes the tree's lock only where the person's role decides.
func (in *Inbox) ConcernsSeen(ctx context.Context, set *upstream.Set, p people.Person, s *ledger.Snapshot, r *tree.Request) (bool, error) {
	return access.Concerns(p, string(r.Kind), s.Tree.Runs[r.Run].Issuer, r.Reasons, func() (bool, error) {
		if r.Effect == nil || !access.RoleNames(set.Config.Roles[p.Role], r.Effect.Op) {
			return false, nil
		}
		return in.ConcernsID(ctx, set, p, r.ID)
	})
}

// concernKey names all that the answer of [Inbox.ConcernsAsk] depends on, to the minute.
type concernKey struct {
	request, person, role, config string
	minute                        int64
}

// keptConcerns bounds the answers that are kept.
const keptConcerns = 50_000

// ConcernsAsk is [Concerns] for a request in brief. Browsers ask every few seconds, so it
// reads the request's tree only where the person's role decides, and keeps that answer for a while.
func (in *Inbox) ConcernsAsk(ctx context.Context, set *upstream.Set, p people.Person, ask *index.Ask) (bool, error) {
	return access.Concerns(p, ask.Kind, ask.Issuer, ask.Reasons, func() (bool, error) {
		if !access.RoleNames(set.Config.Roles[p.Role], ask.Op) {
			return false, nil
		}
		key := concernKey{ask.ID, p.Name, p.Role, set.Config.Version, in.ledger.Now().Unix() / 60}
		if concerns, kept := in.concerns.Get(key); kept {
			return concerns, nil
		}
		concerns, err := in.ConcernsID(ctx, set, p, ask.ID)
		if err != nil {
			return false, err
		}
		in.concerns.Add(key, concerns)
		return concerns, nil
	})
}

// ConcernsID is [Concerns] for the request of an id. One that does not exist concerns nobody.
func (in *Inbox) ConcernsID(ctx context.Context, set *upstream.Set, p people.Person, id string) (bool, error) {
	var concerns bool
	err := in.ledger.Update(ctx, entry.TreeOf(id), func(tx *ledger.Tx) error {
		r := tx.Tree.Requests[id]
		if r == nil {
			return nil
		}
		var err error
		concerns, err = Concerns(tx, set, p, r)
		return err
	})
	return concerns, err
}
