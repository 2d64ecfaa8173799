// Package gate is the one path to the outside world. For each call it checks
// the arguments, records the decision, sends the call, and records the outcome;
// what it may not decide alone it puts to a person. Start at [Gate.Call].
package gate

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"behest/internal/ledger"
	"behest/internal/pace"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
)

// ErrPaused is the answer to anything that would cause an effect while work is paused.
var ErrPaused = problem.Unavailable.Errorf("Behest is paused, and carries out nothing until an owner runs `behest unpause`")

// Gate decides and carries out calls.
type Gate struct {
	ledger *ledger.Ledger
	// World gives the operator's file in force, with its connectors.
	World func() *World
	scrub func(string) string
	// Wake is told of each tree in which a workflow may be able to go on. Set it before first use.
	Wake   func(tree string)
	Paused atomic.Bool
	// Peers is set while other nodes serve the same runs.
	Peers atomic.Bool
	// Lender is nil where no credential is issued for one tree.
	Lender Lender
	// Store reads what has been committed. Set it before first use.
	Store store.Querier
	// upstreams holds an *upstream for each connector.
	upstreams sync.Map
	access    accessState
	// latest is what World last gave, for a transaction, which cannot ask.
	latest atomic.Pointer[World]
	// recalling has a key for each tree whose loans are being recalled.
	recalling sync.Map
	concerns  *lru.Cache[concernKey, bool]

	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	closing bool
	working sync.WaitGroup
	flights map[string]*flight
	// listening holds each send whose answer is still awaited, even after a later send has taken its place in flights.
	listening map[*flight]bool
	// delivered holds, by tree, the answers given whose delivery is not yet in the ledger.
	delivered map[string][]string
	lines     map[string]*pace.Line
	// freed is closed, and replaced, whenever a call gives up what it held.
	freed chan struct{}
}

// New makes a gate. Scrub removes known secrets from text.
func New(l *ledger.Ledger, world func() *World, scrub func(string) string) *Gate {
	ctx, cancel := context.WithCancel(context.Background())
	g := &Gate{ledger: l, scrub: scrub, ctx: ctx, cancel: cancel, flights: map[string]*flight{}, delivered: map[string][]string{}, freed: make(chan struct{}),
		lines: map[string]*pace.Line{}, listening: map[*flight]bool{}}
	g.concerns, _ = lru.New[concernKey, bool](keptConcerns) // It fails only for a size below one.
	g.World = func() *World {
		w := world()
		g.latest.Store(w)
		return w
	}
	return g
}

// Close gives the calls in flight some time to finish, and leaves the rest in doubt.
func (g *Gate) Close(patience time.Duration) {
	g.mu.Lock()
	g.closing = true
	g.Paused.Store(true)
	g.mu.Unlock()
	done := make(chan struct{})
	go func() { g.working.Wait(); close(done) }()
	for range 2 {
		select {
		case <-done:
		case <-time.After(patience):
		}
		g.cancel()
	}
}

// spawn runs f in the background, unless the gate is closing. The ledger holds
// all that f would do, so the next start takes it up.
func (g *Gate) spawn(f func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.closing {
		g.working.Go(f)
	}
	return !g.closing
}

func (g *Gate) wake(tx *ledger.Tx, run *tree.Run) {
	// Steps of other runs in the tree may wait behind one of this run's requests.
	if run.Workflow != nil || run.Resume != nil || len(tx.Tree.Deferred) > 0 {
		tx.After(func() { g.Wake(entry.TreeOf(run.ID)) })
	}
}

// about is the subject of an entry about an effect.
func about(kind entry.Kind, e *tree.Effect) entry.Subject {
	return entry.Subject{Kind: kind, Run: e.Run, Step: e.Step, Effect: e.ID, Op: e.Op}
}
