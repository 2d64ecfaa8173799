package drill

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"

	"behest/internal/audit/report"
	"behest/internal/auth/access"
	"behest/internal/auth/people"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// recent is how many of a person's latest requests of a kind are drawn on.
const recent = 50

// note keeps the requests that a person said yes to, or answered. Why one was denied is seldom in what it shows.
func note(tx *store.Tx, e *entry.Entry) error {
	switch {
	case e.Kind == entry.RequestOpened:
		tx.Exec(`INSERT INTO drill_sources VALUES ($1, $2, $3, '', $4)`, e.Request, e.Tree, e.State, store.Micros(e.At))
	case e.Kind == entry.RequestAnswered && (e.State == tree.Approved || e.State == tree.Answered):
		tx.Exec(`UPDATE drill_sources SET answered_by = $1 WHERE request = $2`, e.By, e.Request)
	case e.Kind == entry.RequestAnswered && e.State != tree.Open || e.Kind == entry.RequestClosed:
		tx.Exec(`DELETE FROM drill_sources WHERE request = $1`, e.Request)
	case e.Kind == entry.TreeErased:
		tx.Exec(`DELETE FROM drill_sources WHERE tree = $1`, e.Tree)
	}
	return nil
}

// sources lists what a drill could be made from: first what the person has met least often, and of those past requests before starters.
func (c *Trainer) sources(ctx context.Context, p people.Person, kind string) ([]string, error) {
	if err := c.Ledger.Project(ctx, "drills", note); err != nil {
		return nil, err
	}
	sources, err := store.Strings(c.Store, `SELECT request FROM drill_sources s JOIN runs ON runs.tree = s.tree
		WHERE kind = $1 AND answered_by <> '' AND ($2 OR $3 IN (issuer, answered_by)) ORDER BY opened_at DESC LIMIT $4`, kind, access.May(p, access.ListAll, ""), p.Name, recent)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(starters())) {
		if starters()[name].Kind == kind {
			sources = append(sources, name)
		}
	}
	met := map[string]int{}
	var source string
	var times int
	err = store.Each(c.Store, `SELECT source, count(*) FROM drills WHERE person = $1 AND kind = $2 GROUP BY source`, []any{p.Name, kind}, []any{&source, &times},
		func() error { met[source] = times; return nil })
	slices.SortStableFunc(sources, func(a, b string) int { return cmp.Compare(met[a], met[b]) })
	return sources, err
}

// past makes an exercise of a request as it stood when it was opened.
func (c *Trainer) past(p people.Person, id string, dice *rand.Rand) (*exercise, error) {
	var known record
	var r *tree.Request
	var run *tree.Run
	err := c.Ledger.Walk(entry.TreeOf(id), func(t *tree.Tree, e *entry.Entry, payload any) bool {
		if outcome, ok := payload.(*entry.Outcome); ok && e.State == tree.Done {
			known.read(e.Op, outcome)
		}
		r, run = t.Requests[id], t.Runs[e.Run]
		return r == nil
	})
	if err != nil && !errors.Is(err, ledger.ErrErased) {
		return nil, err
	}
	if r == nil {
		return nil, errGone
	}
	if concerns, err := c.Concerns(p, id); err != nil || !concerns {
		return nil, cmp.Or(err, errGone)
	}
	// An approver is shown a request, and nothing else of its run.
	known.input = run.Chain()[0].Grant.Input
	if !access.May(p, access.Follow, run.Issuer) {
		known = record{}
	}
	x := study(report.OfRequest(run, r, r.Opened), known, dice)
	if x.flaws == nil {
		return nil, errGone
	}
	return x, nil
}
