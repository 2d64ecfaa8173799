package receipt

import (
	"cmp"
	"context"
	"slices"

	"behest/internal/auth/access"
	"behest/internal/auth/people"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	record "behest/internal/record/receipt"
	"behest/internal/record/tree"
)

// wholeGrant stands where a permit's name would, for a receipt of the whole grant.
const wholeGrant = ""

// Latest is a receipt as it now stands. One of a run that still compensates has no number and no signature.
type Latest struct {
	record.Signed
	// Changing means that a revision is to be expected soon.
	Changing bool
}

// Latest gives the newest receipt that covers any of the permits or, with none, the whole grant.
// The person must be allowed the action for each permit.
func (k *Keeper) Latest(ctx context.Context, by people.Person, action access.Action, id string, permits []string) (Latest, error) {
	if len(permits) == 0 {
		permits = []string{wholeGrant}
	}
	var latest Latest
	err := k.ledger.UpdateRun(ctx, id, func(tx *ledger.Tx, run *tree.Run) error {
		// A node that is gone could not say that its connections have closed.
		k.Review(tx)
		for _, name := range permits {
			if err := maySee(by, action, run, name); err != nil {
				return err
			}
		}
		var err error
		latest, err = findLatest(tx, run, permits)
		return err
	})
	if err != nil {
		return Latest{}, err
	}
	if latest.Number == 0 {
		return latest, nil
	}
	latest.PublicKey = k.ledger.PublicKey()
	latest.Note, err = k.ledger.SignReceipt(value.Text(latest.Receipt))
	return latest, err
}

// maySee tells only those who may see the whole run that it lacks a permit.
func maySee(by people.Person, action access.Action, run *tree.Run, name string) error {
	permit := run.Link.Grant.Find(name)
	who := access.Of(by, run.Issuer)
	if permit != nil {
		who = access.OfPermit(by, run.Issuer, permit.Owner)
	}
	if !action.Allows(who) {
		return problem.Forbidden.Errorf("only the issuer of %s, an owner, or with --permit that permit's owner may see its receipt", run.ID)
	}
	if permit == nil && name != wholeGrant {
		return problem.NotFound.Errorf("%s has no permit %q; `behest show %[1]s` lists them", run.ID, name)
	}
	return nil
}

func findLatest(tx *ledger.Tx, run *tree.Run, permits []string) (Latest, error) {
	var newest *entry.Receipt
	for _, name := range permits {
		r := record.Covering(tx.Tree, run, name)
		if r != nil && (newest == nil || r.Number > newest.Number) {
			newest = r
		}
	}
	switch {
	case newest != nil:
		return Latest{Signed: record.Signed{Receipt: record.Of(newest)}, Changing: isDue(newest, tx.Now) || isClosing(newest)}, nil
	case run.End != nil:
		return Latest{}, problem.Conflict.Errorf("%s ended as %s, and is covered by the receipt that %s gets when it ends",
			run.ID, run.State(), run.Chain()[0].ID)
	case run.StopAs == tree.RunRevoked:
		return Latest{Signed: record.Signed{Receipt: record.Unfinished(run.ID, tx.Now)}, Changing: run.State() != tree.RunWaiting}, nil
	}
	return Latest{}, problem.Conflict.Errorf("%s has not ended, so it has no receipt; `behest revoke` ends it", cmp.Or(permits[0], run.ID))
}

// isClosing reports whether a receipt finds something open that Behest is closing: a connection or, with a whole grant, a sandbox.
func isClosing(r *entry.Receipt) bool {
	return slices.ContainsFunc(r.Findings, func(f entry.Finding) bool {
		return f.Result == record.Open && (f.Path == record.Connections || f.Path == record.Sandboxes && r.Permits == nil)
	})
}
