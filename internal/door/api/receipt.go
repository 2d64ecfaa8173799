package api

import (
	"cmp"
	"slices"
	"time"

	"behest/internal/audit/report"
	"behest/internal/auth/access"
	"behest/internal/door/api/wire"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/receipt"
	"behest/internal/record/tree"
	"behest/internal/run"
)

// After a revocation has taken effect, its answer waits so long for sandboxes, connections and providers, or for compensations.
const evidenceTime, compensationTime = 3 * time.Second, 30 * time.Second

func (p *Parts) receiptRoutes() {
	route(p, "POST /runs/{run}/revoke", "revoke-grant", "Revoke a grant, or some of its permits, and give the receipt", p.revoke)
	route(p, "GET /runs/{run}/receipt", "get-receipt", "Give the receipt of a grant, or of one permit, as it now stands", func(c caller, in *struct {
		ByRun
		Permit string `query:"permit"`
	}) (receipt.Signed, error) {
		signed, _, err := p.receipt(c, in.Run, in.Permit)
		return signed, err
	})
}

func (p *Parts) revoke(c caller, in *struct {
	ByRun
	Body *wire.Revocation
}) (signed receipt.Signed, err error) {
	how, patience := optional(in.Body), evidenceTime
	grown, stop := p.Ledger.Watch(entry.TreeOf(in.Run))
	defer stop()
	if err = p.Coordinator.Revoke(c, c.Person, in.Run, run.Revocation{Permits: how.Permits, Compensate: how.Compensate, Note: how.Note.Note}); how.Compensate {
		patience = compensationTime
	}
	for over, more := time.After(patience), err == nil; more; {
		if signed, more, err = p.receipt(c, in.Run, how.Permits...); more && !p.Gate.Paused() {
			select {
			case <-grown:
				continue
			case <-over:
			}
		}
		break
	}
	return signed, err
}

// receipt gives the latest that covers any of the permits, or the whole grant. More means that it is about to change.
func (p *Parts) receipt(c caller, id string, permits ...string) (signed receipt.Signed, more bool, err error) {
	if len(permits) == 0 {
		permits = []string{""}
	}
	err = p.Ledger.UpdateRun(c, id, func(tx *ledger.Tx, run *tree.Run) error {
		// A node that is gone could not say that its connections have closed.
		p.Receipts.Review(tx)
		var latest *entry.Receipt
		for _, name := range permits {
			permit := run.Link.Grant.Find(name)
			who := access.Of(c.Person, run.Issuer)
			if permit != nil {
				who = access.OfPermit(c.Person, run.Issuer, permit.Owner)
			}
			if !c.action.Allows(who) {
				return problem.Forbidden.Errorf("only the issuer of %s, an owner, or with --permit that permit's owner may see its receipt", id)
			} else if permit == nil && name != "" {
				return problem.NotFound.Errorf("%s has no permit %q; `behest show %[1]s` lists them", id, name)
			}
			if r := report.ReceiptFor(tx.Tree, run, name); r != nil && (latest == nil || r.Number > latest.Number) {
				latest = r
			}
		}
		switch {
		case latest != nil:
			dying := func(f entry.Finding) bool {
				return f.Result == receipt.Open && (f.Path == receipt.Connections || f.Path == receipt.Sandboxes && latest.Permits == nil)
			}
			signed.Receipt = receipt.Of(latest)
			more = !latest.Retry.IsZero() && !tx.Now.Before(latest.Retry) || slices.ContainsFunc(latest.Findings, dying)
		case run.StopAs == tree.Revoked && run.End == nil:
			signed.Receipt, more = receipt.Unfinished(id, tx.Now), run.State() != tree.Waiting
		case run.End != nil:
			return problem.Conflict.Errorf("%s ended as %s, and is covered by the receipt that %s gets when it ends", id, run.State(), run.Chain()[0].ID)
		default:
			return problem.Conflict.Errorf("%s has not ended, so it has no receipt; `behest revoke` ends it", cmp.Or(permits[0], id))
		}
		return nil
	})
	if err == nil && signed.Number > 0 {
		signed.PublicKey = p.Ledger.PublicKey()
		signed.Note, err = p.Ledger.SignReceipt(value.Text(signed.Receipt))
	}
	return signed, more, err
}
