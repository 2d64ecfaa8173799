package pool

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"behest/internal/connector"
)

// nobody owns an instance that is spare, or that all trees use.
const nobody = ""

const (
	// roomPatience is how long a call waits for room before it takes that of a live tree, and quietTime
	// how long an instance must have been idle to lose its room sooner.
	roomPatience = 10 * time.Second
	quietTime    = time.Minute
	// lookAgain is how often a call that waits for room looks for trees that have ended.
	lookAgain = 100 * time.Millisecond
)

// instance is one process or session, and whose it is.
type instance struct {
	pool     *Pool
	upstream Upstream
	// answered means that its tree has sent a call of a tool, here or to an earlier instance, and that is over.
	answered    atomic.Bool
	askedLedger sync.Once
	// announced means that it has told of a change of its tools, which Tools has yet to show.
	announced atomic.Bool
	// hasNews means that its list is known to differ from the pool's, so that it is asked even while it is at work.
	hasNews atomic.Bool
	// started means that it has been ready for a call, and silent that it has since left a listing or a probe unanswered.
	started, silent atomic.Bool
	// calls counts those that it has been sent, and has yet to answer.
	calls atomic.Int32
	// same remembers two listings that were found equal.
	same atomic.Pointer[[2]*connector.Listing]

	// The manager's lock guards the rest.
	tree    string
	uses    int
	lastUse time.Time
}

// continues reports whether the tree has called a tool before. Only the ledger knows of those before this instance.
func (i *instance) continues(hasCalled func() bool) bool {
	i.askedLedger.Do(func() { i.answered.Store(hasCalled()) })
	return i.answered.Load()
}

// agrees reports whether its own listing is the same as another. It compares each pair once.
func (i *instance) agrees(own, other *connector.Listing) bool {
	pair := [2]*connector.Listing{own, other}
	if known := i.same.Load(); own == other || known != nil && *known == pair {
		return true
	}
	if !own.Equal(other) {
		return false
	}
	i.same.Store(&pair)
	return true
}

// use gives a tree's instance, making room for it if need be. The caller must release it.
func (p *Pool) use(ctx context.Context, tree string) (*instance, error) {
	if i, err := p.take(tree, false); i != nil || err != nil {
		return i, err
	}
	patience := roomPatience
	if deadline, ok := ctx.Deadline(); ok {
		patience = min(patience, time.Until(deadline)/2)
	}
	began := time.Now()
	for waited := false; ; waited = true {
		// The process of a tree that has just ended may hold a port that the next one needs.
		if p.options.Process || waited {
			p.manager.endFinished(p.competesWith)
		}
		freed := p.manager.whenFreed()
		if i, err := p.take(tree, true); i != nil || err != nil {
			return i, err
		}
		// To wait helps only if another tree may end meanwhile.
		if time.Since(began) < patience && p.competesWithOthers(tree) {
			p.makeRoom(quietTime)
		} else {
			p.makeRoom(0)
		}
		select {
		case <-freed:
		case <-time.After(lookAgain):
		case <-ctx.Done():
			return nil, p.noRoom()
		}
	}
}

// take gives the tree's instance, the spare one, or else a new one if that is allowed and there is room. It may give nil.
func (p *Pool) take(tree string, mayOpen bool) (*instance, error) {
	m := p.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	if p.closed {
		return nil, errClosed
	}
	i := p.instances[tree]
	// One that has taken calls is no spare: all trees used it while the server kept no sessions.
	if spare := p.instances[nobody]; i == nil && spare != nil && !spare.started.Load() && !p.bound() {
		delete(p.instances, nobody)
		i = spare
	}
	if i == nil && mayOpen && p.hasRoom() {
		i = p.open(tree)
	}
	if i == nil {
		return nil, nil
	}
	i.tree = tree
	i.uses++
	p.instances[tree] = i
	return i, nil
}

// open is called with the lock held.
func (p *Pool) open(tree string) *instance {
	i := &instance{pool: p, lastUse: p.manager.now()}
	changed := func(change connector.Change) { p.noteChange(i, change) }
	if p.bound() && tree != nobody {
		i.upstream = p.options.OpenFor(tree, changed)
	} else {
		i.upstream = p.options.Open(changed)
	}
	p.manager.add(i)
	return i
}

// release ends a use. A listing is no use of a tree's instance by that tree, and does not keep it from being idle.
func (p *Pool) release(i *instance, byCall bool) {
	m := p.manager
	now := m.now()
	m.mu.Lock()
	defer m.mu.Unlock()
	i.uses--
	if byCall || i.tree == nobody {
		i.lastUse = now
	}
}

// abandon releases an instance that did not start, and ends it if that spares another tree's.
// It reports whether another tree has one.
func (p *Pool) abandon(i *instance) (hasRivals bool) {
	m := p.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	i.uses--
	hasRivals = len(p.instances) > 1
	if hasRivals && i.uses == 0 {
		m.end(i)
	}
	return hasRivals
}

// Close ends every instance. Calls in flight are left in doubt.
func (p *Pool) Close() error {
	m := p.manager
	m.mu.Lock()
	p.closed = true
	for _, i := range p.instances {
		m.end(i)
	}
	m.mu.Unlock()
	for {
		freed := m.whenFreed()
		m.mu.Lock()
		ending := p.ending
		m.mu.Unlock()
		if ending == 0 {
			return nil
		}
		<-freed
	}
}

var errNoRoom = errors.New("there is no room for another")
