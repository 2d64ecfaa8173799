package index

import (
	"context"
	"fmt"
	"strings"
	"time"

	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// Effect is a call that the gate has decided. It holds only what entries hold in clear, so erasure leaves it as it is.
// An agent's call of an offered Act is not one: that is a child run, whose own calls are.
type Effect struct {
	ID, Tree, Run, Op, State, Issuer string
	// At and Entry are the time and the number of its first entry.
	At    time.Time
	Entry int64
}

// EffectFilter selects effects. An empty field selects all.
type EffectFilter struct {
	Op, State, Issuer string
	// Since is the earliest time that is selected, and Until the first that is not.
	Since, Until time.Time
	Limit        int
}

// StateAfter gives the state of a call after one of its entries, from what the entry holds in clear.
func StateAfter(before string, e *entry.Entry) string {
	// A call in doubt is held or denied only as a retry, which leaves the first send in doubt.
	retry := before == string(tree.EffectInDoubt)
	switch {
	case e.Kind == entry.CallDeferred, e.Kind == entry.CallHeld && !retry:
		return string(tree.RunWaiting)
	case e.Kind == entry.CallDenied && !retry:
		return string(tree.EffectDenied)
	case e.Kind == entry.CallIntent:
		return string(tree.EffectInFlight)
	case e.Kind == entry.CallDoubt:
		return string(tree.EffectInDoubt)
	case e.Kind == entry.CallDropped, e.Kind == entry.CallOutcome:
		return e.State
	}
	return before
}

// IndexEffects brings the list of effects up to date. Each query does so itself; calling this now and then keeps those quick.
func (r *Reader) IndexEffects(ctx context.Context) error {
	return r.effects.CatchUp(ctx, func() Batch { return effectBatch{} })
}

// Effects lists the effects that a filter selects, newest first, with all that was recorded before the call.
func (r *Reader) Effects(ctx context.Context, f EffectFilter) ([]Effect, error) {
	if err := r.IndexEffects(ctx); err != nil {
		return nil, err
	}
	var (
		all []Effect
		e   Effect
		at  int64
	)
	query, args := f.query()
	err := store.Each(r.db, query, args, []any{&e.ID, &e.Tree, &e.Run, &e.Op, &e.State, &e.Issuer, &at, &e.Entry}, func() error {
		e.At = time.UnixMicro(at).UTC()
		all = append(all, e)
		return nil
	})
	return all, err
}

// InDoubt counts the effects that are in doubt, as of the last [Reader.IndexEffects].
func (r *Reader) InDoubt() (count int64, err error) {
	_, err = store.One(r.db, `SELECT count(*) FROM effects WHERE state = 'in_doubt'`, nil, &count)
	return count, err
}

// query names only the columns that the filter tests, so that the database can use an index.
func (f EffectFilter) query() (string, []any) {
	conditions := []string{"TRUE"}
	var args []any
	where := func(given bool, comparison string, arg any) {
		if given {
			args = append(args, arg)
			conditions = append(conditions, fmt.Sprintf("%s $%d", comparison, len(args)))
		}
	}
	where(f.Op != "", "op =", f.Op)
	where(f.State != "", "state =", f.State)
	where(f.Issuer != "", "issuer =", f.Issuer)
	where(!f.Since.IsZero(), "at >=", microsUp(f.Since))
	where(!f.Until.IsZero(), "at <", microsUp(f.Until))
	query := `SELECT id, tree, run, op, state, issuer, at, entry FROM effects WHERE ` + strings.Join(conditions, " AND ") +
		` ORDER BY at DESC, tree DESC, entry DESC`
	if f.Limit > 0 {
		args = append(args, f.Limit)
		query += fmt.Sprintf(" LIMIT $%d", len(args))
	}
	return query, args
}

// microsUp rounds a bound up to the ledger's microseconds, which keeps each entry on its side of it.
func microsUp(t time.Time) int64 { return t.Add(time.Microsecond - 1).UnixMicro() }

// effectBatch holds, by effect, what a page of the feed says of it, so that each row is written once.
type effectBatch map[string]*effectChange

type effectChange struct {
	first entry.Entry
	// The page leaves the effect in state, or in stateFromDoubt if it was in doubt before the page.
	state, stateFromDoubt string
}

func (b effectBatch) Add(e *entry.Entry, _ []byte) error {
	if StateAfter("", e) == "" {
		return nil
	}
	change := b[e.Effect]
	if change == nil {
		change = &effectChange{first: *e, stateFromDoubt: string(tree.EffectInDoubt)}
		b[e.Effect] = change
	}
	change.state = StateAfter(change.state, e)
	change.stateFromDoubt = StateAfter(change.stateFromDoubt, e)
	return nil
}

func (b effectBatch) Save(tx *Tx) error {
	const upsert = `INSERT INTO effects (id, tree, run, op, state, issuer, at, entry)
		VALUES ($1, $2, $3, $4, $5, coalesce((SELECT issuer FROM runs WHERE runs.tree = $2), ''), $6, $7)
		ON CONFLICT (id) DO UPDATE SET state = CASE WHEN effects.state = 'in_doubt' THEN $8 ELSE $5 END`
	for id, change := range b {
		e := change.first
		// This reads the list of runs too, and so goes past the check that keeps a projection to its own tables.
		tx.inner.Exec(upsert, id, e.Tree, e.Run, e.Op, change.state, store.Micros(e.At), e.Seq, change.stateFromDoubt)
	}
	return nil
}
