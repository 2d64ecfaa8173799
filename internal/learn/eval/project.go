package eval

import (
	"context"
	"strconv"
	"strings"

	"behest/internal/record/act"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// attemptCode begins the code by which a label names its attempt.
const attemptCode = "attempt="

func (b *Store) catchUp(ctx context.Context) error {
	return b.Ledger.Project(ctx, "invocations", project)
}

// project keeps the table of invocations true after an entry. An eval's own are left out.
func project(tx *store.Tx, e *entry.Entry) error {
	running := func(set string, args ...any) {
		tx.Exec(`UPDATE invocations SET `+set+` WHERE run = $1 AND step = $2 AND outcome = '`+Running+`'`, append([]any{e.Run, e.Step}, args...)...)
	}
	switch e.Kind {
	case entry.StepStarted:
		if e.Act == "" {
			return nil
		}
		outcome := Running
		if e.Fault != "" {
			outcome = outcomeOf(e.Fault)
		}
		var earlier int
		if _, err := store.One(tx, `SELECT count(*) FROM invocations WHERE run = $1 AND step = $2`, []any{e.Run, e.Step}, &earlier); err != nil {
			return err
		}
		if ordinary, err := store.One(tx, `SELECT id FROM runs WHERE tree = $1 AND via <> $2`, []any{e.Tree, Via}, new(string)); !ordinary {
			return err
		}
		tx.Exec(`INSERT INTO invocations (run, step, attempt, tree, seq, started_at, act, version, outcome, admitted) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
			e.Run, e.Step, earlier+1, e.Tree, e.Seq, store.Micros(e.At), e.Act, e.Version, outcome, e.Fault == "" && e.State != tree.Judging)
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
		attempt, _ := strconv.Atoi(strings.TrimPrefix(strings.Join(e.Codes, ""), attemptCode))
		tx.Exec(`UPDATE invocations SET label = $1, label_by = $2 WHERE run = $3 AND step = $4 AND attempt = $5`, e.State, e.By, e.Run, e.Step, attempt)
	}
	return nil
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
