package gate

import "time"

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
