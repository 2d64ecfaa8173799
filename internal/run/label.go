package run

import (
	"context"

	"behest/internal/auth/people"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Label is a person's judgement of one attempt of an Act.
type Label struct {
	Step, Act, Version string
	Attempt            int
	// Verdict is right or wrong.
	Verdict, Note string
}

// Label records a judgement in a run's tree, where it changes nothing of the run. The caller has checked that the attempt exists.
func (c *Coordinator) Label(ctx context.Context, by people.Person, id string, l Label) error {
	subject := entry.Subject{
		Kind:    entry.StepLabelled,
		Run:     id,
		Step:    l.Step,
		Act:     l.Act,
		Version: l.Version,
		By:      by.Name,
		State:   l.Verdict,
		Codes:   []string{entry.AttemptCode(l.Attempt)},
	}
	return c.ledger.UpdateRun(ctx, id, func(tx *ledger.Tx, _ *tree.Run) error {
		tx.Append(subject, &entry.Ended{Note: l.Note})
		return nil
	})
}
