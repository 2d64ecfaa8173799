package pool

import (
	"context"
	"errors"
	"testing"
	"time"

	"behest/internal/connector"
	"behest/internal/connector/connectortest"
	"behest/internal/record/entry"
)

// setStuck has the nth server answer no listing and no probe, or do so again.
func (m *machine) setStuck(n int, stuck bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.servers[n].stuck = stuck
}

func (m *machine) ignoredRequests() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ignored
}

// A server that leaves a listing unanswered for long is restarted, and its tree would lose its state.
func TestNoTreeListsFromAServerThatIsAtWorkForAnother(t *testing.T) {
	m := newMachine(t, 8)
	p := m.pool(Options{Process: true})
	m.during = func() {
		m.setStuck(0, true)
		m.sees(p, "b", "b")
		m.sees(p, "b", "b b")
	}
	m.sees(p, "a", "a")
	if asked := m.ignoredRequests(); asked != 0 {
		t.Errorf("it was asked %d times", asked)
	}
}

func TestOneTreesStuckServerHoldsUpNoOther(t *testing.T) {
	m := newMachine(t, 8)
	p := m.pool(Options{Process: true})
	m.sees(p, "a", "a")
	m.sees(p, "b", "b")
	m.setStuck(0, true)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	for range 3 {
		if _, err := p.Tools(ctx); err != nil {
			t.Fatal(err)
		}
	}
	if asked := m.ignoredRequests(); asked > 1 {
		t.Errorf("it was waited for %d times", asked)
	}
}

func TestAConnectorIsDownOnlyIfASecondInstanceIsToo(t *testing.T) {
	m := newMachine(t, 8)
	p := m.pool(Options{Process: true})
	m.sees(p, "a", "a")
	m.sees(p, "b", "b")
	probe := func(within time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), within)
		defer cancel()
		return p.Probe(ctx, true)
	}
	for n := range 2 {
		m.setStuck(n, true)
		m.setStuck(1-n, false)
		if err := probe(20 * time.Second); err != nil {
			t.Errorf("server %d alone would have every tree's calls held: %v", n, err)
		}
	}
	m.setStuck(0, true)
	if _, down := errors.AsType[*connector.Away](probe(10 * time.Millisecond)); !down {
		t.Error("no server answers, and the connector is up")
	}
}

func TestACallThatGivesUpLeavesItsTreesServerRunning(t *testing.T) {
	m := newMachine(t, 8)
	p := m.pool(Options{Process: true})
	m.sees(p, "a", "a")
	m.sees(p, "b", "b")
	m.setStuck(1, true)
	call := connectortest.Read(t, "look", `{}`)
	call.Run = entry.RunID("b")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := p.Do(cancelled, call); !connector.Unsent(err) {
		t.Fatalf("got %v", err)
	}
	m.setStuck(1, false)
	m.sees(p, "b", "b b")
}

func TestAProcessIsNotSharedOnItsOwnWord(t *testing.T) {
	m := newMachine(t, 8)
	m.stateless = true
	p := m.pool(Options{Process: true})
	m.sees(p, "a", "a")
	m.sees(p, "b", "b")
}
