package gate

import (
	"fmt"
	"time"

	"behest/internal/gate/facts"
	"behest/internal/kernel/decision"
	"behest/internal/kernel/operation"
	"behest/internal/kernel/origin"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// A change to a real folder is decided and recorded here, and carried out by run/folders, which has the files.
// Such a call is never held: what waits for a person stays with its files, under the run's one request of kind changes.

const (
	// folderTimeout is how long a change to a folder may take before it is in doubt.
	folderTimeout = time.Hour
	// changesLast is, in effect, for ever.
	changesLast = 100 * 365 * 24 * time.Hour
)

// FolderCall is a call of [operation.Apply] or [operation.Undo].
type FolderCall struct {
	Op        string
	Args      map[string]any
	Approvals []decision.Approval
}

// JudgeFolderCall decides a call, and records nothing.
func (g *Gate) JudgeFolderCall(tx *ledger.Tx, set *upstream.Set, run *tree.Run, c FolderCall) (*entry.Decided, error) {
	label := &origin.Label{Own: tx.Tree.Origins.Union(origin.Of(origin.External, tx.Tree.Seq+1))}
	call := &entry.Call{Args: c.Args, Origins: label, Approvals: c.Approvals}
	question, err := facts.Case(tx, set, tree.NewEffect(nextEffect(tx), run.ID, "", c.Op, call), operation.FolderSpec(c.Op))
	if err != nil {
		return nil, err
	}
	decided := question.Decide()
	decided.Call = call
	return decided, nil
}

// SubmitFolderCall decides a call, and records its intent or its denial. It gives the effect's id only if the call is
// allowed. Its caller then carries it out once tx is on disk, and calls [Gate.LandFolderCall].
func (g *Gate) SubmitFolderCall(tx *ledger.Tx, set *upstream.Set, run *tree.Run, c FolderCall) (string, decision.Decision, error) {
	if g.Paused() {
		return "", decision.Decision{}, ErrPaused
	}
	if err := tx.Room(); err != nil {
		return "", decision.Decision{}, err
	}
	if err := set.Confirm(tx); err != nil {
		return "", decision.Decision{}, err
	}
	decided, err := g.JudgeFolderCall(tx, set, run, c)
	if err != nil {
		return "", decision.Decision{}, err
	}
	if decided.Verdict != decision.Allow {
		g.RecordFolderDenial(tx, run, c.Op, decided)
		return "", decided.Decision, tx.Err()
	}
	subject := aboutFolderCall(tx, entry.CallIntent, run, c.Op, decided)
	decided.Deadline = tx.Now.Add(folderTimeout)
	tx.Append(subject, decided)
	return subject.Effect, decided.Decision, tx.Err()
}

// RecordFolderDenial records a decision that [Gate.JudgeFolderCall] has just made, if it denies.
func (g *Gate) RecordFolderDenial(tx *ledger.Tx, run *tree.Run, op string, decided *entry.Decided) {
	if decided.Verdict == decision.Deny {
		tx.Append(aboutFolderCall(tx, entry.CallDenied, run, op, decided), decided)
	}
}

func aboutFolderCall(tx *ledger.Tx, kind entry.Kind, run *tree.Run, op string, decided *entry.Decided) entry.Subject {
	subject := entry.Subject{Kind: kind, Run: run.ID, Effect: nextEffect(tx), Op: op, Codes: codes(decided.Reasons)}
	if approvals := decided.Call.Approvals; len(approvals) > 0 {
		subject.By = approvals[len(approvals)-1].By
	}
	return subject
}

// LandFolderCall records what came of a call, unless a person has settled it meanwhile.
func (g *Gate) LandFolderCall(tx *ledger.Tx, id string, result operation.Result) error {
	effect := tx.Tree.Effects[id]
	if effect == nil {
		return fmt.Errorf("the ledger has lost %s, which was carried out", id)
	}
	if effect.Intent == nil {
		return nil
	}
	subject := About(entry.CallOutcome, effect)
	subject.State = string(tree.EffectDone)
	if result.IsError {
		subject.State = string(tree.EffectFailed)
	}
	tx.Append(subject, &entry.Outcome{Result: result})
	g.above.Settled(tx)
	return tx.Err()
}

// AskAboutChanges opens the request for a run's held changes, in place of the one that was open, which may be nil.
func (g *Gate) AskAboutChanges(tx *ledger.Tx, run *tree.Run, open *tree.Request, changes *entry.Changes, reasons []decision.Reason) {
	subject := entry.Subject{Kind: entry.RequestOpened, Run: run.ID, Request: nextRequest(tx), State: string(entry.AskChanges)}
	subject.Op = operation.Apply
	if open != nil {
		changes.Replaces = open.ID
		subject.Codes = []string{entry.CodeReplaced}
		closed := AboutRequest(entry.RequestClosed, open, tree.RequestClosed)
		closed.Codes = subject.Codes
		tx.Append(closed, nil)
	}
	tx.Append(subject, &entry.Asked{Kind: entry.AskChanges, Lapses: tx.Now.Add(changesLast), Reasons: reasons, Changes: changes})
}
