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
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/ledger/index"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// recent is how many of a person's latest requests of a kind are drawn on.
const recent = 50

// sourceBatch is a page of the feed, with the issuer of each tree in which it opens a request.
type sourceBatch struct {
	view    *ledger.View
	entries []*entry.Entry
	issuers map[string]string
}

func (b *sourceBatch) Add(e *entry.Entry, _ []byte) error {
	b.entries = append(b.entries, e)
	if _, known := b.issuers[e.Tree]; known || e.Kind != entry.RequestOpened {
		return nil
	}
	run, err := b.view.Run(entry.RunID(e.Tree))
	if err != nil && problem.Of(err) != problem.NotFound {
		return err
	}
	b.issuers[e.Tree] = run.Issuer
	return nil
}

// Save keeps the requests that a person said yes to, or answered. Why one was denied is seldom in what it shows.
func (b *sourceBatch) Save(tx *index.Tx) error {
	for _, e := range b.entries {
		answered := e.Kind == entry.RequestAnswered
		switch {
		case operation.OnFolder(e.Op):
		case e.Kind == entry.RequestOpened:
			tx.Exec(`INSERT INTO drill_sources (request, tree, kind, answered_by, opened_at, issuer) VALUES ($1, $2, $3, '', $4, $5)`,
				e.Request, e.Tree, e.State, store.Micros(e.At), b.issuers[e.Tree])
		case answered && (e.State == string(tree.RequestApproved) || e.State == string(tree.RequestAnswered)):
			tx.Exec(`UPDATE drill_sources SET answered_by = $1 WHERE request = $2`, e.By, e.Request)
		case answered && e.State != string(tree.RequestOpen), e.Kind == entry.RequestClosed:
			tx.Exec(`DELETE FROM drill_sources WHERE request = $1`, e.Request)
		case e.Kind == entry.TreeErased:
			tx.Exec(`DELETE FROM drill_sources WHERE tree = $1`, e.Tree)
		}
	}
	return nil
}

// sources lists what a drill could be made from: first what the person has met least often, and of those past requests before starters.
func (tr *Trainer) sources(ctx context.Context, p people.Person, kind string) ([]string, error) {
	err := tr.tables.CatchUp(ctx, func() index.Batch { return &sourceBatch{view: tr.view, issuers: map[string]string{}} })
	if err != nil {
		return nil, err
	}
	const latest = `SELECT request FROM drill_sources
		WHERE kind = $1 AND answered_by <> '' AND ($2 OR $3 IN (issuer, answered_by)) ORDER BY opened_at DESC LIMIT $4`
	sources, err := store.Strings(tr.tables, latest, kind, access.May(p, access.ListAll, ""), p.Name, recent)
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
	const counts = `SELECT source, count(*) FROM drills WHERE person = $1 AND kind = $2 GROUP BY source`
	err = store.Each(tr.tables, counts, []any{p.Name, kind}, []any{&source, &times}, func() error {
		met[source] = times
		return nil
	})
	slices.SortStableFunc(sources, func(a, b string) int { return cmp.Compare(met[a], met[b]) })
	return sources, err
}

// past makes an exercise of a request as it stood when it was opened.
func (tr *Trainer) past(p people.Person, id string, dice *rand.Rand) (*exercise, error) {
	var known record
	var r *tree.Request
	var run *tree.Run
	var shown report.Request
	err := tr.view.Walk(entry.TreeOf(id), func(t *tree.Tree, e *entry.Entry, payload any) bool {
		if outcome, ok := payload.(*entry.Outcome); ok && e.State == string(tree.EffectDone) {
			known.read(e.Op, outcome)
		}
		r = t.Requests[id]
		run = t.Runs[e.Run]
		if r != nil {
			shown = report.OfRequest(run, r, r.Opened)
		}
		return r == nil
	})
	if err != nil && !errors.Is(err, ledger.ErrErased) {
		return nil, err
	}
	if r == nil {
		return nil, errGone
	}
	concerns, err := tr.concerns(p, id)
	if err != nil {
		return nil, err
	}
	if !concerns {
		return nil, errGone
	}
	// An approver is shown a request, and nothing else of its run.
	known.input = run.Chain()[0].Grant.Input
	if !access.May(p, access.Follow, run.Issuer) {
		known = record{}
	}
	x := study(shown, known, dice)
	if x.flaws == nil {
		return nil, errGone
	}
	return x, nil
}
