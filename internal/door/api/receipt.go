package api

import (
	"time"

	"behest/internal/door/api/wire"
	"behest/internal/record/entry"
	"behest/internal/record/receipt"
	"behest/internal/run"
)

// evidenceTime is how long the answer to a revocation waits for sandboxes, connections and providers.
const evidenceTime = 3 * time.Second

func (p *Parts) receiptRoutes() {
	route(p, "POST /runs/{run}/revoke", "revoke-grant", "Revoke a grant, or some of its permits, and give the receipt", p.revoke)
	route(p, "GET /runs/{run}/receipt", "get-receipt", "Give the receipt of a grant, or of one permit, as it now stands", p.receipt)
}

// revoke takes effect at once, and then waits a while for a receipt that is no longer about to change.
func (p *Parts) revoke(c caller, in *runAndBody[*wire.Revocation]) (receipt.Signed, error) {
	how := optional(in.Body)
	grown, stop := p.Ledger.Watch(entry.TreeOf(in.Run))
	defer stop()
	revocation := run.Revocation{Permits: how.Permits, Compensate: how.Compensate, Note: how.Note.Note}
	if err := p.Coordinator.Revoke(c, c.Person, in.Run, revocation); err != nil {
		return receipt.Signed{}, err
	}
	patience := evidenceTime
	if how.Compensate {
		patience = compensationTime
	}
	timeout := time.After(patience)
	for {
		latest, err := p.Receipts.Latest(c, c.Person, c.action, in.Run, how.Permits)
		if err != nil {
			return receipt.Signed{}, err
		}
		if !latest.Changing || p.Gate.Paused() {
			return latest.Signed, nil
		}
		select {
		case <-grown:
		case <-timeout:
			return latest.Signed, nil
		}
	}
}

type receiptQuery struct {
	ByRun
	Permit string `query:"permit"`
}

func (p *Parts) receipt(c caller, in *receiptQuery) (receipt.Signed, error) {
	var permits []string
	if in.Permit != "" {
		permits = []string{in.Permit}
	}
	latest, err := p.Receipts.Latest(c, c.Person, c.action, in.Run, permits)
	return latest.Signed, err
}
