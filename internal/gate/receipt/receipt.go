// Package receipt accounts for the end of a grant or a permit: it surveys each path by which the access could go
// on, probes the gate, and recalls the tokens that providers issued for the tree. What a receipt holds, and how a
// tree is surveyed, is in record/receipt. Start at [Keeper.Ending].
package receipt

import (
	"slices"
	"sync"

	"behest/internal/gate"
	"behest/internal/kernel/grant"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	record "behest/internal/record/receipt"
	"behest/internal/record/tree"
	"behest/internal/upstream"
)

// Parts is what a keeper needs.
type Parts struct {
	Ledger     *ledger.Ledger
	Gate       *gate.Gate
	Upstreams  *upstream.Registry
	Background *gate.Background
	Tokens     Tokens
	// Scrub removes known secrets from text.
	Scrub func(string) string
}

// Keeper records receipts, and revises each until nothing in it is open.
type Keeper struct {
	ledger     *ledger.Ledger
	gate       *gate.Gate
	upstreams  *upstream.Registry
	background *gate.Background
	tokens     Tokens
	scrub      func(string) string

	// recalling has a key for each tree whose tokens are being recalled.
	recalling sync.Map
	// closedTunnels has a key for each tunnel of this node that has closed, until that is on record.
	closedTunnels sync.Map
}

// New makes a keeper.
func New(parts Parts) *Keeper {
	return &Keeper{
		ledger:     parts.Ledger,
		gate:       parts.Gate,
		upstreams:  parts.Upstreams,
		background: parts.Background,
		tokens:     parts.Tokens,
		scrub:      parts.Scrub,
	}
}

// Ending notes what waits in a run that is about to end. What it returns records the receipt, and is to be
// called once the run has ended. A tree's first run gets a receipt, and so does any that is revoked.
func (k *Keeper) Ending(tx *ledger.Tx, run *tree.Run, state tree.RunState, by string) (ended func()) {
	if run.Above != nil && state != tree.RunRevoked {
		return func() {}
	}
	cause := string(state)
	switch {
	case state == tree.RunDone:
		cause = string(grant.Completed)
	case state == tree.RunRevoked && by == "" && run.Stopping == nil:
		cause = "abandoned"
	}
	s := survey(tx, run, nil, cause, by)
	s.Waiting()
	return func() { k.complete(tx, s, run.Link.Grant.Permits) }
}

// PermitsEnded records the receipt of permits that have just been revoked or completed, and ends the waiting calls that this denies.
func (k *Keeper) PermitsEnded(tx *ledger.Tx, run *tree.Run, permits []*grant.Permit, by string) error {
	var names []string
	for _, p := range permits {
		names = append(names, p.Name)
	}
	s := survey(tx, run, names, string(run.Link.State(permits[0], tx.Now)), by)
	if err := k.gate.DenyWaiting(tx, k.upstreams.Latest(), s); err != nil {
		return err
	}
	k.complete(tx, s, permits)
	return nil
}

func survey(tx *ledger.Tx, run *tree.Run, permits []string, cause, by string) *record.Survey {
	r := &entry.Receipt{Number: len(tx.Tree.Receipts) + 1, Run: run.ID, Permits: permits, Cause: cause, By: by, At: tx.Now}
	return &record.Survey{Tree: tx.Tree, Run: run, Now: tx.Now, Receipt: r}
}

// complete records a receipt with all that can be learnt without reaching anything.
func (k *Keeper) complete(tx *ledger.Tx, s *record.Survey, permits []*grant.Permit) {
	if tx.Err() != nil {
		return
	}
	set := k.upstreams.Latest()
	s.Remaining()
	s.Results()
	k.noteConnections(tx, set, s)
	probe(tx, set, s, permits)
	k.noteTokens(tx, s)
	for _, name := range (&grant.Grant{Permits: permits}).Connectors() {
		noteShared(set, s, name)
		noteOthers(tx, s, name)
	}
	noteSiblings(s, permits)
	k.file(tx, s.Receipt)
}

func (k *Keeper) file(tx *ledger.Tx, r *entry.Receipt) {
	tx.Append(entry.Subject{Kind: entry.GrantReceipt, Run: r.Run, State: r.Cause, Codes: record.Codes(r)}, r)
	if isDue(r, tx.Now) {
		k.recallSoon(tx)
	}
}

// Review revises the receipts that have a call, a connection or a process open, after one has come to an end.
func (k *Keeper) Review(tx *ledger.Tx) {
	for _, r := range tx.Tree.Receipts {
		s := &record.Survey{Tree: tx.Tree, Run: tx.Tree.Runs[r.Run], Now: tx.Now, Receipt: record.Draft(r)}
		changed := s.Review(func() []*tree.Effect { return k.connections(tx) })
		if changed {
			// A call that was in flight may have had a token issued since.
			k.noteTokens(tx, s)
			k.file(tx, s.Receipt)
		}
	}
}

// noteShared notes what becomes of a connector's credential, where no token of the tree's own is being recalled.
func noteShared(set *upstream.Set, s *record.Survey, name string) {
	note := func(result, format string, args ...any) { s.Note(record.Provider, name, result, "", format, args...) }
	c := set.Config.Connectors[name]
	switch shared := set.Shared[name]; {
	case c == nil:
		note(record.NotChecked, "%s is no longer a connector", name)
	case c.MCP == nil && c.HTTP == nil && c.Model == nil:
	case c.PerGrant && s.Run.Above != nil:
		note(record.Open, "a credential for %s is shared with the rest of the tree, so it was left alone and is still valid", name)
	case c.PerGrant:
		if !hasTokenFor(s.Receipt, name) {
			note(record.None, "%s holds no credential for it", name)
		}
	case shared != nil:
		note(record.Open, "%s uses %s, which other grants share, so it was left alone and is still valid", name, record.Some(shared, " and "))
	default:
		note(record.NotChecked, "the vault has no credential for %s; whatever its settings or its process hold is untouched", name)
	}
}

// noteOthers notes some of the other runs that have permits on a connector.
func noteOthers(tx *ledger.Tx, s *record.Survey, connector string) {
	trees, _ := ledger.Reaching(tx, connector, 7) // An error fails the transaction.
	var runs []string
	for _, id := range trees {
		if id != tx.Tree.ID {
			runs = append(runs, entry.RunID(id))
		}
	}
	if runs != nil {
		s.Note(record.OtherGrants, connector, record.Open, "", "other runs have permits on %s: %s", connector, record.Some(runs, ", "))
	}
}

// noteSiblings notes what else in the tree permits the same operations.
func noteSiblings(s *record.Survey, ended []*grant.Permit) {
	if s.Receipt.Permits == nil {
		if s.Run.Above != nil {
			s.Note(record.OtherGrants, s.Run.Parent, record.Open, "", "%s, which started it, keeps its grant", s.Run.Parent)
		}
		return
	}
	for _, p := range s.Run.Link.Grant.Permits {
		overlaps := func(op string) bool {
			return slices.ContainsFunc(ended, func(gone *grant.Permit) bool { return slices.Contains(gone.Ops, op) })
		}
		if i := slices.IndexFunc(p.Ops, overlaps); i >= 0 && !s.Run.Link.State(p, s.Now).Final() {
			s.Note(record.OtherGrants, p.Name, record.Open, p.Ops[i], "this run's permit %s also covers %s", p.Name, p.Ops[i])
		}
	}
}
