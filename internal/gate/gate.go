package gate

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"behest/internal/gate/inflight"
	"behest/internal/gate/limit"
	"behest/internal/gate/recheck"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
	"behest/internal/store"
	"behest/internal/upstream"
)

// ErrPaused is the answer to anything that would cause an effect while work is paused.
var ErrPaused = problem.Unavailable.Errorf("Behest is paused, and carries out nothing until an owner runs `behest unpause`")

// Above is all that the gate asks of the parts that are built on it. What it is given a transaction for commits with the gate's entries.
type Above interface {
	// Wake is told of each tree in which a workflow may be able to go on.
	Wake(tree string)
	// Spawn starts the child run that carries out a call of an offered Act.
	Spawn(tx *ledger.Tx, above *tree.Run, subject entry.Subject, issued *entry.Issued) (*tree.Run, error)
	// Settled is told when a call in the tree is no longer in flight or being followed up.
	Settled(tx *ledger.Tx)
	// Ending is told just before a run ends. What it returns is called just after.
	Ending(tx *ledger.Tx, run *tree.Run, state tree.RunState, by string) (ended func())
}

// Parts is what a gate needs.
type Parts struct {
	Ledger     *ledger.Ledger
	Upstreams  *upstream.Registry
	Limits     *limit.Limiter
	Access     *recheck.Checker
	Background *Background
	Budget     *inflight.Budget
	Above      Above
	// Scrub removes known secrets from text.
	Scrub func(string) string
	// Paused starts the gate with no effect allowed.
	Paused bool
}

// Gate decides and carries out calls.
type Gate struct {
	ledger     *ledger.Ledger
	upstreams  *upstream.Registry
	limits     *limit.Limiter
	access     *recheck.Checker
	background *Background
	budget     *inflight.Budget
	above      Above
	scrub      func(string) string

	flights    flights
	deliveries deliveries
	counts     refusalCounts
	waiters    waiters
	// peers is set while other nodes serve the same runs.
	peers  atomic.Bool
	paused atomic.Bool

	// mu keeps a gate that is closed from being unpaused.
	mu     sync.Mutex
	closed bool
}

// New makes a gate.
func New(parts Parts) *Gate {
	g := &Gate{
		ledger:     parts.Ledger,
		upstreams:  parts.Upstreams,
		limits:     parts.Limits,
		access:     parts.Access,
		background: parts.Background,
		budget:     parts.Budget,
		above:      parts.Above,
		scrub:      parts.Scrub,
		flights:    flights{latest: map[string]*flight{}, listening: map[*flight]bool{}},
		deliveries: deliveries{byTree: map[string][]string{}},
		counts:     refusalCounts{byTree: map[string]*treeCounts{}},
	}
	g.paused.Store(parts.Paused)
	return g
}

// Close gives the calls in flight some time to finish, and leaves the rest in doubt.
func (g *Gate) Close(patience time.Duration) {
	g.mu.Lock()
	g.closed = true
	g.paused.Store(true)
	g.mu.Unlock()
	for _, id := range g.counts.trees() {
		g.background.Go(func() { g.recordCountsOf(id) })
	}
	g.background.close(patience)
}

// Pause stops or resumes work, and reports whether that was a change. A gate that is closing stays paused.
func (g *Gate) Pause(paused bool) (changed bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return false
	}
	return g.paused.Swap(paused) != paused
}

// Halted reports whether an error says that no work is taken for now: Behest is paused, or its disk is full.
func Halted(err error) bool { return errors.Is(err, ErrPaused) || errors.Is(err, store.ErrFull) }

// Paused reports whether work is stopped.
func (g *Gate) Paused() bool { return g.paused.Load() }

// SetPeers says whether other nodes serve the same runs.
func (g *Gate) SetPeers(alive bool) { g.peers.Store(alive) }

// Retire closes a connector that the set in force no longer has, once its calls have answered or timed out.
func (g *Gate) Retire(h *upstream.Handle) {
	started := g.background.Go(func() {
		h.Retire()
		g.flights.waitFor(h.Connector)
		_ = h.Connector.Close()
	})
	if !started {
		_ = h.Connector.Close()
	}
}

// Wake has a run's tree looked at once tx is over, if anything in it may be able to go on.
func (g *Gate) Wake(tx *ledger.Tx, run *tree.Run) {
	// Steps of other runs in the tree may wait behind one of this run's requests.
	if run.Workflow != nil || run.Resume != nil || len(tx.Tree.Deferred) > 0 {
		tx.After(func() { g.above.Wake(entry.TreeOf(run.ID)) })
	}
}
