package eval

import (
	"context"

	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/problem"
	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

func (s *Store) catchUp(ctx context.Context) error {
	return s.tables.CatchUp(ctx, func() index.Batch { return &batch{view: s.view, runs: map[string]index.Summary{}} })
}

// batch is a page of the feed, with the first run of each tree in which it starts an Act.
type batch struct {
	view    *ledger.View
	entries []*entry.Entry
	runs    map[string]index.Summary
}

func (b *batch) Add(e *entry.Entry, _ []byte) error {
	b.entries = append(b.entries, e)
	if _, known := b.runs[e.Tree]; known || !startsAct(e) {
		return nil
	}
	run, err := b.view.Run(entry.RunID(e.Tree))
	if err != nil && problem.Of(err) != problem.NotFound {
		return err
	}
	b.runs[e.Tree] = run
	return nil
}

func (b *batch) Save(tx *index.Tx) error {
	for _, e := range b.entries {
		if !startsAct(e) {
			update(tx, e)
			continue
		}
		// An eval's own invocations are left out.
		if run := b.runs[e.Tree]; run.Run == "" || run.Via == Via {
			continue
		}
		if err := insert(tx, e, b.runs[e.Tree].Issuer); err != nil {
			return err
		}
	}
	return nil
}

func startsAct(e *entry.Entry) bool { return e.Kind == entry.StepStarted && e.Act != "" }

func insert(tx *index.Tx, e *entry.Entry, issuer string) error {
	var earlier int
	_, err := store.One(tx, `SELECT count(*) FROM invocations WHERE run = $1 AND step = $2`, []any{e.Run, e.Step}, &earlier)
	if err != nil {
		return err
	}
	outcome := Running
	if e.Fault != "" {
		outcome = outcomeOf(e.Fault)
	}
	admitted := e.Fault == "" && e.State != tree.Judging
	tx.Exec(`INSERT INTO invocations (run, step, attempt, tree, seq, started_at, act, version, outcome, admitted, issuer)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`,
		e.Run, e.Step, earlier+1, e.Tree, e.Seq, store.Micros(e.At), e.Act, e.Version, outcome, admitted, issuer)
	return nil
}

// update keeps the invocations that have started true after an entry.
func update(tx *index.Tx, e *entry.Entry) {
	running := func(set string, args ...any) {
		query := `UPDATE invocations SET ` + set + ` WHERE run = $1 AND step = $2 AND outcome = '` + Running + `'`
		tx.Exec(query, append([]any{e.Run, e.Step}, args...)...)
	}
	switch e.Kind {
	case entry.StepAdmitted:
		running(`admitted = TRUE`)
	case entry.CallDenied:
		running(`denied = TRUE`)
	case entry.StepFaulted, entry.StepEnded:
		if e.Fault == act.Denial {
			running(`outcome = CASE WHEN denied THEN $3 ELSE $4 END`, Denied, Declined)
		} else {
			running(`outcome = $3, admitted = admitted AND $4`, outcomeOf(e.Fault), e.Fault != act.Refusal)
		}
	case entry.RunEnded:
		tx.Exec(`UPDATE invocations SET outcome = $1 WHERE run = $2 AND outcome = $3`, Stopped, e.Run, Running)
	case entry.StepLabelled:
		tx.Exec(`UPDATE invocations SET label = $1, label_by = $2 WHERE run = $3 AND step = $4 AND attempt = $5`,
			e.State, e.By, e.Run, e.Step, e.LabelledAttempt())
	case entry.TreeErased:
		tx.Exec(`UPDATE invocations SET erased = TRUE WHERE tree = $1`, e.Tree)
	}
}

// outcomeOf takes a kind of fault, or "" for none.
func outcomeOf(fault string) string {
	switch fault {
	case "":
		return Done
	case act.Refusal:
		return Refused
	case act.Denial:
		return Denied
	case act.Lapse:
		return Declined
	}
	return Failed
}
