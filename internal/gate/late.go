package gate

import (
	"fmt"
	"log/slog"

	"behest/internal/gate/limit"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
	"behest/internal/upstream"
)

// Seen is the one answer to a notice.
const Seen = "seen"

const codeLate decision.Code = "late_success"

// NoticeLasts is how long a notice waits for an owner. The task that it is about has no say in that.
const NoticeLasts = 31 * value.Day

// recordLate records the outcome of a send whose call has been settled without it. A success that the
// record does not account for is charged, whatever limit that passes, and the owners are told.
func (f *flight) recordLate(tx *ledger.Tx, set *upstream.Set, outcome *entry.Outcome) error {
	effect := tx.Tree.Effects[f.effect.ID]
	var news string
	if !outcome.Result.IsError {
		news, outcome.Recharged = f.unaccounted(effect)
	}
	tx.Append(About(entry.CallLate, effect), outcome)
	f.gate.Wake(tx, tx.Tree.Runs[effect.Run])
	if news == "" {
		return nil
	}
	if err := RechargeRoles(tx, set, effect, outcome); err != nil {
		return err
	}
	return f.gate.tellOwners(tx, set, effect, news)
}

// unaccounted says what is news about a late success, if anything is, and gives what it has yet to be charged.
func (f *flight) unaccounted(effect *tree.Effect) (news string, unpaid *entry.Charged) {
	if i := tree.IndexOfCharge(effect.Voided, f.effect.IntentEntry); i >= 0 {
		news = "did happen: its upstream answered after the call was recorded as not having happened. It has been charged again"
		return news, Returned(effect, i)
	}
	if !effect.Acknowledged || !f.counts() {
		return "", nil
	}
	if effect.Unacknowledged == 0 {
		return "happened twice: its upstream has now answered two sends of it. It has been charged again", new(f.effect.Latest().Charged)
	}
	return "happened twice: its upstream has now answered both the call and its retry. Each was charged", nil
}

// RechargeRoles charges roles their share of a late outcome that has just been recorded.
func RechargeRoles(tx *ledger.Tx, set *upstream.Set, effect *tree.Effect, outcome *entry.Outcome) error {
	if outcome.Recharged == nil {
		return nil
	}
	return limit.ChargeSend(tx, set.Config.Roles, effect.ID, tree.Charge{Charged: *outcome.Recharged, Entry: tx.Tree.Seq, Afresh: true})
}

// Returned gives what was really given back of one of an effect's voided sends.
func Returned(effect *tree.Effect, i int) *entry.Charged {
	returned := effect.Voided[i]
	if effect.RolesKeep {
		returned = returned.OnGrants()
	}
	return &returned.Charged
}

// tellOwners opens a notice about a call that succeeded late.
func (g *Gate) tellOwners(tx *ledger.Tx, set *upstream.Set, effect *tree.Effect, news string) error {
	const question = "%s succeeded late. Check in that system whether anything is to be undone. `behest why %s` has its history."
	tx.After(func() { slog.Warn("a call succeeded late", "effect", effect.ID, "op", effect.Op) })
	reason := decision.Reason{Code: codeLate, AnswerWithin: NoticeLasts, Message: fmt.Sprintf("%s (%s) %s", effect.Op, effect.ID, news)}
	_, err := g.Open(tx, set, entry.Subject{Run: effect.Run, Op: effect.Op}, &entry.Asked{
		Kind:     entry.AskNotice,
		Reasons:  []decision.Reason{reason},
		Choices:  []string{Seen},
		Question: fmt.Sprintf(question, effect.Op, effect.ID),
	})
	return err
}

// StillHeard finds a settled write for which some node may yet hear a success that would have to be charged or told.
func (g *Gate) StillHeard(tx *ledger.Tx) *tree.Effect {
	for _, effect := range tree.InOrder(tx.Tree.Effects) {
		if effect.Changes == operation.Read || len(effect.Voided) == 0 && effect.Sends < 2 {
			continue
		}
		if g.flights.listensFor(effect.ID) {
			return effect
		}
		if !tx.Now.Before(effect.Doubted.Add(lateGrace)) {
			continue
		}
		if node := holder(tx, effect); node != store.Self && node != store.Gone {
			return effect
		}
	}
	return nil
}
