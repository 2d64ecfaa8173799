package gate

import (
	"context"
	"path"
	"slices"

	"behest/internal/auth/access"
	"behest/internal/auth/people"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Concerns reports whether a person may see and answer a request.
func Concerns(tx *ledger.Tx, w *World, p people.Person, r *tree.Request) (bool, error) {
	issuer := tx.Tree.Runs[r.Run].Issuer
	sure, mayBe := concernsInBrief(p, r.Kind, issuer, r.Reasons)
	if sure || !mayBe || r.Effect == nil {
		return sure, nil
	}
	return roleAllowsCall(tx, w, p, r.Effect)
}

// concernsInBrief gives what can be said without the call: that the request concerns them, or that it does if their role allows the call.
func concernsInBrief(p people.Person, kind, issuer string, reasons []decision.Reason) (sure, mayBe bool) {
	action := access.Request(kind)
	return action.Allows(access.OfRequest(p, issuer, reasons, false)), action.Allows(access.OfRequest(p, issuer, reasons, true))
}

// roleAllowsCall reports whether a person's role allows a call, arguments and cost included. What the role has
// spent so far is left out, so that a request does not come and go with it; an approval is held to that too.
func roleAllowsCall(tx *ledger.Tx, w *World, p people.Person, held *tree.Effect) (bool, error) {
	if !roleNames(w, p.Role, held.Op) {
		return false, nil
	}
	effect := *held
	if effect.Call == nil {
		first, err := ledger.Payload[entry.Decided](tx, effect.CallEntry)
		if err != nil {
			return false, err
		}
		effect.Call = first.Call
	}
	op := *w.known(effect.Op)
	if effect.Changes != "" {
		op.Effect = effect.Changes
	}
	t, err := convene(tx, w, &effect, &op)
	if err != nil {
		return false, err
	}
	if err := t.involve(p.Name); err != nil {
		return false, err
	}
	unspent := *t.People[p.Name].Link
	unspent.Usage = &grant.Usage{}
	unspent.Shared = map[string]value.Decimal{}
	return len(decision.RoleObjections(&t.Question, &unspent)) == 0, nil
}

// roleNames reports whether any permit of a role is about an operation.
func roleNames(w *World, role, op string) bool {
	return w.Config.Roles[role] != nil && slices.ContainsFunc(w.Config.Roles[role].Permits, func(permit *grant.Permit) bool {
		matches, _ := path.Match(permit.Op, op)
		return matches
	})
}

// concernKey names all that the answer of [Gate.ConcernsAsk] hangs on, to the minute.
type concernKey struct {
	request, person, role, config string
	minute                        int64
}

// keptConcerns bounds the answers that are kept.
const keptConcerns = 50_000

// ConcernsAsk is [Concerns] for a request in brief. Browsers ask every few seconds, so it
// reads the request's tree only where the person's role decides, and keeps that answer for a while.
func (g *Gate) ConcernsAsk(ctx context.Context, w *World, p people.Person, ask *ledger.Ask) (bool, error) {
	sure, mayBe := concernsInBrief(p, ask.Kind, ask.Issuer, ask.Reasons)
	if sure || !mayBe || !roleNames(w, p.Role, ask.Op) {
		return sure, nil
	}
	key := concernKey{ask.ID, p.Name, p.Role, w.Config.Version, g.ledger.Now().Unix() / 60}
	if concerns, kept := g.concerns.Get(key); kept {
		return concerns, nil
	}
	concerns, err := g.ConcernsID(ctx, w, p, ask.ID)
	if err != nil {
		return false, err
	}
	g.concerns.Add(key, concerns)
	return concerns, nil
}

// ConcernsID is [Concerns] for the request of an id. One that does not exist concerns nobody.
func (g *Gate) ConcernsID(ctx context.Context, w *World, p people.Person, id string) (concerns bool, err error) {
	err = g.ledger.Update(ctx, entry.TreeOf(id), func(tx *ledger.Tx) (err error) {
		if r := tx.Tree.Requests[id]; r != nil {
			concerns, err = Concerns(tx, w, p, r)
		}
		return err
	})
	return concerns, err
}
