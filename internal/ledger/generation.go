package ledger

import (
	"sync"

	"behest/internal/panics"
	"behest/internal/record/entry"
	"behest/internal/store"
)

// generations lets those who ask for the generation at the same time share one query.
type generations struct {
	mu sync.Mutex
	// next is the query that has yet to begin, or nil if nobody waits for one.
	next    *generationQuery
	reading bool
}

type generationQuery struct {
	hash string
	err  error
	done chan struct{}
}

// Generation changes with each entry of the home's tree, so with each change to the operator's file, a credential,
// a person or an operation. It is read after the call begins, and so shows all that any node had acknowledged by then.
func (l *Ledger) Generation() (string, error) {
	g := &l.generations
	g.mu.Lock()
	if g.next == nil {
		g.next = &generationQuery{done: make(chan struct{})}
	}
	query := g.next
	if !g.reading {
		g.reading = true
		panics.Go(l.readGenerations)
	}
	g.mu.Unlock()
	<-query.done
	return query.hash, query.err
}

// readGenerations runs one query after another, until nobody waits.
func (l *Ledger) readGenerations() {
	for {
		query := l.generations.take()
		if query == nil {
			return
		}
		l.readGeneration(query)
	}
}

func (l *Ledger) readGeneration(query *generationQuery) {
	defer close(query.done)
	defer panics.Into(&query.err)
	_, query.err = store.One(l.store, `SELECT hash FROM trees WHERE id = $1`, []any{entry.HomeTree}, &query.hash)
}

func (g *generations) take() *generationQuery {
	g.mu.Lock()
	defer g.mu.Unlock()
	query := g.next
	g.next = nil
	g.reading = query != nil
	return query
}
