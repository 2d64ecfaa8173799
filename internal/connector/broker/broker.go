package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"behest/internal/connector"
)

// IdleLife is how long a broker runs without being used, unless it holds an MCP session.
const IdleLife = 5 * time.Minute

var errClosed = errors.New("the connector is closed")

// Options say what a broker runs, and what it may ask of the core.
type Options struct {
	Settings Settings
	Launch   Launcher
	// Secrets gives the credentials that the settings name, as they are now.
	Secrets func() map[string]string
	// Token is needed if Settings.OAuth is set. For a call's request, it gets that call's context.
	Token connector.Bearer
	// Own is needed if Settings.Web is set. It reports Behest's own listeners.
	Own func(netip.AddrPort) bool
	// Log is needed if Settings.Log is set. It must not block.
	Log func(line string)
	// Scrub removes every secret that the core knows.
	Scrub func(string) string
	// Now is the clock by which a broker is idle.
	Now func() time.Time
}

// Broker is the core's handle on one connector's process. That starts on first use, and again whenever it has ended.
// It ends when it is idle, or with the last of its sessions.
type Broker struct {
	options Options

	mu      sync.Mutex
	current *process
	// running holds that, and each process that has been replaced and still has calls to answer.
	running  map[*process]bool
	sessions map[uint64]*Session
	lastID   uint64
}

// New starts nothing.
func New(options Options) *Broker {
	return &Broker{options: options, running: map[*process]bool{}, sessions: map[uint64]*Session{}}
}

// Open gives a connector that lives in the broker. Each has an MCP session of its own, and tells changed of its changes.
func (b *Broker) Open(changed func(connector.Change)) *Session {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lastID++
	s := &Session{broker: b, id: b.lastID, changed: changed}
	b.sessions[s.id] = s
	return s
}

func (b *Broker) session(id uint64) *Session {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.sessions[id]
}

// use gives a process that has started. The caller must release it.
func (b *Broker) use(ctx context.Context, s *Session) (*process, error) {
	p, err := b.hold(s)
	if err != nil {
		return nil, err
	}
	select {
	case <-p.started:
		err = p.startErr
	case <-ctx.Done():
		err = fmt.Errorf("waiting for the connector's broker: %w", ctx.Err())
	}
	if err != nil {
		b.release(p)
		return nil, err
	}
	return p, nil
}

func (b *Broker) hold(s *Session) (*process, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sessions[s.id] == nil {
		return nil, errClosed
	}
	if b.current == nil || b.current.hasEnded() {
		b.current = startProcess(b)
		b.running[b.current] = true
	}
	b.current.uses++
	return b.current, nil
}

func (b *Broker) release(p *process) {
	now := b.options.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	p.uses--
	p.lastUse = now
}

// isDue reports whether a process is to end now, and if so sees to it that nobody else takes it.
// One whose copy of the host's settings is stale gets no new use, and ends after those that it has.
func (b *Broker) isDue(p *process, stale bool) bool {
	now := b.options.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	idle := p.uses == 0 && b.options.Settings.MCP == nil && now.Sub(p.lastUse) > IdleLife
	if b.current == p && (stale || idle) {
		b.current = nil
	}
	return b.current != p && p.uses == 0
}

// isCurrent reports whether a process is the one that takes the next request.
func (b *Broker) isCurrent(p *process) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.current == p && !p.hasEnded()
}

// replace gives a process no new use. It ends after those that it has.
func (b *Broker) replace(p *process) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.current == p {
		b.current = nil
	}
}

func (b *Broker) noteGone(p *process) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.running, p)
}

// remove takes a session out. It gives the current process, if there is one, and after the last session all that run.
func (b *Broker) remove(s *Session) (current *process, unwanted []*process) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sessions[s.id] == nil {
		return nil, nil
	}
	delete(b.sessions, s.id)
	current = b.current
	if len(b.sessions) > 0 {
		return current, nil
	}
	b.current = nil
	return current, slices.Collect(maps.Keys(b.running))
}
