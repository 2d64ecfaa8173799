package gate

import (
	"slices"

	"behest/internal/kernel/decision"
	"behest/internal/kernel/grant"
	"behest/internal/kernel/value"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/receipt"
	"behest/internal/record/tree"
)

// End ends a run, and any below it. Their requests die; a call in flight still has its outcome recorded.
// A tree's first run gets a receipt, and so does any that is revoked.
func (g *Gate) End(tx *ledger.Tx, run *tree.Run, state, by string, ended *entry.Ended) {
	if run.Above != nil && state != tree.Revoked {
		g.end(tx, run, state, by, ended)
		return
	}
	cause := state
	if state == tree.Done {
		cause = string(grant.Completed)
	} else if state == tree.Revoked && by == "" && run.Stopping == nil {
		cause = "abandoned"
	}
	s := survey(tx, run, nil, cause, by)
	s.Waiting()
	g.end(tx, run, state, by, ended)
	g.account(tx, s, run.Link.Grant.Permits)
}

func (g *Gate) end(tx *ledger.Tx, run *tree.Run, state, by string, ended *entry.Ended) {
	for _, child := range tree.InOrder(tx.Tree.Live) {
		if child.Above == run {
			g.end(tx, child, map[bool]string{true: tree.Revoked, false: tree.Cancelled}[state == tree.Revoked], by, &entry.Ended{Note: run.ID + " has ended"})
		}
	}
	for _, r := range tree.InOrder(tx.Tree.Open) {
		if r.Run == run.ID {
			g.Drop(tx, r)
		}
	}
	for _, effect := range tree.InOrder(tx.Tree.Unsettled) {
		if effect.Run == run.ID && effect.State == tree.InDoubt {
			g.abandon(tx, effect)
		}
	}
	dropDeferred(tx, run)
	tx.Append(entry.Subject{Kind: entry.RunEnded, Run: run.ID, By: by, State: state}, ended)
	if run.Above != nil {
		g.wake(tx, run.Above)
	}
}

// Account gives the receipt of permits that have just been revoked or completed, and drops the held calls that they now deny.
func (g *Gate) Account(tx *ledger.Tx, run *tree.Run, permits []*grant.Permit, by string) error {
	var names []string
	for _, p := range permits {
		names = append(names, p.Name)
	}
	s, w := survey(tx, run, names, string(run.Link.State(permits[0], tx.Now)), by), g.latest.Load()
	for _, r := range tree.InOrder(tx.Tree.Open) {
		if r.Effect == nil || r.Effect.State != tree.Waiting || !tx.Tree.Runs[r.Run].Within(run) {
			continue
		}
		t, err := convene(tx, w, r.Effect, w.known(r.Effect.Op))
		if err != nil {
			return err
		}
		if reason, barred := ending(t.decide(), run, names); barred {
			s.Dropped(r)
			tx.Append(aboutRequest(entry.RequestClosed, r, tree.Closed), nil)
			drop(tx, r.Effect, tree.Denied, reason)
			g.wake(tx, tx.Tree.Runs[r.Run])
		}
	}
	if err := g.dropBarred(tx, w, s); err != nil {
		return err
	}
	g.account(tx, s, permits)
	return nil
}

// ending finds the reason for which a decision denies a call because a run, or one of its named permits, is over.
func ending(decided *entry.Decided, run *tree.Run, permits []string) (decision.Reason, bool) {
	return endingAmong(decided.Reasons, run, permits)
}

func endingAmong(reasons []decision.Reason, run *tree.Run, permits []string) (decision.Reason, bool) {
	for _, r := range reasons {
		if r.Denies && r.Link == run.ID && (r.Code == decision.CodeRevoked || r.Code == decision.CodeEnded) && (permits == nil || slices.Contains(permits, r.Name)) {
			return r, true
		}
	}
	return decision.Reason{}, false
}

func survey(tx *ledger.Tx, run *tree.Run, permits []string, cause, by string) *receipt.Survey {
	return &receipt.Survey{Tree: tx.Tree, Run: run, Now: tx.Now,
		Receipt: &entry.Receipt{Number: len(tx.Tree.Receipts) + 1, Run: run.ID, Permits: permits, Cause: cause, By: by, At: tx.Now}}
}

// account records a receipt with all that can be learnt without reaching anything.
func (g *Gate) account(tx *ledger.Tx, s *receipt.Survey, permits []*grant.Permit) {
	if tx.Err() != nil {
		return
	}
	w := g.latest.Load()
	s.Remaining()
	s.Results()
	g.noteConnections(tx, w, s)
	probe(tx, w, s, permits)
	g.noteLoans(tx, s)
	for _, name := range (&grant.Grant{Permits: permits}).Connectors() {
		w.noteShared(s, name)
		noteOthers(tx, s, name)
	}
	noteSiblings(s, permits)
	g.file(tx, s.Receipt)
}

func (g *Gate) file(tx *ledger.Tx, r *entry.Receipt) {
	tx.Append(entry.Subject{Kind: entry.GrantReceipt, Run: r.Run, State: r.Cause, Codes: receipt.Codes(r)}, r)
	if !r.Retry.IsZero() && !tx.Now.Before(r.Retry) {
		g.recallSoon(tx)
	}
}

// Review revises the receipts that have a call, a connection or a process open, after one has come to an end.
func (g *Gate) Review(tx *ledger.Tx) {
	for _, r := range tx.Tree.Receipts {
		s := &receipt.Survey{Tree: tx.Tree, Run: tx.Tree.Runs[r.Run], Now: tx.Now, Receipt: receipt.Draft(r)}
		if s.Review(func() []*tree.Effect { return g.connections(tx) }) {
			// A call that was in flight may have had a credential issued since.
			g.noteLoans(tx, s)
			g.file(tx, s.Receipt)
		}
	}
}

func (w *World) noteShared(s *receipt.Survey, name string) {
	switch c, shared := w.Config.Connectors[name], w.Shared[name]; {
	case c == nil:
		s.Note(receipt.Provider, name, receipt.NotChecked, "", "%s is no longer a connector", name)
	case c.MCP == nil && c.HTTP == nil && c.Model == nil:
	case c.PerGrant && s.Run.Above != nil:
		s.Note(receipt.Provider, name, receipt.Open, "", "a credential for %s is shared with the rest of the tree, so it was left alone and is still valid", name)
	case c.PerGrant:
		if !slices.ContainsFunc(s.Receipt.Findings, func(f entry.Finding) bool {
			return f.Path == receipt.Cached && f.About != "" && loanConnector(f.About) == name
		}) {
			s.Note(receipt.Provider, name, receipt.None, "", "%s holds no credential for it", name)
		}
	case shared != nil:
		s.Note(receipt.Provider, name, receipt.Open, "", "%s uses %s, which other grants share, so it was left alone and is still valid", name, receipt.Some(shared, " and "))
	default:
		s.Note(receipt.Provider, name, receipt.NotChecked, "", "the vault has no credential for %s; whatever its settings or its process hold is untouched", name)
	}
}

func noteOthers(tx *ledger.Tx, s *receipt.Survey, connector string) {
	trees, _ := ledger.Reaching(tx, connector, 7) // An error fails the transaction.
	var runs []string
	for _, id := range trees {
		if id != tx.Tree.ID {
			runs = append(runs, entry.RunID(id))
		}
	}
	if runs != nil {
		s.Note(receipt.OtherGrants, connector, receipt.Open, "", "other runs have permits on %s: %s", connector, receipt.Some(runs, ", "))
	}
}

// noteSiblings notes what else in the tree permits the same operations.
func noteSiblings(s *receipt.Survey, ended []*grant.Permit) {
	if s.Receipt.Permits == nil {
		if s.Run.Above != nil {
			s.Note(receipt.OtherGrants, s.Run.Parent, receipt.Open, "", "%s, which started it, keeps its grant", s.Run.Parent)
		}
		return
	}
	for _, p := range s.Run.Link.Grant.Permits {
		overlaps := func(op string) bool {
			return slices.ContainsFunc(ended, func(gone *grant.Permit) bool { return slices.Contains(gone.Ops, op) })
		}
		if i := slices.IndexFunc(p.Ops, overlaps); i >= 0 && !s.Run.Link.State(p, s.Now).Final() {
			s.Note(receipt.OtherGrants, p.Name, receipt.Open, p.Ops[i], "this run's permit %s also covers %s", p.Name, p.Ops[i])
		}
	}
}

// Abandon revokes those of a run and the runs above it that have lain dormant too long, so that no late timer leaves one renewable.
func (g *Gate) Abandon(tx *ledger.Tx, run *tree.Run) {
	for ; run != nil; run = run.Above {
		if tx.Now.Sub(run.Link.Since) < run.Abandon {
			continue
		}
		if at := run.AbandonAt(); !at.IsZero() && !tx.Now.Before(at) {
			g.End(tx, run, tree.Revoked, "", &entry.Ended{Note: "abandoned: no permit was usable for " + value.FormatDuration(run.Abandon)})
		}
	}
}
