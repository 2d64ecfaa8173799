// Package upstream knows the connectors that the operator's file names: what each offers, and how each is faring.
// It lists and probes them, and never calls an operation: only the gate does that.
//
// A [Set] is one version of the operator's file with its connectors. The [Registry] gives the set in force and each
// connector's [Catalog] of operations. Its [Monitor] keeps a breaker and an adaptive limit for each. Start at [New].
package upstream

import (
	"context"
	"sync"
	"sync/atomic"

	"behest/internal/ledger"
	"behest/internal/store"
)

// Background runs work that outlasts the call which started it.
type Background interface {
	// Go starts f, unless the server is stopping, and reports which.
	Go(f func()) bool
	// Context ends when the server has stopped waiting for such work.
	Context() context.Context
}

// Parts is what a registry needs.
type Parts struct {
	Ledger *ledger.Ledger
	// Store reads what has been committed.
	Store store.Querier
	// Current gives the set in force, after it has taken in any edit of the operator's file.
	Current func() *Set
	// Scrub removes known secrets from text.
	Scrub      func(string) string
	Background Background
}

// Registry gives the set in force, and what its connectors offer.
type Registry struct {
	*Monitor
	parts Parts
	// latest is what Current last gave.
	latest atomic.Pointer[Set]
	// listings holds a *keptListing for each MCP connector that has answered.
	listings sync.Map
}

// New makes a registry. It reaches no connector until it is asked about one.
func New(parts Parts) *Registry {
	r := &Registry{parts: parts}
	r.Monitor = &Monitor{
		ledger:     parts.Ledger,
		store:      parts.Store,
		current:    r.Current,
		scrub:      parts.Scrub,
		background: parts.Background,
	}
	return r
}

// Current gives the set in force. It must not be called inside a transaction.
func (r *Registry) Current() *Set {
	set := r.parts.Current()
	r.latest.Store(set)
	return set
}

// Latest gives what [Registry.Current] last gave, or nil. A transaction may call it.
func (r *Registry) Latest() *Set { return r.latest.Load() }
