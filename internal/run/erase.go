package run

import (
	"context"
	"errors"
	"fmt"

	"behest/internal/auth/access"
	"behest/internal/auth/people"
	"behest/internal/gate/receipt"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

// Erase destroys the payloads, the memory and the credentials of a tree that has ended. It may be repeated.
func (c *Coordinator) Erase(ctx context.Context, by people.Person, id string) error {
	if root := entry.RunID(entry.TreeOf(id)); id != root {
		return problem.Usage.Errorf("a tree is erased whole; erase %s", root)
	}
	return c.erase(ctx, entry.TreeOf(id), by.Name, func(tx *ledger.Tx) error {
		run := tx.Tree.Runs[id]
		if err := access.MayGovern(by, run.Issuer, id); err != nil {
			return err
		}
		switch doubt := tx.Tree.UnsettledWrite(run); {
		case run.End == nil:
			return problem.Conflict.Errorf("%s is %s; end it first, as with `behest revoke %[1]s`", id, run.State())
		case len(tx.Tree.Unsettled) > 0:
			return problem.Conflict.Errorf("%s is still in flight; wait for its outcome", tree.InOrder(tx.Tree.Unsettled)[0].ID)
		case len(tx.Tree.HeldChanges()) > 0:
			return problem.Conflict.Errorf("%s has changes that wait; `behest apply %[1]s` takes them, and `behest deny %s` drops them",
				id, tx.Tree.HeldChanges()[0].ID)
		case len(tx.Tree.Notices) > 0:
			return problem.Conflict.Errorf("an owner has yet to answer %s, a notice about this run", tree.InOrder(tx.Tree.Notices)[0].ID)
		case doubt != nil:
			return problem.Conflict.Errorf("%s of %s is in doubt, and its record is needed; "+
				"find out, then run `behest settle %[1]s happened|not-happened`",
				doubt.ID, doubt.Op)
		}
		if heard := c.gate.StillHeard(tx); heard != nil {
			return problem.Conflict.Errorf("the upstream of %s may still answer, for up to ten minutes past its timeout; erase the run after that",
				heard.ID)
		}
		return nil
	})
}

// eraseIfDue erases a tree whose `retain` has run out.
func (c *Coordinator) eraseIfDue(ctx context.Context, id string) error {
	return c.erase(ctx, id, "", func(tx *ledger.Tx) error {
		if at := tx.Tree.EraseAt(); at.IsZero() || tx.Now.Before(at) || c.gate.StillHeard(tx) != nil {
			return ledger.ErrKept
		}
		return nil
	})
}

// erase erases a tree, and first the evals that copied from it, if may gives no error before and after its tokens are recalled.
func (c *Coordinator) erase(ctx context.Context, id, by string, may func(*ledger.Tx) error) error {
	if c.folders.Busy(ctx, entry.RunID(id)) {
		return c.refuseWhileBusy(ctx, id, by, may)
	}
	var tokens []receipt.Token
	var copies []string
	err := c.ledger.Update(ctx, id, func(tx *ledger.Tx) error {
		if err := may(tx); err != nil {
			return err
		}
		var err error
		tokens, err = c.receipts.Tokens(tx)
		if err != nil {
			return err
		}
		copies, err = tx.Copies()
		return err
	})
	if errors.Is(err, ledger.ErrKept) {
		return nil
	}
	if err != nil && !errors.Is(err, ledger.ErrErased) {
		return err
	}
	for _, eval := range copies {
		if err := c.eraseCopy(ctx, eval, by); err != nil {
			return err
		}
	}
	unrevoked := c.receipts.RecallAll(ctx, id, tokens)
	values, err := c.forgetMemory(ctx, id, may)
	if errors.Is(err, ledger.ErrKept) {
		return nil
	}
	if err != nil && !errors.Is(err, ledger.ErrErased) {
		return err
	}
	err = c.ledger.Erase(ctx, id, by, func(tx *ledger.Tx) ([]string, error) {
		if err := may(tx); err != nil {
			return nil, err
		}
		if err := uncopied(tx); err != nil {
			return nil, err
		}
		return c.forget(tx, values, unrevoked)
	})
	if err != nil {
		return err
	}
	return c.folders.ForgetIfErased(entry.RunID(id))
}

// forgetMemory deletes what a tree put in memory, in batches, and counts the values. They are not under the tree's
// key, so they go before it does.
func (c *Coordinator) forgetMemory(ctx context.Context, id string, may func(*ledger.Tx) error) (int, error) {
	total := 0
	for more := true; more; {
		var values int
		err := c.ledger.Update(ctx, id, func(tx *ledger.Tx) (err error) {
			if err := may(tx); err != nil {
				return err
			}
			values, more, err = c.host.Forget(tx.Tx, entry.RunID(id))
			return err
		})
		if err != nil {
			return total, err
		}
		total += values
	}
	return total, nil
}

// forget deletes a tree's tokens, and gives the codes of its erasure's entry. Values counts those that have left its memory.
func (c *Coordinator) forget(tx *ledger.Tx, values, unrevoked int) ([]string, error) {
	// A failed run may have been resumed, and have ended again, since its memory was deleted.
	late, more, err := c.host.Forget(tx.Tx, entry.RunID(tx.Tree.ID))
	if err != nil {
		return nil, err
	}
	if more {
		return nil, problem.Conflict.Errorf("%s has just written to memory; try again", entry.RunID(tx.Tree.ID))
	}
	values += late
	tokens, err := c.receipts.ForgetAll(tx)
	if err != nil {
		return nil, err
	}
	notCovered := "not_covered=backups,exports,upstreams,copies,entries,logs"
	if tx.Shared() {
		notCovered += ",postgres,nodes"
	}
	return []string{fmt.Sprint("memory=", values), fmt.Sprint("credentials=", tokens), fmt.Sprint("unrevoked=", unrevoked), notCovered}, nil
}

// refuseWhileBusy keeps a tree whose sandbox may have changes that no request has yet. The clock's erasure comes again.
func (c *Coordinator) refuseWhileBusy(ctx context.Context, id, by string, may func(*ledger.Tx) error) error {
	if by == "" {
		return nil
	}
	if err := c.ledger.Update(ctx, id, may); err != nil {
		return err
	}
	return problem.Conflict.Errorf("a process of %s may still be changing its folders; try again once it has ended", entry.RunID(id))
}
