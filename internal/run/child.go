package run

import (
	"context"

	"behest/internal/gate"
	"behest/internal/kernel/decision"
	"behest/internal/ledger"
	"behest/internal/load/task"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// maxDelegated bounds the live runs of a tree in which an agent may still delegate.
const maxDelegated = 100

// Spawn starts a child run, for a step, a call of an offered Act, or a delegating agent. Its calls must
// pass every grant above it, so it can be given any grant at all. An error leaves nothing recorded.
func (c *Coordinator) Spawn(tx *ledger.Tx, above *tree.Run, subject entry.Subject, issued *entry.Issued) (*tree.Run, error) {
	if err := tx.Tree.CanSpawn(above); err != nil {
		return nil, problem.Conflict.Errorf("%w", err)
	}
	tree.Inherit(issued, above)
	subject.Kind = entry.RunIssued
	subject.Run = entry.ID("run", tx.Tree.ID, len(tx.Tree.Runs))
	subject.By = above.Issuer
	tx.Append(subject, issued)
	if err := tx.Err(); err != nil {
		return nil, err
	}
	child := tx.Tree.Runs[subject.Run]
	gate.PassBytes(tx, above, child, issued.Grant.Input)
	c.gate.Wake(tx, child)
	return child, nil
}

// Delegate starts a child run for another agent, under a grant that an agent wrote. It gives the child's id.
func (c *Coordinator) Delegate(ctx context.Context, id string, terms map[string]any) (string, error) {
	set := c.upstreams.Current()
	var dir string
	var barred *decision.Reason
	err := c.ledger.UpdateRun(ctx, id, func(tx *ledger.Tx, run *tree.Run) error {
		dir = run.Dir
		var err error
		barred, err = c.gate.Barred(tx, set, run, "")
		return err
	})
	if err != nil {
		return "", err
	}
	if barred != nil {
		return "", problem.Conflict.Errorf("%s", barred.Message)
	}
	issued, err := task.Delegation(terms, dir, c.setting(ctx))
	if err != nil {
		return "", err
	}
	var child string
	err = c.ledger.UpdateRun(ctx, id, func(tx *ledger.Tx, run *tree.Run) error {
		if tx.Tree.Flooded != 0 {
			return problem.Conflict.Errorf("%s is suspended for a flood", id)
		}
		if len(tx.Tree.Live) > maxDelegated {
			return problem.Conflict.Errorf("%d delegated runs are under way; finish one first", maxDelegated)
		}
		if err := tx.Room(); err != nil {
			return err
		}
		if err := run.CheckDelegatedSources(issued.Grant); err != nil {
			return problem.Conflict.Errorf("%v", err)
		}
		issued.Offer = run.Offer
		spawned, err := c.Spawn(tx, run, entry.Subject{}, issued)
		if err != nil {
			return err
		}
		child = spawned.ID
		return nil
	})
	return child, err
}
