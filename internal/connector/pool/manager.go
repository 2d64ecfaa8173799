package pool

import (
	"fmt"
	"sync"
	"time"

	"behest/internal/panics"
)

const (
	// MaxSessions bounds one connector's sessions with a remote server.
	MaxSessions = 256
	// IdleLife is how long an instance that a tree has called lasts without a call.
	IdleLife = 30 * time.Minute
	// SpareLife is how long any other lasts unused.
	SpareLife = 5 * time.Minute
	// sweepEvery is about how long an instance outlives its tree.
	sweepEvery = time.Second
)

// Trees is what the ledger knows of the trees.
type Trees interface {
	// HasEnded is false if that cannot be found out.
	HasEnded(tree string) bool
	// HasCalled reports whether a tool of a connector has answered a tree, or left its call in doubt.
	HasCalled(tree, connector string) bool
}

// Manager bounds and ends the instances of all of one server's pools.
type Manager struct {
	trees        Trees
	now          func() time.Time
	maxProcesses func() int

	mu sync.Mutex
	// all holds each instance until it has ended, and says whether it is still in its pool.
	all map[*instance]bool
	// freed is closed, and replaced, whenever an instance has ended.
	freed    chan struct{}
	sweeping bool
}

// NewManager takes the clock by which instances are idle, and the most processes that may run.
// Both functions are called under a lock, and must not wait for a connector.
func NewManager(trees Trees, now func() time.Time, maxProcesses func() int) *Manager {
	return &Manager{trees: trees, now: now, maxProcesses: maxProcesses, all: map[*instance]bool{}, freed: make(chan struct{})}
}

// Pool makes a connector. It starts nothing until it is used.
func (m *Manager) Pool(options Options) *Pool {
	return &Pool{manager: m, options: options, instances: map[string]*instance{}}
}

// add is called with the lock held.
func (m *Manager) add(i *instance) {
	m.all[i] = true
	if !m.sweeping {
		m.sweeping = true
		panics.Go(m.keepSweeping)
	}
}

// end takes an instance out of its pool, and closes it in the background. It is called with the lock held.
func (m *Manager) end(i *instance) {
	if !m.all[i] {
		return
	}
	m.all[i] = false
	p := i.pool
	delete(p.instances, i.tree)
	if p.lister == i {
		p.lister = nil
	}
	p.ending++
	panics.Go(func() {
		// Nothing more can be done about one that ends badly.
		panics.Guard(func() { _ = i.upstream.Close() })()
		m.mu.Lock()
		defer m.mu.Unlock()
		p.ending--
		delete(m.all, i)
		close(m.freed)
		m.freed = make(chan struct{})
	})
}

func (m *Manager) whenFreed() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.freed
}

// keepSweeping runs for as long as there is an instance.
func (m *Manager) keepSweeping() {
	for {
		time.Sleep(sweepEvery)
		panics.Guard(func() { m.endFinished(func(*instance) bool { return true }) })()
		if !m.endIdle() {
			return
		}
	}
}

// endFinished ends those of some instances whose trees have ended. One with a call in flight stays to hear its outcome.
func (m *Manager) endFinished(among func(*instance) bool) {
	owners := map[*instance]string{}
	m.mu.Lock()
	for i, inPool := range m.all {
		if inPool && i.tree != nobody && among(i) {
			owners[i] = i.tree
		}
	}
	m.mu.Unlock()
	for i, tree := range owners {
		if m.trees.HasEnded(tree) {
			m.endIfUnused(i)
		}
	}
}

func (m *Manager) endIfUnused(i *instance) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if i.uses == 0 {
		m.end(i)
	}
}

// endIdle reports whether there is still an instance to sweep.
func (m *Manager) endIdle() bool {
	now := m.now()
	m.mu.Lock()
	defer m.mu.Unlock()
	for i := range m.all {
		life := IdleLife
		if i.tree == nobody && !i.pool.options.Shared {
			life = SpareLife
		}
		if i.uses == 0 && now.Sub(i.lastUse) > life {
			m.end(i)
		}
	}
	m.sweeping = len(m.all) > 0
	return m.sweeping
}

// competesWith reports whether an instance counts against the limit on this pool's.
// All processes have one limit, but for shared ones, of which the operator's file names each.
func (p *Pool) competesWith(i *instance) bool {
	other := i.pool.options
	if p.options.Process && !p.options.Shared {
		return other.Process && !other.Shared
	}
	return i.pool == p
}

func (p *Pool) limit() int {
	if p.options.Process {
		return p.manager.maxProcesses()
	}
	return MaxSessions
}

// rivals counts the instances against this pool's limit, and those of them that are ending. It is called with the lock held.
func (p *Pool) rivals() (all, ending int) {
	for i, inPool := range p.manager.all {
		if !p.competesWith(i) {
			continue
		}
		all++
		if !inPool {
			ending++
		}
	}
	return all, ending
}

// competesWithOthers reports whether any other tree has an instance that counts against this pool's limit.
func (p *Pool) competesWithOthers(tree string) bool {
	p.manager.mu.Lock()
	defer p.manager.mu.Unlock()
	for i := range p.manager.all {
		if p.competesWith(i) && i.tree != tree {
			return true
		}
	}
	return false
}

// hasRoom is called with the lock held. A process waits for the last of its kind to let go of any port or lock.
func (p *Pool) hasRoom() bool {
	if p.options.Process && p.ending > 0 && len(p.instances) == 0 {
		return false
	}
	all, _ := p.rivals()
	return all < p.limit()
}

// makeRoom ends the instance that has been unused the longest, if that is for long enough and room is not coming anyway.
func (p *Pool) makeRoom(idleFor time.Duration) {
	m := p.manager
	now := m.now()
	m.mu.Lock()
	defer m.mu.Unlock()
	if all, ending := p.rivals(); all-ending < p.limit() {
		return
	}
	var oldest *instance
	for i, inPool := range m.all {
		// A spare one has nothing to lose.
		mayEnd := inPool && i.uses == 0 && p.competesWith(i) && (i.tree == nobody || now.Sub(i.lastUse) >= idleFor)
		if mayEnd && (oldest == nil || i.lastUse.Before(oldest.lastUse)) {
			oldest = i
		}
	}
	if oldest != nil {
		m.end(oldest)
	}
}

func (p *Pool) noRoom() error {
	if p.options.Process {
		return fmt.Errorf("%w process of an MCP server: all %d are at work; raise max_processes, "+
			"or set `shared: true` for a server that keeps no state", errNoRoom, p.limit())
	}
	return fmt.Errorf("%w session with the MCP server: all %d are at work; set `shared: true` if it keeps no state", errNoRoom, p.limit())
}
