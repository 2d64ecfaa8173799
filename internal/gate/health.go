package gate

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
func (g *Gate) Health() ([]Health, error) {
	down, err := outages(g.Store, "")
	all, now := []Health{}, g.ledger.Now()
	for _, name := range g.World().Config.ConnectorNames() {
		u := g.upstream(name)
		h := Health{Connector: name, State: Up, InFlight: int(u.inFlight.Load())}
		u.with(func() {
			if u.limit.Most(now) > 0 && !u.limit.Warming() {
				h.State, h.Since, h.Why, h.Limit = Throttled, u.limit.Cut, u.why, u.limit.Most(now)
			}
			if now.Before(u.pause) {
				h.State, h.Why, h.Next = Throttled, u.why, u.pause
			}
		})
		for _, o := range down {
			if o.connector == name {
				h.State, h.Since, h.Why, h.Next = Down, o.since, o.why, o.probeAt
			}
		}
		all = append(all, h)
	}
	return all, err
}

// Outage says why a connector is down, or is nil.
func (g *Gate) Outage(name string) error {
	found, err := outages(g.Store, name)
	if len(found) == 0 {
		return err
	}
	return problem.Unavailable.Errorf("it has been down since %s, and its calls wait: %s", found[0].since.Format(time.RFC3339), found[0].why)
}
