package upstream

import (
	"time"

	"behest/internal/problem"
)

// The states of a connector.
const (
	Up        = "up"
	Throttled = "throttled"
	Down      = "down"
)

// Health is how a connector fares, by what calls and probes have met. To ask for it reaches nothing.
type Health struct {
	Connector string    `json:"connector"`
	State     string    `json:"state" enum:"up,throttled,down"`
	Since     time.Time `json:"since,omitzero" doc:"When it went down, or its limit was last lowered."`
	Why       string    `json:"why,omitempty"`
	Next      time.Time `json:"next,omitzero" doc:"The next probe, or the end of a wait that it asked for."`
	Limit     int       `json:"limit,omitempty" doc:"The calls that it is sent at once, where Behest has lowered that."`
	InFlight  int       `json:"in_flight" doc:"From this node."`
}

// Health reports on each connector.
func (m *Monitor) Health() ([]Health, error) {
	down, err := outages(m.store, "")
	now := m.ledger.Now()
	all := []Health{}
	for _, name := range m.current().Config.ConnectorNames() {
		h := m.status(name).health(name, now)
		for _, o := range down {
			if o.connector == name {
				h.State = Down
				h.Since = o.since
				h.Why = o.why
				h.Next = o.probeAt
			}
		}
		all = append(all, h)
	}
	return all, err
}

// health is how the connector fares, if it is not down.
func (s *status) health(name string, now time.Time) Health {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := Health{Connector: name, State: Up, InFlight: int(s.inFlight.Load())}
	if most := s.limit.Most(now); most > 0 && !s.limit.Warming() {
		h.State = Throttled
		h.Why = s.why
		h.Since = s.limit.Cut
		h.Limit = most
	}
	if now.Before(s.pause) {
		h.State = Throttled
		h.Why = s.why
		h.Next = s.pause
	}
	return h
}

// Outage says why a connector is down, or is nil.
func (m *Monitor) Outage(name string) error {
	found, err := outages(m.store, name)
	if len(found) == 0 {
		return err
	}
	return problem.Unavailable.Errorf("it has been down since %s, and its calls wait: %s", found[0].since.Format(time.RFC3339), found[0].why)
}
