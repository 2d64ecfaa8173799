package eval

import (
	"context"
	"strconv"

	"behest/internal/auth/people"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Label is a person's judgement of an invocation. A later one replaces it.
type Label struct {
	Step    string `json:"step" doc:"The step's path, such as pay or orders[3].refund."`
	Attempt int    `json:"attempt,omitempty" minimum:"0" doc:"From 1. The default is the last."`
	Label   string `json:"label" enum:"right,wrong" doc:"Whether what the Act did with its input was right."`
	Note    string `json:"note,omitempty" maxLength:"10000"`
}

// Label records a label in the tree of a run that the person governs.
func (b *Store) Label(ctx context.Context, p people.Person, run string, l Label) (Invocation, error) {
	if l.Label != Right && l.Label != Wrong {
		return Invocation{}, problem.Usage.Errorf("a label is %s or %s", Right, Wrong)
	} else if err := b.catchUp(ctx); err != nil {
		return Invocation{}, err
	}
	found, err := b.find(p, `i.run = $3 AND step = $4 AND (attempt = $5 OR $5 = 0) ORDER BY attempt DESC`, run, l.Step, l.Attempt)
	if err != nil {
		return Invocation{}, err
	} else if len(found) == 0 {
		return Invocation{}, problem.NotFound.Errorf("%s has no such invocation at the step %q; `behest invocations --run %[1]s` lists those that can be labelled, "+
			"which leaves out a call, compute or pick that is written in place of a named Act", run, l.Step)
	}
	v := found[0]
	if v.Outcome == Running {
		return Invocation{}, problem.Conflict.Errorf("%s has not finished at the step %s; label it when it has", v.Act, v.Step)
	}
	v.Label, v.LabelledBy = l.Label, p.Name
	return v, b.Ledger.UpdateRun(ctx, run, func(tx *ledger.Tx, _ *tree.Run) error {
		tx.Append(entry.Subject{Kind: entry.StepLabelled, Run: run, Step: v.Step, Act: v.Act, Version: v.Version, By: p.Name, State: l.Label,
			Codes: []string{attemptCode + strconv.Itoa(v.Attempt)}}, &entry.Ended{Note: l.Note})
		return nil
	})
}
